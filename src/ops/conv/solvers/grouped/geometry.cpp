#include "ops/conv/solvers/grouped/geometry.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/tensor.hpp"
#include "ops/conv/layout.hpp"

namespace warpsmith::conv::grouped {
namespace {

constexpr Int kMaxTaps = 128;  // Along one axis.
constexpr Int kMaxStride = 8;
constexpr Int kWidestSingleGroup = 48;  // Wider ones fill the implicit GEMMs' tiles.
// Kernels unroll a window, except for the gaps of a dilation that is longer than any tile.
constexpr Int kMaxReach = 512, kMaxDilatedReach = 4200, kLongestTile = 16;
constexpr Int kMaxBatch = Int{1} << 30;
constexpr Int kMaxOffset = (Int{1} << 31) - 1;

// The axes that serve as rows and columns. A single column is taken as a row.
std::array<int, 2> plane_axes(const Spec& spec) {
  const Axis& width = spec.axes[kWidth];
  if (width.in == 1 && width.is_pointwise()) return {kWidth, kHeight};
  return {kHeight, kWidth};
}

Images images_of(const Spec& spec, OperandIndex tensor) {
  const auto [row, column] = plane_axes(spec);
  const Dims shape = shape_of(spec, tensor);
  const Strides& strides = strides_of(spec, tensor);
  return {{shape[0], shape[1], shape[2 + kDepth], shape[2 + row], shape[2 + column]},
          {strides.outer, strides.channel, strides.spatial[kDepth], strides.spatial[row],
           strides.spatial[column]},
          shape[1] / spec.groups};
}

bool runs_along(const Spec& spec, BoxAxisIndex axis) {
  return std::ranges::all_of(std::array{kX, kY}, [&](OperandIndex tensor) {
    const Images images = images_of(spec, tensor);
    return images.size[axis] == 1 || images.stride[axis] == 1;
  });
}

Slide slide_of(const Axis& axis, bool transposed) {
  const int taps = axis.taps, stride = axis.stride, dilation = axis.dilation, pad = axis.pad;
  if (transposed) return {taps, 1, stride, dilation, (taps - 1) * dilation - pad, 0};
  return {taps, stride, 1, dilation, pad, 0};
}

Filter filter_of(const Spec& spec) {
  const auto [row, column] = plane_axes(spec);
  Filter filter{.group = static_cast<i32>(spec.groups > 1 ? spec.k * spec.w.outer : 0),
                .result = static_cast<i32>(spec.w.outer),
                .source = static_cast<i32>(spec.w.channel),
                .plane = static_cast<i32>(spec.w.spatial[kDepth]),
                .row = static_cast<i32>(spec.w.spatial[row]),
                .column = static_cast<i32>(spec.w.spatial[column]),
                .groups = static_cast<u32>(spec.groups)};
  if (spec.pass == Pass::kBackwardData) {
    std::swap(filter.result, filter.source);
    filter.first = (spec.axes[kDepth].taps - 1) * filter.plane +
                   (spec.axes[row].taps - 1) * filter.row +
                   (spec.axes[column].taps - 1) * filter.column;
    filter.plane = -filter.plane;
    filter.row = -filter.row;
    filter.column = -filter.column;
  }
  return filter;
}

Refusal refuse_axis(const Axis& axis) {
  if (axis.taps > kMaxTaps) {
    return fmt::format("the filter is {} taps long; it must be at most {}", axis.taps, kMaxTaps);
  }
  if (axis.stride > kMaxStride) {
    return fmt::format("a stride is {}; it must be at most {}", axis.stride, kMaxStride);
  }
  const Int most = axis.stride == 1 && axis.dilation > kLongestTile ? kMaxDilatedReach : kMaxReach;
  if (const Int reach = std::max({axis.window(), axis.dilation, axis.pad}); reach > most) {
    return fmt::format("the filter or its padding spans {} pixels; it must span at most {}", reach,
                       most);
  }
  return std::nullopt;
}

Refusal refuse_strides(const Spec& spec) {
  if (!runs_along(spec, kChannel) && !runs_along(spec, kColumn)) {
    return "x and y must both have a stride of 1 along the width, or both along the channels";
  }
  for (const OperandIndex tensor : {kX, kY}) {
    const Int bytes = images_of(spec, tensor).image_span() * size_of(spec.dtype);
    if (bytes > kMaxOffset) {
      return fmt::format("an image of {} spans {} bytes; it must span fewer than 2^31",
                         operand_name(spec, tensor), bytes);
    }
  }
  const Int span = images_of(spec, kW).image_span() + (spec.groups * spec.k - 1) * spec.w.outer;
  if (span > kMaxOffset) {
    return fmt::format("the weights span {} elements; they must span fewer than 2^31", span);
  }
  return std::nullopt;
}

}  // namespace

Int Images::image_span() const {
  Int span = 1;
  for (const int axis : {kChannel, kPlane, kRow, kColumn}) span += (size[axis] - 1) * stride[axis];
  return span;
}

Geometry::Geometry(const Spec& spec)
    : weight_gradient(spec.pass == Pass::kBackwardWeights),
      channels_last(runs_along(spec, kChannel) && (spec.groups > 1 || !runs_along(spec, kColumn))),
      tensor_cores(spec.dtype != DataType::kFp32 || spec.tf32),
      volume(spec.axes[kDepth].in != 1 || !spec.axes[kDepth].is_pointwise()),
      epilogue(weight_gradient ? Epilogue{} : spec.epilogue),
      element_bytes(size_of(spec.dtype)),
      alignment(spec.alignment),
      groups(spec.groups),
      source(images_of(spec, spec.pass == Pass::kBackwardData ? kY : kX)),
      result(images_of(spec, spec.pass == Pass::kBackwardData ? kX : kY)),
      planes(slide_of(spec.axes[kDepth], spec.pass == Pass::kBackwardData)),
      rows(slide_of(spec.axes[plane_axes(spec)[0]], spec.pass == Pass::kBackwardData)),
      columns(slide_of(spec.axes[plane_axes(spec)[1]], spec.pass == Pass::kBackwardData)),
      filter(filter_of(spec)) {
  for (int i = 0; i < kBoxAxes; ++i) innermost_first[i] = nth_axis(i, channels_last);
}

Refusal refuse_geometry(const Spec& spec) {
  if (spec.groups == 1 && std::min(spec.c, spec.k) > kWidestSingleGroup) {
    return fmt::format("the one group takes {} channels to {}; one side must have at most {}",
                       spec.c, spec.k, kWidestSingleGroup);
  }
  if (spec.batch > kMaxBatch) {
    return fmt::format("the batch size is {}; it must be at most 2^30", spec.batch);
  }
  for (const Axis& axis : spec.axes) {
    if (Refusal refusal = refuse_axis(axis)) return refusal;
  }
  return refuse_strides(spec);
}

Refusal require_depthwise(const Geometry& geometry) {
  if (geometry.depthwise()) return std::nullopt;
  return fmt::format("a group takes {} channels to {}; it must take one to one",
                     geometry.source.width, geometry.result.width);
}

}  // namespace warpsmith::conv::grouped
