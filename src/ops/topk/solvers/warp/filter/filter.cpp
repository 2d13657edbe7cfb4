// The solvers that read long rows once, with filter.cu: a block to a row, a cluster to a row, or
// blocks to slices of a row followed by a launch that takes the best of the slices' results.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/tensor.hpp"
#include "ops/topk/solvers/launch.hpp"
#include "ops/topk/solvers/warp/filter/filter_plan.hpp"

namespace warpsmith::topk {
namespace {

// A ragged row that is not many times longer than k has no useful sample.
const Fitted kShortRowCost{2.08};
const Fitted kRaggedUs{0.405};

Team team_of(const Config& config, std::int64_t blocks) {
  return {static_cast<int>(config["threads"]), static_cast<int>(blocks)};
}

// Those that fit. Each is the least of its kind, or leaves no more than half of its threads idle.
std::vector<Team> teams_for(const Scan& scan, bool clustered, const DeviceInfo& device) {
  const std::int64_t vectors = scan.length * scan.cell_bytes / 16;
  std::vector<Team> teams;
  for (int blocks = clustered ? 2 : 1; blocks <= (clustered ? 16 : 1); blocks *= 2) {
    for (int threads = 128; threads <= 1024; threads *= 2) {
      const Team team{threads, blocks};
      const bool is_busy = threads * blocks <= 2 * vectors &&
                           (!clustered || scan.teams * threads * blocks <= 4096 * device.sm_count);
      if (scan.k <= most_k(scan.item_bytes, team, device) && (is_busy || teams.empty())) {
        teams.push_back(team);
      }
    }
  }
  return teams;
}

enum class Stage { kOnly, kSlices, kBestOfSlices };

Launch filter_launch(const TopkProblem& problem, const FilterPlan& plan, Stage stage,
                     BufferRef items = {}) {
  const Layout& layout = problem.layout();
  Launch launch = start_launch(problem, "warp/filter/filter.cu", "topk_filter",
                               layout.rows * plan.team.blocks, plan.team.threads);
  launch.kernel.defines.insert(launch.kernel.defines.end(),
                               {{"THREADS", plan.team.threads},
                                {"BLOCKS", plan.team.blocks},
                                {"LOADS", plan.loads},
                                {"HELD", plan.held},
                                {"CONTIGUOUS", layout.step.x == 1 || stage == Stage::kBestOfSlices},
                                {"READS_ITEMS", stage == Stage::kBestOfSlices},
                                {"WRITES_ITEMS", stage == Stage::kSlices}});
  launch.shape.grid.y = plan.scan.teams / layout.rows;
  launch.shape.cluster = plan.team.blocks;
  launch.shape.shared_bytes = plan.shared_bytes;

  // Steps of the golden ratio spread any number of first ranks evenly.
  auto scatter = static_cast<u32>(0.618 * layout.k);
  while (std::gcd<std::int64_t>(scatter, layout.k) != 1) ++scatter;
  const FilterParams params{.length = stage == Stage::kSlices ? layout.n : plan.scan.length,
                            .capacity = static_cast<u32>(plan.capacity),
                            .prefetched = static_cast<u32>(plan.prefetched),
                            .sampling = plan.sampling,
                            .slice_length = plan.scan.length,
                            .scatter = scatter};
  launch.arguments.push_back({"params", Value(params)});
  if (stage != Stage::kOnly) launch.arguments.push_back({"items", items});
  return launch;
}

Refusal refuse_filter(const TopkProblem& problem, const DeviceInfo& device, Team roomiest) {
  if (Refusal refusal = require_warps(device)) return refusal;
  if (Refusal refusal =
          require_at_most("the number of rows", problem.layout().rows, kMaxBlocks / 16)) {
    return refusal;
  }
  return require_at_most("k", problem.layout().k, most_k(item_bits(problem) / 8, roomiest, device));
}

class RowFilter final : public TopkSolver {
 public:
  RowFilter(SolverIdentity identity, bool clustered) : identity_(identity), clustered_(clustered) {}

  SolverIdentity identity() const override { return identity_; }

  Refusal refuse(const TopkProblem& problem, const DeviceInfo& device) const override {
    if (clustered_ && !device.is_hopper()) {
      return fmt::format("the device is {}; clusters need sm_90", device.model);
    }
    if (Refusal refusal = refuse_filter(problem, device, {128, clustered_ ? 16 : 1}))
      return refusal;
    return require_at_most("the row's length", problem.layout().n, kMaxScanLength);
  }

  std::vector<Config> list_configs(const TopkProblem& problem,
                                   const DeviceInfo& device) const override {
    std::vector<Config> configs;
    for (const Team team : teams_for(scan_of_rows(problem), clustered_, device)) {
      const Config config{{"threads", team.threads}};
      configs.push_back(clustered_ ? config.with("blocks", team.blocks) : config);
    }
    return configs;
  }

  double estimate(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    const double us = filter_us(plan(problem, device, config), memory_us(problem, device), device);
    const double share = std::min(1.0 * problem.layout().k / problem.layout().n, 0.25);
    return problem.is_ragged() ? us * (1 + kShortRowCost * share) + kRaggedUs : us;
  }

  Recipe select(const TopkProblem& problem, const DeviceInfo& device,
                const Config& config) const override {
    FilterPlan whole = plan(problem, device, config);
    SamplePlans table{};
    if (problem.is_ragged()) table = plan_fractions(whole, &Scan::length, device);
    Launch launch = filter_launch(problem, whole, Stage::kOnly);
    if (problem.is_ragged()) {
      launch.kernel.defines.emplace_back("LOADS_AHEAD",
                                         whole.held > 0 && loads_ahead(problem, device));
      launch.arguments.push_back({"table", Value(table)});
    }
    return {{std::move(launch)}};
  }

 private:
  FilterPlan plan(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& config) const {
    const Team team = team_of(config, clustered_ ? config["blocks"] : 1);
    return plan_filter(scan_of_rows(problem), team, device);
  }

  SolverIdentity identity_;
  bool clustered_;
};

class SplitFilter final : public TopkSolver {
 public:
  SolverIdentity identity() const override { return {"split_filter", 1104, Family::kOther}; }

  Refusal refuse(const TopkProblem& problem, const DeviceInfo& device) const override {
    if (Refusal refusal = require_whole_rows(problem)) return refusal;
    if (Refusal refusal = refuse_filter(problem, device, {1024, 1})) return refusal;
    const Layout& layout = problem.layout();
    if (layout.n < 2 * least_slice(layout)) {
      return fmt::format("the row's length is {}; for this k it must be at least {}", layout.n,
                         2 * least_slice(layout));
    }
    return require_at_most("the row's length", layout.n, kMostSlices * kMostSliceLength);
  }

  // The slices fill the device once, or several times so that one's sort overlaps another's scan.
  std::vector<Config> list_configs(const TopkProblem& problem,
                                   const DeviceInfo& device) const override {
    const Layout& layout = problem.layout();
    const std::int64_t fewest = std::max<std::int64_t>(ceil_div(layout.n, kMostSliceLength), 2);
    const std::int64_t most = std::min(layout.n / least_slice(layout), kMostSlices);
    std::vector<Config> configs;
    for (const int threads : {256, 512, 1024}) {
      for (const int threads_per_sm : {512, 1024, 4096}) {
        const std::int64_t blocks = device.sm_count * std::max(threads_per_sm / threads, 1);
        const Config config{{"threads", threads},
                            {"slices", std::clamp(blocks / layout.rows, fewest, most)}};
        if (std::ranges::count(configs, config) == 0) configs.push_back(config);
      }
    }
    return configs;
  }

  double estimate(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    const FilterPlan first = plan_slices(problem, device, config);
    return filter_us(first, memory_us(problem, device), device) +
           second_us(plan_second(problem, device, config), device);
  }

  Recipe select(const TopkProblem& problem, const DeviceInfo& device,
                const Config& config) const override {
    const FilterPlan first = plan_slices(problem, device, config);
    Recipe recipe;
    const BufferRef items =
        recipe.reserve_workspace(first.scan.teams * first.scan.k * first.scan.item_bytes);
    recipe.launches = {
        filter_launch(problem, first, Stage::kSlices, items),
        filter_launch(problem, plan_second(problem, device, config), Stage::kBestOfSlices, items)};
    return recipe;
  }

 private:
  static constexpr std::int64_t kMostSlices = 8192;
  static constexpr std::int64_t kMostSliceLength = kMaxScanLength / 2;

  // Far more than k, so that rounding its ends leaves it at least k.
  static std::int64_t least_slice(const Layout& layout) {
    return std::max<i64>(4 * layout.k, 2048);
  }

  static FilterPlan plan_slices(const TopkProblem& problem, const DeviceInfo& device,
                                const Config& config) {
    Scan scan = scan_of_rows(problem);
    scan.teams *= config["slices"];
    scan.length /= config["slices"];
    scan.unevenness = config["slices"] + 128;
    return plan_filter(scan, team_of(config, 1), device);
  }

  static double second_us(const FilterPlan& plan, const DeviceInfo& device) {
    const double bytes = plan.scan.teams * plan.scan.length * plan.scan.cell_bytes;
    return filter_us(plan, bytes / device.memory_bytes_per_us, device);
  }

  static FilterPlan plan_second(const TopkProblem& problem, const DeviceInfo& device,
                                const Config& config) {
    Scan scan = scan_of_rows(problem);
    scan.length = config["slices"] * scan.k;
    scan.cell_bytes = scan.item_bytes;
    scan.waste = 1;
    std::vector<FilterPlan> plans;
    for (const bool clustered : {false, true}) {
      if (clustered && !device.is_hopper()) continue;
      for (const Team team : teams_for(scan, clustered, device)) {
        plans.push_back(plan_filter(scan, team, device));
      }
    }
    return std::ranges::min(plans, {},
                            [&](const FilterPlan& plan) { return second_us(plan, device); });
  }
};

}  // namespace

const Solver& block_filter_solver() {
  static const RowFilter kSolver({"block_filter", 1102, Family::kOther}, false);
  return kSolver;
}

const Solver& cluster_filter_solver() {
  static const RowFilter kSolver({"cluster_filter", 1103, Family::kOther}, true);
  return kSolver;
}

const Solver& split_filter_solver() {
  static const SplitFilter kSolver;
  return kSolver;
}

}  // namespace warpsmith::topk
