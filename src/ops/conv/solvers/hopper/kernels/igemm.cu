// Forward and backward data as an implicit GEMM: pixels by channels, summed over taps and the other
// tensor's channels. Blocks are persistent, and TMA loads both operands; or, under a 1x1 filter,
// cp.async copies the planes that TMA cannot take.
// clang-format off
// Example options: -DELEMENT=fp16 -DTILE_N=256 -DSLABS=1 -DCONSUMERS=2 -DDEPTH_BYTES=128
//   -DBLOCKS_PER_SM=1 -DSPATIAL=2 -DPRODUCERS=1 -DPRODUCER_REGISTERS=40 -DCONSUMER_REGISTERS=232
//   -DSTAGES=4 -DCHUNK_BUFFERS=2 -DSTORE=0 -DROWS_INNERMOST=0 -DSTORE_VECTOR=8 -DMULTICAST=1
//   -DFILTER_MN_MAJOR=0 -DSOURCE=0 -DSPREAD=0 -DPHASES=0
// Example options: -DELEMENT=bf16 -DTILE_N=128 -DSLABS=1 -DCONSUMERS=2 -DDEPTH_BYTES=128
//   -DBLOCKS_PER_SM=1 -DSPATIAL=2 -DPRODUCERS=1 -DPRODUCER_REGISTERS=40 -DCONSUMER_REGISTERS=232
//   -DSTAGES=3 -DCHUNK_BUFFERS=2 -DSTORE=3 -DROWS_INNERMOST=0 -DSTORE_VECTOR=4 -DMULTICAST=0
//   -DFILTER_MN_MAJOR=1 -DSOURCE=0 -DSPREAD=0 -DPHASES=1 -DHEADER_BYTES=2048
//   -DINPUT_BYTES=98304 -DEPILOGUE=3592 -DEPILOGUE_ACTIVATION=3 -DSTATISTICS=2
// Example options: -DELEMENT=bf16 -DTILE_N=128 -DSLABS=1 -DCONSUMERS=2 -DDEPTH_BYTES=128
//   -DBLOCKS_PER_SM=1 -DSPATIAL=2 -DPRODUCERS=1 -DPRODUCER_REGISTERS=56 -DCONSUMER_REGISTERS=0
//   -DSTAGES=4 -DCHUNK_BUFFERS=2 -DSTORE=1 -DROWS_INNERMOST=1 -DSTORE_VECTOR=4 -DMULTICAST=0
//   -DFILTER_MN_MAJOR=0 -DSOURCE=2 -DCOPIES_ROWS=1 -DSPREAD=0 -DPHASES=0
// Example options: -DELEMENT=bf16 -DTILE_N=160 -DSLABS=1 -DCONSUMERS=2 -DDEPTH_BYTES=128
//   -DBLOCKS_PER_SM=1 -DSPATIAL=2 -DPRODUCERS=1 -DPRODUCER_REGISTERS=40 -DCONSUMER_REGISTERS=232
//   -DSTAGES=5 -DCHUNK_BUFFERS=2 -DSTORE=1 -DROWS_INNERMOST=1 -DSTORE_VECTOR=4 -DMULTICAST=0
//   -DFILTER_MN_MAJOR=0 -DSOURCE=0 -DSPREAD=0 -DPHASES=0 -DPIECES=4 -DHALVES=1 -DFP32_RESULT=1
// clang-format on
#include "matmul/wgmma/tma_kernel.cuh"
#include "ops/conv/solvers/hopper/kernels/image_tile.cuh"

constexpr bool kFromPlanes = SOURCE != kLoadsRows;
using PixelOperand = SharedOperand<Block::kStepBytes, kFromPlanes ? 128 : 0>;

// Its steps run over taps, and then chunks of channels.
struct IgemmTile : ImageTile {
  const IgemmParams& p;
  const Element* source;
  PhaseTaps taps[3];
  StepShare share{0};

  __device__ IgemmTile(const IgemmParams& p, const Element* source, const StoreOperands& out,
                       u32 index)
      : ImageTile(p.tiles, out, index), p(p), source(source) {
    u32 count = p.chunks;
    WS_UNROLL for (int axis = 0; axis < 3; ++axis) {
      taps[axis] = axis < 3 - kSpatial ? PhaseTaps{1, 0, 0} : p.axes[axis].phases[phases[axis]];
      count *= taps[axis].count;
    }
    share = StepShare(count);
  }

  __device__ u32 steps() const { return share.count; }
  __device__ ShortSteps short_steps() const { return {p.chunks, share.first % p.chunks}; }

  // Calls visit(first, tap, offsets): the chunk's first channel, the tap's index in the filter, and
  // its place in the window.
  template <class Visit>
  __device__ void for_each_step(const Visit& visit) const {
    u32 chunk = 0, place[3] = {0, 0, 0};
    if (share.first != 0) {
      const u32 tap = share.first / p.chunks, line = tap / taps[2].count;
      chunk = share.first - tap * p.chunks;
      place[2] = tap - line * taps[2].count;
      place[0] = kSpatial == 3 ? line / taps[1].count : 0;
      place[1] = line - place[0] * taps[1].count;
    }
    _Pragma("unroll 1") for (u32 left = share.count; left > 0; --left) {
      u32 tap = 0;
      i32 offsets[3] = {0, 0, 0};
      WS_UNROLL for (int axis = 3 - kSpatial; axis < 3; ++axis) {
        tap += taps[axis].first_tap + place[axis] * p.axes[axis].tap_step;
        offsets[axis] = taps[axis].first_offset + place[axis] * p.axes[axis].offset_step;
      }
      const u32 repeated = chunk + 1 == p.chunks ? Block::kRepeatedSlices : 0;
      visit(chunk * kStepK - repeated * (kStepK / kSlices), tap, offsets);
      if (++chunk < p.chunks) continue;
      chunk = 0;
      if (++place[2] < taps[2].count) continue;
      place[2] = 0;
      if (++place[1] < taps[1].count) continue;
      place[1] = 0;
      ++place[0];
    }
  }

  __device__ void load_rows(StageFeed& feed, const TensorMap& map) const {
    const Pixel pixel = pixel_to_load(0);
    i32 base[3];
    WS_UNROLL for (int axis = 0; axis < 3; ++axis) {
      base[axis] = p.axes[axis].lower + pixel.position[axis] * p.axes[axis].traversal;
    }
    for_each_step([&](u32 first_channel, u32, const i32(&offsets)[3]) {
      u32 source_channel = group * p.depth + first_channel;
      const bool is_loaded = has_rows(first_channel / kStepK);
      if (Block::kPieces > 1) source_channel -= source_channel / (kColumnPieces * kStepK) * kStepK;
      feed.begin_step(is_loaded ? kStageBytes : kColumnOperandBytes);
      if constexpr (kFromPlanes) {
        WS_UNROLL for (int own = 0; own < kTileRows; own += kPlaneBoxPixels) {
          u32 image = row + own;
          const u32 first = divmod(&image, tiles.rows.pitch);
          feed.box(own * Block::kStepBytes, map, first, source_channel, image);
        }
      } else if (is_loaded) {
        feed.im2col<kSpatial>(0, map, source_channel, base, pixel.image, offsets);
      }
      feed.end_step();
    });
  }

  // A unit is up to 32 channels of a box. They are dealt out in turn, from one step into the
  // next.
  __device__ void copy_rows(Ring<>& ring, u32& unit) const {
    constexpr u32 kCopiedLines = kStepK < 32 ? kStepK : 32;
    constexpr u32 kUnitsInBox = kStepK / kCopiedLines,
                  kUnits = kTileRows / kPlaneBoxPixels * kUnitsInBox;
    for_each_step([&](u32 first_channel, u32, const i32(&)[3]) {
      _Pragma("unroll 1") for (; unit < kUnits; unit += kGatherWarps) {
        const Pixel pixel =
            pixel_to_load(unit / kUnitsInBox * kPlaneBoxPixels + lane_id() * (4 / ELEMENT_BYTES));
        const u32 first = first_channel + unit % kUnitsInBox * kCopiedLines;
        i64 offset = pixel.image * p.image_stride + (group * p.depth + first) * p.channel_stride;
        WS_UNROLL for (int axis = 3 - kSpatial; axis < 3; ++axis) offset +=
            pixel.position[axis] * p.strides[axis];
        copy_lines<kCopiedLines>(
            ring, stages_address() + ring.stage * kStageBytes + unit * kCopiedLines * 128,
            source + offset, p.channel_stride, p.depth - first);
      }
      unit -= kUnits;
      finish_gathering<true>(ring);
    });
  }

  __device__ void load_columns(StageFeed& feed, const TensorMap& map) const {
    if (!feed.lacks_columns()) return;
    for_each_step([&](u32 first_channel, u32 tap, const i32(&)[3]) {
      feed.begin_step(kCopiesRows ? kColumnOperandBytes : 0);
      feed_filters(feed, feed.columns_offset(), map, tap, first_channel, p.depth);
      feed.end_step();
    });
  }
};

HOPPER_KERNEL hopper_igemm(KERNEL_CONSTANT TensorMap source_map, const Element* source,
                           KERNEL_CONSTANT TensorMap filter, KERNEL_CONSTANT IgemmParams p,
                           STORE_PARAMETERS) {
  const auto out = STORE_OPERANDS;
  multiply_tiles<PixelOperand, FilterOperand>(
      source_map, filter, out, [&](u32 index) { return IgemmTile(p, source, out, index); });
}
