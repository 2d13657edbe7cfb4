#include "ops/conv/solvers/grouped/direct.hpp"

#include <algorithm>
#include <numeric>

#include "kernel/defines.hpp"
#include "kernel/divisor.hpp"
#include "ops/conv/layout.hpp"

namespace warpsmith::conv::grouped {

Refusal refuse_direct(const Spec& spec) {
  if (Refusal refusal = refuse_geometry(spec)) return refusal;
  if (Refusal refusal = require_depthwise(Geometry(spec))) return refusal;
  if (offsets_fit_32_bits(spec)) return {};
  return "a tensor spans 2^31 elements or more; offsets are 32-bit";
}

Int channels_in_a_word(const Geometry& geometry) {
  Int channels =
      geometry.channels_last ? std::min<Int>(4, geometry.alignment) / geometry.element_bytes : 1;
  for (const Images& images : {geometry.source, geometry.result}) {
    for (const int axis : {kImage, kPlane, kRow, kColumn})
      channels = std::gcd(channels, images.stride[axis]);
  }
  return std::gcd(channels, geometry.groups);
}

Define direct_shape(const Geometry& geometry, Int columns, Int channels) {
  Shape shape{.channels_last = geometry.channels_last,
              .volume = geometry.volume,
              .planes = geometry.planes,
              .rows = geometry.rows,
              .columns = geometry.columns,
              .tile_channels = static_cast<int>(channels)};
  shape.columns.tile = static_cast<int>(columns);
  return struct_define("SHAPE", shape);
}

DirectParams direct_params(const Geometry& geometry, const PerAxis& tiles, Int count) {
  DirectParams params{.count = static_cast<u32>(count),
                      .result_columns = static_cast<u32>(geometry.result.size[kColumn]),
                      .filter = geometry.filter};
  for (int axis = 0; axis < kBoxAxes; ++axis) {
    params.tiles[axis] = make_divisor(tiles[axis]);
    params.source_size[axis] = geometry.source.size[axis];
    params.source_strides[axis] = geometry.source.stride[axis];
    params.result_strides[axis] = geometry.result.stride[axis];
  }
  return params;
}

}  // namespace warpsmith::conv::grouped
