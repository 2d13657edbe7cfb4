// Strict fp32 as a plain GEMM over im2col's columns in the workspace. It pays in backward data with
// few channels, which would leave an implicit GEMM's tiles nearly empty.
#include <fmt/core.h>

#include "matmul/fma/engines.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/lower.hpp"
#include "ops/conv/problem.hpp"
#include "ops/tensor/im2col/problem.hpp"
#include "tune/cost.hpp"
#include "tune/delegate.hpp"

namespace warpsmith::conv {
namespace {

const Fitted kIm2colPrice{0.753};
const Fitted kCol2imPrice{0.827};
const Fitted kCol2imFlopsPerTap{11.7};  // It tries every tap for every pixel.

// The 1x1 convolution whose x is the columns, which start the workspace.
mm::Contraction product_of(const Spec& spec) {
  Spec inner = spec;
  inner.c = spec.c * spec.taps();
  for (Axis& axis : inner.axes) axis = {.in = axis.out, .out = axis.out};
  inner.x = dense_strides(inner, kX, Layout::kNchw);
  inner.w = dense_strides(inner, kW, Layout::kNchw);
  mm::Contraction product = lower(inner);
  product.tensors[kX].argument = {"columns", BufferRef{BufferRef::kWorkspace}};
  return product;
}

tensor::Im2colProblem copy_of(const Spec& spec) {
  tensor::Im2col copy{
      .image = describe(spec, kX), .to_image = spec.result() == kX, .alignment = spec.alignment};
  for (const Axis& axis : spec.axes) {
    copy.patches.window.push_back(axis.taps);
    copy.patches.stride.push_back(axis.stride);
    copy.patches.dilation.push_back(axis.dilation);
    copy.patches.padding.push_back(axis.pad);
    copy.patches.padding_after.push_back(std::max<std::int64_t>(axis.pad_after(), 0));
  }
  copy.columns =
      TensorDesc::contiguous(spec.dtype, tensor::columns_shape(copy.patches, copy.image));
  return tensor::Im2colProblem(copy);
}

template <class Engine>
class Columns : public Engine {
 public:
  Columns(const Spec& spec, const DeviceInfo& device)
      : Engine(product_of(spec), device), spec_(spec) {
    this->shortlist_.most = 2;
  }

  static Refusal refusal(const Spec& spec, const DeviceInfo& device) {
    if (!spec.is_strict()) return "the type must be strict fp32";
    if (is_pointwise(spec)) return "the filter is 1x1, so x already is its own columns";
    if (!is_dense(spec, kW, Layout::kNchw)) return "w must be dense NCHW";
    if (spec.groups > 1 && spec.k < 16) {
      return fmt::format("a group has {} filters; tiles need at least 16", spec.k);
    }
    if (spec.result() == kX && !spec.epilogue.is_identity()) {
      return "the data gradient has an epilogue; it must have none";
    }
    for (const Axis& axis : spec.axes) {
      if (axis.pad < 0 || axis.pad_after() <= -axis.stride) return "the windows must span x";
    }
    const double columns =
        1.0 * spec.batch * spec.groups * spec.c * spec.taps() * spec.out_pixels();
    if (columns > mm::kMaxNarrowIndex) return "the columns would have 2^31 elements or more";
    return Columns(spec, device).objection();
  }

  double estimate_us(const Config& config) const {
    const DeviceInfo& device = this->device_;
    const double pixels = element_count(spec_, kX);
    const double memory_us = cost::memory_us(device, 4 * (column_count() + pixels));
    const double search_us = kCol2imFlopsPerTap * pixels * spec_.taps() / device.fp32_flops_per_us;
    return cost::kLaunchUs + Engine::estimate_us(config) +
           (spec_.result() == kX ? cost::overlapped(kCol2imPrice * memory_us, search_us)
                                 : kIm2colPrice * memory_us);
  }

  Recipe build(const Config& config) const {
    Recipe recipe;
    const BufferRef columns = recipe.reserve_workspace(4 * column_count());
    const bool scatters = spec_.result() == kX;
    const tensor::Im2colProblem copy = copy_of(spec_);
    if (scatters) this->append(recipe, config);
    append_recipe(recipe, copy.solvers()[0]->recipe(copy, this->device_, {}), {{1, columns}});
    if (!scatters) this->append(recipe, config);
    recipe.arithmetic = {};
    return recipe;
  }

 private:
  std::int64_t column_count() const { return this->product_.tensors[kX].elements; }

  const Spec& spec_;
};

}  // namespace

const Solver& ffma_columns_solver() {
  static const PlannerSolver<ConvProblem, Columns<mm::AsyncFmaEngine>> kSolver(
      {"ffma_columns", 1003, Family::kGemm});
  return kSolver;
}

const Solver& portable_columns_solver() {
  static const PlannerSolver<ConvProblem, Columns<mm::TiledFmaEngine>> kSolver(
      {"portable_columns", 1006, Family::kGemm});
  return kSolver;
}

}  // namespace warpsmith::conv
