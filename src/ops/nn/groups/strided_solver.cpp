#include <bit>

#include "core/tensor.hpp"
#include "ops/nn/groups/params.h"
#include "ops/nn/groups/solvers.hpp"

namespace warpsmith::nn {
namespace {

constexpr std::int64_t kBlocksPerSm = 3;

// Whether each group is one run of several vectors, which is misaligned alike in every tensor.
// The terms already count vectors of `vector` elements.
bool are_runs(const Dims& groups, const Dims& terms, int vector, int widest) {
  const auto is_alike = [&](const Dim& dim) {
    return (dim.strides[kFirst] - dim.strides[kSecond]) % widest == 0 &&
           (dim.strides[kFirst] - dim.strides[kResult]) % widest == 0;
  };
  return terms.size() == 1 && terms[0].size * vector / widest >= 4 &&
         std::ranges::count(std::span(terms[0].strides).first(kParameter), vector) == kParameter &&
         std::ranges::all_of(groups, is_alike);
}

struct StridedPlan {
  explicit StridedPlan(const GroupProblem& problem) : grouping(problem.grouping()) {
    const Dims &groups = grouping.groups, &terms = grouping.terms;
    across_groups = !groups.empty() &&
                    (terms.empty() || groups[0].strides[kResult] < terms[0].strides[kResult]);
    const u64 sharers = across_groups ? plan_across(problem) : plan_along(problem);
    rows = static_cast<std::int64_t>(std::bit_floor(std::clamp<u64>(sharers, 1, kLayerThreads)));
    params.rows_log2 = std::countr_zero(static_cast<u64>(rows));
    term_count = static_cast<std::int64_t>(params.terms.count);
    blocks = ceil_div(static_cast<std::int64_t>(params.groups.count), kLayerThreads / rows);
  }

  bool has_two_passes() const { return grouping.reduces && grouping.maps; }

  Grouping grouping;
  StridedParams params{};
  bool across_groups;
  int vector = 1, held = 8;
  std::int64_t vector_bytes = 0, rows, term_count, blocks;

 private:
  // Returns how many threads would each have one batch of a group.
  u64 number_vectors(const GroupProblem& problem) {
    vector_bytes = std::int64_t{vector} * size_of(problem.dtype());
    params.groups = walk_of(grouping.groups);
    params.terms = walk_of(grouping.terms);
    return std::bit_ceil((params.terms.count + held - 1) / held);
  }

  // These two return how many threads should share a group.

  u64 plan_along(const GroupProblem& problem) {
    Dims& terms = grouping.terms;
    vector = vectorize(problem, terms, grouping.groups);
    const int widest = problem.alignment() / size_of(problem.dtype());
    if (vector < widest && are_runs(grouping.groups, terms, vector, widest)) {
      params.run = terms[0].size * vector;
      vector = widest;
      terms[0] = {params.run / vector, {vector, vector, vector, 0}};
    }
    if (problem.is_backward() && vector >= 4) held = 4;
    const u64 sharers = number_vectors(problem);
    // Neighbouring threads read at least a sector together.
    return std::max(sharers, std::min<u64>(params.terms.count, 32 / vector_bytes));
  }

  // Merging a vector of summaries is slow, so groups are shared only as far as that is needed to
  // fill a device, or to keep a second reading in L2.
  u64 plan_across(const GroupProblem& problem) {
    constexpr u64 kEnoughThreads = 1 << 17;
    constexpr int kMostHeld = 32;
    params.parameter_step = grouping.groups[0].strides[kParameter];
    const u64 terms = walk_of(grouping.terms).count;
    // With narrow vectors, a thread can hold the whole of a short group.
    const bool holds_all = has_two_passes() && terms > 4 && terms <= kMostHeld &&
                           walk_of(grouping.groups).count >= kEnoughThreads;
    vector = vectorize(problem, grouping.groups, grouping.terms, holds_all ? 4 : kFullAlignment);
    held = holds_all ? static_cast<int>(round_up(terms, 8)) : vector >= 4 ? 4 : 8;
    const u64 most = number_vectors(problem);
    const u64 wanted =
        std::max(kEnoughThreads / params.groups.count, most / (has_two_passes() ? 8 : 32));
    // Neighbouring threads read a cache line together.
    const u64 columns =
        std::min({std::bit_ceil(params.groups.count), u64{128} / vector_bytes, u64{32}});
    return std::min({wanted, most, kLayerThreads / columns});
  }
};

}  // namespace

Refusal StridedSolver::refuse(const GroupProblem& problem, const DeviceInfo& /*device*/) const {
  return problem.refuse_grouping();
}

std::vector<Config> StridedSolver::list_configs(const GroupProblem& problem,
                                                const DeviceInfo& device) const {
  std::vector<Config> configs{Config{{"splits", 1}}};
  if (problem.is_empty()) return configs;
  const StridedPlan plan(problem);
  const std::int64_t most = std::min(2 * kBlocksPerSm * device.sm_count / plan.blocks,
                                     plan.term_count / (plan.held * plan.rows));
  if (most >= 4) configs.push_back(Config{{"splits", most / 2}});
  if (most >= 2) configs.push_back(Config{{"splits", most}});
  return configs;
}

double StridedSolver::estimate(const GroupProblem& problem, const DeviceInfo& device,
                               const Config& config) const {
  if (problem.is_empty()) return 0;
  const StridedPlan plan(problem);
  const auto splits = static_cast<double>(config["splits"]);
  const Work work = problem.work();
  const double batches = std::ceil(plan.term_count / splits / (plan.held * plan.rows));

  const double read_again = !plan.has_two_passes() ? 0 : splits > 1 ? 1 : 1 - 1 / batches;
  const double waves = std::ceil(plan.blocks * splits / kBlocksPerSm / device.sm_count);
  const bool is_cached = work.bytes_read / (splits > 1 ? 1 : waves) < 0.45 * device.l2_bytes;
  const double bytes =
      work.bytes_read * (1 + (is_cached ? 0.25 : 0.9) * read_again) + work.bytes_written;
  // Indexing and merging leave less time for memory than in a copy, and narrow vectors still less.
  const double share = (plan.params.terms.rank > 1 ? 0.7
                        : plan.across_groups       ? 0.8
                                                   : 0.95) *
                       std::min(1.0, std::sqrt(plan.vector_bytes * plan.held / 64.0));
  constexpr double kBatchUs = 0.9;
  const double merge_us = 2 * kLaunchUs + (plan.across_groups ? 0.1 * splits : 0);
  return kLaunchUs + (splits > 1 && plan.grouping.reduces ? merge_us : 0) +
         std::hypot(bytes / (device.memory_bytes_per_us * share),
                    std::min(waves, 2.0) * kBatchUs * (batches * (1 + read_again) + 1));
}

Recipe StridedSolver::build(const GroupProblem& problem, const DeviceInfo& /*device*/,
                            const Config& config) const {
  if (problem.is_empty()) return {};
  const StridedPlan plan(problem);
  StridedParams params = plan.params;
  KernelSpec kernel = plan.grouping.kernel(problem, "strided");
  kernel.defines.insert(kernel.defines.end(), {{"VECTOR", plan.vector},
                                               {"ACROSS_GROUPS", plan.across_groups ? 1 : 0},
                                               {"HELD", plan.held},
                                               {"FLAT", params.terms.rank <= 1 ? 1 : 0}});
  const std::int64_t edges = params.run == 0 ? 0 : ceil_div(2 * plan.vector - 2, plan.rows);
  if (edges > 0) kernel.defines.emplace_back("EDGES", edges);
  const std::int64_t steps = ceil_div(ceil_div(plan.term_count, config["splits"]), plan.rows);
  params.terms_per_split = steps * plan.rows;
  params.splits = ceil_div(plan.term_count, steps * plan.rows);

  Recipe recipe;
  recipe.arithmetic.longest_sum =
      steps * (plan.across_groups ? 1 : plan.vector) + edges + ceil_div(params.splits, plan.rows);
  BufferRef partials = problem.buffer(problem.result());  // Any pointer, while it is unused.
  const auto add_launch = [&](u32 phase, u32 grid_y) {
    params.phase = phase;
    recipe.launches.push_back(
        {kernel,
         {.grid = {static_cast<u32>(plan.blocks), grid_y}, .block = {kLayerThreads}},
         plan.grouping.arguments(partials, Value(params))});
  };
  if (params.splits == 1 || !plan.grouping.reduces) {
    add_launch(kWholeGroups, params.splits);
    return recipe;
  }
  const u64 groups = params.groups.count * (plan.across_groups ? plan.vector : 1);
  partials = recipe.reserve_workspace((params.splits + 1) * groups * sizeof(Summary));
  add_launch(kSummarizeSplits, params.splits);
  add_launch(kMergeSplits, 1);
  if (plan.grouping.maps) add_launch(kApplyToSplits, params.splits);
  return recipe;
}

}  // namespace warpsmith::nn
