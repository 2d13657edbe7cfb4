// A radix select over items, which is exact on any data. Each pass spreads a histogram over the
// range in which the wanted item is known to lie.
#pragma once

#include "ops/topk/solvers/warp/filter/shared_state.cuh"
#include "ops/topk/solvers/warp/segment.cuh"

// A range that has `within` of the team's items, with `above` more beyond it.
struct Bracket {
  Range<Item> range;
  u32 above, within;

  __device__ bool has(Item item) const { return item - range.low <= range.high - range.low; }
};

// Calls visit(item) on this thread's items in the bracket.
template <class Visit>
WS_FUNCTION void for_each_within(const Segment& segment, const Bracket& bracket, Visit visit) {
  const auto try_item = [&](Item item) {
    if (bracket.has(item)) visit(item);
  };
  const Threshold threshold = Threshold::at_least(score_in(bracket.range.low, segment.index_bits));
  segment.scan(segment.load(0), [&](const Batch& batch, u32 start, u32 present) {
    const u32 mask = batch.passing(threshold) & present;
    WS_UNROLL for (u32 vector = 0; vector < LOADS; ++vector) {
      if ((mask & Batch::mask_of_run<kVector>(vector)) == 0) continue;
      WS_UNROLL for (u32 i = vector * kVector; i < (vector + 1) * kVector; ++i) {
        try_item(segment.item(batch[i], segment.place_in_batch(start, i)));
      }
    }
    return true;
  });
  if (segment.has_loose()) {
    try_item(segment.item(segment.cell(segment.loose_place()), segment.loose_place()));
  }
}

// Makes each block's histogram and range those of the whole team.
WS_FUNCTION Range<Score> sum_over_team(Range<Score> seen, SharedState& shared) {
  shared.scores.offer(seen);
  block_barrier();
  seen = shared.scores.offered();
#if BLOCKS > 1
  if (thread_id() == 0) shared.seen = seen;
  cluster_barrier_for_shared();
  seen = in_block(&shared.seen, lane_id() % BLOCKS)->over_warp();
  // Each four bins have one thread that reads them in every block, and then writes them there.
#pragma unroll 1
  for (u32 i = team_thread(); i < kBins / 4; i += kTeamThreads) {
    uint4* own = reinterpret_cast<uint4*>(shared.histogram.bins) + i;
    uint4 sum{};
    WS_UNROLL for (u32 rank = 0; rank < BLOCKS; ++rank) {
      const uint4 part = *in_block(own, rank);
      sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
    }
    WS_UNROLL for (u32 rank = 0; rank < BLOCKS; ++rank) * in_block(own, rank) = sum;
  }
  cluster_barrier();
#endif
  return seen;
}

// Narrows the bracket to the bin that has `rank`, once each block has counted its items in bins of
// 2^shift from the top down. `seen` covers this thread's scores. It leaves the histogram clear.
WS_FUNCTION void choose_bin(Bracket& bracket, u32 rank, u32 shift, Range<Score> seen,
                            u32 index_bits, SharedState& shared) {
  seen = sum_over_team(seen, shared);
  shared.histogram.sum().find(rank - bracket.above, shared.found[0]);
  shared.histogram.clear();
  block_barrier();
  const Histogram::Bin bin = shared.found[0];
  Range<Item>& range = bracket.range;
  bracket.above += bin.start;
  bracket.within = bin.end - bin.start;
  range.high -= Item{bin.number} << shift;
  range.low = range.high - lower<Item>(range.high - range.low, (Item{1} << shift) - 1);
  // Bits that all keys share would otherwise cost a pass for each dozen.
  range.low = higher(range.low, lowest_item_scoring(seen.low, index_bits));
  range.high = lower(range.high, item_of(seen.high, 0, index_bits));
}

// One pass. for_each(visit) calls visit(item) on this thread's items in the bracket.
template <class ForEach>
WS_FUNCTION void narrow(Bracket& bracket, u32 rank, u32 index_bits, SharedState& shared,
                        ForEach for_each) {
  const Item high = bracket.range.high;
  const u32 shift = bit_width<Item>((high - bracket.range.low) / kBins);
  auto seen = Range<Score>::empty();
  for_each([&](Item item) {
    atomicAdd(&shared.histogram.bins[static_cast<u32>((high - item) >> shift)], 1);
    seen.include(score_in(item, index_bits));
  });
  choose_bin(bracket, rank, shift, seen, index_bits, shared);
}

// An item that from k to `most` of the team's reach. It finds the histogram clear and leaves it so.
WS_FUNCTION Item select_floor(const Segment& segment, u32 k, u32 most, SharedState& shared) {
  const u32 index_bits = segment.index_bits;
  Bracket bracket{
      {lowest_item_scoring(kWorstScore, index_bits), item_of(kBestScore, 0, index_bits)},
      0,
      segment.length()};
  while (bracket.above + bracket.within > most) {
    narrow(bracket, k - 1, index_bits, shared,
           [&](auto visit) { for_each_within(segment, bracket, visit); });
  }
  return bracket.range.low;
}
