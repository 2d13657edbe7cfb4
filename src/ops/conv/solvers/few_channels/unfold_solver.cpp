// Patch embeddings. The windows cover x exactly once, so its im2col matrix is only a permuted copy.
// That turns the pass into a 1x1 convolution with many channels, which goes to the best solver.
#include <fmt/core.h>

#include <algorithm>

#include "core/tensor.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/problem.hpp"
#include "ops/conv/solvers/few_channels/view.hpp"
#include "ops/tensor/elementwise/problem.hpp"
#include "tune/delegate.hpp"
#include "tune/planner.hpp"

namespace warpsmith::conv {
namespace few_channels {
namespace {

// Smaller patches are better read in place.
constexpr std::int64_t kLeastPatchElements = 128;

Spec product_of(Spec spec) {
  spec.c *= spec.taps();
  for (Axis& axis : spec.axes) axis = {.in = axis.out, .out = axis.out};
  spec.x = dense_strides(spec, kX, Layout::kNhwc);
  spec.w = dense_strides(spec, kW, Layout::kNhwc);
  return spec;
}

// From x to the matrix, whose rows are in the filter's order, or back for the data gradient.
tensor::Elementwise copy_of(const Spec& spec, const Spec& product) {
  TensorDesc image{spec.dtype, {spec.batch, spec.c}, {spec.x.outer, spec.x.channel}};
  std::vector<std::int64_t> in_matrix{product.x.outer, spec.w.channel};
  for (int a = 0; a < 3; ++a) {
    const Axis& axis = spec.axes[a];
    image.shape.insert(image.shape.end(), {axis.out, axis.taps});
    image.strides.insert(image.strides.end(), {axis.taps * spec.x.spatial[a], spec.x.spatial[a]});
    in_matrix.insert(in_matrix.end(), {product.x.spatial[a], spec.w.spatial[a]});
  }
  TensorDesc matrix{spec.dtype, image.shape, in_matrix};
  if (spec.result() == kX) std::swap(image, matrix);
  return {.inputs = {{image}}, .result = matrix, .alignment = spec.alignment};
}

class UnfoldPlanner {
 public:
  static Refusal refusal(const Spec& spec, const DeviceInfo& device) {
    if (Refusal refusal = require_thin(spec, device, kX)) return refusal;
    if (spec.c * spec.taps() < kLeastPatchElements) {
      return fmt::format("a patch has {} elements; the least is {}", spec.c * spec.taps(),
                         kLeastPatchElements);
    }
    if (!std::ranges::all_of(spec.axes, &Axis::windows_tile))
      return "the windows must cover x exactly once, with no padding";
    if (!is_dense(spec, kW, Layout::kNchw) && !is_dense(spec, kW, Layout::kNhwc))
      return "w must be dense, NCHW or NHWC";
    if (spec.result() == kX && !spec.epilogue.is_identity())
      return "the data gradient has an epilogue; it must have none";
    return {};
  }

  UnfoldPlanner(const Spec& spec, const DeviceInfo& device)
      : spec_(spec),
        device_(device),
        product_(product_of(spec)),
        copy_(copy_of(spec, product_.spec())) {}

  std::vector<Config> configs() const {
    return Delegate::configs(product_, device_, {.most = 6, .within = 1.5, .most_of_a_kind = 3});
  }
  bool accepts(const Config& config) const { return Delegate::accepts(product_, device_, config); }

  double estimate_us(const Config& config) const {
    const Delegate product(product_, config), copy(copy_, device_);
    return product.solver->estimate_us(product_, device_, product.config) +
           copy.solver->estimate_us(copy_, device_, copy.config);
  }

  Recipe build(const Config& config) const {
    const Delegate product(product_, config), copy(copy_, device_);
    const Recipe copying = copy.solver->recipe(copy_, device_, copy.config);
    const Recipe multiplying = product.solver->recipe(product_, device_, product.config);
    Recipe recipe{.arithmetic = multiplying.arithmetic};
    const BufferRef matrix =
        recipe.reserve_workspace(element_count(spec_, kX) * size_of(spec_.dtype));
    if (spec_.result() != kX) append_recipe(recipe, copying, {{0, {kX}}, {1, matrix}});
    append_recipe(recipe, multiplying, {{kX, matrix}});
    if (spec_.result() == kX) append_recipe(recipe, copying, {{0, matrix}, {1, {kX}}});
    return recipe;
  }

 private:
  const Spec& spec_;
  const DeviceInfo& device_;
  ConvProblem product_;
  tensor::ElementwiseProblem copy_;
};

}  // namespace
}  // namespace few_channels

const Solver& few_channels_unfold_solver() {
  static const PlannerSolver<ConvProblem, few_channels::UnfoldPlanner> kSolver(
      {"few_channels_unfold", 1065, Family::kGemm});
  return kSolver;
}

}  // namespace warpsmith::conv
