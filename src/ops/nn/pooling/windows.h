// Windows of any size, one element at a time.
#ifndef WARPSMITH_OPS_NN_POOLING_WINDOWS_H
#define WARPSMITH_OPS_NN_POOLING_WINDOWS_H

#include "kernel/scalar_registers.h"
#include "ops/nn/common/walk.h"
#include "ops/nn/pooling/params.h"

// A box of pixels, as the first and one past the last along D, H and W.
typedef struct {
  i32 begin[3], end[3];
} Box;

#define FOR_EACH_PIXEL(at, box)                                    \
  for ((at).d = (box).begin[0]; (at).d < (box).end[0]; ++(at).d)   \
    for ((at).h = (box).begin[1]; (at).h < (box).end[1]; ++(at).h) \
      for ((at).w = (box).begin[2]; (at).w < (box).end[2]; ++(at).w)

// The part of an output's window that lies within x.
WS_FUNCTION Box window_of(const PoolingParams* p, Place out) {
  const i32 place[3] = {out.d, out.h, out.w};
  Box box;
  WS_UNROLL for (int i = 0; i < 3; ++i) {
    const i32 start = place[i] * (i32)p->axes[i].stride.value - p->axes[i].padding;
    box.begin[i] = max(start, 0);
    box.end[i] = min(start + p->axes[i].window, p->axes[i].in);
  }
  return box;
}

// Along one axis, of a window that starts there. At least 1, even for one that lies beyond y.
WS_FUNCTION float counted(const PoolingParams* p, int axis, i32 start) {
  const i32 margin = p->counts_padding ? p->axes[axis].padding : 0;
  const i32 inside = min(p->axes[axis].window, p->axes[axis].in + margin - start);
  return (float)max(inside + min(start + margin, 0), 1);
}

WS_FUNCTION float share_of_each(const PoolingParams* p, Place out) {
  const i32 place[3] = {out.d, out.h, out.w};
  float count = 1.0f;
  WS_UNROLL for (int i = 0; i < 3; ++i) {
    count *= counted(p, i, place[i] * (i32)p->axes[i].stride.value - p->axes[i].padding);
  }
  return 1.0f / count;
}

WS_FUNCTION Box outputs_covering(const PoolingParams* p, Place in) {
  const i32 place[3] = {in.d, in.h, in.w};
  Box box;
  WS_UNROLL for (int i = 0; i < 3; ++i) {
    const PoolingAxis axis = p->axes[i];
    const i32 padded = place[i] + axis.padding;
    box.begin[i] = padded < axis.window ? 0 : divide(padded - axis.window, axis.stride) + 1;
    box.end[i] = min((i32)divide(padded, axis.stride) + 1, axis.out);
  }
  return box;
}

// A bit for each channel in which the two are equal, or both NaN.
WS_FUNCTION u32 matches(const WS_GLOBAL Element* from, const float* own) {
  float values[VECTOR];
  load_elements(from, values, VECTOR);
  u32 bits = 0;
  WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
    bits |= (u32)(values[i] == own[i] || (values[i] != values[i] && own[i] != own[i])) << i;
  }
  return bits;
}

// Of the `channels` in which `in` holds the window's maximum, those in which it is the first to.
WS_FUNCTION u32 first_among(u32 channels, const WS_GLOBAL Element* x, const Grid* grid, Box window,
                            Place in, const float* own) {
  Place at = in;
  FOR_EACH_PIXEL(at, window) {
    if (channels == 0 || (at.d == in.d && at.h == in.h && at.w == in.w)) return channels;
    channels &= ~matches(x + offset_in(grid, kOfX, at), own);
  }
  return channels;
}

// Gathers from the windows that cover an element, so it needs no atomics and no saved indices.
WS_FUNCTION void write_gradient(const WS_GLOBAL Element* x, const WS_GLOBAL Element* y,
                                const WS_GLOBAL Element* dy, WS_GLOBAL Element* dx,
                                const PoolingParams* p, Place in) {
  float own[VECTOR] = {0.0f}, sums[VECTOR] = {0.0f};
  if (MAXIMUM) load_elements(x + offset_in(&p->grid, kOfX, in), own, VECTOR);
  const Box outputs = outputs_covering(p, in);
  Place out = in;
  FOR_EACH_PIXEL(out, outputs) {
    const PoolingParams* again = REREAD(PoolingParams, p);
    const Box window = window_of(again, out);
    u32 channels = ~0u;
    if (MAXIMUM) {
      channels = matches(y + offset_in(&again->grid, kOfY, out), own);
      channels = first_among(channels, x, &again->grid, window, in, own);
      if (channels == 0) continue;
    }
    const float share = MAXIMUM ? 1.0f : share_of_each(again, out);
    float values[VECTOR];
    load_elements(dy + offset_in(&again->grid, kOfDy, out), values, VECTOR);
    WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
      if (channels >> i & 1) sums[i] = multiply_add(values[i], share, sums[i]);
    }
  }
  store_elements(dx + offset_in(&p->grid, kOfDx, in), sums, VECTOR);
}

#endif
