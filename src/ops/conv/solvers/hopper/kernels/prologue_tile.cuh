// A tile of a pointwise pass whose input a prologue makes.
#pragma once

#include "matmul/wgmma/tma_kernel.cuh"
// After the epilogue, which says how precise the activations are.
#include "matmul/wgmma/prologue.cuh"
#include "ops/conv/solvers/hopper/kernels/image_tile.cuh"

struct PrologueTile : ImageTile {
  const TensorMap &addend, &coefficients;
  StagePrologue maker;

  __device__ u32 steps() const { return (maker.channels + kStepK - 1) / kStepK; }

  __device__ void load_rows(StageFeed& feed, const TensorMap& map) const {
    _Pragma("unroll 1") for (u32 first = 0; first < maker.channels; first += kStepK) {
      feed.begin_step(kStageBytes);
      feed.box(0, map, first, row, 0);
      if (PROLOGUE_ADDEND) feed.box(kAddendOffset, addend, first, row, 0);
      feed.end_step();
    }
  }

  // more(feed) loads whatever else a stage holds.
  template <class More>
  __device__ void load_columns(StageFeed& feed, const TensorMap& map, const More& more) const {
    _Pragma("unroll 1") for (u32 first = 0; first < maker.channels; first += kStepK) {
      feed.begin_step();
      feed.box(kCoefficientsOffset, coefficients, first, 0, 0);
      if (feed.lacks_columns())
        feed_filters(feed, feed.columns_offset(), map, 0, first, maker.channels);
      more(feed);
      feed.end_step();
    }
  }
  __device__ void load_columns(StageFeed& feed, const TensorMap& map) const {
    load_columns(feed, map, [](const StageFeed&) {});
  }

  // Of the tiles that make the same rows, the first writes them.
  __device__ void prologue(u32 stage, u32 step, u32 consumer, NothingKept /*kept*/) const {
    maker.apply(stage, consumer, row, column == 0 ? tiles.rows.count : 0, step * kStepK);
    sync_warpgroup(consumer);
  }
};
