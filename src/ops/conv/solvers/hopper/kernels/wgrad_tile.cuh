// What the weight gradient's kernels share. A block has one tile and one share of its sum, which is
// split among the blocks of a cluster, and among clusters, which write partial results.
#pragma once

#include "matmul/epilogue.h"
#include "matmul/wgmma/store.cuh"
#include "ops/conv/solvers/hopper/kernels/pixel.cuh"

// This block's tile, and its steps of that tile's sum.
struct BlockShare {
  u32 tile;
  u32 split = block_x() / cluster_size();
  u32 first;
  u32 count;
  u32 stride;

  __device__ explicit BlockShare(const WgradResult& result) {
    const bool in_tail = split >= result.head_clusters;
    const SplitTiles& own = in_tail ? result.tail : result.head;
    split -= in_tail ? result.head_clusters : 0;
    tile = divmod(&split, own.tiles) + (in_tail ? result.head.tiles.value : 0);
    first = (split * cluster_size() + cluster_rank()) * own.block_stride;
    stride = own.step_stride;
    const u32 left = result.steps - min(first, result.steps);
    count = stride == 1 ? min(own.steps_per_block, left)
                        : own.steps_per_block - (left <= (own.steps_per_block - 1) * stride);
  }

  __device__ u32 step(u32 i) const { return first + i * stride; }
};

// `Tile` has a share, a group, a first column, and the row_offset() of a Destination within one
// filter.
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
      store_floats(partials + tile.share.split * result.split_stride + offset, values,
                   Writes::kVector);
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
                         u32 pixel, u32 image, u32 last_box = ~0u) {
  if constexpr (kChannelsLast) {
    WS_UNROLL for (int column = 0; column < Block::kColumns;
                   column += kColumnAtomBytes / ELEMENT_BYTES) {
      feed.box(offset + column * Block::kStepBytes, map,
               Block::kMovedColumns > 0 ? min(filter + column, last_box) : filter + column, pixel,
               0);
    }
  } else {
    feed.box(offset, map, pixel, filter, image);
  }
}
