// One rank of each row, by a block or a cluster, in two passes on most data. The first counts the
// keys' leading bits, and the second lists the items in the rank's bin. The select goes on in those
// lists until one item is left.
// Example options: -DELEMENT=bf16 -DLARGEST=0 -DITEM_BITS=32 -DTHREADS=128 -DBLOCKS=1 -DLOADS=4
// -DCONTIGUOUS=1 -DWINDOWED=1
//
// Example options: -DELEMENT=fp64 -DLARGEST=0 -DITEM_BITS=128 -DTHREADS=512 -DBLOCKS=4 -DLOADS=4
// -DCONTIGUOUS=0 -DWINDOWED=1
#include "ops/topk/solvers/row.h"
#include "ops/topk/solvers/warp/filter/team_select.cuh"

// The first pass, which makes no items.
WS_FUNCTION Bracket bracket_by_leading_bits(const Segment& segment, u32 rank, SharedState& shared) {
  constexpr u32 kShift = KEY_BITS - log2_of(KEY_BITS > 8 ? kBins : 256);
  // Integers often fill little of their range. Floats spread over it by their exponents.
  auto seen = EXPONENT_BITS ? Range<Score>{kWorstScore, kBestScore} : Range<Score>::empty();
  const auto visit = [&](Cell cell) {
    atomicAdd(&shared.histogram.bins[(KEY_MASK - score_of(cell)) >> kShift], 1);
    if (!EXPONENT_BITS) seen.include(score_of(cell));
  };
  const Batch first = segment.load(0);
  block_barrier();
  if (segment.has_loose()) visit(segment.cell(segment.loose_place()));
  segment.scan(first, [&](const Batch& batch, u32 /*start*/, u32 present) {
    WS_UNROLL for (u32 vector = 0; vector < LOADS; ++vector) {
      if ((present & Batch::mask_of_run<kVector>(vector)) == 0) break;
      WS_UNROLL for (u32 i = 0; i < kVector; ++i) visit(batch[vector * kVector + i]);
    }
    return true;
  });
  Bracket bracket{{0, item_of(KEY_MASK, 0, segment.index_bits)}, 0, 0};
  choose_bin(bracket, rank, kShift + segment.index_bits, seen, segment.index_bits, shared);
  return bracket;
}

// Returns the length of the block's list.
WS_FUNCTION u32 list_bracket(const Segment& segment, const Bracket& bracket, Item* list,
                             SharedState& shared) {
  const auto try_cell = [&](Cell cell, u32 place) {
    const Item item = segment.item(cell, place);
    if (bracket.has(item)) list[atomicAdd(&shared.listed, 1)] = item;
  };
  const Threshold reaching = Threshold::at_least(score_in(bracket.range.low, segment.index_bits));
  const Threshold beyond = Threshold::above(score_in(bracket.range.high, segment.index_bits));
  // Only a bracket that parts equal keys has to look at each item before it is counted.
  const bool parts_ties =
      item_index(bracket.range.high, segment.index_bits) != 0 ||
      item_index(bracket.range.low, segment.index_bits) != complement(0, segment.index_bits);
  segment.scan(segment.load(0), [&](const Batch& batch, u32 start, u32 present) {
    const u32 mask = batch.passing(reaching) & ~batch.passing(beyond) & present;
    if (mask == 0) return true;
    if (parts_ties) [[unlikely]] {
      segment.for_each_cell(batch, start, mask, try_cell);
    } else {
      Item* to = list + atomicAdd(&shared.listed, __popc(mask));
      segment.for_each_cell(batch, start, mask,
                            [&](Cell cell, u32 place) { *to++ = segment.item(cell, place); });
    }
    return true;
  });
  if (segment.has_loose()) try_cell(segment.cell(segment.loose_place()), segment.loose_place());
  block_barrier();
  return shared.listed;
}

WS_KERNEL(THREADS, THREADS < 64 ? 32 : 1024 / THREADS)
topk_select_rank(TOPK_PARAMETERS, const u32 capacity) {
  extern __shared__ __align__(16) u8 memory[];
  SharedState& shared = *reinterpret_cast<SharedState*>(memory);
  Item* list = reinterpret_cast<Item*>(memory + FILTER_COMMON_BYTES(THREADS));
  shared.histogram.clear();
  if (thread_id() == 0) shared.listed = 0;
  const Row row = ROW_OF_KERNEL(block_x() / BLOCKS);
  const Segment segment(row.x, row.step.x, 0, layout.n, row.index_bits);
  const u32 rank = layout.first;
  wait_for_earlier_kernels();
  let_later_kernels_start();

  Bracket bracket = bracket_by_leading_bits(segment, rank, shared);
  while (bracket.within > capacity) [[unlikely]] {
    narrow(bracket, rank, row.index_bits, shared,
           [&](auto visit) { for_each_within(segment, bracket, visit); });
  }
  const u32 listed = list_bracket(segment, bracket, list, shared);
  const auto for_each_listed = [&](auto visit) {
#pragma unroll 1
    for (u32 i = thread_id(); i < listed; i += THREADS) {
      if (const Item item = list[i]; bracket.has(item)) visit(item);
    }
  };
  while (bracket.within > 1) narrow(bracket, rank, row.index_bits, shared, for_each_listed);
  for_each_listed([&](Item item) { write_item(&row, rank, item); });
}
