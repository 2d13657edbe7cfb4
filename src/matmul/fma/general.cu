// Any contraction, in portable C. Places are worked out once for each row and each k of a tile,
// kept in shared memory, and added for each load. They hold coordinates rather than masks, so a
// window may have any number of taps.
// Example options: -DELEMENT=fp16 -DTILE_M=128 -DTILE_N=128 -DEACH=8 -DWIDE=0 -DSCATTERS=1 -DEPILOGUE=4
#include "kernel/scalar_registers.h"
#include "matmul/contraction.h"
#include "matmul/fma/params.h"
#include "matmul/made_operand.h"

WS_USING_NAMESPACE(warpsmith::mm)

// A thread has EACH x EACH accumulators, in squares of 4 x 4.
#define THREADS (TILE_M / EACH * (TILE_N / EACH))
#define PITCH(tile) ((tile) + 4)
#define VECTORS(tile) (((tile) * kGeneralStep / 4 + THREADS - 1) / THREADS)
#define PARAMS(p) REREAD(ContractionParams, p)

typedef struct __attribute__((aligned(16))) {
  Offset offset;
  u32 coordinate[3];  // In the image; the other operand's are 0.
} Place;

WS_FUNCTION Place place_of(const ContractionParams* p, const Task* task, u32 kind,
                           const Digits* digits, Offset offset) {
  Place place = {offset, {0, 0, 0}};
  WS_UNROLL for (int axis = 0; axis < 3; ++axis) {
    const WindowParams* window = &p->windows[axis];
    const u32 digit = (u32)digits->digit[1 + axis];
    const u32 first = digit * window->stride + window->origin + task->window_shift[axis];
    if (kind == kPositionIndex) place.coordinate[axis] = first;
    if (kind == kTapIndex) place.coordinate[axis] = digit * window->tap_step.value;
  }
  return place;
}

// One operand's tile on its way from global memory, through registers, to shared memory.
typedef struct {
  const WS_GLOBAL Element* data;
  WS_SHARED Place *rows, *ring;
  u32 rows_inside, copy;
  u32 tile;
  int side;
  const Maker* maker;
} Operand;

WS_FUNCTION Operand locate_rows(const ContractionParams* p, const Task* task, Operand operand) {
  const int side = operand.side;
  for (u32 i = thread_id(); i < operand.tile; i += THREADS) {
    const RowPlace row = locate_row(p, task, side, i, false);
    operand.rows[i] =
        place_of(p, task, p->rows[side].kind, &row.digits, row.offset + (Offset)task->origin[side]);
  }
  const u64 left = task->is_spare ? 0 : p->rows[side].size - task->first_row[side];
  operand.rows_inside = (u32)min(left, (u64)operand.tile);
  return operand;
}

// Fills one half of each ring while the other is in use. `first` counts from the task's first k.
WS_FUNCTION void fill_rings(const ContractionParams* p, const Task* task, Operand a, Operand b,
                            Offset first) {
  if (thread_id() >= kGeneralRing / 2) return;
  const KPlace k = locate_k(p, task, first + thread_id(), false);
  const bool a_is_image = p->rows[kSideA].kind != kPlainIndex;
  const u32 slot = (u32)first % kGeneralRing + thread_id();
  a.ring[slot] = place_of(p, task, a_is_image ? p->k.kind : kPlainIndex, &k.digits, k.offset[0]);
  b.ring[slot] = place_of(p, task, a_is_image ? kPlainIndex : p->k.kind, &k.digits, k.offset[1]);
}

WS_FUNCTION bool is_along_k(Operand f) { return f.copy == kCopyAlongK || f.copy == kCopyKVectors; }

// Where the i-th load of this thread belongs. Neighbouring threads load neighbouring addresses.
WS_FUNCTION bool slot_of(int width, Operand f, int i, u32* row, u32* k) {
  const u32 first = (RECOMPUTED(thread_id()) + i * THREADS) * width, count = f.tile * kGeneralStep;
  *row = is_along_k(f) ? first / kGeneralStep : first % f.tile;
  *k = is_along_k(f) ? first % kGeneralStep : first / f.tile;
  return (i + 1) * THREADS * width <= count || first < count;
}

WS_FUNCTION void fetch_as(int width, const ContractionParams* p, Operand f, u32 first, u32 k_inside,
                          float* staged) {
  WS_UNROLL for (int i = 0; i < VECTORS(f.tile) * 4 / width; ++i) {
    u32 row, k;
    WS_UNROLL for (int j = 0; j < width; ++j) staged[i * width + j] = 0.0f;
    if (!slot_of(width, f, i, &row, &k)) continue;
    const Place down = f.rows[row], along = f.ring[first + k];
    bool inside = (row < f.rows_inside) & (k < k_inside);
    WS_UNROLL for (int axis = 0; axis < 3; ++axis) {
      inside &= down.coordinate[axis] + along.coordinate[axis] < p->windows[axis].size;
    }
    if (inside)
      load_operand(f.maker, f.side, f.data + (down.offset + along.offset), staged + i * width,
                   width);
  }
}

WS_FUNCTION void stash_as(int width, Operand f, const float* staged, WS_SHARED float* to) {
  WS_UNROLL for (int i = 0; i < VECTORS(f.tile) * 4 / width; ++i) {
    u32 row, k;
    if (!slot_of(width, f, i, &row, &k)) continue;
    WS_UNROLL for (int j = 0; j < width; ++j) {
      to[k * PITCH(f.tile) + row + j * (is_along_k(f) ? PITCH(f.tile) : 1)] = staged[i * width + j];
    }
  }
}

// These two make the width a constant in each branch.
WS_FUNCTION void fetch(const ContractionParams* p, Operand f, u32 first, u32 k_inside,
                       float* staged) {
  if (f.copy >= kCopyRowVectors) {
    fetch_as(4, p, f, first, k_inside, staged);
  } else {
    fetch_as(1, p, f, first, k_inside, staged);
  }
}

WS_FUNCTION void stash(Operand f, const float* staged, WS_SHARED float* to) {
  if (f.copy >= kCopyRowVectors) {
    stash_as(4, f, staged, to);
  } else {
    stash_as(1, f, staged, to);
  }
}

// The position in the tile of a thread's i-th row or column.
WS_FUNCTION u32 position_of(u32 lane, int i, u32 tile) {
  return lane * 4 + i / 4 * (tile * 4 / EACH) + i % 4;
}

WS_FUNCTION void read_fragment(const WS_SHARED float* from, u32 lane, u32 tile, float* values) {
  WS_UNROLL for (int i = 0; i < EACH; i += 4) {
    const float4 vector = *(const WS_SHARED float4*)(from + position_of(lane, i, tile));
    values[i] = vector.x, values[i + 1] = vector.y;
    values[i + 2] = vector.z, values[i + 3] = vector.w;
  }
}

WS_KERNEL(THREADS, 512 / THREADS)
general_gemm(const WS_GLOBAL Element* WS_RESTRICT a_data,
             const WS_GLOBAL Element* WS_RESTRICT b_data, WS_GLOBAL Output* result, u32 a_copy,
             u32 b_copy, MADE_OPERAND_PARAMETERS const ContractionParams p, EPILOGUE_PARAMETERS) {
  WS_SHARED_ARRAY float a_tiles[2][kGeneralStep * PITCH(TILE_M)];
  WS_SHARED_ARRAY float b_tiles[2][kGeneralStep * PITCH(TILE_N)];
  WS_SHARED_ARRAY Place rows[TILE_M + TILE_N];
  WS_SHARED_ARRAY Place rings[2][kGeneralRing];
  const Maker maker = MADE_OPERAND_FIELDS;
  write_made_operand(&maker, THREADS);

  const Task task = task_of_block(&p, TILE_M, TILE_N, kGeneralStep);
  Operand a = {a_data, rows, rings[0], 0, a_copy, TILE_M, kSideA, &maker};
  Operand b = {b_data, rows + TILE_M, rings[1], 0, b_copy, TILE_N, kSideB, &maker};
  a = locate_rows(PARAMS(&p), &task, a);
  b = locate_rows(PARAMS(&p), &task, b);
  fill_rings(PARAMS(&p), &task, a, b, 0);
  block_barrier();
  wait_for_earlier_kernels();

  const u32 row_lane = thread_id() / (TILE_N / EACH);
  const u32 column_lane = thread_id() % (TILE_N / EACH);
  float acc[EACH][EACH];
  WS_UNROLL for (int i = 0; i < EACH * EACH; ++i) acc[i / EACH][i % EACH] = 0.0f;

  // Each turn fetches one step's tiles while it multiplies those of the step before.
  const Offset length = task.end_k - task.first_k;
  for (Offset done = 0; done < length + kGeneralStep; done += kGeneralStep) {
    const u32 buffer = (u32)done / kGeneralStep % 2, slot = (u32)done % kGeneralRing;
    float a_staged[VECTORS(TILE_M) * 4], b_staged[VECTORS(TILE_N) * 4];
    if (done < length) {
      if ((slot + kGeneralStep) % (kGeneralRing / 2) == 0) {
        fill_rings(PARAMS(&p), &task, a, b, done + kGeneralStep);
      }
      const u32 k_inside = (u32)min(length - done, (Offset)kGeneralStep);
      fetch(PARAMS(&p), a, slot, k_inside, a_staged);
      fetch(PARAMS(&p), b, slot, k_inside, b_staged);
    }
    if (done > 0) {
      UNROLL_SPARINGLY for (int k = 0; k < kGeneralStep; ++k) {
        float down[EACH], across[EACH];
        read_fragment(a_tiles[buffer ^ 1] + k * PITCH(TILE_M), row_lane, TILE_M, down);
        read_fragment(b_tiles[buffer ^ 1] + k * PITCH(TILE_N), column_lane, TILE_N, across);
        WS_UNROLL for (int i = 0; i < EACH; ++i) {
          WS_UNROLL for (int j = 0; j < EACH; ++j) acc[i][j] =
              multiply_add(down[i], across[j], acc[i][j]);
        }
      }
    }
    if (done < length) {
      stash(a, a_staged, a_tiles[buffer]);
      stash(b, b_staged, b_tiles[buffer]);
    }
    block_barrier();
  }
  let_later_kernels_start();

  // Finding the task again spares the loop its registers.
  const Task again = task_of_block(PARAMS(&p), TILE_M, TILE_N, kGeneralStep);
  WS_SHARED OutputPlace* places = (WS_SHARED OutputPlace*)rows;
  for (u32 i = thread_id(); i < TILE_M; i += THREADS) {
    places[i] = locate_row(PARAMS(&p), &again, kSideA, i, false).result;
  }
  for (u32 i = thread_id(); i < TILE_N; i += THREADS) {
    places[TILE_M + i] = locate_row(PARAMS(&p), &again, kSideB, i, false).result;
  }
  // The results go through shared memory, a row of each thread's at a time, so that neighbouring
  // threads write neighbouring columns and the epilogue is compiled once.
  WS_SHARED float* staged = b_tiles[0];
  for (int i = 0; i < EACH; ++i) {
    block_barrier();
    WS_UNROLL for (int j = 0; j < EACH; ++j) {
      staged[row_lane * TILE_N + position_of(column_lane, j, TILE_N)] = acc[0][j];
      WS_UNROLL for (int later = 1; later < EACH; ++later) acc[later - 1][j] = acc[later][j];
    }
    block_barrier();
    const u32 width = p.store == kStoreVectors ? 4 : 1;
    for (u32 at = thread_id() * width; at < TILE_M / EACH * TILE_N; at += THREADS * width) {
      const OutputPlace row = places[position_of(at / TILE_N, i, TILE_M)];
      const OutputPlace column = places[TILE_M + at % TILE_N];
      float values[4] = {staged[at]};
#define STORE(how)                                                                               \
  store_results_at(PARAMS(&p), EPILOGUE_OF_KERNEL, result, again.origin[2], row, column, values, \
                   how)
      if (width == 4) {
        WS_UNROLL for (int j = 1; j < 4; ++j) values[j] = staged[at + j];
        STORE(kStoreVectors);
      } else if (!SCATTERS || p.store == kStoreSingles) {
        STORE(kStoreSingles);
      } else {
        STORE(kStorePairs);
      }
    }
  }
}
