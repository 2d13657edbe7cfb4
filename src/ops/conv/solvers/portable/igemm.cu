// The portable implicit GEMM. One kernel serves every pass and layout: places are worked out once
// for each row and term of a tile, kept in shared memory, and added for each load.
// Example options: -DELEMENT=fp16 -DTILE_M=128 -DTILE_N=128 -DEACH=8 -DWIDE=0 -DEPILOGUE=1
#include "kernel/scalar_registers.h"
#include "matmul/epilogue.h"
#include "ops/conv/solvers/portable/igemm_params.h"

// A thread has EACH x EACH sums, in squares of 4 x 4.
#define THREADS (TILE_M / EACH * (TILE_N / EACH))
#define PITCH(tile) ((tile) + 4)
#define VECTORS(tile) (((tile) * kIgemmStep / 4 + THREADS - 1) / THREADS)

// Offsets wrap around on the way through the padding, so they are unsigned.
#if WIDE
typedef u64 Offset;
#else
typedef u32 Offset;
#endif

typedef struct __attribute__((aligned(16))) {
  Offset offset;
  u32 coordinate[3];
} Place;

WS_FUNCTION Offset take_digit(Offset* number, Offset base) {
  if (base == 1) return 0;
  const Offset digit = *number % base;
  *number /= base;
  return digit;
}

WS_FUNCTION Place locate(const IgemmMatrix* matrix, const IgemmWalk* walk, const IgemmIndex* index,
                         Offset number, const i32* origin) {
  Place place;
  place.offset = take_digit(&number, index->inner) * (Offset)walk->inner_stride;
  WS_UNROLL for (int axis = 2; axis >= 0; --axis) {
    const u32 digit = (u32)take_digit(&number, index->axis[axis]);
    place.coordinate[axis] = digit * walk->coordinate_step[axis] + origin[axis];
    place.offset += (Offset)(i32)place.coordinate[axis] * (Offset)matrix->axis_stride[axis];
  }
  place.offset += number * (Offset)walk->outer_stride;
  return place;
}

WS_FUNCTION bool is_inside(const IgemmMatrix* matrix, Place a, Place b) {
  return (a.coordinate[0] + b.coordinate[0] < matrix->extent[0]) &
         (a.coordinate[1] + b.coordinate[1] < matrix->extent[1]) &
         (a.coordinate[2] + b.coordinate[2] < matrix->extent[2]);
}

// What one block computes.
typedef struct {
  IgemmIndex terms;
  Offset row, column, first_term, end_term;
  u32 group, split;
  i32 filter_shift[3], source_shift[3], result_shift[3];
} Task;

WS_FUNCTION void enter_phase(Task* task, int axis, const IgemmPhaseAxis* p, u32 phase) {
  const u32 position = phase + p->pad;
  const u32 candidates = min(p->taps, p->tap_step);
  u32 tap = 0;
  while (tap < candidates && tap * p->dilation % p->stride != position % p->stride) ++tap;
  const u32 taps = tap < candidates ? (p->taps - 1 - tap) / p->tap_step + 1 : 0;
  task->terms.count = task->terms.count / task->terms.axis[axis] * taps;
  task->terms.axis[axis] = taps;
  task->filter_shift[axis] = tap;
  task->source_shift[axis] = (i32)(position - tap * p->dilation) / (i32)p->stride;
  task->result_shift[axis] = phase;
}

// Blocks that share data, or cache lines, are neighbours.
WS_FUNCTION Task task_of_block(const IgemmParams* p) {
  Task task;
  Offset block = (Offset)block_y() * grid_x() + block_x();
  task.terms = p->terms;
  WS_UNROLL for (int axis = 2; axis >= 0; --axis) {
    task.filter_shift[axis] = task.source_shift[axis] = task.result_shift[axis] = 0;
    if (!p->has_phases) continue;
    const IgemmPhaseAxis* phases = &p->phase_axes[axis];
    enter_phase(&task, axis, phases, (u32)take_digit(&block, phases->phases));
  }
  task.group = (u32)take_digit(&block, p->groups);
  const bool fewer_rows = p->row_tiles < p->column_tiles;
  const Offset minor = take_digit(&block, fewer_rows ? p->row_tiles : p->column_tiles);
  const Offset major = take_digit(&block, fewer_rows ? p->column_tiles : p->row_tiles);
  task.row = (fewer_rows ? minor : major) * TILE_M;
  task.column = (fewer_rows ? major : minor) * TILE_N;
  task.split = (u32)block;
  task.first_term = min(task.split * p->terms_per_split, task.terms.count);
  task.end_term = min(task.first_term + p->terms_per_split, task.terms.count);
  return task;
}

// The places of a tile's rows or columns, with the group and the origin.
WS_FUNCTION void locate_lines(WS_SHARED Place* places, const IgemmMatrix* matrix,
                              const IgemmIndex* index, Offset first, u32 tile, u32 group,
                              const i32* shift) {
  i32 origin[3];
  WS_UNROLL for (int axis = 0; axis < 3; ++axis) origin[axis] = matrix->origin[axis] + shift[axis];
  for (u32 i = thread_id(); i < tile; i += THREADS) {
    Place place = locate(matrix, &matrix->first, index, first + i, origin);
    place.offset += group * (Offset)matrix->group_stride;
    places[i] = place;
  }
}

WS_FUNCTION void locate_factor_lines(WS_SHARED Place* places, const IgemmMatrix* matrix,
                                     const IgemmIndex* index, Offset first, u32 tile,
                                     const Task* task) {
  i32 shift[3];
  WS_UNROLL for (int axis = 0; axis < 3; ++axis) {
    shift[axis] = matrix->is_filter ? task->filter_shift[axis] : task->source_shift[axis];
  }
  locate_lines(places, matrix, index, first, tile, task->group, shift);
}

WS_FUNCTION void locate_seconds(WS_SHARED Place* places, const IgemmMatrix* matrix,
                                const IgemmIndex* index, Offset first, u32 count) {
  const i32 origin[3] = {0, 0, 0};
  for (u32 i = thread_id(); i < count; i += THREADS) {
    places[i] = locate(matrix, &matrix->second, index, first + i, origin);
  }
}

// Fills one half of each table while the other is in use. `from` counts from the task's first term.
enum { kLocatedAtOnce = kIgemmLocatedTerms / 2 };
WS_FUNCTION void locate_terms(WS_SHARED Place* a_terms, WS_SHARED Place* b_terms,
                              const IgemmParams* p, const Task* task, Offset from) {
  const u32 slot = (u32)from % kIgemmLocatedTerms;
  if (task->first_term + from >= task->end_term) return;
  locate_seconds(a_terms + slot, REREAD(IgemmMatrix, &p->a), &task->terms, task->first_term + from,
                 kLocatedAtOnce);
  locate_seconds(b_terms + slot, REREAD(IgemmMatrix, &p->b), &task->terms, task->first_term + from,
                 kLocatedAtOnce);
}

// One factor's tile on its way from global memory, through registers, to shared memory.
typedef struct {
  const WS_GLOBAL Element* data;
  const IgemmMatrix* matrix;
  WS_SHARED Place* lines;
  u32 lines_inside;
  u32 tile;
} Factor;

// Where the i-th load of this thread belongs. Neighbouring threads load neighbouring addresses.
WS_FUNCTION bool slot_of(int width, Factor f, int i, u32* line, u32* term) {
  const u32 access = f.matrix->access, tile = f.tile;
  const u32 first = (thread_id() + i * THREADS) * width;
  *line = access & kAlongSecond ? first / kIgemmStep : first % tile;
  *term = access & kAlongSecond ? first % kIgemmStep : first / tile;
  return (i + 1) * THREADS * width <= tile * kIgemmStep || first < tile * kIgemmStep;
}

WS_FUNCTION void fetch_as(int width, Factor f, const WS_SHARED Place* terms, u32 terms_inside,
                          float* staged) {
  WS_UNROLL for (int i = 0; i < VECTORS(f.tile) * 4 / width; ++i) {
    u32 line, term;
    WS_UNROLL for (int j = 0; j < width; ++j) staged[i * width + j] = 0.0f;
    if (!slot_of(width, f, i, &line, &term)) continue;
    const Place a = f.lines[line], b = terms[term];
    if (is_inside(f.matrix, a, b) & (line < f.lines_inside) & (term < terms_inside)) {
      load_elements(f.data + (a.offset + b.offset), staged + i * width, width);
    }
  }
}

WS_FUNCTION void stash_as(int width, Factor f, const float* staged, WS_SHARED float* to) {
  const u32 access = f.matrix->access, tile = f.tile;
  WS_UNROLL for (int i = 0; i < VECTORS(tile) * 4 / width; ++i) {
    u32 line, term;
    if (!slot_of(width, f, i, &line, &term)) continue;
    WS_UNROLL for (int j = 0; j < width; ++j) {
      to[term * PITCH(tile) + line + j * (access & kAlongSecond ? PITCH(tile) : 1)] =
          staged[i * width + j];
    }
  }
}

// These two make the width a constant in each branch.
WS_FUNCTION void fetch(Factor f, const WS_SHARED Place* terms, u32 terms_inside, float* staged) {
  f.matrix = REREAD(IgemmMatrix, f.matrix);
  if (f.matrix->access & kByVector) {
    fetch_as(4, f, terms, terms_inside, staged);
  } else {
    fetch_as(1, f, terms, terms_inside, staged);
  }
}

WS_FUNCTION void stash(Factor f, const float* staged, WS_SHARED float* to) {
  f.matrix = REREAD(IgemmMatrix, f.matrix);
  if (f.matrix->access & kByVector) {
    stash_as(4, f, staged, to);
  } else {
    stash_as(1, f, staged, to);
  }
}

// The position in the tile of a thread's i-th row or column.
WS_FUNCTION u32 line_of(u32 lane, int i, u32 tile) {
  return lane * 4 + i / 4 * (tile * 4 / EACH) + i % 4;
}

WS_FUNCTION void read_fragment(const WS_SHARED float* from, u32 lane, u32 tile, float* values) {
  WS_UNROLL for (int i = 0; i < EACH; i += 4) {
    const float4 vector = *(const WS_SHARED float4*)(from + line_of(lane, i, tile));
    values[i] = vector.x, values[i + 1] = vector.y;
    values[i + 2] = vector.z, values[i + 3] = vector.w;
  }
}

// Writes `count` sums of one row, from `column` of the tile on.
WS_FUNCTION void write_sums(const IgemmParams* p, const Task* task, Epilogue epilogue,
                            WS_GLOBAL void* out, Place row_place, Place column_place, u32 row,
                            u32 column, float* sums, int count) {
  if (task->column + column >= (Offset)p->columns.count) return;
  if (!is_inside(&p->result, row_place, column_place)) return;
  const Offset offset = row_place.offset + column_place.offset;
  if (p->splits > 1) {
    store_floats((WS_GLOBAL float*)out + task->split * p->split_stride + offset, sums, count);
    return;
  }
  const u32 channel = p->columns_are_channels
                          ? task->group * (u32)p->columns.count + (u32)task->column + column
                          : task->group * (u32)p->rows.count + (u32)task->row + row;
  finish_vector(epilogue, (WS_GLOBAL Element*)out, offset, channel, p->columns_are_channels, sums,
                count);
}

WS_KERNEL(THREADS, 512 / THREADS)
igemm(const WS_GLOBAL Element* WS_RESTRICT a, const WS_GLOBAL Element* WS_RESTRICT b,
      WS_GLOBAL void* out, const IgemmParams p, EPILOGUE_PARAMETERS) {
  WS_SHARED_ARRAY float a_tiles[2][kIgemmStep * PITCH(TILE_M)];
  WS_SHARED_ARRAY float b_tiles[2][kIgemmStep * PITCH(TILE_N)];
  WS_SHARED_ARRAY Place rows[TILE_M];
  WS_SHARED_ARRAY Place columns[TILE_N];
  WS_SHARED_ARRAY Place a_terms[kIgemmLocatedTerms];
  WS_SHARED_ARRAY Place b_terms[kIgemmLocatedTerms];

  const Task task = task_of_block(&p);
  const Factor a_factor = {a, &p.a, rows, (u32)min(p.rows.count - task.row, (u64)TILE_M), TILE_M};
  const Factor b_factor = {b, &p.b, columns, (u32)min(p.columns.count - task.column, (u64)TILE_N),
                           TILE_N};
  locate_factor_lines(rows, REREAD(IgemmMatrix, &p.a), REREAD(IgemmIndex, &p.rows), task.row,
                      TILE_M, &task);
  locate_factor_lines(columns, REREAD(IgemmMatrix, &p.b), REREAD(IgemmIndex, &p.columns),
                      task.column, TILE_N, &task);
  locate_terms(a_terms, b_terms, &p, &task, 0);
  block_barrier();

  const u32 row_lane = thread_id() / (TILE_N / EACH);
  const u32 column_lane = thread_id() % (TILE_N / EACH);
  float sums[EACH][EACH];
  WS_UNROLL for (int i = 0; i < EACH * EACH; ++i) sums[i / EACH][i % EACH] = 0.0f;

  // Each turn fetches one step's tiles while it multiplies those of the step before.
  const Offset length = task.end_term - task.first_term;
  for (Offset done = 0; done < length + kIgemmStep; done += kIgemmStep) {
    const u32 buffer = (u32)done / kIgemmStep % 2;
    const u32 located = (u32)done % kIgemmLocatedTerms;
    float a_staged[VECTORS(TILE_M) * 4], b_staged[VECTORS(TILE_N) * 4];
    if (done < length) {
      if ((located + kIgemmStep) % kLocatedAtOnce == 0) {
        locate_terms(a_terms, b_terms, &p, &task, done + kIgemmStep);
      }
      const u32 terms_inside = (u32)min(length - done, (Offset)kIgemmStep);
      fetch(a_factor, a_terms + located, terms_inside, a_staged);
      fetch(b_factor, b_terms + located, terms_inside, b_staged);
    }
    if (done > 0) {
      WS_UNROLL for (int term = 0; term < kIgemmStep; ++term) {
        float a_values[EACH], b_values[EACH];
        read_fragment(a_tiles[buffer ^ 1] + term * PITCH(TILE_M), row_lane, TILE_M, a_values);
        read_fragment(b_tiles[buffer ^ 1] + term * PITCH(TILE_N), column_lane, TILE_N, b_values);
        WS_UNROLL for (int i = 0; i < EACH; ++i) {
          WS_UNROLL for (int j = 0; j < EACH; ++j) {
            sums[i][j] = multiply_add(a_values[i], b_values[j], sums[i][j]);
          }
        }
      }
    }
    if (done < length) {
      stash(a_factor, a_staged, a_tiles[buffer]);
      stash(b_factor, b_staged, b_tiles[buffer]);
    }
    block_barrier();
  }

  let_later_kernels_start();
  locate_lines(rows, REREAD(IgemmMatrix, &p.result), REREAD(IgemmIndex, &p.rows), task.row, TILE_M,
               task.group, task.result_shift);
  locate_seconds(columns, REREAD(IgemmMatrix, &p.result), REREAD(IgemmIndex, &p.columns),
                 task.column, TILE_N);
  // The sums go through shared memory, a row of each thread's at a time, so that neighbouring
  // threads write neighbouring columns and the epilogue is compiled once.
  WS_SHARED float* turned = b_tiles[0];
  enum { kTurnedRows = TILE_M / EACH };
  for (int i = 0; i < EACH; ++i) {
    block_barrier();
    WS_UNROLL for (int j = 0; j < EACH; ++j) {
      turned[row_lane * TILE_N + line_of(column_lane, j, TILE_N)] = sums[0][j];
      WS_UNROLL for (int later = 1; later < EACH; ++later) sums[later - 1][j] = sums[later][j];
    }
    block_barrier();
    const u32 width = p.result.access & kByVector ? 4 : 1;
    for (u32 at = thread_id() * width; at < kTurnedRows * TILE_N; at += THREADS * width) {
      const u32 row = line_of(at / TILE_N, i, TILE_M), column = at % TILE_N;
      if (row >= a_factor.lines_inside || task.split >= p.splits) break;
      float values[4] = {turned[at]};
      if (width == 1) {
        write_sums(REREAD(IgemmParams, &p), &task, EPILOGUE_OF_KERNEL, out, rows[row],
                   columns[column], row, column, values, 1);
        continue;
      }
      WS_UNROLL for (int j = 1; j < 4; ++j) values[j] = turned[at + j];
      write_sums(REREAD(IgemmParams, &p), &task, EPILOGUE_OF_KERNEL, out, rows[row],
                 columns[column], row, column, values, 4);
    }
  }
}
