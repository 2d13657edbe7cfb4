// A thread takes RUN neighbours along the window's axis (channels, or with WITHIN the width), and
// keeps their windows in registers. With WITHIN a window also has SIZE rows. Vectors have ALONG
// elements along that axis, or VECTOR along the other of the two. Backward WITHIN, a thread takes
// ROWS rows.
// Example options: -DELEMENT=fp16 -DBACKWARD=1 -DWITHIN=1 -DSIZE=5 -DRUN=8 -DVECTOR=2 -DALONG=1
//   -DMILD=1 -DROWS=16
// Example options: -DELEMENT=fp32 -DBACKWARD=0 -DWITHIN=0 -DSIZE=4 -DRUN=8 -DVECTOR=1 -DALONG=4
//   -DMILD=0 -DROWS=1
#include "ops/nn/lrn/window.h"

enum {
  kRowsBefore = WITHIN ? kBefore : 0,
  kRowsAfter = WITHIN ? kAfter : 0,
  // Backward, every window that covers one of the run counts.
  kLead = BACKWARD ? kAfter : 0,
  kWindows = BACKWARD ? RUN + SIZE - 1 : RUN,
  kInputs = kWindows + SIZE - 1
};

// For the windows of one row: the elements that they belong to, and k + weight * their squares.
WS_FUNCTION void find_bases(const WS_GLOBAL Element* x, const Run* run, i32 row,
                            float (*centres)[VECTOR], float (*bases)[VECTOR]) {
  float squares[kInputs][VECTOR];
  WS_UNROLL for (int h = -kRowsBefore; h <= kRowsAfter; ++h) {
    float values[kInputs][VECTOR];
    load_line(x, line_of(run, kOfX, row + h), -kLead - kBefore, kInputs, 0.0f, values);
    WS_UNROLL for (int each = 0; each < kInputs * VECTOR; ++each) {
      const int i = each / VECTOR, v = each % VECTOR;
      const float value = values[i][v];
      squares[i][v] = h == -kRowsBefore ? value * value : multiply_add(value, value, squares[i][v]);
      if (h == 0 && i >= kBefore && i < kBefore + kWindows) centres[i - kBefore][v] = value;
    }
  }
  WS_UNROLL for (int each = 0; each < kWindows * VECTOR; ++each) {
    const int i = each / VECTOR, v = each % VECTOR;
    float sum = squares[i][v];
    WS_UNROLL for (int j = 1; j < SIZE; ++j) sum += squares[i + j][v];
    bases[i][v] = multiply_add(run->weight, sum, run->k);
  }
}

#if BACKWARD

// For one row's windows: dy * y / x of the run's own, and for each of the run's columns the sum of
// dy * y / base over those that cover it.
WS_FUNCTION void find_pulls(const WS_GLOBAL Element* x, const WS_GLOBAL Element* dy, const Run* run,
                            i32 row, float (*direct)[VECTOR], float (*pulls)[VECTOR]) {
  const Line line = line_of(run, kOfDy, row);
  float terms[kWindows][VECTOR], centres[kWindows][VECTOR], bases[kWindows][VECTOR];
  load_line(dy, line, -kLead, kWindows, 0.0f, terms);
  find_bases(x, run, row, centres, bases);
  WS_UNROLL for (int each = 0; each < kWindows * VECTOR; ++each) {
    const int i = each / VECTOR, v = each % VECTOR;
    const float scaled = terms[i][v] * inverse_power(bases[i][v], run->beta);
    if (i >= kLead && i < kLead + RUN) direct[i - kLead][v] = scaled;
    terms[i][v] = pull_of(scaled, centres[i][v], bases[i][v], is_on(line, i - kLead));
  }
  WS_UNROLL for (int each = 0; each < RUN * VECTOR; ++each) {
    const int i = each / VECTOR, v = each % VECTOR;
    pulls[i][v] = terms[i][v];
    WS_UNROLL for (int j = 1; j < SIZE; ++j) pulls[i][v] += terms[i + j][v];
  }
}

// Goes down the rows of windows, each of which adds to the sums of the rows that it covers. The
// first of those is then complete.
WS_FUNCTION void write_rows(const WS_GLOBAL Element* x, const WS_GLOBAL Element* dy,
                            WS_GLOBAL Element* dx, const Run* run) {
  enum { kCovered = kRowsBefore + 1 + kRowsAfter };
  float sums[kCovered + 1][RUN][VECTOR] = {{{0.0f}}};
  float direct[kRowsBefore + 1][RUN][VECTOR] = {{{0.0f}}};
  const i32 rows = WITHIN ? min((i32)ROWS, (i32)run->height - run->start.h) : 1;
  _Pragma("unroll 1") for (i32 row = 1 - kCovered; row < rows; ++row) {
    float pulls[RUN][VECTOR], results[RUN][VECTOR];
    load_line(x, line_of(run, kOfX, row), 0, RUN, 0.0f, results);
    find_pulls(x, dy, run, row + kRowsBefore, direct[kRowsBefore], pulls);
    WS_UNROLL for (int each = 0; each < RUN * VECTOR; ++each) {
      const int i = each / VECTOR, v = each % VECTOR;
      WS_UNROLL for (int j = 0; j < kCovered; ++j) {
        sums[j][i][v] = j + 1 < kCovered ? sums[j + 1][i][v] + pulls[i][v] : pulls[i][v];
      }
      results[i][v] =
          direct[0][i][v] - 2.0f * run->weight * run->beta * results[i][v] * sums[0][i][v];
      WS_UNROLL for (int j = 0; j < kRowsBefore; ++j) direct[j][i][v] = direct[j + 1][i][v];
    }
    if (row >= 0) store_line(dx, line_of(run, kOfDx, row), RUN, results);
  }
}

#else

WS_FUNCTION void write_rows(const WS_GLOBAL Element* x, const WS_GLOBAL Element* dy,
                            WS_GLOBAL Element* y, const Run* run) {
  (void)dy;
  float centres[RUN][VECTOR], results[RUN][VECTOR];
  find_bases(x, run, 0, centres, results);
  WS_UNROLL for (int each = 0; each < RUN * VECTOR; ++each) {
    const int i = each / VECTOR, v = each % VECTOR;
    results[i][v] = centres[i][v] * inverse_power(results[i][v], run->beta);
  }
  store_line(y, line_of(run, kOfY, 0), RUN, results);
}

#endif

WS_KERNEL(kLayerThreads, 2)
lrn(const WS_GLOBAL Element* WS_RESTRICT x, const WS_GLOBAL Element* WS_RESTRICT dy,
    WS_GLOBAL Element* WS_RESTRICT result, const Grid grid, u32 length, u32 height, float weight,
    float beta, float k) {
  if (thread_number() >= (Index)grid.count) return;
  Run run = {&grid, place_in(&grid, thread_number()), length, height, weight, beta, k};
  run.start.w *= WITHIN ? RUN : VECTOR;
  run.start.c *= WITHIN ? VECTOR : RUN;
  run.start.h *= ROWS;
  write_rows(x, dy, result, &run);
}
