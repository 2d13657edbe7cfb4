// The solvers whose kernels run on any device.
#include <algorithm>
#include <bit>
#include <cmath>

#include "core/tensor.hpp"
#include "ops/topk/solvers/launch.hpp"
#include "ops/topk/solvers/portable/params.h"

namespace warpsmith::topk {
namespace {

constexpr double kLaunchUs = 1;
// Keeps every grid, and every chunk's counters, within 32 bits.
constexpr std::int64_t kMostElements = std::int64_t{1} << 38;

int pass_count(const TopkProblem& problem) { return RADIX_PASSES(8 * size_of(problem.dtype())); }

// The time for `blocks` blocks that each take `alone_us` by themselves, and that keep their SM busy
// for `busy_us`.
double blocks_us(const DeviceInfo& device, std::int64_t blocks, double alone_us, double busy_us) {
  const std::int64_t per_sm = ceil_div(blocks, device.sm_count);
  return cost::overlapped(ceil_div(per_sm, 4) * alone_us, per_sm * busy_us);
}

// Of the digit passes and `more` others, by `blocks` blocks that each read `length` elements.
double select_us(const TopkProblem& problem, const DeviceInfo& device, std::int64_t blocks,
                 std::int64_t length, int more) {
  const double steps = ceil_div(length, 8 * PORTABLE_THREADS), passes = pass_count(problem) + more;
  const double scan_us = blocks_us(device, blocks, passes * (1.5 + 0.7 * steps) + steps,
                                   passes * (0.5 + 0.25 * steps) + 0.5 * steps);
  return cost::overlapped(scan_us, passes * memory_us(problem, device));
}

// The runs after each launch of a merge sort of `inputs` items in each row.
std::vector<Runs> merge_levels(const TopkProblem& problem, std::int64_t inputs) {
  const std::int64_t tile = SORT_TILE(item_bits(problem));
  std::vector<Runs> levels;
  for (std::int64_t span = tile; levels.empty() || levels.back().count > 1; span *= 2) {
    levels.push_back({inputs, span, static_cast<u32>(ceil_div(inputs, span)),
                      static_cast<u32>(ceil_div(std::min(span, problem.layout().k), tile))});
  }
  return levels;
}

std::int64_t kept_bytes(const TopkProblem& problem, const Runs& runs) {
  const Layout& layout = problem.layout();
  const std::int64_t kept = std::min(runs.inputs, runs.count * std::min(runs.span, layout.k));
  return layout.rows * kept * item_bits(problem) / 8;
}

double sort_us(const TopkProblem& problem, const DeviceInfo& device, std::int64_t inputs) {
  double total = 0;
  for (const Runs& runs : merge_levels(problem, inputs)) {
    const std::int64_t blocks = problem.layout().rows * runs.count * runs.tiles;
    const double work_us = total == 0
                               ? blocks_us(device, blocks, 9, 3.5)
                               : blocks_us(device, blocks, 0.35 * std::log2(runs.span) + 1, 0.7);
    total += kLaunchUs +
             cost::overlapped(work_us, 2 * kept_bytes(problem, runs) / device.memory_bytes_per_us);
  }
  return total;
}

// Sorts each row's elements or, if `of_outputs`, its k results.
void append_sort(Recipe& recipe, const TopkProblem& problem, bool of_outputs) {
  const Layout& layout = problem.layout();
  const std::vector<Runs> levels = merge_levels(problem, of_outputs ? layout.k : layout.n);
  // The launches write to these two in turn. The last writes to the outputs, and ignores its own.
  BufferRef buffers[2] = {{kIndices}, {kIndices}};
  for (std::size_t i = 0; i < 2 && i + 1 < levels.size(); ++i) {
    buffers[i] = recipe.reserve_workspace(kept_bytes(problem, levels[i]));
  }
  for (std::size_t i = 0; i < levels.size(); ++i) {
    Launch launch = start_launch(problem, "portable/merge_sort.cu",
                                 i == 0 ? "topk_sort_tiles" : "topk_merge_runs",
                                 layout.rows * levels[i].count * levels[i].tiles, PORTABLE_THREADS);
    launch.arguments.push_back({"runs", Value(levels[i])});
    launch.arguments.push_back({"to", buffers[i % 2]});
    if (i == 0) {
      launch.arguments.push_back({"of_outputs", Value(u32{of_outputs})});
    } else {
      launch.arguments.push_back({"earlier", Value(levels[i - 1])});
      launch.arguments.push_back({"from", buffers[(i - 1) % 2]});
    }
    recipe.launches.push_back(std::move(launch));
  }
}

Launch in_place_launch(const TopkProblem& problem, bool sorts) {
  Launch launch = start_launch(problem, "portable/in_place.cu", "topk_in_place",
                               std::min(problem.layout().rows, kMaxBlocks), PORTABLE_THREADS);
  launch.arguments.push_back({"sorts", Value(u32{sorts})});
  return launch;
}

Refusal require_grid_fits(const TopkProblem& problem) {
  const Layout& layout = problem.layout();
  if (Refusal refusal = require_at_most("the number of rows", layout.rows, kMaxBlocks / 8)) {
    return refusal;
  }
  return require_at_most("the number of elements", layout.rows * layout.n, kMostElements);
}

// A radix select finds one end of the wanted ranks.
Refusal require_one_bound(const TopkProblem& problem) {
  if (problem.layout().first == 0) return std::nullopt;
  return require_at_most("the number of ranks that follow skipped ones", problem.written(), 1);
}

bool needs_sort(const TopkProblem& problem) {
  return problem.spec().sorted && problem.written() > 1;
}

class SingleConfigSolver : public TopkSolver {
 public:
  std::vector<Config> list_configs(const TopkProblem& /*problem*/,
                                   const DeviceInfo& /*device*/) const final {
    return {Config{}};
  }
};

class ThreadRows final : public SingleConfigSolver {
 public:
  SolverIdentity identity() const override { return {"thread_rows", 1105, Family::kOther}; }

  Refusal refuse(const TopkProblem& problem, const DeviceInfo& /*device*/) const override {
    if (Refusal refusal = require_at_most("k", problem.layout().k, 16)) return refusal;
    if (Refusal refusal = require_at_most("the row's length", problem.layout().n, 16384)) {
      return refusal;
    }
    return require_at_most("the number of rows", problem.layout().rows,
                           kMaxBlocks * PORTABLE_THREADS);
  }

  double estimate(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& /*config*/) const override {
    const Layout& layout = problem.layout();
    // The 128-byte lines that a warp's load touches, each of which takes the L1 cache a clock.
    const double lines =
        std::clamp(row_stride(layout).x * size_of(problem.dtype()) / 4.0, 1.0, 32.0);
    const double instructions = 12 + slots(layout) * item_bits(problem) / 12.0;
    const double clocks = layout.n * std::max(lines, instructions / 2.5) + 40 * layout.k;
    const Work work = problem.work();
    return kLaunchUs +
           cost::overlapped(blocks_us(device, ceil_div(layout.rows, PORTABLE_THREADS),
                                      0.4 * layout.k + layout.n * (0.06 + instructions * 2e-3),
                                      clocks * PORTABLE_THREADS / 32 * 0.57e-3),
                            (work.bytes_read + work.bytes_written) / device.memory_bytes_per_us);
  }

  Recipe select(const TopkProblem& problem, const DeviceInfo& /*device*/,
                const Config& /*config*/) const override {
    Launch launch =
        start_launch(problem, "portable/thread_rows.cu", "topk_thread_rows",
                     ceil_div(problem.layout().rows, PORTABLE_THREADS), PORTABLE_THREADS);
    launch.kernel.defines.emplace_back("SLOTS", slots(problem.layout()));
    return {{std::move(launch)}};
  }

 private:
  static std::int64_t slots(const Layout& layout) {
    return static_cast<std::int64_t>(std::bit_ceil(static_cast<u64>(layout.k)));
  }
};

class RadixSelect final : public TopkSolver {
 public:
  SolverIdentity identity() const override { return {"radix_select", 1106, Family::kOther}; }

  Refusal refuse(const TopkProblem& problem, const DeviceInfo& /*device*/) const override {
    if (Refusal refusal = require_whole_rows(problem)) return refusal;
    if (Refusal refusal = require_one_bound(problem)) return refusal;
    return require_grid_fits(problem);
  }

  // chunks: the blocks for each row. One needs a single launch, and no histograms in the workspace.
  std::vector<Config> list_configs(const TopkProblem& problem,
                                   const DeviceInfo& device) const override {
    const Layout& layout = problem.layout();
    const std::int64_t fewest = ceil_div(layout.n, std::int64_t{1} << 30);
    const std::int64_t most = ceil_div(layout.n, kGranule);
    return {{{"chunks", std::clamp(8 * device.sm_count / layout.rows, fewest, most)}}};
  }

  double estimate(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    const Layout& layout = problem.layout();
    const Chunks chunks = chunks_of(layout, config);
    const bool is_split = chunks.count > 1;
    return kLaunchUs * (is_split ? pass_count(problem) + 3 : 1) +
           select_us(problem, device, layout.rows * chunks.count, chunks.length, is_split ? 2 : 1) +
           (needs_sort(problem) ? sort_us(problem, device, layout.k) : 0);
  }

  Recipe select(const TopkProblem& problem, const DeviceInfo& /*device*/,
                const Config& config) const override {
    const Chunks chunks = chunks_of(problem.layout(), config);
    Recipe recipe;
    if (chunks.count == 1) {
      recipe.launches.push_back(in_place_launch(problem, false));
    } else {
      append_select(recipe, problem, chunks);
    }
    if (needs_sort(problem)) append_sort(recipe, problem, true);
    return recipe;
  }

 private:
  static constexpr std::int64_t kGranule = 2048;

  static Chunks chunks_of(const Layout& layout, const Config& config) {
    const std::int64_t length = round_up(ceil_div(layout.n, config["chunks"]), kGranule);
    return {length, static_cast<u32>(ceil_div(layout.n, length))};
  }

  static void append_select(Recipe& recipe, const TopkProblem& problem, Chunks chunks) {
    const std::int64_t rows = problem.layout().rows, passes = pass_count(problem);
    const auto reserve = [&](const char* name, std::int64_t bytes_per_row) {
      return Argument{name, recipe.reserve_workspace(rows * bytes_per_row)};
    };
    const Argument histograms = reserve("histograms", passes * RADIX_BINS * sizeof(u64));
    const Argument progresses = reserve("progresses", passes * sizeof(Progress));
    const Argument tallies = reserve("tallies", chunks.count * sizeof(Tally));
    const auto launch = [&](const char* entry, std::int64_t blocks_per_row) -> Launch& {
      return recipe.launches.emplace_back(start_launch(problem, "portable/radix_select.cu", entry,
                                                       rows * blocks_per_row, PORTABLE_THREADS));
    };
    const auto on_chunks = [&](const char* entry, std::initializer_list<Argument> last) {
      std::vector<Argument>& arguments = launch(entry, chunks.count).arguments;
      arguments.insert(arguments.end(), {{"chunks", Value(chunks)}, progresses});
      arguments.insert(arguments.end(), last);
    };
    launch("topk_clear_histograms", passes).arguments = {histograms};
    for (u32 pass = 0; pass < passes; ++pass) {
      on_chunks("topk_count_digits", {histograms, {"pass", Value(pass)}});
    }
    on_chunks("topk_tally", {histograms, tallies});
    on_chunks("topk_gather", {tallies});
  }
};

class MergeSort final : public SingleConfigSolver {
 public:
  SolverIdentity identity() const override { return {"merge_sort", 1107, Family::kOther}; }

  Refusal refuse(const TopkProblem& problem, const DeviceInfo& /*device*/) const override {
    return require_grid_fits(problem);
  }

  double estimate(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& /*config*/) const override {
    return sort_us(problem, device, problem.layout().n) + memory_us(problem, device) / 2;
  }

  Recipe select(const TopkProblem& problem, const DeviceInfo& /*device*/,
                const Config& /*config*/) const override {
    Recipe recipe;
    append_sort(recipe, problem, false);
    return recipe;
  }
};

class InPlace final : public SingleConfigSolver {
 public:
  SolverIdentity identity() const override { return {"in_place", 1108, Family::kOther}; }

  Refusal refuse(const TopkProblem& problem, const DeviceInfo& /*device*/) const override {
    // One block's sorting network takes seconds here, and hours for a k near 2^32.
    if (needs_sort(problem) && problem.layout().k > 1 << 22) {
      return require_at_most("k, for a sorted result with no workspace,", problem.layout().k,
                             1 << 22);
    }
    return require_one_bound(problem);
  }

  double estimate(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& /*config*/) const override {
    if (problem.is_empty()) return 0;
    const Layout& layout = problem.layout();
    const double levels = needs_sort(problem) ? std::log2(layout.k) : 0;
    const double sorting_us = layout.k <= SORT_TILE(item_bits(problem))
                                  ? 0.7 * levels
                                  : levels * levels * layout.k / PORTABLE_THREADS * 0.15;
    return kLaunchUs + select_us(problem, device, layout.rows, layout.n, 1) +
           blocks_us(device, layout.rows, sorting_us, sorting_us / 3);
  }

  Recipe select(const TopkProblem& problem, const DeviceInfo& /*device*/,
                const Config& /*config*/) const override {
    if (problem.is_empty()) return {};
    return {{in_place_launch(problem, needs_sort(problem))}};
  }
};

}  // namespace

const Solver& thread_rows_solver() {
  static const ThreadRows kSolver;
  return kSolver;
}

const Solver& radix_select_solver() {
  static const RadixSelect kSolver;
  return kSolver;
}

const Solver& merge_sort_solver() {
  static const MergeSort kSolver;
  return kSolver;
}

const Solver& in_place_solver() {
  static const InPlace kSolver;
  return kSolver;
}

}  // namespace warpsmith::topk
