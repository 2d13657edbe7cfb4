// The backward pass within a channel, where rows are contiguous. A block holds whole rows, of
// several bands of the tensor. A thread goes down RUN columns of one band: it sums down its own
// columns, and gets its neighbours' sums through shared memory, so no window is computed twice.
// Example options: -DELEMENT=fp16 -DBACKWARD=1 -DSIZE=5 -DRUN=8 -DVECTOR=1 -DALONG=8 -DMILD=1
#include "ops/nn/common/walk.h"
#include "ops/nn/lrn/power.h"

enum {
  kBefore = (SIZE - 1) / 2,
  kAfter = SIZE / 2,  // At most RUN.
  kVectors = RUN / ALONG,
  kBorder = (SIZE - 1) * kLayerThreads
};

typedef struct {
  const Grid* grid;
  Place start;
  u32 width, height;  // Of a plane; 0 for a thread with no work.
} Run;

typedef struct {
  Packed vectors[kVectors];
} Row;

// `row` counts from the band's first.
WS_FUNCTION Line line_of(const Run* run, int tensor, i32 row) {
  const Line line = {
      offset_in(run->grid, tensor, run->start) + row * (Offset)run->grid->strides[tensor][3], 1,
      (u32)run->start.w, (u32)run->start.h + row < run->height ? run->width : 0, ALONG};
  return line;
}

WS_FUNCTION Row load_row(const WS_GLOBAL Element* data, Line line) {
  Row row;
  WS_UNROLL for (int i = 0; i < kVectors; ++i) {
    row.vectors[i] = packed_copies(0.0f);
    if (is_on(line, i * ALONG)) row.vectors[i] = load_packed(data + line.offset + i * ALONG, ALONG);
  }
  return row;
}

WS_FUNCTION float element_of(const Row* row, int i) {
  return unpack(&row->vectors[i / ALONG], i % ALONG);
}

// Adds a row's term to each of the SIZE sums that it belongs to, and returns the one that it ends.
WS_FUNCTION float sum_down(float* unfinished, float term) {
  const float finished = unfinished[0] + term;
  WS_UNROLL for (int j = 0; j + 2 < SIZE; ++j) unfinished[j] = unfinished[j + 1] + term;
  unfinished[SIZE - 2] = term;
  return finished;
}

// Replaces each value by the sum of SIZE neighbours, `left` of them to its left. The whole block
// calls it, and passes another barrier before it uses `border` again.
WS_FUNCTION void sum_across(float* values, int left, const Run* run, WS_SHARED float* border) {
  WS_SHARED float* own = border + thread_id();
  WS_UNROLL for (int j = 0; j < SIZE - 1; ++j) {
    own[j * kLayerThreads] = values[j < left ? RUN - left + j : j - left];
  }
  block_barrier();
  float wide[RUN + SIZE - 1];
  WS_UNROLL for (int i = 0; i < RUN + SIZE - 1; ++i) {
    if (i < left) {
      wide[i] = run->start.w > 0 ? own[i * kLayerThreads - 1] : 0.0f;
    } else if (i < left + RUN) {
      wide[i] = values[i - left];
    } else {
      wide[i] = (u32)run->start.w + RUN < run->width ? own[(i - RUN) * kLayerThreads + 1] : 0.0f;
    }
  }
  // Two neighbouring windows share all but one term each.
  WS_UNROLL for (int i = 0; i < RUN; i += 2) {
    float shared = wide[i + 1];
    WS_UNROLL for (int j = 2; j < SIZE; ++j) shared += wide[i + j];
    values[i] = wide[i] + shared;
    values[i + 1] = shared + wide[i + SIZE];
  }
}

WS_KERNEL(kLayerThreads, 2)
lrn_rows(const WS_GLOBAL Element* WS_RESTRICT x, const WS_GLOBAL Element* WS_RESTRICT dy,
         WS_GLOBAL Element* WS_RESTRICT dx, const Grid grid, u32 width, u32 height, float weight,
         float beta, float k, u32 band_rows, u32 busy_threads) {
  WS_SHARED_ARRAY float borders[2 * kBorder];
  const Index number = (Index)block_x() * busy_threads + thread_id();
  const bool is_busy = thread_id() < busy_threads && number < (Index)grid.count;
  Run run = {&grid, place_in(&grid, is_busy ? number : 0), is_busy ? width : 0, height};
  run.start.w *= RUN;
  run.start.h *= band_rows;

  float squares[RUN][SIZE - 1] = {{0.0f}}, pulls[RUN][SIZE - 1] = {{0.0f}};
  float direct[RUN][kBefore + 1] = {{0.0f}};
  // Each step ends the windows kBefore rows below `row`, and so the results of `row`.
  const i32 first_row = 2 * (1 - SIZE);
  Row next_x = load_row(x, line_of(&run, kOfX, first_row + SIZE - 1));
  Row next_dy = load_row(dy, line_of(&run, kOfDy, first_row + kBefore));
  _Pragma("unroll 1") for (i32 row = first_row; row < (i32)band_rows; ++row) {
    const Row lowest = next_x, gradients = next_dy;
    next_x = load_row(x, line_of(&run, kOfX, row + SIZE));
    next_dy = load_row(dy, line_of(&run, kOfDy, row + kBefore + 1));
    float sums[RUN];
    WS_UNROLL for (int i = 0; i < RUN; ++i) {
      sums[i] = sum_down(squares[i], element_of(&lowest, i) * element_of(&lowest, i));
    }
    const Line middle = line_of(&run, kOfX, row + kBefore);
    const Row centres = load_row(x, middle);
    sum_across(sums, kBefore, &run, borders);
    WS_UNROLL for (int i = 0; i < RUN; ++i) {
      const float base = multiply_add(weight, sums[i], k);
      WS_UNROLL for (int j = 0; j < kBefore; ++j) direct[i][j] = direct[i][j + 1];
      direct[i][kBefore] = element_of(&gradients, i) * inverse_power(base, beta);
      sums[i] = sum_down(
          pulls[i], pull_of(direct[i][kBefore], element_of(&centres, i), base, is_on(middle, i)));
    }
    const Row inputs = load_row(x, line_of(&run, kOfX, row));
    sum_across(sums, kAfter, &run, borders + kBorder);
    float results[RUN][VECTOR];
    WS_UNROLL for (int i = 0; i < RUN; ++i) {
      results[i][0] = direct[i][0] - 2.0f * weight * beta * element_of(&inputs, i) * sums[i];
    }
    if (row >= 0) store_line(dx, line_of(&run, kOfDx, row), RUN, results);
  }
}
