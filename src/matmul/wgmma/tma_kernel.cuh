// The body of a kernel whose two operands both come by TMA. Blocks are persistent, and those of
// a cluster lie one above the other. Beside what tile_store.cuh asks, a tile has:
//   u32 steps()
//   void load_rows(feed, map), load_columns(feed, map)   each step's boxes; the rows announce all
//   void prologue(stage, step, consumer, kept)           if the stages have room for one
#pragma once

#include "matmul/wgmma/feed.cuh"
#include "matmul/wgmma/pieces.cuh"
#include "matmul/wgmma/tf32_planes.cuh"
#include "matmul/wgmma/tile_store.cuh"

using StageFeed = Feed<kStageBytes, Tiles::kMulticast>;

// This block's share of a tile's steps.
struct StepShare {
  u32 first = 0;
  u32 count;

  __device__ explicit StepShare(u32 all) : count(all) {
    if constexpr (Tiles::kStore == Store::kReduced) {
      const u32 whole = all / Block::kPieces;
      first = whole * cluster_rank() / cluster_size() * Block::kPieces;
      count = whole * (cluster_rank() + 1) / cluster_size() * Block::kPieces - first;
    }
  }
};

// What a consumer keeps from tile to tile for the prologue, and does with it after the last.
struct NothingKept {
  __device__ void finish(u32 /*consumer*/) const {}
};

template <class Rows, class Columns, class TileAt, class Kept = NothingKept>
WS_FUNCTION void multiply_tiles(const TensorMap& rows, const TensorMap& columns,
                                const StoreOperands& out, const TileAt& tile_at,
                                const Kept& fresh = {}) {
  const u32 warp = uniform_warp_id();
  Ring<Tiles::kMulticast> ring{barriers_address(), STAGES};
  if (warp == 0) ring.init(1, kConsumerWarps);
  if (warp == 1) prepare_store(out);
  if (warp == kConsumerWarps && elect_one()) prefetch_map(rows), prefetch_map(columns);
  if constexpr (Tiles::kMulticast > 1) {
    cluster_arrive_relaxed();
    cluster_wait();
  } else {
    block_barrier();
  }
  wait_for_earlier_kernels();

  if (warp >= kConsumerWarps) {
    become_producer();
    StageFeed feed{ring};
    if (warp == kConsumerWarps && elect_one()) {
      for_each_tile(out.schedule, [&](u32 index) { tile_at(index).load_rows(feed, rows); });
      // No sooner: the next kernel's blocks would crowd onto the SMs that happen to be free.
      let_later_kernels_start();
      // The block stays until its partner's last releases have reached it.
      for (int i = 0; Tiles::kMulticast > 1 && i < STAGES; ++i) feed.begin_step(), feed.end_step();
    } else if (warp == kConsumerWarps + 1 && elect_one()) {
      for_each_tile(out.schedule, [&](u32 index) { tile_at(index).load_columns(feed, columns); });
    } else if (warp == kConsumerWarps + 2) {
      load_inputs(out, tile_at);
    }
    finish_producer();
  } else {
    become_consumer();
    TileStore store(out, warp / 4);
    Kept kept = fresh;
    for_each_tile(out.schedule, [&](u32 index) {
      const auto tile = tile_at(index);
      Accumulators accumulators{};
      store.begin(tile);
      if constexpr (ELEMENT_IS_FP32 && Rows::kMnMajor) {
        multiply_tf32_planes<Columns>(accumulators, ring, warp, tile.steps());
      } else if constexpr (Block::kPrologueBytes > 0) {
        multiply_stages<Rows, Columns>(
            accumulators, ring, warp / 4, tile.steps(),
            [&](u32 stage, u32 step) { tile.prologue(stage, step, warp / 4, kept); });
      } else if constexpr (Block::kPieces > 1) {
        multiply_pieces<Rows, Columns>(accumulators, ring, warp / 4, tile.steps() / Block::kPieces);
      } else {
        multiply_stages<Rows, Columns>(accumulators, ring, warp / 4, tile.steps());
      }
      store.store(accumulators, tile);
    });
    kept.finish(warp / 4);
    store.finish();
  }
}
