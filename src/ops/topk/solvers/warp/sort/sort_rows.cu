// Any ranks of rows that one block's registers can hold.
// Example options: -DELEMENT=bf16 -DLARGEST=0 -DITEM_BITS=32 -DTHREADS=256 -DSLOTS=16
#include "ops/topk/solvers/row.h"
#include "ops/topk/solvers/warp/sort/block_sort.cuh"

WS_KERNEL(THREADS, THREADS < 64 ? 32 : 1024 / THREADS) topk_sort_rows(TOPK_PARAMETERS) {
  extern __shared__ __align__(16) u8 memory[];
  const Row row = ROW_OF_KERNEL(block_x());
  wait_for_earlier_kernels();
  let_later_kernels_start();

  const auto make = [&](Key key, u32 place) { return make_item(key, place, row.index_bits); };
  HeldItems<Key, decltype(make)> held{.count = static_cast<u32>(row_length(&row, layout.n)),
                                      .make = make};
  const u32 k = min(held.count, static_cast<u32>(layout.k));
  write_missing(&row, k + thread_id(), layout.k, THREADS);
  if (k == 0) return;
  held.load([&](u32 place) { return read_bits(&row, place); });
  held.for_each_slot([&](u32 i, bool /*exists*/) { held.held[i] = key_of(held.held[i]); });
  const Range<Key> keys = held.range();
  const Range<Item> range{lowest_item_of(keys.low, row.index_bits), make(keys.high, 0)};
  BlockSort(*reinterpret_cast<SortMemory*>(memory), {static_cast<u32>(layout.first), k})
      .run(held, range, [&](u32 rank, Item item) { write_item(&row, rank, item); });
}
