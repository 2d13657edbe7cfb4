// What a block does when a sample has misled it: it finds its ranks in x itself. That is slow, and
// the plans make it very rare.
#pragma once

#include "ops/topk/solvers/row.h"
#include "ops/topk/solvers/warp/sort/block_sort.cuh"

// The row's item of this rank, by a radix select.
RARE_FUNCTION Item item_of_rank(Row row, u32 length, u32 rank, u32* bins) {
  constexpr u32 kDigitBits = 8, kDigits = 1 << kDigitBits;
  static_assert(kDigits <= kCoarseBins);
  Item prefix = 0;
#pragma unroll 1
  for (i32 shift = (KEY_BITS + row.index_bits - 1) / kDigitBits * kDigitBits; shift >= 0;
       shift -= kDigitBits) {
    block_barrier();
    for (u32 i = afresh(thread_id()); i < kDigits; i += THREADS) bins[i] = 0;
    block_barrier();
    prefix <<= kDigitBits;
#pragma unroll 4
    for (u32 i = afresh(thread_id()); i < length; i += THREADS) {
      const Item digit = (read_item(&row, i) >> shift) - prefix;
      if (digit < kDigits) atomicAdd(&bins[static_cast<u32>(digit)], 1);
    }
    block_barrier();
    u32 digit = kDigits - 1;
    while (rank >= bins[digit]) rank -= bins[digit--];
    prefix |= digit;
  }
  return prefix;
}

// Fills the list with the row's items of these ranks.
RARE_FUNCTION void list_ranks(Row row, u32 length, Range<u32> ranks, SortMemory& memory) {
  const Item high = item_of_rank(row, length, ranks.low, memory.coarse);
  const Item low = item_of_rank(row, length, ranks.high - 1, memory.coarse);
  u32& listed = memory.first_rank;
  if (afresh(thread_id()) == 0) listed = 0;
  block_barrier();
#pragma unroll 4
  for (u32 i = afresh(thread_id()); i < length; i += THREADS) {
    const Item item = read_item(&row, i);
    if (item - low <= high - low) memory.list[atomicAdd(&listed, 1)] = item;
  }
  block_barrier();
}
