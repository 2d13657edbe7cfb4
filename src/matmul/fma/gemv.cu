// A matrix a times a vector b, with no tiles: each element is used once. TEAM threads share the sum
// of a row or, if the matrix lies along its rows, of A_VECTOR rows. Further vectors are further
// blocks, which find the matrix in the cache. Each step in k moves a by `a_step`, and b by
// `b_step`.
// Example options: -DELEMENT=fp16 -DK_MAJOR=1 -DA_VECTOR=8 -DB_VECTOR=8 -DTEAM=32 -DTILE_M=8 -DSCATTERS=0
#include "kernel/scalar_registers.h"
#include "matmul/contraction.h"
#include "matmul/fma/params.h"
#include "matmul/made_operand.h"

#define TEAMS (kGemvThreads / TEAM)
#define ROWS (K_MAJOR ? 1 : A_VECTOR)  // Of one load,
#define K_EACH (A_VECTOR / ROWS)       // and its k.

WS_KERNEL(kGemvThreads, 2)
portable_gemv(const WS_GLOBAL Element* WS_RESTRICT a, const WS_GLOBAL Element* WS_RESTRICT b,
              WS_GLOBAL Output* result, i64 a_step, i64 b_step,
              MADE_OPERAND_PARAMETERS const ContractionParams p, EPILOGUE_PARAMETERS) {
  WS_SHARED_ARRAY float parts[TEAM][TILE_M + 1];
  const Maker maker = MADE_OPERAND_FIELDS;
  write_made_operand(&maker, kGemvThreads);

  const Task task =
      task_of_block(REREAD(ContractionParams, &p), TILE_M, 1, kGemvLoads * TEAM * K_EACH);
  const u32 member = K_MAJOR ? thread_id() % TEAM : thread_id() / TEAMS;
  const u32 own_row = (K_MAJOR ? thread_id() / TEAM : thread_id() % TEAMS) * ROWS;
  const RowPlace row = locate_row(&p, &task, kSideA, own_row, false);
  const RowPlace column = locate_row(&p, &task, kSideB, 0, false);
  const Offset end_k = row.is_inside ? task.end_k : 0;
  a += task.origin[kSideA] + row.offset;
  b += task.origin[kSideB] + column.offset;
  TO_VECTOR_REGISTERS(a_step);
  TO_VECTOR_REGISTERS(b_step);
  float acc[ROWS] = {0.0f};
  wait_for_earlier_kernels();

  for (Offset first = task.first_k + member * K_EACH; first < end_k;
       first += kGemvLoads * TEAM * K_EACH) {
    // A load past the end repeats the first, so that none has a branch before it.
    float matrix[kGemvLoads][A_VECTOR], factors[kGemvLoads][K_EACH];
    WS_UNROLL for (int load = 0; load < kGemvLoads; ++load) {
      const Offset k = first + load * TEAM * K_EACH < end_k ? first + load * TEAM * K_EACH : first;
      load_operand(&maker, kSideA, a + k * (Offset)a_step, matrix[load], A_VECTOR);
      WS_UNROLL for (int i = 0; i < K_EACH; i += B_VECTOR) {
        load_operand(&maker, kSideB, b + (k + i) * (Offset)b_step, factors[load] + i, B_VECTOR);
      }
    }
    WS_UNROLL for (int load = 0; load < kGemvLoads; ++load) {
      const bool inside = first + load * TEAM * K_EACH < end_k;
      WS_UNROLL for (int i = 0; i < A_VECTOR; ++i) {
        const float sum = multiply_add(matrix[load][i], factors[load][i % K_EACH], acc[i % ROWS]);
        acc[i % ROWS] = inside ? sum : acc[i % ROWS];
      }
    }
  }
  let_later_kernels_start();

  // Halving adds the team's parts in a fixed order.
  WS_UNROLL for (int i = 0; i < ROWS; ++i) parts[member][own_row + i] = acc[i];
  block_barrier();
  for (u32 kept = TEAM / 2; kept > 0; kept /= 2) {
    for (u32 i = thread_id(); i < kept * TILE_M; i += kGemvThreads) {
      parts[i / TILE_M][i % TILE_M] += parts[i / TILE_M + kept][i % TILE_M];
    }
    block_barrier();
  }
  for (u32 i = thread_id(); i < TILE_M; i += kGemvThreads) {
    float sum[4] = {parts[0][i]};
    store_results_at(&p, EPILOGUE_OF_KERNEL, result, task.origin[2],
                     locate_row(REREAD(ContractionParams, &p), &task, kSideA, i, false).result,
                     column.result, sum, kStoreSingles);
  }
}
