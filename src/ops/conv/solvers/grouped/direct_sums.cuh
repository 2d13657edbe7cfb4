// Single sums, straight from global memory. The engines leave some products out by making one
// factor zero: those beside a band, and those of a tile that overhangs dy. Where the other factor
// is not finite, that gives a NaN where none belongs, so a sum that comes out as NaN is redone
// here. A NaN that does belong ends the sum at once, which keeps a tensor full of them cheap.
#pragma once

#include "ops/conv/solvers/grouped/window.cuh"

namespace warpsmith::conv::grouped {

struct Position {
  u32 image, channel, row, column;
};

WS_FUNCTION float load_at(const Element* tensor, const View& view, const Position& at) {
  return load_element(tensor +
                      (at.image * view.strides[kImage] + at.channel * view.strides[kChannel] +
                       at.row * view.strides[kRow] + at.column * view.strides[kColumn]));
}

// Moves a position in the result to the one that a tap reads. Returns whether the source has it.
WS_FUNCTION bool follow_tap(Position* at, const View& source, int tap) {
  const int row = at->row, column = at->column, down = tap / TAPS_W, across = tap % TAPS_W;
  at->row = rows().source(row, down);
  at->column = columns().source(column, across);
  return rows().reads(row, down) && columns().reads(column, across) && at->row < source.rows &&
         at->column < source.columns;
}

// An element of a depthwise result; 0 outside the tensor.
WS_FUNCTION float direct_result(const Params& p, const Element* source, const Element* weights,
                                const Position& result) {
  const Filter& filter = p.filter;
  float sum = 0;
  if (result.image >= p.walk.batch || result.channel >= filter.groups) return sum;
#pragma unroll 1
  for (int tap = 0; tap < kTaps && sum == sum; ++tap) {
    Position at = result;
    if (!follow_tap(&at, p.source, tap)) continue;
    const i32 weight = filter.first + at.channel * filter.group + tap / TAPS_W * filter.row +
                       tap % TAPS_W * filter.column;
    sum = multiply_add(load_at(source, p.source, at), load_element(weights + weight), sum);
  }
  return sum;
}

// One weight's gradient, over the block's region of the block's images.
WS_FUNCTION float direct_gradient(const Params& p, const Place& place, const Element* x,
                                  const Element* dy, u32 source, u32 result, int tap) {
  const Walk& walk = p.walk;
  const u32 height = walk.tile_rows.value * TILE_H, width = walk.tile_columns.value * TILE_W;
  const u32 top = place.along[kRow] * height, left = place.along[kColumn] * width;
  const u32 own_width = min(width, p.result.columns - left);
  const u32 pixels = min(height, p.result.rows - top) * own_width;
  float sum = 0;
  u32 step = place.along[kImage];
#pragma unroll 1
  do {
    const u32 first = step * walk.images;
#pragma unroll 1
    for (u32 i = 0; i < min(walk.images, walk.batch - first) * pixels && sum == sum; ++i) {
      const Position at{first + i / pixels, result, top + i % pixels / own_width,
                        left + i % own_width};
      Position under{at.image, source, at.row, at.column};
      if (!follow_tap(&under, p.source, tap)) continue;
      sum = multiply_add(load_at(x, p.source, under), load_at(dy, p.result, at), sum);
    }
    step += walk.splits;
  } while (step < walk.steps);
  return sum;
}

}  // namespace warpsmith::conv::grouped
