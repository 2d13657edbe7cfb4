// Narrow 1x1 layers in channels-last, whose time is their bytes. The filter stays in shared memory.
// Each warp streams tiles of pixels through buffers of its own, so no warp waits for another, and
// its loads and stores run straight on from one pixel to the next.
// Example options: -DELEMENT=fp16 -DSTRICT=0 -DEPILOGUE=5 -DSHAPE=.pixels=32,.channels=48
#include "kernel/nvidia/async_copy.cuh"
#include "kernel/nvidia/warp.cuh"
#include "matmul/epilogue.h"
#include "matmul/mma/warp_product.cuh"
#include "ops/conv/solvers/few_channels/rows_params.h"

namespace warpsmith::conv::few_channels {

using namespace mm;

constexpr RowsShape kShape{SHAPE};
constexpr int kPixelSlots = kShape.pixels / 8, kChannelSlots = kShape.channels / 8;

using WarpTile = Accumulators<kPixelSlots, kChannelSlots>;

// What lies past `rows` or `vectors` becomes zeros.
WS_FUNCTION void copy_rows(u32 to, const uint4* from, const StagedRows& staged, u32 count, u32 rows,
                           u32 vectors, u32 thread, u32 threads) {
#pragma unroll 4
  for (u32 i = thread; i < count * staged.vectors.value; i += threads) {
    u32 row = i;
    const u32 vector = divmod(&row, staged.vectors);
    copy_async<16>(to + row * staged.pitch + 16 * vector, from + (row * staged.stride + vector),
                   row < rows && vector < vectors);
  }
  commit_copies();
}

// A lane's row of the four matrices that cover 16 rows by 32 bytes, down the rows first or not.
WS_FUNCTION u32 lane_offset(u32 pitch, bool is_down_first) {
  const u32 matrix = lane_id() / 8;
  const u32 down = is_down_first ? matrix % 2 : matrix / 2;
  return (lane_id() % 8 + 8 * down) * pitch + 16 * (is_down_first ? matrix / 2 : matrix % 2);
}

WS_FUNCTION void multiply(WarpTile& sums, u32 source, u32 filter, const RowsParams& p) {
  const u32 depth_step = kShape.transposes ? p.filter.pitch : 2;
  const u32 channel_step = kShape.transposes ? 2 : p.filter.pitch;
  u32 left = source + lane_offset(p.source.pitch, true);
  u32 right = filter + lane_offset(p.filter.pitch, kShape.transposes);
#pragma unroll 2
  for (u32 step = 0; step < p.depth / 16; ++step, left += 32, right += 16 * depth_step) {
    u32 a[kPixelSlots][2], b[kChannelSlots][2], four[4];
    WS_UNROLL for (int m = 0; m < kPixelSlots; m += 2) {
      load_matrices(four, left + 8 * m * p.source.pitch);
      WS_UNROLL for (int j = 0; j < 4; ++j) a[m + j % 2][j / 2] = four[j];
    }
    WS_UNROLL for (int n = 0; n < kChannelSlots; n += 2) {
      load_matrices<kShape.transposes != 0>(four, right + 8 * n * channel_step);
      WS_UNROLL for (int j = 0; j < 4; ++j) b[n + j / 2][j % 2] = four[j];
    }
    sums.add_words(a, b);
  }
  if (p.depth % 16 == 0) return;
  // The last eight terms. Two matrices take their rows from the first 16 lanes.
  right = filter + (p.depth - 8) * depth_step + lane_id() % 8 * p.filter.pitch +
          lane_id() / 8 % 2 * 8 * channel_step;
  u32 a[kPixelSlots / 2][2];
  WS_UNROLL for (int m = 0; m < kPixelSlots / 2; ++m) {
    load_matrices(a[m], left + 16 * m * p.source.pitch);
  }
  WS_UNROLL for (int n = 0; n < kChannelSlots; n += 2) {
    u32 b[2];
    load_matrices<kShape.transposes != 0>(b, right + 8 * n * channel_step);
    WS_UNROLL for (int m = 0; m < kPixelSlots / 2; ++m) {
      WS_UNROLL for (int j = 0; j < 2; ++j) {
        mma_half_depth<MmaInput::ELEMENT>(sums.values[m][n + j], a[m][0], a[m][1], b[j]);
      }
    }
  }
}

// `terms` has a scale and a shift for each channel.
WS_FUNCTION void stage_results(WarpTile& sums, u32 to, const float4* terms, u32 pitch,
                               Epilogue epilogue) {
  WS_UNROLL for (int n = 0; n < kChannelSlots; n += 2) {
    WS_UNROLL for (int m = 0; m < kPixelSlots; m += 2) {
      u32 four[4];
      WS_UNROLL for (int j = 0; j < 4; ++j) {
        const float4 pair = EPILOGUE ? terms[4 * (n + j / 2) + lane_in_group()] : float4{};
        const auto value = [&](int i, ChannelTerms own) {
          return finished(epilogue, own, scaled(own, sums.at(m + j % 2, n + j / 2, i)), 0, 0, true);
        };
        four[j] = pack_pair(value(0, {pair.x, pair.y}), value(1, {pair.z, pair.w}));
      }
      store_matrices(to + lane_offset(pitch, true) + 8 * m * pitch + 16 * n, four);
    }
  }
}

WS_FUNCTION void write_rows(uint4* to, const char* from, const StagedRows& staged, u32 rows,
                            u32 vectors) {
#pragma unroll 4
  for (u32 i = lane_id(); i < rows * staged.vectors.value; i += 32) {
    u32 row = i;
    const u32 vector = divmod(&row, staged.vectors);
    if (vector >= vectors) continue;
    to[row * staged.stride + vector] =
        *reinterpret_cast<const uint4*>(from + row * staged.pitch + 16 * vector);
  }
}

WS_KERNEL(32 * kMostRowsWarps, kShape.pixels* kShape.channels > 1024 ? 1 : 2)
rows(const uint4* __restrict__ source, const uint4* __restrict__ filter, uint4* result,
     const __grid_constant__ RowsParams p, EPILOGUE_PARAMETERS) {
  // The filter, each warp's stages of the source and its result, and the channels' terms.
  extern __shared__ __align__(128) char shared[];
  const u32 warp_bytes = p.stages * p.source.bytes + p.result.bytes;
  char* results = shared + p.filter.bytes + warp_id() * warp_bytes;
  const u32 stages = shared_address(results) + p.result.bytes;
  auto* terms = reinterpret_cast<float2*>(shared + p.filter.bytes + p.warps * warp_bytes);
  const u32 first_channel = block_y() * p.block_channels;
  const u32 channels = min(p.block_channels, p.channels - first_channel);
  const u32 advance = grid_x() * p.warps * kShape.pixels;
  u32 first = (warp_id() * grid_x() + block_x()) * kShape.pixels;
  const auto copy_source = [&](u32 stage, u32 pixel) {
    copy_rows(stages + stage * p.source.bytes, source + pixel * p.source.stride, p.source,
              pixel < p.pixels ? kShape.pixels : 0, p.pixels - pixel, ~0u, lane_id(), 32);
  };
  if (thread_id() == 0 && block_y() == 0) {
    prefetch_piece(filter, p.filter_prefetch);
    prefetch_piece(source, p.source_prefetch);
  }

  wait_for_earlier_kernels();
  let_later_kernels_start();
  if constexpr (kShape.transposes) {
    copy_rows(shared_address(shared), filter + first_channel / 8, p.filter, p.depth, p.depth,
              channels / 8, thread_id(), 32 * p.warps);
  } else {
    copy_rows(shared_address(shared), filter + first_channel * p.filter.stride, p.filter,
              p.block_channels, channels, ~0u, thread_id(), 32 * p.warps);
  }
  copy_source(0, first);
  if (p.stages > 1) copy_source(1, first + advance);
  const Epilogue epilogue = EPILOGUE_OF_KERNEL;
  for (u32 i = thread_id(); EPILOGUE && i < p.block_channels; i += 32 * p.warps) {
    const ChannelTerms own = channel_terms(epilogue, first_channel + min(i, channels - 1), 0);
    terms[i] = {own.scale, own.shift};
  }
  p.stages > 1 ? wait_for_copies<2>() : wait_for_copies<1>();
  block_barrier();

  for (u32 stage = 0; first < p.pixels; first += advance, stage ^= p.stages - 1) {
    p.stages > 1 ? wait_for_copies<1>() : wait_for_copies<0>();
    warp_barrier();
#pragma unroll 1
    for (u32 channel = 0; channel < channels; channel += kShape.channels) {
      WarpTile sums;
      multiply(sums, stages + stage * p.source.bytes,
               shared_address(shared) + channel * (kShape.transposes ? 2 : p.filter.pitch), p);
      stage_results(sums, shared_address(results) + 2 * channel,
                    reinterpret_cast<const float4*>(terms + channel), p.result.pitch, epilogue);
    }
    warp_barrier();
    copy_source(stage, first + p.stages * advance);
    write_rows(result + (first * p.result.stride + first_channel / 8), results, p.result,
               min(p.pixels - first, u32{kShape.pixels}), channels / 8);
  }
}

}  // namespace warpsmith::conv::few_channels
