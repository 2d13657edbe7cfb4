// The portable engine's implicit GEMM: 8 x 8 sums in each thread, fed from two buffers in shared
// memory. The main loop has no index arithmetic: tables hold each line's and each term's offset.
// clang-format off
// Example options: -DELEMENT=fp16 -DTILE_M=64 -DTILE_N=128 -DMAX_REGISTERS=128 -DCOPY_A=3 -DCOPY_B=1 -DPADDED=2 -DEPILOGUE=1
// clang-format on
#define THREADS (TILE_M * TILE_N / 64)
#include "kernel/scalar_registers.h"
#include "matmul/epilogue.h"
#include "ops/conv/solvers/portable/tiled_copy.h"

enum {
  kStageFloats = kTiledStep * (PITCH(TILE_M) + PITCH(TILE_N)),
  // Terms are located THREADS at a time, into one half of a ring while the other is in use.
  kRing = 2 * THREADS,
  // The sums leave through the same shared memory, two rows of each thread's at a time.
  kRounds = 4,
  kRoundRows = TILE_M / kRounds
};

// Offsets count elements, and wrap around on the way through the padding.
// PADDED says which factor is the padded image: 1 a, 2 b, 0 neither.
typedef struct {
  float stages[2 * kStageFloats];
  u32 a_lines[2 * TILE_M];
  u32 b_lines[2 * TILE_N];
  u32 a_terms[kRing];
  u32 b_terms[kRing];
  u32 term_bits[kRing];
  i32 result_rows[TILE_M];  // Negative outside the result.
  i32 result_columns[TILE_N];
} Shared;

// Lines past the last one read the first again, which needs no test; their sums are not stored.
// So it is with all lines of the last chunk's spare blocks, which have no terms either.
WS_FUNCTION void locate_lines(const FfmaParams* p, const Task* task, const Copier* copier,
                              const FfmaIndex* index, u32 first, const FfmaMatrix* factor,
                              i64 origin, WS_SHARED u32* table, const i32* result_strides,
                              i32 result_origin, WS_SHARED i32* result_table) {
  const FfmaPhase* phase = &p->phases[task->phase];
  origin += task->group * factor->group_stride;
  _Pragma("unroll 1") for (u32 line = thread_id(); line < (u32)copier->tile; line += THREADS) {
    const bool inside = first + line < index->count && task->split < p->splits;
    const Digits digits = digits_of(index, first + (inside ? line : 0));
    set_line(copier, table, line, (u32)(origin / 4) + offset_at(&digits, factor->first) / 4,
             copier->padded ? padding_bits(&digits, p, phase, !p->taps_are_terms) : 0);
    result_table[line] = inside && is_in_result(&digits, phase)
                             ? (i32)(result_origin + offset_at(&digits, result_strides))
                             : -1;
  }
}

// `from` counts from the block's first term.
WS_FUNCTION void locate_terms(WS_SHARED Shared* shared, const FfmaParams* p, const Task* task,
                              u32 from) {
  const FfmaPhase* phase = &p->phases[task->phase];
  const u32 term = task->first_term + from + thread_id();
  const bool inside = term < task->end_term;
  const Digits digits = digits_of(&phase->terms, inside ? term : 0);
  const u32 slot = from % kRing + thread_id();
  shared->a_terms[slot] = (p->a.second_bias + offset_at(&digits, p->a.second)) / 4;
  shared->b_terms[slot] = (p->b.second_bias + offset_at(&digits, p->b.second)) / 4;
  const u32 bits =
      PADDED ? padding_bits(&digits, REREAD(FfmaParams, p), phase, p->taps_are_terms) : 0;
  shared->term_bits[slot] = inside ? bits : PAST_END_BIT;
}

WS_FUNCTION u32 own_row(void) {
  return thread_id() / 32 / (TILE_N / 64) * 32 + first_row_of(thread_id() % 32);
}
WS_FUNCTION u32 own_column(void) {
  return thread_id() / 32 % (TILE_N / 64) * 64 + first_column_of(thread_id() % 32);
}

typedef struct {
  Copier a_copier, b_copier;
  u32 row, column;
  const WS_GLOBAL Element *a, *b;
} Factors;

typedef struct {
  float a[8], b[8];
} Fragment;

WS_FUNCTION void read_vector(const WS_SHARED float* from, float* values) {
  const float4 vector = *(const WS_SHARED float4*)from;
  values[0] = vector.x, values[1] = vector.y, values[2] = vector.z, values[3] = vector.w;
}

// `a` and `b` point at a thread's first values of some term, and `later` counts terms from there.
WS_FUNCTION void read_fragment(Fragment* fragment, const WS_SHARED float* a,
                               const WS_SHARED float* b, int later) {
  a += later * PITCH(TILE_M);
  b += later * PITCH(TILE_N);
  read_vector(a, fragment->a);
  read_vector(b, fragment->b);
  read_vector(a + 16, fragment->a + 4);
  read_vector(b + 32, fragment->b + 4);
}

// Back and forth, so that every product shares a factor with the one before.
WS_FUNCTION void multiply(const Fragment* fragment, float* sums) {
  WS_UNROLL for (int n = 0; n < 64; ++n) {
    const int i = n / 8, j = i % 2 ? 7 - n % 8 : n % 8;
    sums[i * 8 + j] = multiply_add(fragment->a[i], fragment->b[j], sums[i * 8 + j]);
  }
}

typedef struct {
  float a[STAGED(TILE_M)], b[STAGED(TILE_N)];
} Staged;

WS_FUNCTION void fetch_step(const Factors* f, const WS_SHARED Shared* shared, u32 from,
                            Staged* staged) {
  const u32 slot = from % kRing;
  fetch(&f->a_copier, f->a, shared->a_lines, shared->a_terms + slot, shared->term_bits + slot,
        staged->a, STAGED(TILE_M));
  fetch(&f->b_copier, f->b, shared->b_lines, shared->b_terms + slot, shared->term_bits + slot,
        staged->b, STAGED(TILE_N));
}

WS_FUNCTION void stash_step(const Factors* f, const Staged* staged, WS_SHARED float* stage) {
  stash(&f->a_copier, staged->a, STAGED(TILE_M), stage);
  stash(&f->b_copier, staged->b, STAGED(TILE_N), stage + kTiledStep * PITCH(TILE_M));
}

// Each turn multiplies one step, stores the next and starts the loads of the one after. Those then
// have a whole turn to arrive, wherever between two barriers the compiler puts them. Steps past
// the end are fetched too, as zeros, which keeps the loop free of branches.
WS_FUNCTION void multiply_tiles(WS_SHARED Shared* shared, const FfmaParams* p, const Task* task,
                                const Factors* factors, float* sums) {
  Staged staged;
  Fragment fragments[2];
  u32 stage = 0;
  fetch_step(factors, shared, 0, &staged);
  stash_step(factors, &staged, shared->stages);
  fetch_step(factors, shared, kTiledStep, &staged);
  block_barrier();
  const WS_SHARED float* a = shared->stages + factors->row;
  const WS_SHARED float* b = shared->stages + kTiledStep * PITCH(TILE_M) + factors->column;
  read_fragment(&fragments[0], a, b, 0);

  const u32 end = task->end_term - task->first_term + 2 * kTiledStep;
  u32 from = 2 * kTiledStep;
  while (from < end) {
    const u32 located = from / THREADS * THREADS + THREADS;
    if (located < end) locate_terms(shared, REREAD(FfmaParams, p), task, located);
    _Pragma("unroll 1") for (; from < min(located, end); from += kTiledStep) {
      // Unrolled further, NVIDIA's assembler moves the sums between registers, and a third of the
      // multiplications then read two operands from one bank.
      _Pragma("unroll 1") for (int term = 2; term < kTiledStep; term += 2) {
        read_fragment(&fragments[1], a, b, 1);
        multiply(&fragments[0], sums);
        a += 2 * PITCH(TILE_M), b += 2 * PITCH(TILE_N);
        read_fragment(&fragments[0], a, b, 0);
        multiply(&fragments[1], sums);
      }
      read_fragment(&fragments[1], a, b, 1);
      multiply(&fragments[0], sums);
      const int move = stage == 0 ? kStageFloats : -kStageFloats;
      stage += move;
      a += move - (kTiledStep - 2) * PITCH(TILE_M), b += move - (kTiledStep - 2) * PITCH(TILE_N);
      stash_step(factors, &staged, shared->stages + stage);
      fetch_step(factors, shared, from, &staged);
      block_barrier();
      read_fragment(&fragments[0], a, b, 0);
      multiply(&fragments[1], sums);
    }
  }
}

// Other compilers than NVIDIA's move the sums to memory if a round picks its own, so there each
// round takes the first and shifts the rest.
#if defined(__CUDA_ARCH__) || defined(__NV_CL_C_VERSION)
#define SHIFTS_SUMS 0
#else
#define SHIFTS_SUMS 1
#endif

// Odd and even columns change places in shared memory, which makes NVIDIA's assembler keep each
// sum in the other register bank than its factor from b.
WS_FUNCTION void put_sums(float* sums, int round, WS_SHARED float* turned) {
  WS_UNROLL for (int n = 0; n < 64; n += 4) {
    if (n / 16 != (SHIFTS_SUMS ? 0 : round)) continue;
    const u32 row = own_row() / 32 * 8 + own_row() % 32 / 2 + n / 8 % 2;
    float4 vector;
    vector.x = sums[n + 1], vector.y = sums[n], vector.z = sums[n + 3], vector.w = sums[n + 2];
    *(WS_SHARED float4*)(turned + row * PITCH(TILE_N) + own_column() + n % 8 * 8) = vector;
  }
  WS_UNROLL for (int n = 0; n < (SHIFTS_SUMS ? 48 : 0); ++n) sums[n] = sums[n + 16];
}

// The row of the tile that a round has put in this row of shared memory.
WS_FUNCTION u32 row_in_tile(u32 row, u32 round) {
  return row / 8 * 32 + row % 8 / 2 * 4 + row % 2 + round / 2 * 16 + round % 2 * 2;
}

// Partial results are floats, whatever the element.
WS_FUNCTION void write_sums(const FfmaParams* p, const Task* task, Epilogue epilogue,
                            WS_GLOBAL void* result, u32 offset, u32 channel, float* sums,
                            int count) {
  WS_GLOBAL float* partial = (WS_GLOBAL float*)result + (u64)task->split * p->split_stride;
  if (!ELEMENT_IS_FP32 && p->splits > 1) {
    store_floats(partial + offset, sums, count);
  } else {
    finish_vector(epilogue, (WS_GLOBAL Element*)partial, offset, channel, p->columns_are_channels,
                  sums, count);
  }
}

// Neighbouring threads take neighbouring columns.
WS_FUNCTION void store_round(const WS_SHARED Shared* shared, const FfmaParams* p, const Task* task,
                             Epilogue epilogue, WS_GLOBAL void* result, u32 round, int store) {
  const int width = store == kStoreVectors ? 4 : 1;
  _Pragma("unroll 2") for (int i = 0; i < kRoundRows * TILE_N; i += THREADS * width) {
    const u32 at = i + thread_id() * width;
    const u32 row = row_in_tile(at / TILE_N, round), column = at % TILE_N;
    const WS_SHARED float* from = shared->stages + at / TILE_N * PITCH(TILE_N);
    float values[4] = {from[column ^ 1], 0.0f, 0.0f, 0.0f};
    if (width == 4) {
      const float4 swapped = *(const WS_SHARED float4*)(from + column);
      values[0] = swapped.y, values[1] = swapped.x, values[2] = swapped.w, values[3] = swapped.z;
    }
    const i32 row_offset = shared->result_rows[row], column_offset = shared->result_columns[column];
    if ((row_offset | column_offset) < 0) continue;
    const u32 offset = row_offset + column_offset;
    const int count = store == kStoreWithZeros ? 2 : width;
    const u32 channel = p->columns_are_channels
                            ? task->group * p->columns.count + task->column + column
                            : task->group * p->rows.count + task->row + row;
    write_sums(p, task, epilogue, result, offset, channel, values, count);
    const u32 skipped_rows = store == kStoreWithZeros ? p->skipped_rows : 0;
    _Pragma("unroll 1") for (u32 skipped = 0; skipped != skipped_rows; ++skipped) {
      float zeros[2] = {0.0f, 0.0f};
      write_sums(p, task, epilogue, result, offset + p->skipped_row_offsets[skipped], channel,
                 zeros, 2);
    }
  }
}

WS_KERNEL(THREADS, 65536 / (THREADS * MAX_REGISTERS))
tiled_gemm(const WS_GLOBAL Element* WS_RESTRICT a, const WS_GLOBAL Element* WS_RESTRICT b,
           WS_GLOBAL void* result, const FfmaParams p, EPILOGUE_PARAMETERS) {
  WS_SHARED_ARRAY Shared shared;
  const Task task = task_of_block(&p, TILE_M, TILE_N);
  const FfmaPhase* phase = &p.phases[task.phase];
  const Factors factors = {make_copier(TILE_M, COPY_A, PADDED == 1, shared.stages),
                           make_copier(TILE_N, COPY_B, PADDED == 2, shared.stages),
                           pinned(own_row(), shared.stages),
                           pinned(own_column(), shared.stages),
                           a,
                           b};
  locate_lines(&p, &task, &factors.a_copier, &p.rows, task.row, &p.a, phase->a_origin,
               shared.a_lines, p.result.first,
               (i32)(phase->result_origin + task.group * p.result.group_stride),
               shared.result_rows);
  locate_lines(&p, &task, &factors.b_copier, &p.columns, task.column, &p.b, phase->b_origin,
               shared.b_lines, p.result.second, 0, shared.result_columns);
  locate_terms(&shared, &p, &task, 0);
  block_barrier();

  float sums[64];
  // NOLINTNEXTLINE(modernize-loop-convert): this is C.
  WS_UNROLL for (int n = 0; n < 64; ++n) sums[n] = 0.0f;
  multiply_tiles(&shared, &p, &task, &factors, sums);
  let_later_kernels_start();

  _Pragma("unroll 1") for (int round = 0; round < kRounds; ++round) {
    block_barrier();
    put_sums(sums, round, shared.stages);
    block_barrier();
    if (p.store == kStoreVectors) {
      store_round(&shared, &p, &task, EPILOGUE_OF_KERNEL, result, round, kStoreVectors);
    } else if (PADDED || p.store == kStoreSingles) {
      store_round(&shared, &p, &task, EPILOGUE_OF_KERNEL, result, round, kStoreSingles);
    } else {
      store_round(&shared, &p, &task, EPILOGUE_OF_KERNEL, result, round, kStoreWithZeros);
    }
  }
}
