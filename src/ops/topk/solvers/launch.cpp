#include "ops/topk/solvers/launch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstddef>

#include "core/tensor.hpp"
#include "ops/topk/solvers/portable/params.h"

namespace warpsmith::topk {
namespace {

// The L2 cache, which neighbouring rows share, delivers more than memory does.
const Fitted kWastedByteCost{0.625};
// For a result that is written by itself, into sectors that others share.
const Fitted kScatteredResultBytes{49.6};

}  // namespace

Recipe TopkSolver::build(const TopkProblem& problem, const DeviceInfo& device,
                         const Config& config) const {
  Recipe recipe = select(problem, device, config);
  if (!problem.spec().prefers_nan) return recipe;
  const Layout& layout = problem.layout();
  const std::int64_t row_threads = ceil_div(layout.n, NAN_SEARCH_LENGTH);
  const auto launch = [&](const char* entry, std::int64_t threads) -> Launch& {
    return recipe.launches.emplace_back(start_launch(problem, "portable/first_nan.cu", entry,
                                                     ceil_div(threads, PORTABLE_THREADS),
                                                     PORTABLE_THREADS));
  };
  launch("topk_find_nans", layout.rows * row_threads)
      .arguments.push_back({"rows_first", Value(u32{lie_side_by_side(layout)})});
  launch("topk_take_nans", layout.rows);
  return recipe;
}

std::int64_t power_of_two_from(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(value)));
}

Offsets row_stride(const Layout& layout) {
  return layout.inner_count > 0 ? layout.inner[0].stride : layout.outer;
}

bool lie_side_by_side(const Layout& layout) {
  return layout.rows > 1 && row_stride(layout).x < layout.step.x;
}

std::int64_t widest_load(const TopkProblem& problem, std::int64_t most) {
  const Layout& layout = problem.layout();
  const int size = size_of(problem.dtype());
  std::int64_t multiples = most | problem.alignment() / size | layout.n | layout.outer.x;
  for (u32 d = 0; d < layout.inner_count; ++d) multiples |= layout.inner[d].stride.x;
  const std::int64_t widest = multiples & -multiples;
  return layout.step.x == 1 && widest * size >= 4 ? widest : 1;
}

int item_bits(const TopkProblem& problem) {
  const auto bits = 8 * size_of(problem.dtype()) + std::max(problem.layout().index_bits, 1U);
  return bits <= 32 ? 32 : bits <= 64 ? 64 : 128;
}

void pass_layout(const Layout& layout, Launch& launch) {
  Value value(layout);
  if (layout.inner_count == 0) {
    launch.kernel.defines.emplace_back("ONE_ROW_STRIDE", 1);
    value.bytes.resize(offsetof(Layout, inner));
  }
  launch.arguments.push_back({"layout", std::move(value)});
}

Launch start_launch(const TopkProblem& problem, std::string_view file, std::string entry,
                    std::int64_t blocks, std::int64_t threads) {
  const Spec& spec = problem.spec();
  Launch launch{.kernel = {fmt::format("ops/topk/solvers/{}", file),
                           std::move(entry),
                           {{"ELEMENT", name_of(problem.dtype())},
                            {"LARGEST", spec.largest},
                            {"ITEM_BITS", item_bits(problem)}}},
                .shape = {.grid = {static_cast<u32>(blocks)},
                          .block = {static_cast<u32>(threads)},
                          .starts_early = true},
                .arguments = {{"x", BufferRef{kX}},
                              {"values", BufferRef{spec.has_values ? kValues : kIndices}},
                              {"indices", BufferRef{kIndices}}}};
  pass_layout(problem.layout(), launch);
  std::vector<Define>& defines = launch.kernel.defines;
  const Offsets& step = problem.layout().step;
  if (step.x == 1 && step.values == 1 && step.indices == 1) defines.emplace_back("UNIT_STEPS", 1);
  if (spec.first > 0) defines.emplace_back("WINDOWED", 1);
  if (!spec.has_values) defines.emplace_back("WRITES_VALUES", 0);
  if (spec.indices_dtype == DataType::kInt32) defines.emplace_back("INDEX_BITS", 32);
  if (spec.lengths_dtype) {
    defines.emplace_back("LENGTH_BITS", 8 * size_of(*spec.lengths_dtype));
    launch.arguments.push_back({"lengths", BufferRef{kLengths}});
  }
  return launch;
}

Refusal require_whole_rows(const TopkProblem& problem) {
  if (!problem.is_ragged()) return std::nullopt;
  return "the rows are ragged; it takes only rows of one length";
}

Refusal require_at_most(std::string_view what, std::int64_t value, std::int64_t limit) {
  if (value <= limit) return std::nullopt;
  return fmt::format("{} is {}; it must be at most {}", what, value, limit);
}

Refusal require_warps(const DeviceInfo& device) {
  // AMD's earlier GPUs have half the registers, and the kernels would spill.
  const std::string& target = device.amd_target;
  const bool is_cdna = target == "gfx908" || target == "gfx90a" || target.starts_with("gfx94") ||
                       target.starts_with("gfx95");
  if (device.compute_capability >= 80 || is_cdna) return std::nullopt;
  return fmt::format(
      "the device is {}; it must be sm_80 or later through CUDA, or an MI100 or later through HIP",
      device.model);
}

std::int64_t most_shared_bytes(const DeviceInfo& device) {
  constexpr std::int64_t kAmdVoteBytes = 512;
  return device.shared_bytes_per_block - (device.amd_target.empty() ? 0 : kAmdVoteBytes);
}

bool loads_ahead(const TopkProblem& problem, const DeviceInfo& device) {
  constexpr double kMostUs = 1;
  return problem.is_ragged() && problem.work().bytes_read <= kMostUs * device.memory_bytes_per_us;
}

double stride_waste(const TopkProblem& problem) {
  constexpr std::int64_t kSectorBytes = 32;
  return std::clamp<std::int64_t>(problem.layout().step.x, 1,
                                  kSectorBytes / size_of(problem.dtype()));
}

double memory_us(const TopkProblem& problem, const DeviceInfo& device) {
  const Layout& layout = problem.layout();
  const Work work = problem.work();
  const bool scatters = problem.written() > 1 && layout.step.indices > 1;
  const double scattered = scatters ? kScatteredResultBytes * layout.rows * problem.written() : 0;
  return cost::memory_us(device,
                         work.bytes_read * std::max(stride_waste(problem) * kWastedByteCost, 1.0) +
                             work.bytes_written + scattered);
}

}  // namespace warpsmith::topk
