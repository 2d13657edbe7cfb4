// The last launch of a sample sort: a block sorts one bucket into the outputs, if it has a wanted
// rank. Where a single rank is wanted, a row's one block looks for its bucket.
// Example options: -DELEMENT=fp32 -DLARGEST=1 -DITEM_BITS=64 -DTHREADS=512 -DSLOTS=16 -DWINDOWED=1
#include "ops/topk/solvers/warp/sort/list_ranks.cuh"

// The ranks of a bin: 0 lies above the ceiling, 1 is the first bucket, and the last lies below the
// floor.
WS_FUNCTION Range<u32> ranks_of_bin(const u32* counts, u32 buckets, u32 bin, u32 length,
                                    SortMemory& memory) {
  const u32 count = bin <= buckets ? counts[bin] : 0;
  u32 sum = 0;
  for (u32 i = thread_id(); i < bin; i += THREADS) sum += counts[i];
  memory.scan.running_sum(sum);
  const u32 start = memory.scan.total();
  return {start, bin <= buckets ? start + count : length};
}

WS_FUNCTION u32 bin_of_rank(const u32* counts, u32 buckets, u32 rank) {
  u32 bin = 0, start = 0;
  for (u32 first = 0; first <= buckets; first += kWarpSize) {
    const bool exists = first + lane_id() <= buckets;
    const u32 end = start + warp_running_sum(exists ? counts[first + lane_id()] : 0);
    bin += warp_count(exists && end <= rank);
    start = from_lane(end, kWarpSize - 1);
  }
  return bin;
}

// A row has one block, or one for each bin.
WS_KERNEL(THREADS, THREADS < 64 ? 32 : 1024 / THREADS)
topk_sort_buckets(TOPK_PARAMETERS, const sorting::Buckets buckets, const u32* counts,
                  const Item* items, const u32 row_blocks) {
  extern __shared__ __align__(16) u8 bytes[];
  SortMemory& memory = *reinterpret_cast<SortMemory*>(bytes);
  // The blocks that are likeliest to have nothing to do come last.
  const u32 rows = layout.rows, number = block_x() % rows, turn = block_x() / rows;
  const Row row = in_vector_registers(ROW_OF_KERNEL(number));
  counts += u64{number} * (buckets.count + 1);
  wait_for_earlier_kernels();
  let_later_kernels_start();

  const u32 length = row_length(&row, layout.n), first = layout.first;
  const u32 k = min(length, static_cast<u32>(layout.k));
  write_missing(&row, k + turn * THREADS + thread_id(), layout.k, row_blocks * THREADS);
  const u32 bin = WINDOWED && k - first == 1 ? bin_of_rank(counts, buckets.count, first)
                                             : (turn + 1) % (buckets.count + 2);
  const Range<u32> own = ranks_of_bin(counts, buckets.count, bin, length, memory);
  const bool is_stored = afresh(bin) - 1 < buckets.count && own.high - own.low <= kCapacity;
  const u32 end = min(own.high, k);
#pragma unroll 1
  for (u32 rank = max(own.low, first); rank < end; rank += kCapacity) {
    const u32 base = is_stored ? own.low : rank, last = min(end, rank + kCapacity);
    const auto as_it_is = [](Item item, u32 /*place*/) { return item; };
    HeldItems<Item, decltype(as_it_is)> held{.count = is_stored ? own.high - own.low : last - rank,
                                             .make = as_it_is};
    if (is_stored) [[likely]] {
      const Item* stored = items + (u64{number} * buckets.count + bin - 1) * kCapacity;
      held.load([&](u32 place) { return stored[place]; });
    } else {
      list_ranks(row, length, {rank, last}, memory);
      held.load([&](u32 place) { return memory.list[place]; });
    }
    BlockSort(memory, {rank - base, last - base})
        .run(held, held.range(),
             [&](u32 place, Item item) { write_item(&row, base + place, item); });
  }
}
