// The last two launches of a median, after which a row that has a NaN gives its first. Between
// them, a NaN's index waits in the output, moved below every other index.
// Example options: -DELEMENT=fp32 -DLARGEST=0 -DITEM_BITS=64 -DWINDOWED=1
#include "ops/topk/solvers/portable/params.h"
#include "ops/topk/solvers/row.h"

#define NAN_INDEX_OFFSET ((i64)1 << 62)
#define BATCH 8

#if defined(__OPENCL_C_VERSION__)
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
WS_FUNCTION void lower_global(WS_GLOBAL i64* least, i64 value) { atom_min(least, value); }
#else
WS_FUNCTION void lower_global(i64* least, i64 value) { atomicMin((long long*)least, value); }
#endif

// Neighbouring threads take neighbouring rows if `rows_first`, and else neighbouring elements.
WS_KERNEL(PORTABLE_THREADS, 4) topk_find_nans(TOPK_PARAMETERS, const u32 rows_first) {
  const u64 thread = (u64)block_x() * PORTABLE_THREADS + thread_id(), rows = (u64)layout.rows;
  const u64 row_threads = (u64)(layout.n + NAN_SEARCH_LENGTH - 1) / NAN_SEARCH_LENGTH;
  const u64 inner = rows_first ? rows : row_threads;
  const u64 quotient = thread / inner, remainder = thread - quotient * inner;
  const Row row = ROW_OF_KERNEL(rows_first ? remainder : quotient);
  wait_for_earlier_kernels();
  if (thread >= rows * row_threads) return;
  for (i64 first = rows_first ? quotient : remainder; first < layout.n;
       first += BATCH * row_threads) {
    Bits bits[BATCH];
    WS_UNROLL for (u32 i = 0; i < BATCH; ++i) {
      const i64 index = first + i * row_threads;
      bits[i] = index < layout.n ? read_bits(&row, index) : 0;
    }
    WS_UNROLL for (u32 i = 0; i < BATCH; ++i) {
      if (key_of(bits[i]) != NAN_KEY) continue;
      lower_global(row.indices, first + (i64)(i * row_threads) - NAN_INDEX_OFFSET);
      return;
    }
  }
}

WS_KERNEL(PORTABLE_THREADS, 4) topk_take_nans(TOPK_PARAMETERS) {
  const u64 number = (u64)block_x() * PORTABLE_THREADS + thread_id();
  const Row row = ROW_OF_KERNEL(number);
  wait_for_earlier_kernels();
  if (number >= (u64)layout.rows || *row.indices >= 0) return;
  const i64 index = *row.indices + NAN_INDEX_OFFSET;
  write_result(&row, row.first, read_bits(&row, index), index);
}
