// What gemm.cu computes: result[row, column] = the sum of left[row, k] * right[column, k], for each
// matrix of a batch and each split of k. Strides count elements.
#ifndef WARPSMITH_OPS_GEMM_SOLVERS_HOPPER_PARAMS_H
#define WARPSMITH_OPS_GEMM_SOLVERS_HOPPER_PARAMS_H

#include "kernel/scalars.h"

namespace warpsmith::gemm {

struct GemmParams {
  i64 split_stride, batch_stride, row_stride, column_stride;  // Of the result.
  u32 rows_are_channels;                                      // Else the columns are.
  u32 left_is_shared, right_is_shared;                        // By the whole batch.
  u32 rows, columns, k, k_per_split;
  // A band of row tiles is walked a column at a time, so that the tiles which run together are near
  // to a square and share their lines in L2.
  Divisor splits, matrix_tiles, band_tiles, band_rows, last_band_rows;
  u32 last_band, padding;
};

}  // namespace warpsmith::gemm

#endif
