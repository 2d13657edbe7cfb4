// What LRN's kernels share.
#ifndef WARPSMITH_OPS_NN_LRN_WINDOW_H
#define WARPSMITH_OPS_NN_LRN_WINDOW_H

#include "ops/nn/common/walk.h"

enum { kBefore = (SIZE - 1) / 2, kAfter = SIZE / 2, kAxis = WITHIN ? 4 : 1 };

typedef struct {
  const Grid* grid;
  Place start;
  u32 length;  // Of the axis.
  u32 height;
  float weight, beta, k;
} Run;

// `row` counts from the run's.
WS_FUNCTION Line line_of(const Run* run, int tensor, i32 row) {
  const bool is_inside = !WITHIN || (u32)run->start.h + row < run->height;
  const i64* strides = run->grid->strides[tensor];
  const Line line = {offset_in(run->grid, tensor, run->start) + row * (Offset)strides[3],
                     (Offset)strides[kAxis], (u32)(WITHIN ? run->start.w : run->start.c),
                     is_inside ? run->length : 0, ALONG};
  return line;
}

// MILD says that beta is at most 1 in size and that no base is subnormal. The fast logarithm's
// error is then as small as a rounding's.
WS_FUNCTION float inverse_power(float base, float beta) {
  return MILD ? fast_exp2(-beta * fast_log2(base)) : exp2f(-beta * log2f(base));
}

// A window's dy * y / base, from its dy * y / x. One outside the tensor, whose dy is 0, gives 0.
WS_FUNCTION float pull_of(float scaled, float x, float base, bool is_inside) {
  if (MILD) return scaled * x * fast_reciprocal(base);
  return is_inside ? scaled * x / base : 0.0f;
}

#endif
