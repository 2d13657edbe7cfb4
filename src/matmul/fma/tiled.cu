// A contraction in portable C: 8 x 8 accumulators in each thread, fed from two buffers in shared
// memory. The main loop has no index arithmetic: tables hold the offset of each row and each k.
// clang-format off
// Example options: -DELEMENT=fp16 -DTILE_M=64 -DTILE_N=128 -DMAX_REGISTERS=128 -DCOPY_A=3
//   -DCOPY_B=1 -DPADDED=2 -DSCATTERS=1 -DEPILOGUE=4
// clang-format on
#define THREADS (TILE_M * TILE_N / 64)
#include "kernel/scalar_registers.h"
#include "matmul/fma/lanes.h"
#include "matmul/fma/tiled_copier.h"

enum {
  kStageFloats = kTiledStep * (PITCH(TILE_M) + PITCH(TILE_N)),
  // Each thread locates one k at a time, into one half of a ring while the other is in use.
  kRing = 2 * THREADS,
  // The results leave through the same shared memory, two rows of each thread's at a time.
  kRounds = 4,
  kRoundRows = TILE_M / kRounds
};

// PADDED says which operand is the padded image: 1 a, 2 b, 0 neither.
typedef struct {
  float stages[2 * kStageFloats];
  u32 a_rows[2 * TILE_M], b_rows[2 * TILE_N];
  u32 a_k[kRing], b_k[kRing], k_masks[kRing];
  OutputPlace result_rows[TILE_M], result_columns[TILE_N];
  i64 result_origin;
} Shared;

WS_FUNCTION void locate_rows(const ContractionParams* p, const Task* task, const Copier* copier,
                             WS_SHARED u32* table, WS_SHARED OutputPlace* results) {
  _Pragma("unroll 1") for (u32 row = thread_id(); row < (u32)copier->tile; row += THREADS) {
    const RowPlace place =
        locate_row(REREAD(ContractionParams, p), task, copier->side, row, copier->padded);
    set_row(copier, table, row, (u32)task->origin[copier->side] + place.offset, place.mask);
    results[row] = place.result;
  }
}

// `first` counts from the block's first k.
WS_FUNCTION void fill_ring(WS_SHARED Shared* shared, const ContractionParams* p, const Task* task,
                           u32 first) {
  const KPlace place = locate_k(p, task, first + thread_id(), PADDED != 0);
  const u32 slot = first % kRing + thread_id();
  shared->a_k[slot] = place.offset[kSideA];
  shared->b_k[slot] = place.offset[kSideB];
  shared->k_masks[slot] = place.mask;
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
  const Maker* maker;
} Operands;

typedef struct {
  float a[8], b[8];
} Fragment;

WS_FUNCTION void read_vector(const WS_SHARED float* from, float* values) {
  const float4 vector = *(const WS_SHARED float4*)from;
  values[0] = vector.x, values[1] = vector.y, values[2] = vector.z, values[3] = vector.w;
}

// `a` and `b` point at a thread's first values of some k, and `later` counts k from there.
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
WS_FUNCTION void multiply(const Fragment* fragment, float* acc) {
  WS_UNROLL for (int n = 0; n < 64; ++n) {
    const int i = n / 8, j = i % 2 ? 7 - n % 8 : n % 8;
    acc[i * 8 + j] = multiply_add(fragment->a[i], fragment->b[j], acc[i * 8 + j]);
  }
}

typedef struct {
  float a[STAGED(TILE_M)], b[STAGED(TILE_N)];
} Staged;

WS_FUNCTION void fetch_step(const Operands* f, const WS_SHARED Shared* shared, u32 from,
                            Staged* staged) {
  const u32 slot = from % kRing;
  fetch(&f->a_copier, f->maker, f->a, shared->a_rows, shared->a_k + slot, shared->k_masks + slot,
        staged->a, STAGED(TILE_M));
  fetch(&f->b_copier, f->maker, f->b, shared->b_rows, shared->b_k + slot, shared->k_masks + slot,
        staged->b, STAGED(TILE_N));
}

WS_FUNCTION void stash_step(const Operands* f, const Staged* staged, WS_SHARED float* stage) {
  stash(&f->a_copier, staged->a, STAGED(TILE_M), stage);
  stash(&f->b_copier, staged->b, STAGED(TILE_N), stage + kTiledStep * PITCH(TILE_M));
}

// Each turn multiplies one step, stores the next and starts the loads of the one after. Those then
// have a whole turn to arrive, wherever between two barriers the compiler puts them. Steps past
// the end are fetched too, as zeros, which keeps the loop free of branches.
WS_FUNCTION void multiply_tiles(WS_SHARED Shared* shared, const ContractionParams* p,
                                const Task* task, const Operands* operands, float* acc) {
  Staged staged;
  Fragment fragments[2];
  u32 stage = 0;
  fetch_step(operands, shared, 0, &staged);
  stash_step(operands, &staged, shared->stages);
  fetch_step(operands, shared, kTiledStep, &staged);
  block_barrier();
  const WS_SHARED float* a = shared->stages + operands->row;
  const WS_SHARED float* b = shared->stages + kTiledStep * PITCH(TILE_M) + operands->column;
  read_fragment(&fragments[0], a, b, 0);

  const u32 end = task->end_k - task->first_k + 2 * kTiledStep;
  u32 from = 2 * kTiledStep;
  while (from < end) {
    const u32 located = from / THREADS * THREADS + THREADS;
    if (located < end) fill_ring(shared, REREAD(ContractionParams, p), task, located);
    _Pragma("unroll 1") for (; from < min(located, end); from += kTiledStep) {
      // Unrolled further, NVIDIA's assembler moves the accumulators between registers, and a third
      // of the multiplications then read two operands from one bank.
      _Pragma("unroll 1") for (int k = 2; k < kTiledStep; k += 2) {
        read_fragment(&fragments[1], a, b, 1);
        multiply(&fragments[0], acc);
        a += 2 * PITCH(TILE_M), b += 2 * PITCH(TILE_N);
        read_fragment(&fragments[0], a, b, 0);
        multiply(&fragments[1], acc);
      }
      read_fragment(&fragments[1], a, b, 1);
      multiply(&fragments[0], acc);
      const int move = stage == 0 ? kStageFloats : -kStageFloats;
      stage += move;
      a += move - (kTiledStep - 2) * PITCH(TILE_M), b += move - (kTiledStep - 2) * PITCH(TILE_N);
      stash_step(operands, &staged, shared->stages + stage);
      fetch_step(operands, shared, from, &staged);
      block_barrier();
      read_fragment(&fragments[0], a, b, 0);
      multiply(&fragments[1], acc);
    }
  }
}

// Other compilers than NVIDIA's move the accumulators to memory if a round picks its own, so there
// each round takes the first and shifts the rest.
#if defined(__CUDA_ARCH__) || defined(__NV_CL_C_VERSION)
#define SHIFTS_ACCUMULATORS 0
#else
#define SHIFTS_ACCUMULATORS 1
#endif

// Odd and even columns change places in shared memory, which makes NVIDIA's assembler keep each
// accumulator in the other register bank than its factor from b.
WS_FUNCTION void stage_results(float* acc, int round, WS_SHARED float* staged) {
  WS_UNROLL for (int n = 0; n < 64; n += 4) {
    if (n / 16 != (SHIFTS_ACCUMULATORS ? 0 : round)) continue;
    const u32 row = own_row() / 32 * 8 + own_row() % 32 / 2 + n / 8 % 2;
    float4 vector;
    vector.x = acc[n + 1], vector.y = acc[n], vector.z = acc[n + 3], vector.w = acc[n + 2];
    *(WS_SHARED float4*)(staged + row * PITCH(TILE_N) + own_column() + n % 8 * 8) = vector;
  }
  WS_UNROLL for (int n = 0; n < (SHIFTS_ACCUMULATORS ? 48 : 0); ++n) acc[n] = acc[n + 16];
}

// The row of the tile that a round has put in this row of shared memory.
WS_FUNCTION u32 row_in_tile(u32 row, u32 round) {
  return row / 8 * 32 + row % 8 / 2 * 4 + row % 2 + round / 2 * 16 + round % 2 * 2;
}

// Neighbouring threads take neighbouring columns.
WS_FUNCTION void store_round(const WS_SHARED Shared* shared, const ContractionParams* p,
                             Epilogue epilogue, WS_GLOBAL Output* result, u32 round, int store) {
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
    store_results_at(p, epilogue, result, shared->result_origin, shared->result_rows[row],
                     shared->result_columns[column], values, store);
  }
}

WS_KERNEL(THREADS, 65536 / (THREADS * MAX_REGISTERS))
tiled_gemm(const WS_GLOBAL Element* WS_RESTRICT a, const WS_GLOBAL Element* WS_RESTRICT b,
           WS_GLOBAL Output* result, MADE_OPERAND_PARAMETERS const ContractionParams p,
           EPILOGUE_PARAMETERS) {
  WS_SHARED_ARRAY Shared shared;
  const Maker maker = MADE_OPERAND_FIELDS;
  write_made_operand(&maker, THREADS);
  const Task task = task_of_block(&p, TILE_M, TILE_N, kTiledStep);
  const Operands operands = {make_copier(kSideA, TILE_M, COPY_A, PADDED == 1, shared.stages),
                             make_copier(kSideB, TILE_N, COPY_B, PADDED == 2, shared.stages),
                             in_register(own_row(), shared.stages),
                             in_register(own_column(), shared.stages),
                             a,
                             b,
                             &maker};
  locate_rows(&p, &task, &operands.a_copier, shared.a_rows, shared.result_rows);
  locate_rows(&p, &task, &operands.b_copier, shared.b_rows, shared.result_columns);
  fill_ring(&shared, &p, &task, 0);
  if (thread_id() == 0) shared.result_origin = task.origin[2];
  block_barrier();
  wait_for_earlier_kernels();

  float acc[64];
  // NOLINTNEXTLINE(modernize-loop-convert): this is C.
  WS_UNROLL for (int n = 0; n < 64; ++n) acc[n] = 0.0f;
  multiply_tiles(&shared, &p, &task, &operands, acc);
  let_later_kernels_start();

  _Pragma("unroll 1") for (int round = 0; round < kRounds; ++round) {
    block_barrier();
    stage_results(acc, round, shared.stages);
    block_barrier();
    if (p.store == kStoreVectors) {
      store_round(&shared, &p, EPILOGUE_OF_KERNEL, result, round, kStoreVectors);
    } else if (!SCATTERS || p.store == kStoreSingles) {
      store_round(&shared, &p, EPILOGUE_OF_KERNEL, result, round, kStoreSingles);
    } else {
      store_round(&shared, &p, EPILOGUE_OF_KERNEL, result, round, kStorePairs);
    }
  }
}
