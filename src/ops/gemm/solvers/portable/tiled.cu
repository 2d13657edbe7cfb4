// The portable GEMM. Tiles go through registers to shared memory as fp32, a step ahead of their
// products, and a thread has EACH x EACH sums in squares of 4 x 4.
// clang-format off
// Example options: -DELEMENT=fp16 -DTILE_M=128 -DTILE_N=128 -DEACH=8
//   -DLEFT_ALONG_TERMS=1 -DLEFT_VECTOR=4 -DRIGHT_ALONG_TERMS=0 -DRIGHT_VECTOR=1 -DRESULT_VECTOR=4
// clang-format on
#include "ops/gemm/solvers/portable/block.h"

#define THREADS (TILE_M / EACH * (TILE_N / EACH))
#define PITCH(tile) ((tile) + 4)
#define LOADS(tile, vector) (((tile) * kGemmStep / (vector) + THREADS - 1) / THREADS)

// One factor's tile. The last three are constants.
typedef struct {
  const WS_GLOBAL Element* corner;
  GemmFactor strides;
  u32 lines_inside;
  u32 tile;
  u32 along_terms;
  int vector;
} Source;

// Where the i-th load of this thread belongs. Neighbouring threads load neighbouring addresses.
WS_FUNCTION bool slot_of(Source from, int i, u32* line, u32* term) {
  const u32 first = (thread_id() + i * THREADS) * from.vector;
  *line = from.along_terms ? first / kGemmStep : first % from.tile;
  *term = from.along_terms ? first % kGemmStep : first / from.tile;
  return (i + 1) * THREADS * from.vector <= from.tile * kGemmStep || first < from.tile * kGemmStep;
}

WS_FUNCTION void fetch(Source from, u32 first_term, u32 end_term, float* staged) {
  const WS_GLOBAL Element* corner = from.corner + first_term * from.strides.term;
  WS_UNROLL for (int i = 0; i < LOADS(from.tile, from.vector); ++i) {
    u32 line, term;
    WS_UNROLL for (int j = 0; j < from.vector; ++j) staged[i * from.vector + j] = 0.0f;
    if (slot_of(from, i, &line, &term) && line < from.lines_inside &&
        term < end_term - first_term) {
      load_elements(corner + (line * from.strides.line + term * from.strides.term),
                    staged + i * from.vector, from.vector);
    }
  }
}

WS_FUNCTION void stash(Source from, const float* staged, WS_SHARED float* to) {
  WS_UNROLL for (int i = 0; i < LOADS(from.tile, from.vector); ++i) {
    u32 line, term;
    if (!slot_of(from, i, &line, &term)) continue;
    WS_UNROLL for (int j = 0; j < from.vector; ++j) {
      to[term * PITCH(from.tile) + line + j * (from.along_terms ? PITCH(from.tile) : 1)] =
          staged[i * from.vector + j];
    }
  }
}

// The position in the tile of a thread's i-th row or column.
WS_FUNCTION u32 line_of(u32 lane, int i, u32 tile) {
  return lane * 4 + i / 4 * (tile * 4 / EACH) + i % 4;
}

WS_FUNCTION void read_lines(const WS_SHARED float* from, u32 lane, u32 tile, float* values) {
  WS_UNROLL for (int i = 0; i < EACH; i += 4) {
    const float4 four = *(const WS_SHARED float4*)(from + line_of(lane, i, tile));
    values[i] = four.x, values[i + 1] = four.y, values[i + 2] = four.z, values[i + 3] = four.w;
  }
}

WS_KERNEL(THREADS, 512 / THREADS)
portable_gemm(const WS_GLOBAL Element* WS_RESTRICT left, const WS_GLOBAL Element* WS_RESTRICT right,
              WS_GLOBAL Output* result, const GemmParams p, EPILOGUE_PARAMETERS) {
  WS_SHARED_ARRAY float left_tiles[2][kGemmStep * PITCH(TILE_M)];
  WS_SHARED_ARRAY float right_tiles[2][kGemmStep * PITCH(TILE_N)];

  const Task task = task_of_block(&p, TILE_M, TILE_N);
  const Source rows = {left + task.batch * p.left.batch + task.row * p.left.line,
                       p.left,
                       p.rows - task.row,
                       TILE_M,
                       LEFT_ALONG_TERMS,
                       LEFT_VECTOR};
  const Source columns = {right + task.batch * p.right.batch + task.column * p.right.line,
                          p.right,
                          p.columns - task.column,
                          TILE_N,
                          RIGHT_ALONG_TERMS,
                          RIGHT_VECTOR};
  const u32 row_lane = thread_id() / (TILE_N / EACH);
  const u32 column_lane = thread_id() % (TILE_N / EACH);
  float sums[EACH][EACH];
  WS_UNROLL for (int i = 0; i < EACH * EACH; ++i) sums[i / EACH][i % EACH] = 0.0f;
  wait_for_earlier_kernels();

  // Each turn fetches one step's tiles while it multiplies those of the step before.
  for (u32 next = task.first_term; next < task.end_term + kGemmStep; next += kGemmStep) {
    const u32 buffer = next / kGemmStep % 2;
    float left_staged[LOADS(TILE_M, LEFT_VECTOR) * LEFT_VECTOR];
    float right_staged[LOADS(TILE_N, RIGHT_VECTOR) * RIGHT_VECTOR];
    if (next < task.end_term) {
      fetch(rows, next, task.end_term, left_staged);
      fetch(columns, next, task.end_term, right_staged);
    }
    if (next > task.first_term) {
      WS_UNROLL for (int term = 0; term < kGemmStep; ++term) {
        float down[EACH], across[EACH];
        read_lines(left_tiles[buffer ^ 1] + term * PITCH(TILE_M), row_lane, TILE_M, down);
        read_lines(right_tiles[buffer ^ 1] + term * PITCH(TILE_N), column_lane, TILE_N, across);
        WS_UNROLL for (int i = 0; i < EACH * EACH; ++i) {
          sums[i / EACH][i % EACH] =
              multiply_add(down[i / EACH], across[i % EACH], sums[i / EACH][i % EACH]);
        }
      }
    }
    if (next < task.end_term) {
      stash(rows, left_staged, left_tiles[buffer]);
      stash(columns, right_staged, right_tiles[buffer]);
    }
    block_barrier();
  }
  let_later_kernels_start();

  // Rows move up through the registers, so that the writing of one is compiled once.
  const Destination to =
      destination_of(result, EPILOGUE_OF_KERNEL, p.result, task.split, task.batch);
  _Pragma("unroll 1") for (int i = 0; i < EACH; ++i) {
    const u32 row = task.row + line_of(row_lane, i, TILE_M);
    WS_UNROLL for (int j = 0; j < EACH; j += RESULT_VECTOR) {
      const u32 column = task.column + line_of(column_lane, j, TILE_N);
      if (row < p.rows && column < p.columns) {
        finish_results(to, row, column, false, sums[0] + j, RESULT_VECTOR);
      }
    }
    WS_UNROLL for (int j = EACH; j < EACH * EACH; ++j) {
      sums[j / EACH - 1][j % EACH] = sums[j / EACH][j % EACH];
    }
  }
}
