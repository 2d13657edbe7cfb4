#ifndef WARPSMITH_COMPAT_DNN_POINTWISE_PARAMS_H
#define WARPSMITH_COMPAT_DNN_POINTWISE_PARAMS_H

#include "kernel/scalars.h"

enum { kPointwiseThreads = 256, kPointwiseDims = 8 };

// Of the elements a and b, and the coefficient c.
typedef enum {
  kSame,
  kConstant,  // c; nothing is read.
  kQuotient,
  kSquareRoot,
  kComplement,  // 1 - a
  // These four drop a NaN.
  kAtLeast,  // The greater of a and c.
  kLesserNumber,
  kGreaterNumber,
  kClippedNumber,    // a within 0 and c.
  kSwish,            // a * sigmoid(c * a)
  kSwishGradient,    // Of the input a, times b.
  kClippedGradient,  // Likewise. As in cuDNN, the slope at c is 1.
  // Of the output a, times b: a layer that works in place has lost its input.
  kSigmoidGradient,
  kTanhGradient,
  kEluGradient,
} PointwiseFunction;

typedef struct {
  i64 strides[kPointwiseDims][3];  // Innermost first; of a, b and the result.
  Divisor sizes[kPointwiseDims];
  u32 rank;
  u32 count;
  u32 function;
  float coefficient, scale_a, scale_b, alpha, beta;
} PointwiseParams;

#endif
