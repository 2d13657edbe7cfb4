// What every GEMM kernel computes: result[row, column] = the sum of left[row, term] *
// right[column, term], for each matrix of a batch and each split of the terms. Strides count
// elements.
#ifndef WARPSMITH_OPS_GEMM_SOLVERS_PARAMS_H
#define WARPSMITH_OPS_GEMM_SOLVERS_PARAMS_H

#include "kernel/scalars.h"

typedef struct {
  i64 batch, line, term;
} GemmFactor;

typedef struct {
  i64 split, batch, row, column;
  u32 rows_are_channels;  // Else the columns are the epilogue's channels.
  u32 padding;
} GemmResult;

typedef struct {
  GemmFactor left, right;
  GemmResult result;
  u32 batch, rows, columns, k;
  u32 splits, k_per_split;
} GemmParams;

enum { kGemvThreads = 256, kGemvLoads = 4 };

// The order in which the Hopper kernel takes tiles. A band of row tiles is walked a column at a
// time, so that the tiles which run together are near to a square and share their lines in L2.
typedef struct {
  Divisor splits;
  Divisor matrix_tiles;
  Divisor band_tiles;
  Divisor band_rows;
  Divisor last_band_rows;
  u32 last_band;
} TileOrder;

#endif
