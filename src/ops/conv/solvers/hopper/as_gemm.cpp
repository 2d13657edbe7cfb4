// A 1x1 layer as the matrix product that it is, for what the convolutions' kernels lack: the weight
// gradient gets persistent blocks and TMA's stores, and few pixels can be a tile's columns.
#include <fmt/core.h>

#include "core/tensor.hpp"
#include "ops/conv/solvers/hopper/view.hpp"
#include "ops/gemm/problem.hpp"
#include "tune/delegate.hpp"

namespace warpsmith::conv {
namespace hopper {
namespace {

// The operands that are the product's a, b and c.
std::array<OperandIndex, 3> matrices_of(const Spec& spec) {
  if (spec.pass == Pass::kBackwardWeights) return {kY, kX, kW};
  return {spec.pass == Pass::kForward ? kX : kY, kW, spec.result()};
}

gemm::GemmProblem product_of(const Spec& spec) {
  // Each tensor as a matrix whose columns are its channels.
  std::array<gemm::Strides, 3> strides;
  std::ranges::transform(matrices_of(spec), strides.begin(), [&](OperandIndex operand) {
    const View view = tensor_view(spec, operand);
    return gemm::Strides{0, view.row_stride().value(), view.strides.channel};
  });
  auto& [a, b, c] = strides;
  const bool sums_pixels = spec.pass == Pass::kBackwardWeights,
             forward = spec.pass == Pass::kForward;
  if (sums_pixels) std::swap(a.row, a.column);
  if (forward) std::swap(b.row, b.column);
  const std::int64_t pixels = spec.batch * spec.out_pixels();
  return gemm::GemmProblem({.dtype = spec.dtype,
                            .result_type = tensor_view(spec, spec.result()).dtype,
                            .tf32 = spec.tf32,
                            .m = sums_pixels ? spec.k : pixels,
                            .n = forward ? spec.k : spec.c,
                            .k = sums_pixels ? pixels
                                 : forward   ? spec.c
                                             : spec.k,
                            .a = a,
                            .b = b,
                            .c = c,
                            .epilogue = spec.epilogue,
                            .alignment = spec.alignment});
}

// Past this, hopper_igemm does as well, unless the pixels as columns fill a few waves better.
constexpr std::int64_t kFewPixels = 256;

bool has_many_pixels(const Spec& spec) {
  return spec.pass != Pass::kBackwardWeights && spec.batch * spec.out_pixels() > kFewPixels;
}

class AsGemm {
 public:
  static Refusal refusal(const Spec& spec, const DeviceInfo& device) {
    if (Refusal refusal = refuse_common(spec, device)) return refusal;
    if (!is_pointwise(spec) || spec.groups > 1) {
      return "the filter must be 1x1, with one group, unit strides and no padding";
    }
    if (!tensor_view(spec, kX).row_stride() || !tensor_view(spec, kY).row_stride()) {
      return "the pixels of the whole batch must be evenly spaced";
    }
    const std::int64_t wave = device.sm_count * std::int64_t{128 * 256};
    // A short sum is bound by its stores, however its tiles fill the waves. Backward,
    // hopper_igemm has only the widths that are whole boxes of the transposed filter at full speed.
    const bool is_long = sum_length(spec) >= (spec.pass == Pass::kBackwardData ? 256 : 512);
    const std::int64_t waves = is_long ? 3 : 1;
    if (has_many_pixels(spec) && element_count(spec, spec.result()) > waves * wave) {
      return "the result has so many tiles that hopper_igemm does as well";
    }
    if (spec.epilogue.has_statistics() || spec.epilogue.is_gradient()) {
      return "the epilogue must have no statistics, saved tensor or mask";
    }
    return {};
  }

  AsGemm(const Spec& spec, const DeviceInfo& device)
      : spec_(spec), device_(device), product_(product_of(spec)) {}

  Offer offer() const {
    Offer offer = offer_of(solver_, product_, device_);
    if (offer.refusal || !has_many_pixels(spec_)) return offer;
    const std::int64_t channels = spec_.pass == Pass::kForward ? spec_.k : spec_.c;
    // Rows past the channels are filled with zeros, which is slow.
    const auto gains_nothing = [&](const RankedConfig& each) {
      const Config& config = each.config;
      return config["turned"] == 0 || round_up(channels, config["tile_m"]) >
                                          channels + std::max<std::int64_t>(32, channels / 10);
    };
    std::erase_if(offer.configs, gains_nothing);
    if (offer.configs.empty()) return {"hopper_igemm's tiles fit as well"};
    return offer;
  }
  bool accepts(const Config& config) const { return solver_.accepts(product_, device_, config); }
  double estimate_us(const Config& config) const {
    return solver_.estimate_us(product_, device_, config);
  }

  Recipe build(const Config& config) const {
    const auto [a, b, c] = matrices_of(spec_);
    Recipe product = solver_.recipe(product_, device_, config),
           recipe{.arithmetic = product.arithmetic};
    append_recipe(recipe, std::move(product), {{gemm::kA, {a}}, {gemm::kB, {b}}, {gemm::kC, {c}}});
    return recipe;
  }

 private:
  const Spec& spec_;
  const DeviceInfo& device_;
  gemm::GemmProblem product_;
  const Solver& solver_ = **std::ranges::find(
      gemm::all_solvers(), "hopper_gemm", [](const Solver* each) { return each->identity().name; });
};

}  // namespace
}  // namespace hopper

const Solver& hopper_as_gemm_solver() {
  static const PlannerSolver<ConvProblem, hopper::AsGemm> kSolver(
      {"hopper_as_gemm", 1018, Family::kGemm});
  return kSolver;
}

}  // namespace warpsmith::conv
