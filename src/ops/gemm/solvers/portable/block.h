#ifndef WARPSMITH_OPS_GEMM_SOLVERS_PORTABLE_BLOCK_H
#define WARPSMITH_OPS_GEMM_SOLVERS_PORTABLE_BLOCK_H

#include "ops/gemm/solvers/result.h"

// What one block of a portable kernel computes.
typedef struct {
  u32 row, column, split, batch;
  u32 first_k, end_k;
} Task;

WS_FUNCTION u32 take_digit(u64* number, u32 base) {
  if (base == 1) return 0;
  const u32 digit = (u32)(*number % base);
  *number /= base;
  return digit;
}

WS_FUNCTION Task task_of_block(const GemmParams* p, u32 tile_rows, u32 tile_columns) {
  u64 block = (u64)block_y() * grid_x() + block_x();
  Task task;
  task.column = take_digit(&block, (p->columns + tile_columns - 1) / tile_columns) * tile_columns;
  task.row = take_digit(&block, (p->rows + tile_rows - 1) / tile_rows) * tile_rows;
  task.split = take_digit(&block, p->splits);
  task.batch = (u32)block;
  task.first_k = task.split * p->k_per_split;
  task.end_k = min(task.first_k + p->k_per_split, p->k);
  // The grid's spare blocks get no rows and no terms: PoCL miscompiles a return before a barrier.
  const Task none = {p->rows, 0, 0, 0, 0, 0};
  return block < p->batch ? task : none;
}

#endif
