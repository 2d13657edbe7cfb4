// Top-k for a small k with one thread to a row, which keeps its SLOTS best in order in registers.
// It suits very short rows, and rows that lie side by side, whose loads then coalesce.
// Example options: -DELEMENT=int16 -DLARGEST=1 -DITEM_BITS=32 -DSLOTS=4
#define SHORT_ROWS 1
#include "ops/topk/solvers/portable/params.h"
#include "ops/topk/solvers/row.h"

#define BATCH 8

WS_FUNCTION void insert(Item* best, Item item) {
  if (!outranks(item, best[SLOTS - 1])) return;
  WS_UNROLL for (int i = 0; i < SLOTS; ++i) {
    const Item held = best[i];
    if (outranks(item, held)) best[i] = item, item = held;
  }
}

WS_KERNEL(PORTABLE_THREADS, 1) topk_thread_rows(TOPK_PARAMETERS) {
  const u64 number = (u64)block_x() * PORTABLE_THREADS + thread_id();
  wait_for_earlier_kernels();
  if (number >= (u64)layout.rows) return;
  const Row row = ROW_OF_KERNEL(number);
  const u32 n = (u32)row_length(&row, layout.n);
  Item best[SLOTS] = {LOWEST_ITEM};
  for (u32 first = 0; first < n; first += BATCH) {
    Bits bits[BATCH];
    WS_UNROLL for (u32 i = 0; i < BATCH; ++i) {
      bits[i] = first + i < n ? read_bits(&row, first + i) : 0;
    }
    WS_UNROLL for (u32 i = 0; i < BATCH; ++i) {
      if (first + i < n) insert(best, make_item(key_of(bits[i]), first + i, row.index_bits));
    }
  }
  WS_UNROLL for (int i = 0; i < SLOTS; ++i) {
    if (i < layout.k) write_rank(&row, i, n, best[i]);
  }
}
