// The weight gradient as an implicit GEMM: (tap, channel) by filters, summed over pixels.
// clang-format off
// Example options: -DELEMENT=fp32 -DTILE_N=256 -DSLABS=1 -DCONSUMERS=2 -DDEPTH_BYTES=128
//   -DBLOCKS_PER_SM=1 -DSPATIAL=2 -DPRODUCERS=2 -DPRODUCER_REGISTERS=56 -DCONSUMER_REGISTERS=200
//   -DSTAGES=4 -DCHUNK_BUFFERS=0 -DROWS_INNERMOST=1 -DSTORE_VECTOR=4 -DSOURCE=2 -DROW_ATOM_BYTES=128
// clang-format on
#include "matmul/wgmma/feed.cuh"
#include "matmul/wgmma/gather.cuh"
#include "matmul/wgmma/pieces.cuh"
#include "matmul/wgmma/tf32_rows.cuh"
#include "ops/conv/solvers/hopper/kernels/wgrad_rows.cuh"
#include "ops/conv/solvers/hopper/kernels/wgrad_tile.cuh"

struct Stage {
  static constexpr int kCount = STAGES;
  static constexpr Load kLoad = static_cast<Load>(SOURCE);  // Of x.
  static constexpr int kRowAtomBytes = ROW_ATOM_BYTES;
};

// In planes, pixels are innermost and both operands are K-major.
constexpr bool kChannelsLast = Stage::kLoad == kLoadsRows;
constexpr bool kGathered = Stage::kLoad == kGathers;
using RowOperand = SharedOperand<Block::kStepBytes, kChannelsLast ? Stage::kRowAtomBytes : 0>;

// A box must start on 16 bytes, so it may have so many channels before its group's first. Their
// sums are dropped.
WS_FUNCTION u32 lead_of(u32 first_channel) { return kChannelsLast ? first_channel % 8 : 0; }

struct WgradTile {
  const WgradParams& p;
  BlockShare share;
  u32 group = share.tile;
  u32 column = divmod(&group, p.column_tiles) * Block::kColumns;
  u32 row = divmod(&group, p.row_tiles) * kTileRows;
  u32 lead = lead_of(group * p.channels);

  __device__ explicit WgradTile(const WgradParams& params) : p(params), share(params.result) {
    column -= lead_of(group * p.result.columns);
  }

  __device__ i64 row_offset(u32 in_tile) const { return offset_of_row(p, row + in_tile - lead); }
};

WS_FUNCTION void load_dy(const WgradTile& tile, const TensorMap& map, Feed<kStageBytes> feed) {
  const u32 filter = tile.group * tile.p.result.columns + tile.column;
  _Pragma("unroll 1") for (u32 i = 0; i < tile.share.count * Block::kPieces; ++i) {
    u32 step = tile.share.step(i / Block::kPieces);
    const u32 pixel = (kChannelsLast ? step : divmod(&step, tile.p.plane_steps)) * kStepK;
    feed.begin_step(kGathered || !has_rows(i) ? kColumnOperandBytes : kStageBytes);
    feed_dy<kChannelsLast>(feed, kRowOperandBytes, map,
                           filter + i % Block::kPieces * tile.p.dy_piece_channels, pixel, step,
                           tile.p.last_dy_box);
    feed.end_step();
  }
  let_later_kernels_start();
}

// x comes in boxes of kBoxRows rows, dealt out to as many as three warps.
constexpr int kBoxRows = kChannelsLast ? Stage::kRowAtomBytes / ELEMENT_BYTES : kSlabRows;
constexpr int kBoxes = kTileRows / kBoxRows;
constexpr int kLoaders = kBoxes % 3 == 0 ? 3 : kBoxes % 2 == 0 ? 2 : 1;

WS_FUNCTION void load_x(const WgradTile& tile, const TensorMap& map, Feed<kStageBytes> feed,
                        u32 loader) {
  const WgradParams& p = tile.p;
  _Pragma("unroll 1") for (u32 i = 0; i < tile.share.count * Block::kPieces; ++i) {
    const u32 step = tile.share.step(i / Block::kPieces);
    const u32 skipped =
        tile.group * p.channels - tile.lead + i % Block::kPieces * p.x_piece_channels;
    const StepWindows windows(p, step);
    u32 image = step;
    const u32 pixel = divmod(&image, p.plane_steps) * kStepK;
    feed.begin_step();
    WS_UNROLL for (int box = 0; box < kBoxes && has_rows(i); box += kLoaders) {
      const u32 row = (box + loader) * kBoxRows;
      const Row place = row_to_load(p, tile.row + row);
      if constexpr (kChannelsLast) {
        windows.load(feed, row * Block::kStepBytes, map, place, skipped);
      } else {
        feed.box(row * Block::kStepBytes, map, pixel, skipped + place.channel, image);
      }
    }
    feed.end_step();
  }
}

// A warp gathers one tap of kUnitRows channels at a time. A lane fills one word of each row.
constexpr int kUnitRows = 8 * ELEMENT_BYTES;
constexpr u32 kUnits = kTileRows / kUnitRows;

// A pixel of a step under a row's tap: where its channel lies, and how many there are from it on.
struct Run {
  const Element* from;
  i32 channels;

  __device__ Run(const WgradTile& tile, const Element* x, const Row& row, u32 step, u32 in_step) {
    const WgradParams& p = tile.p;
    u32 image = step;
    const u32 pixel = divmod(&image, p.plane_steps) * kStepK + in_step;
    image = image * p.plane_pixels + pixel;
    bool inside = pixel < p.plane_pixels && row.tap[0] < p.taps[0].value;
    i64 offset = (tile.group * p.channels + row.channel) * p.x_channel_stride;
    WS_UNROLL for (int axis = 2; axis >= 3 - kSpatial; --axis) {
      const u32 position = p.lower[axis] + row.tap[axis] * p.dilation[axis] +
                           divmod(&image, p.out[axis]) * p.stride[axis];
      inside &= position < p.in[axis];
      offset += position * p.x_strides[axis];
    }
    from = x + offset + image * p.x_image_stride;
    channels = inside ? p.channels - row.channel : 0;
  }
};

WS_FUNCTION void gather_unit(const WgradTile& tile, const Element* x, const Ring<>& ring, u32 step,
                             u32 unit) {
  const Row row(tile.p, tile.row + unit * kUnitRows);
  const i64 stride = tile.p.x_channel_stride;
  const u32 to = stages_address() + ring.stage * kStageBytes + unit * kUnitRows * 128;
  if constexpr (ELEMENT_IS_FP32) {
    const Run run(tile, x, row, step, lane_id());
    copy_lines<kUnitRows>(ring, to, run.from, stride, run.channels);
  } else {
    Gathered<kUnitRows, 1> halves[2];
    WS_UNROLL for (int half = 0; half < 2; ++half) {
      const Run run(tile, x, row, step, 2 * lane_id() + half);
      halves[half].load(run.from, stride, run.channels);
    }
    ring.wait_until_empty();
    WS_UNROLL for (int r = 0; r < kUnitRows; ++r) {
      store_shared(to + swizzle<128>(r * 128 + lane_id() * 4),
                   __byte_perm(halves[0].words[r], halves[1].words[r], 0x5410));
    }
  }
}

WS_FUNCTION void gather_x(const WgradTile& tile, const Element* x, Ring<> ring, u32 gatherer) {
  u32 unit = gatherer;
  _Pragma("unroll 1") for (u32 i = 0; i < tile.share.count; ++i, unit -= kUnits) {
    _Pragma("unroll 1") for (; unit < kUnits; unit += kGatherWarps) {
      // TF32 rows are read into registers, all of them.
      if (ELEMENT_IS_FP32 || tile.row + unit * kUnitRows < tile.p.rows)
        gather_unit(tile, x, ring, tile.share.step(i), unit);
    }
    finish_gathering<ELEMENT_IS_FP32>(ring);
  }
  finish_copies();
}

HOPPER_KERNEL hopper_wgrad(KERNEL_CONSTANT TensorMap x_map, KERNEL_CONSTANT TensorMap dy,
                           const Element* x, Output* dw, float* partials,
                           KERNEL_CONSTANT WgradParams p, EPILOGUE_PARAMETERS) {
  const u32 warp = uniform_warp_id();
  Ring<> ring{barriers_address(), Stage::kCount};
  make_ring(ring, warp, kGathered ? 1 + kGatherWarps : 1);
  if (warp == kConsumerWarps && elect_one()) {
    if constexpr (!kGathered) prefetch_map(x_map);
    prefetch_map(dy);
  }
  const WgradTile tile(p);
  const auto load = [&](u32 loader) {
    if (loader == 4 * Block::kProducers - 1) {
      if (elect_one()) load_dy(tile, dy, {ring});
    } else if constexpr (kGathered) {
      gather_x(tile, x, ring, loader);
    } else {
      if (loader < kLoaders && elect_one()) load_x(tile, x_map, {ring}, loader);
    }
  };
  const auto multiply = [&](Accumulators& accumulators) {
    using Columns = DyOperand<kChannelsLast>;
    if constexpr (Block::kPieces > 1) {
      multiply_pieces(accumulators, StagedPieces<RowOperand, Columns, Ring<>>{{ring}, warp},
                      tile.share.count);
    } else if constexpr (kGathered && ELEMENT_IS_FP32) {
      multiply_tf32_rows<RowOperand, Columns, true>(accumulators, ring, warp, tile.share.count);
    } else {
      multiply_stages<RowOperand, Columns>(accumulators, ring, warp / 4, tile.share.count);
      accumulators.restore(p.result.columns - tile.column);
    }
  };
  compute_tile<WgradTile>({tile, p.result, dw, partials, EPILOGUE_OF_KERNEL}, warp, load, multiply);
}
