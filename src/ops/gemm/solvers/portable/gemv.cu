// A matrix times a vector, with no tiles: each element is used once. TEAM threads share the sums
// of a row or, if the matrix lies along its rows, of VECTOR rows. Further vectors are further
// blocks, which find the matrix in the cache.
// clang-format off
// Example options: -DELEMENT=fp16 -DK_MAJOR=1 -DVECTOR=8 -DRIGHT_VECTOR=8
//   -DTEAM=32
// clang-format on
#include "ops/gemm/solvers/portable/block.h"

#define TEAMS (kGemvThreads / TEAM)
#define ROWS (K_MAJOR ? 1 : VECTOR)  // Of one load,
#define TERMS (VECTOR / ROWS)        // and its terms.

WS_KERNEL(kGemvThreads, 2)
portable_gemv(const WS_GLOBAL Element* WS_RESTRICT left, const WS_GLOBAL Element* WS_RESTRICT right,
              WS_GLOBAL Output* result, const GemmParams p, EPILOGUE_PARAMETERS) {
  WS_SHARED_ARRAY float parts[TEAM][TEAMS * ROWS + 1];

  const Task task = task_of_block(&p, TEAMS * ROWS, 1);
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
