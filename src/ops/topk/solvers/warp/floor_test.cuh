// The cells of a segment that reach an item.
#pragma once

#include "ops/topk/solvers/warp/segment.cuh"

// The test for a floor, exact but within the one vector where its ties end.
struct FloorTest {
  Threshold early, late;
  u32 tie_end = 0;  // `early` is for the vectors before this.

  __device__ FloorTest(const Segment& segment, Item floor) {
    const Score score = score_in(floor, segment.index_bits);
    early = late = Threshold::at_least(score);
    const Index last = item_index(floor, segment.index_bits);
    if (!READS_ITEMS && last < segment.first_index + (segment.length() - 1)) [[unlikely]] {
      late = Threshold::above(score);
      const Index body = segment.first_index + segment.head;
      tie_end = last < body ? 0 : (last - body) / kVector + 1;
    }
  }

  __device__ __forceinline__ u32 passing(const Segment& segment, const Batch& batch,
                                         u32 start) const {
    u32 mask = batch.passing(late);
    if (start < tie_end) [[unlikely]] {
      mask |= batch.passing(early) & segment.before(start, tie_end);
    }
    return mask;
  }
};

// Returns the place after the last that it wrote.
WS_FUNCTION Item* write_candidates(const Segment& segment, const Batch& batch, u32 start, u32 mask,
                                   Item* to) {
  segment.for_each_cell(batch, start, mask,
                        [&](Cell cell, u32 place) { *to++ = RawCandidate::of(cell, place); });
  return to;
}
