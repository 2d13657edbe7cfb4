// Single sums, straight from global memory. The engines leave some products out by making one
// factor zero: those beside a band, and those of a tile that overhangs dy. Where the other factor
// is not finite, that gives a NaN where none belongs, so a sum that comes out as NaN is redone
// here. A NaN that does belong ends the sum at once, which keeps a tensor full of them cheap.
#pragma once

#include "ops/conv/solvers/grouped/source_prologue.cuh"

namespace warpsmith::conv::grouped {

// Moves a position in the result to the one that a tap reads. Returns whether the source has it.
WS_FUNCTION bool follow_tap(Position* at, const View& source, int tap) {
  const auto follow = [&](u32& position, const Slide& slide, int own_tap, int axis) {
    const bool reads = slide.reads(position, own_tap);
    position = slide.source(position, own_tap);
    return reads && position < source.size[axis];
  };
  return follow(at->plane, planes(), tap / kTapsW / kShape.filter_rows, kPlane) &&
         follow(at->row, rows(), tap / kTapsW % kShape.filter_rows, kRow) &&
         follow(at->column, columns(), tap % kTapsW, kColumn);
}

// An element of a depthwise result; 0 outside the tensor.
WS_FUNCTION float direct_result(const Params& p, const SourceTensor& source, const Element* weights,
                                const Position& result) {
  const Filter& filter = p.filter;
  float sum = 0;
  if (result.image >= p.result.size[kImage] || result.channel >= filter.groups) return sum;
#pragma unroll 1
  for (int tap = 0; tap < kFilterTaps && sum == sum; ++tap) {
    Position at = result;
    if (!follow_tap(&at, p.source, tap)) continue;
    const i32 weight = filter.first + at.channel * filter.group + tap_offset(filter, tap);
    sum = multiply_add(source(at), load_element(weights + weight), sum);
  }
  return sum;
}

// One weight's gradient, over the block's region of the block's images. dy(position) reads the
// result.
template <class ReadResult>
WS_FUNCTION float direct_gradient(const Params& p, const Position& place, const SourceTensor& x,
                                  const ReadResult& dy, u32 source, u32 result, int tap) {
  const Walk& walk = p.walk;
  const u32* size = p.result.size;
  const u32 width = walk.tile_columns.value * kTileW, height = walk.tile_rows.value * kTileH;
  const u32 pixels = walk.tile_planes.value * height * width;
  float sum = 0;
  u32 step = place.image;
#pragma unroll 1
  do {
#pragma unroll 1
    for (u32 i = 0; i < walk.images * pixels && sum == sum; ++i) {
      Position at =
          in_result(p, place, step,
                    {i / pixels, 0, i % pixels / width / height, i / width % height, i % width});
      at.channel = result;
      Position under{at.image, source, at.plane, at.row, at.column};
      if (at.image < size[kImage] && at.plane < size[kPlane] && at.row < size[kRow] &&
          at.column < size[kColumn] && follow_tap(&under, p.source, tap)) {
        sum = multiply_add(x(under), dy(at), sum);
      }
    }
    step += walk.splits;
  } while (step < walk.steps);
  return sum;
}

}  // namespace warpsmith::conv::grouped
