#include "matmul/wgmma/tensor_maps.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/tensor.hpp"
#include "matmul/wgmma/params.h"

namespace warpsmith::mm::wgmma {
namespace {

std::int64_t upper_corner(const View& view, const Im2colRanges& ranges, int axis) {
  const Im2colRange& range = ranges[axis];
  return range.lower + (range.count - 1) * range.traversal - (view.shape[2 + axis] - 1);
}

TensorMapRef map_of(const View& view, std::span<const Extent> dims, int line_bytes) {
  using Element = TensorMapDesc::Element;
  const int size = size_of(view.dtype);
  TensorMapDesc desc{.element = view.dtype == DataType::kFp16   ? Element::kFp16
                                : view.dtype == DataType::kBf16 ? Element::kBf16
                                                                : Element::kTf32,
                     .rank = static_cast<int>(dims.size()),
                     .swizzle_bytes = line_bytes};
  std::int64_t span = size;
  for (std::size_t d = 0; d < dims.size(); ++d) {
    // A dimension of size 1 is never stepped along, but still needs a stride that TMA accepts.
    const std::int64_t stride = d == 0             ? size
                                : dims[d].size > 1 ? dims[d].stride * size
                                                   : round_up(span, 16);
    desc.extents[d] = dims[d].size;
    desc.byte_strides[d] = stride;
    span = std::min(stride, kMaxMapStride / dims[d].size) * dims[d].size;
  }
  return {view.buffer, desc};
}

TensorMapRef tiled_map(const View& view, const std::array<Extent, 3>& dims, int line_bytes,
                       std::int64_t lines, int line_dim) {
  TensorMapRef map = map_of(view, dims, line_bytes);
  map.desc.box = {static_cast<u32>(line_bytes / size_of(view.dtype)), 1, 1};
  map.desc.box[line_dim] = lines;
  return map;
}

}  // namespace

Refusal refuse_im2col(const View& view, const Im2colRanges& ranges, int spatial_rank) {
  const std::int64_t limit = spatial_rank == 2 ? 128 : 16;
  for (int axis = 0; axis < 3; ++axis) {
    const Im2colRange& range = ranges[axis];
    if (range.traversal > kMaxTraversal) {
      return fmt::format("a stride is {}; TMA steps by at most {}", range.traversal,
                         int{kMaxTraversal});
    }
    if (range.largest_offset >= 2 * limit) {
      return fmt::format("a window spans {}; TMA's span at most {} in {}-D",
                         range.largest_offset + 1, 2 * limit, spatial_rank);
    }
    for (const std::int64_t corner : {range.lower, upper_corner(view, ranges, axis)}) {
      if (corner < -limit || corner >= limit) {
        return fmt::format("windows start {} from the image's edge; TMA allows {} to {} in {}-D",
                           corner, -limit, limit - 1, spatial_rank);
      }
    }
  }
  return std::nullopt;
}

TensorMapRef im2col_map(const View& view, const Im2colRanges& ranges, int spatial_rank,
                        int line_bytes, std::int64_t lines) {
  const std::array<Extent, 4> rows = view.row_dims();
  std::vector<Extent> dims{{view.shape[1], 1}, rows[0], rows[1]};
  if (spatial_rank == 3) dims.push_back(rows[2]);
  dims.push_back(rows[3]);
  TensorMapRef map = map_of(view, dims, line_bytes);
  map.desc.mode = TensorMapDesc::Mode::kIm2col;
  map.desc.channels_per_pixel = line_bytes / size_of(view.dtype);
  map.desc.pixels_per_column = lines;
  for (int i = 0; i < spatial_rank; ++i) {
    map.desc.lower_corner[i] = static_cast<int>(ranges[2 - i].lower);
    map.desc.upper_corner[i] = static_cast<int>(upper_corner(view, ranges, 2 - i));
    map.desc.traversal_strides[1 + i] = ranges[2 - i].traversal;
  }
  return map;
}

TensorMapRef rows_map(const View& view, int line_bytes, std::int64_t lines) {
  const Extent rows{view.shape[0] * view.pixels(), view.row_stride().value()};
  return tiled_map(view, {{{view.shape[1], 1}, rows, {1, 0}}}, line_bytes, lines, 1);
}

TensorMapRef strips_map(const View& view, std::int64_t width, int line_bytes, std::int64_t lines) {
  const Extent rows{view.shape[0] * view.pixels(), view.row_stride().value()};
  const Extent strips{ceil_div(view.shape[1], width), width};
  return tiled_map(view, {{{std::min(width, view.shape[1]), 1}, rows, strips}}, line_bytes, lines,
                   1);
}

TensorMapRef planes_map(const View& view, int line_bytes, std::int64_t lines) {
  const Extent channels{view.shape[1], view.strides.channel};
  const Extent images{view.shape[0], view.strides.outer};
  return tiled_map(view, {{{view.pixels(), 1}, channels, images}}, line_bytes, lines, 1);
}

TensorMapRef filter_map(const View& view, int line_bytes, std::int64_t lines) {
  const Extent taps{view.pixels(), view.pixel_stride().value()};
  const Extent filters{view.shape[0], view.strides.outer};
  return tiled_map(view, {{{view.shape[1], 1}, taps, filters}}, line_bytes, lines, 2);
}

}  // namespace warpsmith::mm::wgmma
