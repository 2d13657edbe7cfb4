// The weight gradient of depthwise convolutions with no shared memory. A block is one warp, which
// keeps one plane of a few channels' filters in registers, and walks over its share of dy's tiles.
//
// Example options: -DELEMENT=fp16 -DCHANNEL_LANES=16 -DSHAPE=.channels_last=1,
//   .planes={1,1,1,1,0,0},.rows={3,1,1,1,1,0},.columns={3,1,1,1,1,4},.tile_channels=2
#include "kernel/element.h"
#include "kernel/warp.cuh"
#include "ops/conv/solvers/grouped/direct_params.h"

namespace warpsmith::conv::grouped {

constexpr int kChannels = kShape.tile_channels;
constexpr int kColumns = columns().count();  // Of x, for a tile.
using Sums = float[kTapsH][kTapsW][kChannels];

// `x` and `dy` point at the lane's channels.
WS_FUNCTION void add_tile(const Element* x, const Element* dy, const DirectParams& p, u32 image,
                          Sums& sums) {
  const u32 tile = divmod(&image, p.tiles[kColumn]);
  const int row = divmod(&image, p.tiles[kRow]);
  const int plane = kShape.volume ? divmod(&image, p.tiles[kPlane]) : 0;
  const u32 z = planes().source(plane, block_y());
  if (z >= p.source_size[kPlane]) return;

  const i32* strides = p.result_strides;
  dy += static_cast<i32>(image * strides[kImage] + plane * strides[kPlane] + row * strides[kRow]);
  const u32 width = p.result_columns - tile * kTileW;
  float gradients[kTileW][kChannels] = {};
  WS_UNROLL for (int i = 0; i < kTileW; ++i) {
    if (i < width)
      load_elements(dy + (tile * kTileW + i) * strides[kColumn], gradients[i], kChannels);
  }

  strides = p.source_strides;
  const u32 origin = image * strides[kImage] + z * strides[kPlane];
  const u32 left = tile * columns().advance();
  WS_UNROLL for (int down = 0; down < kTapsH; ++down) {
    const u32 y = rows().source(row, down);
    float values[kColumns][kChannels] = {};
    WS_UNROLL for (int i = 0; i < kColumns; ++i) {
      if ((y >= p.source_size[kRow]) | (left + columns().nth(i) >= p.source_size[kColumn]))
        continue;
      load_elements(x + (origin + y * strides[kRow] + (left + columns().nth(i)) * strides[kColumn]),
                    values[i], kChannels);
    }
    WS_UNROLL for (int i = 0; i < kTileW; ++i) {
      WS_UNROLL for (int j = 0; j < kTapsW * kChannels; ++j) {
        const int tap = j / kChannels, c = j % kChannels;
        // Past dy's edge, an infinite x must not meet the zero that stands there.
        const float value = i < width ? values[columns().number(columns().source(i, tap))][c] : 0;
        sums[down][tap][c] = multiply_add(value, gradients[i][c], sums[down][tap][c]);
      }
    }
  }
}

WS_KERNEL(kWarpSize, 1)
depthwise_direct_weights(const Element* __restrict__ x, const Element* __restrict__ dy,
                         float* partials, const __grid_constant__ DirectParams p, u32 split_tiles) {
  u32 split = block_x();
  const u32 channel =
      (divmod(&split, p.tiles[kChannel]) * CHANNEL_LANES + lane_id() % CHANNEL_LANES) * kChannels;
  const bool has_channel = channel < p.filter.groups;
  const u32 end = has_channel ? min((split + 1) * split_tiles, p.count) : 0;

  Sums sums = {};
  for (u32 tile = split * split_tiles + lane_id() / CHANNEL_LANES; tile < end;
       tile += kWarpSize / CHANNEL_LANES) {
    add_tile(x + channel * p.source_strides[kChannel], dy + channel * p.result_strides[kChannel], p,
             tile, sums);
  }

  constexpr int kPlaneTaps = kTapsH * kTapsW;
  partials += ((u64{split} * p.filter.groups + channel) * kTapsD + block_y()) * kPlaneTaps;
  WS_UNROLL for (int i = 0; i < kChannels * kPlaneTaps; ++i) {
    const int c = i / kPlaneTaps, tap = i % kPlaneTaps;
    float sum = sums[tap / kTapsW][tap % kTapsW][c];
    WS_UNROLL for (u32 flip = CHANNEL_LANES; flip < kWarpSize; flip *= 2) {
      sum += from_partner(sum, flip);
    }
    if (has_channel && lane_id() < CHANNEL_LANES) partials[c * kTapsD * kPlaneTaps + tap] = sum;
  }
}

}  // namespace warpsmith::conv::grouped
