// Top-k of any row by one block, with no workspace: a radix select into the outputs, and then, if
// `sorts`, a sort of them where they lie.
// Example options: -DELEMENT=fp32 -DLARGEST=1 -DITEM_BITS=64
// Example options: -DELEMENT=uint8 -DLARGEST=0 -DITEM_BITS=32 -DLENGTH_BITS=64 -DWRITES_VALUES=0
#include "kernel/scalar_registers.h"
#include "ops/topk/solvers/portable/merge.h"
#include "ops/topk/solvers/portable/radix.h"

// Few enough elements for 32-bit counters.
#define PIECE ((i64)1 << 30)

WS_FUNCTION Progress find_kth(const Row* row, i64 n, i64 k, WS_SHARED RadixScratch* scratch) {
  // An empty row has no k-th key, but its block goes through the same barriers.
  Progress progress = {0, (u64)k};
#pragma unroll 1
  for (u32 pass = 0; pass < PASSES; ++pass) {
    u64 counts[OWN_BINS] = {0};
    for (i64 begin = 0; begin < n; begin += PIECE) {
      count_digits(row, begin, shorter(begin + PIECE, n), pass, (Key)progress.prefix, scratch,
                   counts);
    }
    progress = choose_digit(progress, pass, counts, scratch);
  }
  return progress;
}

// A bitonic network over the outputs. Every exchange is in one direction, so places past the end
// can be left out.
WS_FUNCTION void sort_outputs(const Row* row, i64 k) {
  for (i64 run = 1; run < k; run *= 2) {
    for (i64 distance = run; distance > 0; distance /= 2) {
      const i64 flip = distance == run ? 2 * run - 1 : distance;
      for (i64 pair = thread_id(); pair < k; pair += PORTABLE_THREADS) {
        const i64 early = 2 * pair - (pair & (distance - 1)), late = early ^ flip;
        if (early >= k) break;
        if (late >= k) continue;
        const Item a = read_result(row, early), b = read_result(row, late);
        if (outranks(b, a)) write_item(row, early, b), write_item(row, late, a);
      }
      block_barrier();
    }
  }
}

WS_KERNEL(PORTABLE_THREADS, 2) topk_in_place(TOPK_PARAMETERS, const u32 sorts) {
  WS_SHARED_ARRAY RadixScratch scratch;
  WS_SHARED_ARRAY Item tile[TILE];
  wait_for_earlier_kernels();
  for (u64 number = block_x(); number < (u64)layout.rows; number += grid_x()) {
    const Layout* own = REREAD(Layout, &layout);
    Row row = find_row(x, values, indices, LENGTHS_OF_KERNEL, own, number);
    const i64 n = row_length(&row, own->n), k = shorter(own->k, n);
    write_missing(&row, k + thread_id(), own->k, PORTABLE_THREADS);
    TO_VECTOR_REGISTERS(row.x);
    TO_VECTOR_REGISTERS(row.index_bits);
    TO_VECTOR_REGISTERS(row.values);
    TO_VECTOR_REGISTERS(row.indices);
    TO_VECTOR_REGISTERS(row.step.x);
    TO_VECTOR_REGISTERS(row.step.values);
    TO_VECTOR_REGISTERS(row.step.indices);
    const Tally none = {0, 0};
    gather(&row, 0, n, find_kth(&row, n, k, &scratch), none, &scratch);
    block_barrier();
    if (sorts && k > TILE) {
      sort_outputs(&row, k);
    } else if (sorts) {
      for (u32 i = thread_id(); i < k; i += PORTABLE_THREADS) tile[i] = read_result(&row, i);
      sort_tile(tile, (u32)k);
      for (u32 i = thread_id(); i < k; i += PORTABLE_THREADS) write_item(&row, i, tile[i]);
    }
  }
}
