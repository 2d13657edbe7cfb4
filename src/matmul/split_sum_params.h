#ifndef WARPSMITH_MATMUL_SPLIT_SUM_PARAMS_H
#define WARPSMITH_MATMUL_SPLIT_SUM_PARAMS_H

#include "kernel/scalars.h"

enum { kSplitSumThreads = 256, kSplitSumDims = 6, kSplitSumTile = 2048 };

typedef struct {
  i64 result_stride;
  Divisor size;
  u32 partial_stride;
  u32 channel_step;
  u32 padding;
} SplitSumDim;

typedef struct {
  // Innermost first. For the transposing kernel these count tiles, not elements: dimension 0 is
  // innermost in the partial results, and dimension 1 in the result.
  SplitSumDim dims[kSplitSumDims];
  u32 rank;
  u32 elements;
  u32 splits;
  u32 column_bits;    // 2^column_bits threads take different elements; the rest share the splits.
  u32 stores_vector;  // Four adjacent partial sums are an aligned vector of the result.
  u32 extent[2];      // Of the transposed dimensions, in elements.
  Divisor tile[2];
  Divisor period;  // These three are a SplitHead's.
  u32 head_elements;
  u32 head_splits;
} SplitSumParams;

#endif
