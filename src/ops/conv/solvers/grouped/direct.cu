// The forward pass and the data gradient of small depthwise convolutions, whose time is latency and
// not bytes. Nothing is set up: a thread asks for all that its columns and channels
// need at once, and leaves it to L1 to share that with its neighbours.
//
// Example options: -DELEMENT=fp16 -DEPILOGUE=5 -DSHAPE=.channels_last=1,.volume=1,
//   .planes={3,1,1,1,1,0},.rows={3,1,2,1,1,0},.columns={3,1,2,1,1,2},.tile_channels=2
#include "matmul/epilogue.h"
#include "ops/conv/solvers/grouped/direct_params.h"

namespace warpsmith::conv::grouped {

WS_KERNEL(kDirectThreads, 1)
depthwise_direct(const Element* __restrict__ source, const Element* __restrict__ weights,
                 Element* result, const __grid_constant__ DirectParams p, EPILOGUE_PARAMETERS) {
  u32 image = block_x() * kDirectThreads + thread_id();
  if (image >= p.count) return;
  u32 channel = kShape.channels_last ? divmod(&image, p.tiles[kChannel]) * kShape.tile_channels : 0;
  const u32 tile = divmod(&image, p.tiles[kColumn]);
  const int row = divmod(&image, p.tiles[kRow]);
  const int plane = kShape.volume ? divmod(&image, p.tiles[kPlane]) : 0;
  if (!kShape.channels_last) channel = divmod(&image, p.tiles[kChannel]);

  const Filter& filter = p.filter;
  const i32* strides = p.source_strides;
  const i32 column_stride = kShape.channels_last ? strides[kColumn] : 1;
  const u32 left = tile * columns().advance();
  const i32 origin = image * strides[kImage] + channel * strides[kChannel] + left * column_stride;
  const Epilogue epilogue = EPILOGUE_OF_KERNEL;
  wait_for_earlier_kernels();
  let_later_kernels_start();

  ChannelTerms terms[kShape.tile_channels];
  WS_UNROLL for (int c = 0; c < kShape.tile_channels; ++c) terms[c] =
      channel_terms(epilogue, channel + c, 0);
  float sums[kTileW][kShape.tile_channels] = {};
  WS_UNROLL for (int line = 0; line < kTapsD * kTapsH; ++line) {
    const int deep = line / kTapsH, down = line % kTapsH;
    const u32 z = planes().source(plane, deep), y = rows().source(row, down);
    const bool has_line = planes().reads(plane, deep) & rows().reads(row, down) &
                          (z < p.source_size[kPlane]) & (y < p.source_size[kRow]);
    const Element* from =
        source + static_cast<i32>(origin + z * strides[kPlane] + y * strides[kRow]);
    const Element* taps = weights + static_cast<i32>(filter.first + channel * filter.group +
                                                     deep * filter.plane + down * filter.row);
    // Those that no tap meets are never used, and so never loaded.
    constexpr int kColumns = columns().count();
    float values[kColumns > 0 ? kColumns : 1][kShape.tile_channels] = {};
    WS_UNROLL for (int x = 0; x < kColumns; ++x) {
      if (has_line & (left + columns().nth(x) < p.source_size[kColumn])) {
        load_elements(from + columns().nth(x) * column_stride, values[x], kShape.tile_channels);
      }
    }
    WS_UNROLL for (int i = 0; i < kTapsW * kShape.tile_channels; ++i) {
      const int tap = i / kShape.tile_channels, c = i % kShape.tile_channels;
      const float weight =
          has_line ? load_element(taps + (c * filter.group + tap * filter.column)) : 0;
      WS_UNROLL for (int x = 0; x < kTileW; ++x) {
        if (!columns().reads(x, tap)) continue;
        sums[x][c] =
            multiply_add(values[columns().number(columns().source(x, tap))][c], weight, sums[x][c]);
      }
    }
  }

  strides = p.result_strides;
  const i32 start = image * strides[kImage] + channel * strides[kChannel] +
                    plane * strides[kPlane] + row * strides[kRow];
  WS_UNROLL for (int x = 0; x < kTileW; ++x) {
    const u32 column = tile * kTileW + x;
    if (column >= p.result_columns) break;
    WS_UNROLL for (int c = 0; c < kShape.tile_channels; ++c) sums[x][c] =
        scaled(terms[c], sums[x][c]);
    finish_scaled_vector(epilogue, result, start + column * strides[kColumn], channel, 1, sums[x],
                         kShape.tile_channels);
  }
}

}  // namespace warpsmith::conv::grouped
