// Turns the indices of igemm_params.h into the offsets and masks that tiles are loaded by.
#pragma once

#include "matmul/mma/tile_loader.cuh"
#include "ops/conv/solvers/mma/igemm_params.h"

struct Digits {
  __device__ __forceinline__ Digits(const IgemmIndex& index, u32 value, u32 end)
      : inside(value < end) {
    if (!inside) value = 0;
    WS_UNROLL for (int d = 0; d < 3; ++d) digit[d] = peel(&value, index.extent[d]);
    digit[3] = value;
  }

  template <class T>
  __device__ __forceinline__ u32 dot(const T (&weight)[4]) const {
    return digit[0] * weight[0] + digit[1] * weight[1] + digit[2] * weight[2] +
           digit[3] * weight[3];
  }

  bool inside;
  u32 digit[4];
};

WS_FUNCTION u32 taps_outside(const IgemmWindow& window, u32 position) {
  const i32 first = static_cast<i32>(position) * window.step + window.origin;
  const auto taps_before = [&](i32 edge) {
    const u32 count = edge > first ? divide(edge - first - 1, window.tap_step) + 1 : 0;
    return (1u << min(count, window.taps)) - 1;
  };
  const u32 all = (1u << window.taps) - 1;
  return (taps_before(0) | (all & ~taps_before(window.size))) << window.first_bit;
}

WS_FUNCTION MaskedOffset operand_term(const Digits& digits, const IgemmView& view,
                                      const IgemmWindow (&windows)[3], u32 mask) {
  if (view.has_windows) {
    WS_UNROLL for (int axis = 0; axis < 3; ++axis) {
      if (windows[axis].taps != 0) mask |= taps_outside(windows[axis], digits.digit[axis]);
    }
  } else {
    WS_UNROLL for (int d = 0; d < 4; ++d) mask |= view.tap_bit[d] << digits.digit[d] % 32;
  }
  return {static_cast<i32>(digits.dot(view.stride)), digits.inside ? mask : kOutside};
}

// One row's, or one column's, share of a result's offset and channel.
struct __align__(8) Place {
  i32 offset;
  u32 channel;  // kOutside past the matrix's edge.
};

WS_FUNCTION Place result_place(const Digits& digits, const IgemmResultView& view, i32 offset,
                               u32 channel) {
  return {static_cast<i32>(offset + digits.dot(view.stride)),
          digits.inside ? channel + digits.dot(view.channel) : kOutside};
}
