#include <fmt/core.h>

#include "ops/nn/groups/slab_plan.hpp"

namespace warpsmith::nn {

Refusal SlabSolver::refuse(const GroupProblem& problem, const DeviceInfo& device) const {
  if (device.compute_capability < 80) {
    return fmt::format("the device is {}; asynchronous copies need sm_80", device.model);
  }
  const std::optional<Matrices> matrices = matrices_of(problem);
  if (!matrices) {
    return "takes only tensors of one layout that are long runs, or rows of whole 16-byte vectors, "
           "with fewer than 2^30 rows, elements in a row, and groups";
  }

  if (promising_cuts(*matrices, method_, device).empty()) {
    return fmt::format("planes of {} elements are too wide for a team of blocks", matrices->plane);
  }
  return {};
}

std::vector<Config> SlabSolver::list_configs(const GroupProblem& problem,
                                             const DeviceInfo& device) const {
  std::vector<Config> configs;
  for (const Cut& cut : promising_cuts(matrices_of(problem).value(), method_, device)) {
    configs.push_back(cut.config());
  }
  return configs;
}

double SlabSolver::estimate(const GroupProblem& problem, const DeviceInfo& device,
                            const Config& config) const {
  return slab_time_us({matrices_of(problem).value(), Cut::from(config), method_}, device);
}

Recipe SlabSolver::build(const GroupProblem& problem, const DeviceInfo& /*device*/,
                         const Config& config) const {
  const Grouping grouping = problem.grouping();
  const SlabPlan plan(matrices_of(problem).value(), Cut::from(config), method_);
  KernelSpec kernel = grouping.kernel(problem, "slabs");
  // This frame always has 64-bit offsets.
  std::erase(kernel.defines, Define("WIDE", 1));
  kernel.defines.emplace_back("VECTOR", plan.matrices.vector);
  const bool is_ragged = plan.matrices.edges > 0;
  if (is_ragged) kernel.defines.emplace_back("RAGGED", 1);

  Recipe recipe;
  // A thread's own rows, then the batches of four in the block's merge and in the team's.
  recipe.arithmetic.longest_sum = plan.steps + (is_ragged ? 1 : 0) +
                                  ceil_div(plan.threads, 4 * plan.sharers) + ceil_div(plan.team, 4);
  const auto add_launch = [&](u32 phase, BufferRef partials) {
    recipe.launches.push_back({kernel,
                               {.grid = {static_cast<u32>(plan.blocks)},
                                .block = {static_cast<u32>(plan.threads)},
                                .shared_bytes = static_cast<u32>(plan.shared_bytes),
                                .cluster = phase == kWholeGroups ? static_cast<u32>(plan.team) : 1,
                                .starts_early = true},
                               grouping.arguments(partials, Value(plan.params(phase)))});
  };
  if (method_ == Method::kCluster) {
    // Any pointer will do for the partials, which are unused.
    add_launch(kWholeGroups, problem.buffer(problem.result()));
    return recipe;
  }
  const std::int64_t channels = plan.matrices.images * plan.matrices.channels;
  BufferRef partials =
      recipe.reserve_workspace(channels * plan.team * std::int64_t{sizeof(Summary)});
  add_launch(kSummarizeSplits, partials);
  if (plan.merges_apart) {
    const BufferRef totals = recipe.reserve_workspace(channels * std::int64_t{sizeof(Summary)});
    Launch merge = launch_for({kernel.file, "merge_partials", kernel.defines}, channels * 32);
    merge.shape.starts_early = true;
    merge.arguments = {{"partials", partials},
                       {"totals", totals},
                       {"channels", Value(static_cast<u32>(channels))},
                       {"count", Value(static_cast<u32>(plan.team))}};
    recipe.launches.push_back(std::move(merge));
    partials = totals;
  }
  add_launch(kApplyToSplits, partials);
  return recipe;
}

}  // namespace warpsmith::nn
