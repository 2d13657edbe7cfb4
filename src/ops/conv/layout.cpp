#include "ops/conv/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/math.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"

namespace warpsmith::conv {
namespace {

Dims as_dims(const Strides& strides) {
  return {strides.outer, strides.channel, strides.spatial[0], strides.spatial[1],
          strides.spatial[2]};
}

std::array<int, 5> innermost_first(Layout layout) {
  switch (layout) {
    case Layout::kNhwc: return {1, 4, 3, 2, 0};
    case Layout::kChwn: return {0, 4, 3, 2, 1};
    default: return {4, 3, 2, 1, 0};
  }
}

}  // namespace

std::string_view operand_name(const Spec& spec, OperandIndex operand) {
  switch (operand) {
    case kX: return spec.pass == Pass::kBackwardData ? "dx" : "x";
    case kW: return spec.pass == Pass::kBackwardWeights ? "dw" : "w";
    default: return spec.pass == Pass::kForward ? "y" : "dy";
  }
}

mm::View tensor_view(const Spec& spec, OperandIndex tensor) {
  const bool widens = tensor == spec.result() && spec.epilogue.fp32_result;
  return {{tensor},
          widens ? DataType::kFp32 : spec.dtype,
          spec.alignment,
          shape_of(spec, tensor),
          strides_of(spec, tensor)};
}

TensorDesc describe(const Spec& spec, OperandIndex tensor) {
  return tensor_view(spec, tensor).desc();
}

Dims shape_of(const Spec& spec, OperandIndex tensor) {
  const auto& [d, h, w] = spec.axes;
  switch (tensor) {
    case kX: return {spec.batch, spec.groups * spec.c, d.in, h.in, w.in};
    case kW: return {spec.groups * spec.k, spec.c, d.taps, h.taps, w.taps};
    default: return {spec.batch, spec.groups * spec.k, d.out, h.out, w.out};
  }
}

const Strides& strides_of(const Spec& spec, OperandIndex tensor) {
  return tensor == kX ? spec.x : tensor == kW ? spec.w : spec.y;
}

Strides& strides_of(Spec& spec, OperandIndex tensor) {
  return tensor == kX ? spec.x : tensor == kW ? spec.w : spec.y;
}

std::int64_t element_count(const Spec& spec, OperandIndex tensor) {
  return warpsmith::element_count(describe(spec, tensor));
}

Strides dense_strides(const Spec& spec, OperandIndex tensor, Layout layout) {
  const Dims shape = shape_of(spec, tensor);
  Dims strides{};
  std::int64_t stride = 1;
  for (const int dim : innermost_first(layout)) {
    if (shape[dim] <= 1) continue;
    strides[dim] = stride;
    // Saturates, so that the problem is refused for its size.
    stride = shape[dim] > kMaxTensorExtent / stride ? kMaxTensorExtent : stride * shape[dim];
  }
  return {strides[0], strides[1], {strides[2], strides[3], strides[4]}};
}

bool is_dense(const Spec& spec, OperandIndex tensor, Layout layout) {
  const Dims shape = shape_of(spec, tensor);
  const Dims strides = as_dims(strides_of(spec, tensor));
  const Dims dense = as_dims(dense_strides(spec, tensor, layout));
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] > 1 && strides[dim] != dense[dim]) return false;
  }
  return true;
}

Refusal require_dense(const Spec& spec, Layout layout) {
  constexpr std::array kNames{"NCHW", "NHWC", "CHWN"};
  for (const OperandIndex tensor : {kX, kW, kY}) {
    if (is_dense(spec, tensor, layout)) continue;
    return fmt::format("{} has strides {}; it must be dense {}", operand_name(spec, tensor),
                       join(as_dims(strides_of(spec, tensor)), "x"),
                       kNames.at(static_cast<std::size_t>(layout)));
  }
  return std::nullopt;
}

bool channels_innermost(const Spec& spec, OperandIndex tensor) {
  return shape_of(spec, tensor)[1] == 1 || strides_of(spec, tensor).channel == 1;
}

bool offsets_fit_32_bits(const Spec& spec) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 31;
  return std::ranges::all_of(std::array{kX, kW, kY}, [&](OperandIndex tensor) {
    return span_bytes(describe(spec, tensor)) / size_of(spec.dtype) < kLimit &&
           element_count(spec, tensor) < kLimit;
  });
}

bool is_pointwise(const Spec& spec) { return std::ranges::all_of(spec.axes, &Axis::is_pointwise); }

std::int64_t sum_length(const Spec& spec) {
  if (spec.pass == Pass::kForward) return spec.c * spec.taps();
  if (spec.pass == Pass::kBackwardWeights) return spec.batch * spec.out_pixels();
  std::int64_t terms = spec.k;
  for (const Axis& axis : spec.axes) {
    terms *= ceil_div(axis.taps, axis.stride / std::gcd(axis.stride, axis.dilation));
  }
  return terms;
}

}  // namespace warpsmith::conv
