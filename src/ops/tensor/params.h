// What the host tells the kernels of the tensor operations. Strides count elements.
#ifndef WARPSMITH_OPS_TENSOR_PARAMS_H
#define WARPSMITH_OPS_TENSOR_PARAMS_H

#include "kernel/scalars.h"

enum { kTensorMaxRank = 8, kTensorThreads = 256, kElementwiseEach = 4, kCol2imChannels = 4 };

// The base of one digit of an index. `divisor` is for indices below 2^31.
typedef struct {
  u64 value;
  Divisor divisor;
  u32 padding;
} Radix;

// Where one tensor has the element with a given index. The innermost digit is first.
typedef struct {
  Radix sizes[kTensorMaxRank];
  i64 strides[kTensorMaxRank];
} Walk;

// How the elements of a vector of adjacent indices lie in a tensor. kTwoRuns is one element
// repeated up to the end of the innermost dimension, and then another.
enum { kAdjacent, kRepeated, kScattered, kTwoRuns };

// As bits, since not every device has doubles.
typedef struct {
  u64 fp64_bits;
  float fp32;
  u32 padding;
} Scale;

typedef struct {
  Scale a, b, old;
} Scales;

typedef struct {
  Walk a, b, c;
  u64 count;
  Scales scales;
} ElementwiseParams;

// Matrices whose rows are contiguous in x, and whose columns are in y.
typedef struct {
  Walk x, y;  // Of the matrices.
  Radix row_tiles, column_tiles;
  u64 matrices, rows, columns;
  i64 x_row_stride, y_column_stride;
  Scales scales;
} TransposeParams;

typedef struct {
  Radix in, out;
  Divisor stride;
  u32 pad, dilation, padding;
  i64 image_stride;
} PatchAxis;

// Axes are depth, height and width.
typedef struct {
  PatchAxis axes[3];
  Radix channel_sets, places;  // The threads for one place, and for one set, of one image.
  u64 count, channels;
  i64 image_strides[2];   // Of images and of channels.
  i64 matrix_strides[3];  // Of images, rows and columns.
} Im2colParams;

#endif
