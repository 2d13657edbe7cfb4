// Pairs of values are for the height, then the width.
#ifndef WARPSMITH_OPS_CONV_SOLVERS_WINOGRAD_PARAMS_H
#define WARPSMITH_OPS_CONV_SOLVERS_WINOGRAD_PARAMS_H

#include "kernel/scalars.h"

enum { kWinogradThreads = 128 };

// An image's tiles, transformed, are dense [point][channel][row][tile]. A row holds one plane's
// tiles if the depth has taps, else those of all planes. A dilated filter sees `phases` interleaved
// images along each axis.
typedef struct {
  i32 image_stride, channel_stride, depth_stride, stride[2];
  i32 pad[2];
  u32 extent[2];
  u32 dilation[2];
  Divisor phases[2], tiles[2], depth;
  Divisor row_length, rows;
  u32 row_tiles;  // The rest of a row is zeros that make it whole vectors.
  u32 count;      // For one point.
  u32 by_vector;  // A tile's rows are aligned vectors, wholly inside or outside the image.
} WinogradImage;

// A filter's element is named by four digits, and so is a thread, from the least significant.
typedef struct {
  Divisor size[3];
  i32 stride[4];
  u32 transformed_stride[4];
  i32 origin;
  i32 tap_stride[2];
  u32 point_stride;
  u32 count;
  u32 splits;  // Partial results of the weight gradient.
} WinogradFilter;

#endif
