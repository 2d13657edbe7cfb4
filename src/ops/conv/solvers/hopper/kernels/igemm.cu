// Forward and backward data as an implicit GEMM: pixels by channels, summed over taps and the other
// tensor's channels. Blocks are persistent, and TMA loads both operands.
// clang-format off
// Example options: -DELEMENT=fp16 -DTILE_N=256 -DSLABS=1 -DCONSUMERS=2 -DDEPTH_BYTES=128
//   -DBLOCKS_PER_SM=1 -DSPATIAL=2 -DPRODUCERS=1 -DPRODUCER_REGISTERS=40 -DCONSUMER_REGISTERS=232
//   -DSTAGES=4 -DCHUNK_BUFFERS=2 -DSTORE=0 -DROWS_INNERMOST=0 -DSTORE_VECTOR=8 -DMULTICAST=2
//   -DFILTER_MN_MAJOR=0 -DSOURCE=0 -DSPREAD=0
// clang-format on
#include "matmul/wgmma/ring.cuh"
#include "matmul/wgmma/tf32_planes.cuh"
#include "ops/conv/solvers/hopper/kernels/image_tile.cuh"

constexpr bool kFromPlanes = SOURCE == SOURCE_PLANES;
using PixelOperand = SharedOperand<DEPTH_BYTES, kFromPlanes ? 128 : 0>;

// This block's share of a tile's steps, which run over taps and then chunks of channels.
struct Steps {
  PhaseTaps taps[3];
  u32 first = 0;
  u32 count;

  __device__ Steps(const IgemmParams& p, const ImageTile& tile) : count(p.chunks) {
    u32 phases[3];
    tile.split_phase(p.tiles, phases);
    WS_UNROLL for (int axis = 0; axis < 3; ++axis) {
      taps[axis] = axis < 3 - SPATIAL ? PhaseTaps{1, 0, 0} : p.axes[axis].phases[phases[axis]];
      count *= taps[axis].count;
    }
    if constexpr (STORE == STORE_REDUCED) {
      first = count * cluster_rank() / cluster_size();
      count = count * (cluster_rank() + 1) / cluster_size() - first;
    }
  }

  // Calls visit(chunk, tap, offsets): the tap's index in the filter, and its place in the window.
  template <class Visit>
  __device__ void for_each(const IgemmParams& p, const Visit& visit) const {
    u32 chunk = 0, index[3] = {0, 0, 0};
    if (first != 0) {
      const u32 tap = first / p.chunks, line = tap / taps[2].count;
      chunk = first - tap * p.chunks;
      index[2] = tap - line * taps[2].count;
      index[0] = SPATIAL == 3 ? line / taps[1].count : 0;
      index[1] = line - index[0] * taps[1].count;
    }
    _Pragma("unroll 1") for (u32 left = count; left > 0; --left) {
      u32 tap = 0;
      i32 offsets[3] = {0, 0, 0};
      WS_UNROLL for (int axis = 3 - SPATIAL; axis < 3; ++axis) {
        tap += taps[axis].first_tap + index[axis] * p.axes[axis].tap_step;
        offsets[axis] = taps[axis].first_offset + index[axis] * p.axes[axis].offset_step;
      }
      visit(chunk, tap, offsets);
      if (++chunk < p.chunks) continue;
      chunk = 0;
      if (++index[2] < taps[2].count) continue;
      index[2] = 0;
      if (++index[1] < taps[1].count) continue;
      index[1] = 0;
      ++index[0];
    }
  }
};

WS_FUNCTION void load_pixels(const IgemmParams& p, const TensorMap& map,
                             Feed<kStageBytes, MULTICAST> feed) {
  for_each_tile(p.tiles, [&](const ImageTile& tile) {
    // A load must start inside the tensor, even if nothing is to come of it.
    const Pixel pixel(p.tiles.rows, tile.row < p.tiles.rows.count ? tile.row : 0);
    i32 base[3];
    WS_UNROLL for (int axis = 0; axis < 3; ++axis) {
      base[axis] = p.axes[axis].lower + pixel.position[axis] * p.axes[axis].traversal;
    }
    Steps(p, tile).for_each(p, [&](u32 chunk, u32, const i32(&offsets)[3]) {
      const u32 channel = tile.group * p.depth + chunk * kDepth;
      feed.begin_step(kStageBytes);
      if constexpr (kFromPlanes) {
        WS_UNROLL for (int row = 0; row < kTileRows; row += kPlaneBoxPixels) {
          u32 image = tile.row + row;
          const u32 first = divmod(&image, p.tiles.rows.pitch);
          feed.box(row * DEPTH_BYTES, map, first, channel, image);
        }
      } else {
        feed.template im2col<SPATIAL>(0, map, channel, base, pixel.image, offsets);
      }
      feed.end_step();
    });
  });
  // No sooner: the next kernel's blocks would crowd onto the SMs that happen to be free.
  let_later_kernels_start();
  // The block stays until its partner's last releases have reached it.
  for (int i = 0; MULTICAST > 1 && i < STAGES; ++i) feed.begin_step(), feed.end_step();
}

WS_FUNCTION void load_filters(const IgemmParams& p, const TensorMap& map,
                              Feed<kStageBytes, MULTICAST> feed) {
  for_each_tile(p.tiles, [&](const ImageTile& tile) {
    Steps(p, tile).for_each(p, [&](u32 chunk, u32 tap, const i32(&)[3]) {
      feed.begin_step();
      feed_filters(feed, kRowOperandBytes, map, p.tiles, tile, tap, chunk * kDepth, p.depth);
      feed.end_step();
    });
  });
}

HOPPER_KERNEL hopper_igemm(KERNEL_CONSTANT TensorMap source, KERNEL_CONSTANT TensorMap filter,
                           KERNEL_CONSTANT TensorMap result_map, Element* result,
                           KERNEL_CONSTANT IgemmParams p, EPILOGUE_PARAMETERS) {
  const u32 warp = uniform_warp_id();
  Ring<MULTICAST> ring = open_ring(warp, source, filter, result_map);
  wait_for_earlier_kernels();

  if (warp >= kConsumerWarps) {
    become_producer();
    if (warp == kConsumerWarps && elect_one()) load_pixels(p, source, {ring});
    if (warp == kConsumerWarps + 1 && elect_one()) load_filters(p, filter, {ring});
    finish_producer();
  } else {
    become_consumer();
    ChunkBuffers buffers{warp / 4};
    for_each_tile(p.tiles, [&](const ImageTile& tile) {
      Sums sums{};
      const u32 steps = Steps(p, tile).count;
#if SOURCE == SOURCE_PLANES && ELEMENT_IS_FP32
      multiply_tf32_planes<FilterOperand>(sums, ring, warp, steps);
#else
      multiply_stages<PixelOperand, FilterOperand>(sums, ring, warp / 4, steps);
#endif
      ImageDestination{p.tiles, tile, result, EPILOGUE_OF_KERNEL}.store(sums, buffers, result_map);
    });
    finish_consumer();
  }
}
