// In place of finish_rows(), for a norm with max pooling: POOL_WINDOW, POOL_STRIDE and
// POOL_PADDING.
//
// The rows of the matrix have three dimensions: W, H and N. Forward, a row is a pixel of y.
// Backward, it is the POOL_STRIDE by POOL_STRIDE pixels of x at which a window would start without
// padding. The fourth tensor's strides are those of `selected` and the indices.
#ifndef WARPSMITH_OPS_NN_NORM_KERNELS_POOLED_H
#define WARPSMITH_OPS_NN_NORM_KERNELS_POOLED_H

#include "ops/nn/common/indices.h"
#include "ops/nn/norm/kernels/tile.h"

typedef struct {
  i32 w, h, n;
} Pixel;

WS_FUNCTION Pixel pixel_of(const TileParams* p, u32 row) {
  Pixel pixel;
  pixel.w = (i32)divmod(&row, p->row_sizes[0]);
  pixel.h = (i32)divmod(&row, p->row_sizes[1]);
  pixel.n = (i32)row;
  return pixel;
}

WS_FUNCTION Pixel moved(Pixel pixel, int scale, int down, int right) {
  const Pixel other = {pixel.w * scale + right, pixel.h * scale + down, pixel.n};
  return other;
}

WS_FUNCTION bool is_within(Pixel pixel, const u32* sizes) {
  return (u32)pixel.w < sizes[0] && (u32)pixel.h < sizes[1];
}

WS_FUNCTION Offset offset_of(const TileParams* p, const Tile* tile, int tensor, Pixel pixel) {
  return tile->base.of[tensor] + pixel.w * (Offset)p->row_strides[0][tensor] +
         pixel.h * (Offset)p->row_strides[1][tensor] + pixel.n * (Offset)p->row_strides[2][tensor];
}

#if BACKWARD

// The windows that reach a row's pixels, counted from its own.
enum {
  kFirstWindow = -((POOL_WINDOW - 1 - POOL_PADDING) / POOL_STRIDE),
  kWindows = (POOL_STRIDE - 1 + POOL_PADDING) / POOL_STRIDE + 1 - kFirstWindow
};

WS_FUNCTION void finish_pooled_row(const Norm* norm, const TileParams* p, const Tile* tile,
                                   const Coefficients* k, Pixel row) {
  Vector x[POOL_STRIDE * POOL_STRIDE], dy[kWindows * kWindows];
  Indices indices[kWindows * kWindows];
  WS_UNROLL for (int own = 0; own < POOL_STRIDE * POOL_STRIDE; ++own) {
    const Pixel pixel = moved(row, POOL_STRIDE, own / POOL_STRIDE, own % POOL_STRIDE);
    if (!is_within(pixel, p->x_sizes)) continue;
    x[own] = load_vector(norm->x, offset_of(p, tile, kFirst, pixel), X_IS_FP32, true);
  }
  WS_UNROLL for (int w = 0; w < kWindows * kWindows; ++w) {
    const Pixel pixel = moved(row, 1, kFirstWindow + w / kWindows, kFirstWindow + w % kWindows);
    indices[w].words[0] = indices[w].words[1] = ~0u;
    if (!is_within(pixel, p->y_sizes)) continue;
    dy[w] = load_vector(norm->dy, offset_of(p, tile, kSecond, pixel), Y_IS_FP32, false);
    indices[w] = load_indices(norm->mask + offset_of(p, tile, kParameter, pixel));
  }
  WS_UNROLL for (int own = 0; own < POOL_STRIDE * POOL_STRIDE; ++own) {
    const Pixel pixel = moved(row, POOL_STRIDE, own / POOL_STRIDE, own % POOL_STRIDE);
    if (!is_within(pixel, p->x_sizes)) continue;
    float dx[VECTOR];
    WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
      float g = 0.0f;
      WS_UNROLL for (int w = 0; w < kWindows * kWindows; ++w) {
        const int r =
            own / POOL_STRIDE + POOL_PADDING - (kFirstWindow + w / kWindows) * POOL_STRIDE;
        const int s =
            own % POOL_STRIDE + POOL_PADDING - (kFirstWindow + w % kWindows) * POOL_STRIDE;
        if (r < 0 || r >= POOL_WINDOW || s < 0 || s >= POOL_WINDOW) continue;
        if (has_index(indices[w], i, r * POOL_WINDOW + s)) g += value_in(&dy[w], i, Y_IS_FP32);
      }
      const float centred_x = value_in(&x[own], i, X_IS_FP32) - k[i].mean;
      const float input = multiply_add(centred_x, k[i].factor, k[i].shift);
      dx[i] = input_gradient(activation_gradient(ACTIVATION, input, g, norm->settings.activation),
                             centred_x, k[i]);
    }
    store_vector(norm->result, offset_of(p, tile, kResult, pixel), kWholeVector, dx, X_IS_FP32);
  }
}

#else

// The first of equal maxima is selected, or the last NaN.
WS_FUNCTION void finish_pooled_row(const Norm* norm, const TileParams* p, const Tile* tile,
                                   const Coefficients* k, Pixel row) {
  Vector x[POOL_WINDOW * POOL_WINDOW];
  bool is_there[POOL_WINDOW * POOL_WINDOW];
  WS_UNROLL for (int tap = 0; tap < POOL_WINDOW * POOL_WINDOW; ++tap) {
    const Pixel pixel =
        moved(row, POOL_STRIDE, tap / POOL_WINDOW - POOL_PADDING, tap % POOL_WINDOW - POOL_PADDING);
    is_there[tap] = is_within(pixel, p->x_sizes);
    if (is_there[tap])
      x[tap] = load_vector(norm->x, offset_of(p, tile, kFirst, pixel), X_IS_FP32, false);
  }
  float y[VECTOR], selected[VECTOR];
  u32 places[VECTOR];
  WS_UNROLL for (int i = 0; i < VECTOR; ++i) y[i] = MINUS_INFINITY, selected[i] = 0.0f,
                                             places[i] = 0;
  // From the last tap to the first, so that a window of nothing but -infinity selects one too.
  WS_UNROLL for (int tap = POOL_WINDOW * POOL_WINDOW - 1; tap >= 0; --tap) {
    if (!is_there[tap]) continue;
    WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
      const float value = value_in(&x[tap], i, X_IS_FP32);
      const float output =
          activate(ACTIVATION, multiply_add(value - k[i].mean, k[i].factor, k[i].shift),
                   norm->settings.activation);
      if (!(output < y[i]) && y[i] == y[i]) selected[i] = value, places[i] = tap;
      y[i] = larger(y[i], output);
    }
  }
  store_vector(norm->result, offset_of(p, tile, kResult, row), kWholeVector, y, Y_IS_FP32);
  if (!SAVES_SELECTION) return;
  const Offset at = offset_of(p, tile, kParameter, row);
  store_vector(norm->second_result, at, kWholeVector, selected, X_IS_FP32);
  store_indices(norm->mask + at, places);
}

#endif

WS_FUNCTION void finish_pooled_rows(const Norm* norm, const TileParams* p, const Tile* tile,
                                    const Coefficients* k) {
  _Pragma("unroll 1") for (u32 left = tile->batches; left > 0; --left) {
    const u32 row = tile->first_row + (left - 1) * p->batch_step.value;
    if (row < tile->rows) finish_pooled_row(norm, p, tile, k, pixel_of(p, row));
  }
}

#endif
