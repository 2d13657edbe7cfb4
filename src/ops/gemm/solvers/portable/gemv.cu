// A matrix times a vector, with no tiles: each element is used once. TEAM threads share the sums
// of a row or, if the matrix lies along its rows, of VECTOR rows. Further vectors are further
// blocks, which find the matrix in the cache.
// clang-format off
// Example options: -DELEMENT=fp16 -DK_MAJOR=1 -DVECTOR=8 -DRIGHT_VECTOR=8
//   -DTEAM=32
// clang-format on
#include "ops/gemm/solvers/result.h"

#define TEAMS (kGemvThreads / TEAM)
#define ROWS (K_MAJOR ? 1 : VECTOR)  // Of one load,
#define TERMS (VECTOR / ROWS)        // and its terms.

// What one block computes.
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

WS_FUNCTION Task task_of_block(const GemmParams* p, u32 tile_rows) {
  u64 block = (u64)block_y() * grid_x() + block_x();
  Task task;
  task.column = take_digit(&block, p->columns);
  task.row = take_digit(&block, (p->rows + tile_rows - 1) / tile_rows) * tile_rows;
  task.split = take_digit(&block, p->splits);
  task.batch = (u32)block;
  task.first_k = task.split * p->k_per_split;
  task.end_k = min(task.first_k + p->k_per_split, p->k);
  // The grid's spare blocks get no rows and no terms: PoCL miscompiles a return before a barrier.
  const Task none = {p->rows, 0, 0, 0, 0, 0};
  return block < p->batch ? task : none;
}

WS_KERNEL(kGemvThreads, 2)
portable_gemv(const WS_GLOBAL Element* WS_RESTRICT left, const WS_GLOBAL Element* WS_RESTRICT right,
              WS_GLOBAL Output* result, const GemmParams p, EPILOGUE_PARAMETERS) {
  WS_SHARED_ARRAY float parts[TEAM][TEAMS * ROWS + 1];

  const Task task = task_of_block(&p, TEAMS * ROWS);
  const u32 member = K_MAJOR ? thread_id() % TEAM : thread_id() / TEAMS;
  const u32 own_row = (K_MAJOR ? thread_id() / TEAM : thread_id() % TEAMS) * ROWS;
  const u32 end_k = task.row + own_row < p.rows ? task.end_k : 0;
  left += task.batch * p.left.batch + (task.row + own_row) * p.left.line;
  right += task.batch * p.right.batch + task.column * p.right.line;
  float sums[ROWS] = {0.0f};
  wait_for_earlier_kernels();

  for (u32 first = task.first_k + member * TERMS; first < end_k;
       first += kGemvLoads * TEAM * TERMS) {
    // A load past the end repeats the first, so that none has a branch before it.
    float matrix[kGemvLoads][VECTOR], factors[kGemvLoads][TERMS];
    WS_UNROLL for (int load = 0; load < kGemvLoads; ++load) {
      const u32 term = first + load * TEAM * TERMS < end_k ? first + load * TEAM * TERMS : first;
      load_elements(left + term * p.left.term, matrix[load], VECTOR);
      WS_UNROLL for (int i = 0; i < TERMS; i += RIGHT_VECTOR) {
        load_elements(right + (term + i) * p.right.term, factors[load] + i, RIGHT_VECTOR);
      }
    }
    WS_UNROLL for (int load = 0; load < kGemvLoads; ++load) {
      const bool inside = first + load * TEAM * TERMS < end_k;
      WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
        const float sum = multiply_add(matrix[load][i], factors[load][i % TERMS], sums[i % ROWS]);
        sums[i % ROWS] = inside ? sum : sums[i % ROWS];
      }
    }
  }
  let_later_kernels_start();

  // Halving adds the team's parts in a fixed order.
  WS_UNROLL for (int i = 0; i < ROWS; ++i) parts[member][own_row + i] = sums[i];
  block_barrier();
  for (u32 kept = TEAM / 2; kept > 0; kept /= 2) {
    for (u32 i = thread_id(); i < kept * TEAMS * ROWS; i += kGemvThreads) {
      const u32 part = i / (TEAMS * ROWS), row = i % (TEAMS * ROWS);
      parts[part][row] += parts[part + kept][row];
    }
    block_barrier();
  }
  const Destination to =
      destination_of(result, EPILOGUE_OF_KERNEL, p.result, task.split, task.batch);
  for (u32 row = thread_id(); row < TEAMS * ROWS && task.row + row < p.rows; row += kGemvThreads) {
    float sum = parts[0][row];
    finish_results(to, task.row + row, task.column, false, &sum, 1);
  }
}
