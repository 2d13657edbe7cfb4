#include "matmul/epilogue.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "kernel/activation.hpp"

namespace warpsmith::mm {
namespace {

using enum ActivationFunction;

void check_options(const Epilogue& e) {
  const auto require = [](bool holds, std::string_view rule) {
    if (!holds) throw bad_input("{}", rule);
  };
  require(e.norm || !e.norm_affine, "the norm's scale and bias need its mean and variance");
  require(e.saved || !e.coefficients, "coefficients need the saved tensor that they apply to");
  require(!e.moments || !e.sums, "there are both moments and sums; the most is one of them");
  require(!e.is_gradient() || !(e.norm || e.preactivation || e.moments),
          "a saved tensor or a mask makes the result a gradient, which takes no norm, "
          "preactivation or moments");
  require(!e.late_residual || (e.residual && e.beta == 0 && !e.preactivation),
          "a late residual needs a residual, and takes no beta or preactivation");
  constexpr std::array kOffered{kIdentity, kRelu,     kRelu6,     kLeakyRelu,   kSilu,
                                kGelu,     kGeluTanh, kHardSwish, kHardSigmoid, kSigmoid};
  const std::string_view name = name_of(checked(Activation{e.activation}).function);
  if (std::ranges::count(kOffered, e.activation) == 0) {
    throw bad_input(
        "the activation is {}; an epilogue takes identity, relu, relu6, leaky_relu, silu, gelu, "
        "gelu_tanh, hard_swish, hard_sigmoid or sigmoid",
        name);
  }
  if (e.mask && !has_two_slopes(e.activation)) {
    throw bad_input("the activation is {}; a mask needs relu, relu6 or leaky_relu", name);
  }
}

void check_numbers(const Epilogue& e) {
  if (!std::isfinite(e.alpha) || !std::isfinite(e.beta)) {
    throw bad_input("alpha is {} and beta is {}; both must be finite in fp32", e.alpha, e.beta);
  }
  if (!std::isfinite(e.slope)) throw bad_input("the slope is {}; it must be finite", e.slope);
  if (!std::isfinite(e.epsilon) || e.epsilon < 0) {
    throw bad_input("epsilon is {}; it must be finite and not negative", e.epsilon);
  }
}

ResultIndexing indexing_of(const Epilogue& e) {
  const Dims& shape = e.result_shape;
  const Strides& strides = e.result_strides;
  struct Dim {
    std::int64_t size, stride, index_step;
    bool is_image;
  };
  std::vector<Dim> dims;
  std::int64_t index_step = 1;
  for (const int d : {1, 4, 3, 2, 0}) {
    const std::int64_t stride = d == 0   ? strides.outer
                                : d == 1 ? strides.channel
                                         : strides.spatial[d - 2];
    if (shape[d] > 1) dims.push_back({shape[d], stride, index_step, d == 0 && e.per_image});
    index_step *= shape[d];
  }
  std::ranges::sort(dims, std::greater(), &Dim::stride);
  ResultIndexing indexing{.image_digit = 5,
                          .channels = static_cast<u32>(shape[1]),
                          .images = static_cast<u32>(e.images())};
  for (std::size_t d = 0; d < dims.size(); ++d) {
    const Dim& dim = dims[d];
    const bool joins = d > 0 && !dim.is_image && !dims[d - 1].is_image &&
                       dims[d - 1].stride == dim.stride * dim.size &&
                       dims[d - 1].index_step == dim.index_step * dim.size;
    indexing.rank += joins ? 0 : 1;
    indexing.digits[indexing.rank - 1] = {static_cast<u64>(dim.stride),
                                          static_cast<u64>(dim.index_step)};
    if (dim.is_image) indexing.image_digit = indexing.rank - 1;
  }
  return indexing;
}

// Any bit set says that there is something to do.
u32 option_bits(const Epilogue& e) {
  u32 bits = u32{e.alpha != 1} << kEpilogueBit_alpha | u32{e.beta != 0} << kEpilogueBit_beta;
#define WS_BIT(option, flag, help) bits |= u32{e.option} << kEpilogueBit_##option;
  WS_EPILOGUE_OPTIONS(WS_BIT)
#undef WS_BIT
  bits &= ~(1U << kEpilogueBit_moments | 1U << kEpilogueBit_sums);
  if (!e.coefficients) bits &= ~(1U << kEpilogueBit_per_image);
  return bits | u32{e.activation != kIdentity} << kEpilogueBit_activation;
}

}  // namespace

bool Epilogue::is_identity() const { return option_bits(*this) == 0; }

int Epilogue::channel_terms() const {
  const u32 bits = option_bits(*this);
  int count = 0;
#define WS_HAS(option) ((bits >> kEpilogueBit_##option & 1) != 0)
#define WS_COUNT(term, varies) count += (varies);
  WS_EPILOGUE_TERMS(WS_COUNT, WS_HAS)
#undef WS_COUNT
#undef WS_HAS
  return count;
}

Epilogue checked(Epilogue e, const View& result) {
  const Epilogue defaults;
  if (e.activation != kLeakyRelu) e.slope = defaults.slope;
  if (!e.norm) e.epsilon = defaults.epsilon;
  check_numbers(e);
  check_options(e);
  for (float* number : {&e.alpha, &e.beta, &e.slope, &e.epsilon}) *number += 0.0F;  // -0 is 0.
  e.fp32_bias = e.fp32_bias && e.bias && result.dtype != DataType::kFp32;
  e.fp32_norm = e.fp32_norm && e.norm && result.dtype != DataType::kFp32;
  e.per_image = e.per_image && (e.coefficients || e.has_statistics()) && result.shape[0] != 1;
  const bool needs_result = e.coefficients || e.mask || e.has_statistics();
  e.result_shape = needs_result ? result.shape : Dims{};
  e.result_strides = needs_result ? result.strides : Strides{};
  return e;
}

std::vector<Operand> epilogue_operands(const Epilogue& e, const TensorDesc& like_result,
                                       std::int64_t channels) {
  const auto vector = [&](bool is_fp32) {
    return TensorDesc{is_fp32 ? DataType::kFp32 : like_result.dtype, {channels}, {1}};
  };
  const auto rows = [&](std::int64_t count) {
    return TensorDesc{
        DataType::kFp32, {count, e.images(), channels}, {e.images() * channels, channels, 1}};
  };
  const TensorDesc bias_vector = vector(e.fp32_bias), norm_vector = vector(e.fp32_norm);
  const TensorDesc bits{DataType::kUint8, {ceil_div(element_count(like_result), 8)}, {1}};
#define WS_OPERAND(index, name, option, shape, access) \
  {#name, shape, e.option ? Access::access : Access::kUnused},
  return {WS_EPILOGUE_OPERANDS(WS_OPERAND)};
#undef WS_OPERAND
}

void add_epilogue(Launch& launch, const Epilogue& e) {
  std::vector<Define>& defines = launch.kernel.defines;
  defines.emplace_back("EPILOGUE", option_bits(e));
  if (e.activation != kIdentity) {
    defines.emplace_back("EPILOGUE_ACTIVATION", static_cast<int>(e.activation));
  }
  if (e.fp32_result) defines.emplace_back("FP32_RESULT", 1);
#define WS_ARGUMENT(index, name, option, shape, access) \
  launch.arguments.push_back({#name, BufferRef{index}});
  WS_EPILOGUE_OPERANDS(WS_ARGUMENT)
#undef WS_ARGUMENT
  launch.arguments.push_back(
      {"epilogue", Value(EpilogueParams{e.alpha, e.beta, e.slope, e.epsilon, indexing_of(e)})});
}

}  // namespace warpsmith::mm
