// What the host tells small.cu.
#ifndef WARPSMITH_MATMUL_MMA_SMALL_PARAMS_H
#define WARPSMITH_MATMUL_MMA_SMALL_PARAMS_H

#include "kernel/scalars.h"

namespace warpsmith::mm {

constexpr int kSmallMostWarps = 16;

struct SmallShape {
  int tile;   // Its side.
  int steps;  // That a warp asks for at once.
};

// The rows of a factor. Strides are in elements.
struct SmallSide {
  u32 rows;
  u32 row_stride, k_stride;
  u32 result_stride;
  u32 channel_step;  // 1 if the rows are the epilogue's channels.
};

struct SmallParams {
  SmallSide a, b;
  u32 k;
  u32 parts;  // The warps that share k.
};

}  // namespace warpsmith::mm

#endif
