// The list of candidates: one pass keeps each block's cells that reach its floor, and the team then
// pools those lists.
#pragma once

#include "ops/topk/solvers/warp/filter/preloaded.cuh"
#include "ops/topk/solvers/warp/filter/shared_state.cuh"
#include "ops/topk/solvers/warp/floor_test.cuh"

// Fills the block's list, which starts empty, with raw candidates.
WS_FUNCTION void list_candidates(const Segment& segment, const Preloaded& preloaded, Cell loose,
                                 Item floor, Item* list, u32 capacity, SharedState& shared) {
  if (segment.has_loose()) {
    const u32 slot = atomicAdd(&shared.listed, 1);
    if (slot < capacity) list[slot] = RawCandidate::of(loose, segment.loose_place());
  }

  const FloorTest test(segment, floor);
  if constexpr (HELD > 0) {
    u32 masks[Preloaded::kBatches], count = 0;
    WS_UNROLL for (u32 i = 0; i < Preloaded::kBatches; ++i) {
      const u32 start = i * Segment::kStride;
      masks[i] = test.passing(segment, preloaded.batches[i], start) &
                 segment.before(start, segment.vectors);
      count += __popc(masks[i]);
    }
    if (count == 0) return;
    const u32 slot = atomicAdd(&shared.listed, count);
    if (slot + count > capacity) return;
    Item* to = list + slot;
    WS_UNROLL for (u32 i = 0; i < Preloaded::kBatches; ++i) {
      to = write_candidates(segment, preloaded.batches[i], i * Segment::kStride, masks[i], to);
    }
  } else {
    segment.scan(preloaded.batches[0], [&](const Batch& batch, u32 start, u32 present) {
      const u32 mask = test.passing(segment, batch, start) & present;
      if (mask == 0) return true;
      const u32 count = __popc(mask), slot = atomicAdd(&shared.listed, count);
      if (slot + count > capacity) return false;
      write_candidates(segment, batch, start, mask, list + slot);
      return true;
    });
  }
}

// The same items in the same order in every block of the team.
struct Pool {
  Item* items;
  u32 count;
  Item floor;    // The pool has every item that reaches this, and perhaps some that do not.
  u32 reaching;  // How many do; 0 if a list overflowed.
};

// What one thread has seen of the items that reach a floor.
struct Survey {
  u32 reaching = 0;
  Range<Score> scores = Range<Score>::empty();

  __device__ void add(Item item, Item floor, u32 index_bits) {
    reaching += item >= floor;
    scores.include(score_in(item, index_bits));
  }

  // Returns the block's count, and offers its range. Has one barrier.
  __device__ u32 finish(SharedState& shared) const {
    const u32 count = warp_sum(reaching);
    if (lane_id() == 0) atomicAdd(&shared.reaching, count);
    shared.scores.offer(scores);
    block_barrier();
    return shared.reaching;
  }
};

// Turns the lists' raw candidates into items and pools them, in a cluster just after the block's
// own list. The range of their scores is left on offer, and a cluster's blocks have arrived at its
// barrier.
WS_FUNCTION Pool pool_lists(const Segment& segment, Item floor, Item* list, u32 capacity,
                            SharedState& shared) {
  block_barrier();
  const u32 listed = shared.listed <= capacity ? shared.listed : 0;
  Survey survey;
#pragma unroll 2
  for (u32 i = thread_id(); i < listed; i += THREADS) {
    const Item item = list[i] = RawCandidate::item(list[i], segment);
    if (BLOCKS == 1) survey.add(item, floor, segment.index_bits);
  }
#if BLOCKS == 1
  return {list, listed, floor, survey.finish(shared)};
#else
  if (thread_id() == 0) shared.floor = floor;
  cluster_barrier_for_shared();
  // Neighbouring threads copy one list, and each first reads the length of one.
  constexpr u32 kCopiers = THREADS / BLOCKS, kAtOnce = 4;
  const u32 peer = thread_id() / kCopiers;
  const SharedState* theirs = in_block(&shared, lane_id() % BLOCKS);
  const u32 length = lane_id() < BLOCKS ? min(theirs->listed, capacity + 1) : 0;
  floor = warp_max(theirs->floor);
  const u32 total = warp_sum(length), end = warp_running_sum(length);
  const u32 count = total <= capacity ? from_lane(length, peer) : 0;
  const Item* from = in_block(list, peer);
  Item* to = list + capacity + (from_lane(end, peer) - count);
#pragma unroll 1
  for (u32 first = thread_id() % kCopiers; first < count; first += kAtOnce * kCopiers) {
    // No load may be left unused: nothing would wait for it, and it could outlive the other block.
    Item items[kAtOnce];
    WS_UNROLL for (u32 i = 0; i < kAtOnce; ++i) {
      items[i] = first + i * kCopiers < count ? from[first + i * kCopiers] : LOWEST_ITEM;
    }
    WS_UNROLL for (u32 i = 0; i < kAtOnce; ++i) {
      if (first + i * kCopiers >= count) break;
      to[first + i * kCopiers] = items[i];
      survey.add(items[i], floor, segment.index_bits);
    }
  }
  const u32 reaching = survey.finish(shared);
  done_reading_others();
  return {list + capacity, total, floor, reaching};
#endif
}
