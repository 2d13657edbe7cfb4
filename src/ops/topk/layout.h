// Where a problem's rows lie in its tensors, for the host and for kernels.
#ifndef WARPSMITH_OPS_TOPK_LAYOUT_H
#define WARPSMITH_OPS_TOPK_LAYOUT_H

#include "kernel/scalars.h"

// The most dimensions that may number the rows, once neighbours have been merged.
#define TOPK_MAX_ROW_DIMS 8

// With -DONE_ROW_STRIDE=1 there are no inner dimensions, and a kernel's Layout ends before them.
// They would cost a short kernel misses in the instruction cache and in the constant cache.
#ifndef ONE_ROW_STRIDE
#define ONE_ROW_STRIDE 0
#endif

// An offset or a stride in each tensor, in elements.
typedef struct {
  i64 x, values, indices, lengths;
} Offsets;

typedef struct {
  i64 size;
  Offsets stride;
} RowDim;

typedef struct {
  i64 rows, n;
  i64 first, k;    // The ranks from `first` up to k are written.
  Offsets step;    // From one element of a row to the next.
  Offsets outer;   // The strides of the outermost dimension that numbers rows.
  u32 index_bits;  // Enough for n - 1.
  u32 inner_count;
#if !ONE_ROW_STRIDE
  RowDim inner[TOPK_MAX_ROW_DIMS - 1];  // The other such dimensions, innermost first.
#endif
} Layout;

#if defined(WS_FUNCTION)
#define TOPK_SHARED_FUNCTION WS_FUNCTION
#else
#define TOPK_SHARED_FUNCTION inline
#endif

TOPK_SHARED_FUNCTION Offsets row_start(const Layout* layout, u64 row) {
  Offsets start = {0, 0, 0, 0};
#if !ONE_ROW_STRIDE
#pragma unroll 1
  for (u32 d = 0; d < layout->inner_count; ++d) {
    const RowDim dim = layout->inner[d];
    const u64 quotient = row / (u64)dim.size;
    const i64 place = (i64)(row - quotient * (u64)dim.size);
    start.x += place * dim.stride.x;
    start.values += place * dim.stride.values;
    start.indices += place * dim.stride.indices;
    start.lengths += place * dim.stride.lengths;
    row = quotient;
  }
#endif
  start.x += (i64)row * layout->outer.x;
  start.values += (i64)row * layout->outer.values;
  start.indices += (i64)row * layout->outer.indices;
  start.lengths += (i64)row * layout->outer.lengths;
  return start;
}

#endif
