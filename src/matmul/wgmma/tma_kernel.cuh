// The body of a kernel whose operands come by TMA. Blocks are persistent.
// Beside what tile_store.cuh asks, a tile has:
//   u32 steps()
//   void load_rows(feed, map), load_columns(feed, map)   each step's boxes; the rows announce all
//   void copy_rows(ring, unit)                           with -DCOPIES_ROWS, for load_rows(); the
//                                                        columns then announce their own bytes
//   ShortSteps short_steps()                             if there are any
//   void prologue(stage, step, consumer, kept)           if the stages have room for one
#pragma once

#include "matmul/wgmma/feed.cuh"
#include "matmul/wgmma/gather.cuh"
#include "matmul/wgmma/pieces.cuh"
#include "matmul/wgmma/tf32_rows.cuh"
#include "matmul/wgmma/tile_store.cuh"

#ifndef COPIES_ROWS
#define COPIES_ROWS 0
#endif

constexpr u32 kStages = STAGES;
constexpr bool kCopiesRows = COPIES_ROWS;  // All producer warps but one do, with copy_lines().

// A whole warp's. It meets the rest of the block only at its first step, so that it finds its first
// tile while they make the barriers: the two are a sixth of a small problem's time.
//
// With multicast, the blocks that have an operand in common take turns to load a step of it for
// all. They must be no more than the stages, or one could mistake a barrier's phase; and two
// fewer for pieces, which release two of a step's stages out of order.
class StageFeed : Feed<kStageBytes, Tiles::kMulticast> {
 public:
  __device__ StageFeed(Ring<Tiles::kMulticast> ring, const TileSchedule& schedule, bool of_rows)
      : Feed{ring} {
    const ClusterPlace place(schedule);
    sharers_ = of_rows ? place.width : place.height;
    until_turn_ = of_rows ? place.across : place.down;
    const u32 ranks = of_rows ? ((1 << place.width) - 1) << place.down * place.width
                              : schedule.first_column_ranks << place.across;
    if (sharers_ > 1) receivers = ranks;
  }

  __device__ void start() {
    if (!has_started_) start_block<Tiles::kMulticast>();
    has_started_ = true;
  }
  __device__ void begin_step(u32 announced_bytes = 0) {
    start();
    if (announced_bytes != 0 || has_turn()) Feed::begin_step();
    const u32 resident_bytes = kColumnsAreResident && lacks_columns() ? kColumnOperandBytes : 0;
    if (announced_bytes != 0 && elect_one())
      ring.full().arrive_expecting(announced_bytes + resident_bytes);
  }
  __device__ void end_step() {
    Feed::end_step();
    if (kColumnsAreResident && lacks_columns()) ++resident_steps_;
    until_turn_ = (has_turn() ? sharers_ : until_turn_) - 1;
  }

  // A block stays until the last releases of its peers have reached it.
  __device__ void outlast_peers() {
    _Pragma("unroll 1") for (u32 i = 0; Tiles::kMulticast && i < kStages; ++i) {
      ring.wait_until_empty();
      ring.advance();
    }
  }

  // Whether this step's columns are yet to be loaded, and their offset from its stage.
  __device__ bool lacks_columns() const {
    return !kColumnsAreResident || resident_steps_ < Block::kResidentSteps;
  }
  __device__ u32 columns_offset() const {
    return columns_address(stage(), resident_steps_) - stage();
  }

  template <class... Arguments>
  __device__ void box(const Arguments&... arguments) const {
    if (has_turn() && elect_one()) Feed::box(arguments...);
  }
  template <int kSpatial, class... Arguments>
  __device__ void im2col(const Arguments&... arguments) const {
    if (has_turn() && elect_one()) Feed::im2col<kSpatial>(arguments...);
  }

 private:
  __device__ bool has_turn() const { return !Tiles::kMulticast || until_turn_ == 0; }

  bool has_started_ = false;
  u32 resident_steps_ = 0;
  u32 sharers_, until_turn_;
};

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

template <class TileAt>
WS_FUNCTION void load_tiles(const TensorMap& rows, const TensorMap& columns,
                            const StoreOperands& out, const TileAt& tile_at,
                            Ring<Tiles::kMulticast> ring, u32 loader) {
  StageFeed feed(ring, out.schedule, loader != 0);
  if (loader == 0) {
    for_each_tile(out.schedule, [&](u32 index) { tile_at(index).load_columns(feed, columns); });
    // No sooner: the next kernel's blocks would crowd onto the SMs that happen to be free.
    feed.start();
    if (!kColumnsAreResident) let_later_kernels_start();
  } else if constexpr (kCopiesRows) {
    u32 unit = loader - 1;
    feed.start();
    for_each_tile(out.schedule, [&](u32 index) { tile_at(index).copy_rows(ring, unit); });
    finish_copies();
  } else {
    if (loader == 1) {
      for_each_tile(out.schedule, [&](u32 index) { tile_at(index).load_rows(feed, rows); });
      if (kColumnsAreResident) let_later_kernels_start();
      feed.outlast_peers();
    }
    feed.start();
    if (loader == 2) load_inputs(out, tile_at);
  }
}

template <class Rows, class Columns, class TileAt, class Kept = NothingKept>
WS_FUNCTION void multiply_tiles(const TensorMap& rows, const TensorMap& columns,
                                const StoreOperands& out, const TileAt& tile_at,
                                const Kept& fresh = {}) {
  const u32 warp = uniform_warp_id();
  Ring<Tiles::kMulticast> ring{barriers_address(), kStages};
  if (warp == kConsumerWarps + 2 && elect_one()) {
    if (!kCopiesRows) prefetch_map(rows);
    prefetch_map(columns);
  }
  make_ring(ring, warp, kCopiesRows ? 1 + kGatherWarps : 1);
  prepare_store(out, warp);

  if (warp >= kConsumerWarps) {
    become_producer();
    load_tiles(rows, columns, out, tile_at, ring, warp - kConsumerWarps);
    finish_producer();
  } else {
    become_consumer();
    start_block<Tiles::kMulticast>();
    TileStore store(out, warp / 4);
    Kept kept = fresh;
    for_each_tile(out.schedule, [&](u32 index) {
      const auto tile = tile_at(index);
      Accumulators accumulators{};
      store.begin(tile);
      if constexpr (ELEMENT_IS_FP32 && Rows::kMnMajor) {
        multiply_tf32_rows<Rows, Columns, kCopiesRows>(accumulators, ring, warp, tile.steps());
      } else if constexpr (kCopiesRows) {
        multiply_stages<Rows, Columns>(accumulators, ring, warp / 4, tile.steps(),
                                       [](u32, u32) { fence_async_proxy(); });
      } else if constexpr (Block::kPrologueBytes > 0) {
        multiply_stages<Rows, Columns>(
            accumulators, ring, warp / 4, tile.steps(),
            [&](u32 stage, u32 step) { tile.prologue(stage, step, warp / 4, kept); });
      } else if constexpr (Block::kRepeatedSlices > 0) {
        multiply_stages<Rows, Columns>(accumulators, ring, warp / 4, tile.steps(), NoPrologue{},
                                       tile.short_steps());
      } else if constexpr (Block::kPieces > 1) {
        multiply_pieces(accumulators, StagedPieces<Rows, Columns, decltype(ring)>{{ring}, warp},
                        tile.steps() / Block::kPieces);
      } else {
        multiply_stages<Rows, Columns>(accumulators, ring, warp / 4, tile.steps());
      }
      store.store(accumulators, tile);
    });
    kept.finish(warp / 4);
    store.finish();
  }
}
