// Toom-Cook matrices for one axis, for the host and for kernels, whose compilers fold them into
// constants. With `points` values of each index p,
//   sum over o, t of y[o] w[t] x[o + t] = sum over p of (output y)[p] (filter w)[p] (input x)[p],
// and each pass is the derivative of that by its result.
#ifndef WARPSMITH_OPS_CONV_SOLVERS_WINOGRAD_MATRICES_H
#define WARPSMITH_OPS_CONV_SOLVERS_WINOGRAD_MATRICES_H

#include "kernel/anywhere.h"

// With more, the error would pass that of the usual F(4x4, 3x3).
enum { kWinogradMaxPoints = 7 };
enum { kWinogradInput, kWinogradFilter, kWinogradOutput };

// The last point is infinity. The others are pairs of opposites, and 0 if one is left over. These
// round far less than the usual 0, 1, -1, 2, -2, and are so short that all the products and sums
// below are exact.
WS_ANYWHERE float winograd_point(int points, int p) {
  if (points % 2 == 0 && p-- == 0) return 0.0f;
  const float size = points <= 4   ? 1.0f
                     : points == 5 ? (p < 2 ? 0.375f : 1.25f)
                     : points == 6 ? (p < 2 ? 0.625f : 1.5f)
                                   : (p < 2   ? 0.25f
                                      : p < 4 ? 0.875f
                                              : 1.75f);
  return p % 2 == 0 ? size : -size;
}

// Row `p` of the matrix `which`, by position, and zeros up to kWinogradMaxPoints.
WS_ANYWHERE void winograd_row(int which, int points, int taps, int p, float* row) {
  const float own = winograd_point(points, p);
  // The polynomial whose roots are the other finite points, and its value at this one.
  float value = 1.0f;
  WS_UNROLL for (int i = 0; i < kWinogradMaxPoints; ++i) row[i] = i == 0 ? 1.0f : 0.0f;
  WS_UNROLL for (int other = 0; other < kWinogradMaxPoints - 1; ++other) {
    if (other == p || other >= points - 1) continue;
    const float root = winograd_point(points, other);
    WS_UNROLL for (int i = kWinogradMaxPoints - 1; i > 0; --i) row[i] = row[i - 1] - root * row[i];
    row[0] *= -root;
    value *= own - root;
  }
  if (which == kWinogradInput) return;
  const int positions = which == kWinogradFilter ? taps : points - taps + 1;
  float power = 1.0f;
  WS_UNROLL for (int i = 0; i < kWinogradMaxPoints; ++i) {
    row[i] = i >= positions ? 0.0f : which == kWinogradFilter ? power / value : power;
    if (p == points - 1) row[i] = i == positions - 1 ? 1.0f : 0.0f;
    power *= own;
  }
}

#endif
