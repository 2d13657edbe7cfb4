// What the weight gradient's kernels share. A block has one tile and one share of its sum, which is
// split among the blocks of a cluster, and among clusters along y, which write partial results.
#pragma once

#include "matmul/epilogue.h"
#include "matmul/wgmma/store.cuh"
#include "ops/conv/solvers/hopper/kernels/pixel.cuh"

WS_FUNCTION u32 tile_index() { return block_x() / cluster_size(); }

struct StepRange {
  u32 first;
  u32 count;

  __device__ explicit StepRange(const WgradResult& result) {
    const u32 split = block_y() * cluster_size() + cluster_rank();
    first = min(result.steps, split * result.steps_per_split);
    count = min(result.steps_per_split, result.steps - first);
  }
};

// `Tile` has a group, a first column, and the row_offset() of a Destination within one filter.
template <class Tile>
struct WgradDestination {
  const Tile& tile;
  const WgradResult& result;
  Output* dw;
  float* partials;
  Epilogue epilogue;

  __device__ i64 row_offset(u32 row) const { return tile.row_offset(row); }

  __device__ void write(i64 row_offset, u32 column, float* values) const {
    column += tile.column;
    if (column >= result.columns) return;
    const i64 offset = row_offset + (tile.group * result.columns + column) * result.column_stride;
    if (result.is_partial) {
      store_floats(partials + block_y() * result.split_stride + offset, values, Writes::kVector);
    } else {
      finish_vector(epilogue, dw, offset, 0, 0, values, Writes::kVector);
    }
  }
};

// A kernel's body, once its ring is made: each producer warp calls load(its number), and each
// consumer warp multiply(accumulators).
template <class Tile, class LoadStages, class Multiply>
WS_FUNCTION void compute_tile(const WgradDestination<Tile>& to, u32 warp, const LoadStages& load,
                              const Multiply& multiply) {
  start_block();
  if (warp >= kConsumerWarps) {
    become_producer();
    load(warp - kConsumerWarps);
    __syncwarp();
    attend_reduction();
  } else {
    become_consumer();
    Accumulators accumulators{};
    multiply(accumulators);
    store_reduced(accumulators, warp / 4, to);
  }
}

// dy is MN-major if it has its channels last, and K-major if it is in planes.
template <bool kChannelsLast>
using DyOperand = SharedOperand<Block::kStepBytes, kChannelsLast ? kColumnAtomBytes : 0>;

// One step's pixels of dy. With channels last, `pixel` counts over the whole batch.
template <bool kChannelsLast, class AnyFeed>
WS_FUNCTION void feed_dy(const AnyFeed& feed, u32 offset, const TensorMap& map, u32 filter,
                         u32 pixel, u32 image) {
  if constexpr (kChannelsLast) {
    WS_UNROLL for (int column = 0; column < Block::kColumns;
                   column += kColumnAtomBytes / ELEMENT_BYTES) {
      feed.box(offset + column * Block::kStepBytes, map, filter + column, pixel, 0);
    }
  } else {
    feed.box(offset, map, pixel, filter, image);
  }
}
