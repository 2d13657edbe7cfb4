#include "ops/nn/norm/boxes.hpp"

#include <bit>

#include "core/tensor.hpp"
#include "kernel/divisor.hpp"

namespace warpsmith::nn {
namespace {

Boxes boxes_of(const Place& counts, const Place& extents, int innermost) {
  Boxes boxes{.members = static_cast<u64>(volume(extents)),
              .count = static_cast<u64>(volume(counts))};
  for (int d = 0; d < kRank; ++d) {
    boxes.extents[d] = make_divisor(std::max<std::int64_t>(extents[d], 1));
    boxes.counts[d] = make_divisor(std::max<std::int64_t>(counts[d], 1));
  }
  // Where neighbours in memory are in different boxes, neighbouring threads should be too.
  const u64 most_lanes =
      extents[innermost] == 1 && boxes.count > 8 ? kLayerThreads / 8 : kLayerThreads;
  boxes.teams = kLayerThreads / std::min(std::bit_ceil(boxes.members / 4), most_lanes);
  return boxes;
}

std::int64_t blocks_for(const Boxes& boxes) {
  return ceil_div(static_cast<std::int64_t>(boxes.count), boxes.teams);
}

std::int64_t steps_in(const Boxes& boxes) {
  return ceil_div(static_cast<std::int64_t>(boxes.members), kLayerThreads / boxes.teams);
}

}  // namespace

Refusal BoxPlanner::refusal(const NormProblem& problem, const DeviceInfo& /*device*/) {
  return problem.is_pooled() ? "takes no pooling" : Refusal();
}

BoxPlanner::BoxPlanner(const NormProblem& problem, const DeviceInfo& device)
    : problem_(problem), device_(device) {
  const std::vector<std::int64_t> none(kRank);
  const WalkStrides strides =
      problem.applies() ? norm_strides(problem) : WalkStrides{none, none, none, none};
  for (int t = 0; t < kWalkTensors; ++t) std::ranges::copy(strides[t], params_.strides[t]);
  Place shape{};
  std::ranges::copy(problem.tensor(kX).shape, shape.begin());
  const auto innermost =
      static_cast<int>(std::ranges::min_element(strides[kResult], {},
                                                [](std::int64_t stride) {
                                                  return static_cast<u64>(
                                                      stride - 1);  // A stride of 0 is never taken.
                                                }) -
                       strides[kResult].begin());
  params_.groups = boxes_of(problem.groups(), problem.group_box(), innermost);
  params_.sharers = boxes_of(problem.parameters(), problem.parameter_box(), innermost);
  if (problem.squeezes()) {
    params_.sharers = boxes_of({shape[kN], shape[kC], 1, 1, 1},
                               {1, 1, shape[kD], shape[kH], shape[kW]}, innermost);
  }
  params_.whole = boxes_of({1, 1, 1, 1, 1}, shape, innermost);
  params_.totals = whole_totals(problem);
  params_.totals.parts = problem.has(NormOperand::kTotals) ? 1 : 0;
  params_.applies = problem.applies();
  params_.channels_innermost = innermost == kC;
}

double BoxPlanner::estimate_us(const Config& /*config*/) const {
  // A thread has one element in flight, and takes about a hundred instructions to find it.
  constexpr double kStepUs = 0.7, kShareOfCopy = 0.05;
  const std::int64_t steps = 2 * steps_in(params_.groups) +
                             (wants_parameter_gradients(problem_) ? steps_in(params_.sharers) : 0);
  return 3 * kLaunchUs + kStepUs * static_cast<double>(steps) +
         copy_us(problem_, device_) / kShareOfCopy;
}

Launch BoxPlanner::launch(const char* entry, std::int64_t blocks) const {
  return {norm_kernel(problem_, "boxes.cu", entry, 1),
          {.grid = {static_cast<u32>(blocks)}, .block = {kLayerThreads}},
          norm_arguments(problem_, Value(params_))};
}

Launch BoxPlanner::mask_launch() const {
  return launch("norm_box_mask",
                ceil_div(element_count(problem_.tensor(kX)), std::int64_t{8} * kLayerThreads));
}

Recipe BoxPlanner::build(const Config& /*config*/) const {
  if (problem_.squeezes()) {
    return {.launches = {launch("norm_box_squeeze", blocks_for(params_.sharers))},
            .arithmetic = {.longest_sum = steps_in(params_.sharers)}};
  }
  Recipe recipe;
  recipe.arithmetic.longest_sum = steps_in(params_.groups);
  if (wants_parameter_gradients(problem_) && params_.sharers.count > 0) {
    const bool has_sums = params_.totals.parts > 0 && params_.groups.count > 0;
    recipe.launches.push_back(has_sums ? parameter_gradients_launch(problem_, params_.totals)
                                       : launch("norm_box_gradients", blocks_for(params_.sharers)));
    recipe.arithmetic.longest_sum += steps_in(params_.sharers);
  }
  const bool has_results = !problem_.is_empty() || problem_.has(NormOperand::kCoefficients);
  if (has_results && params_.groups.count > 0)
    recipe.launches.push_back(launch("norm_boxes", blocks_for(params_.groups)));
  if (!problem_.is_backward() && problem_.has(NormOperand::kMask) && !problem_.is_empty()) {
    recipe.launches.push_back(mask_launch());
  }
  return recipe;
}

}  // namespace warpsmith::nn
