#ifndef WARPSMITH_COMPAT_CUBLAS_KERNELS_PARAMS_H
#define WARPSMITH_COMPAT_CUBLAS_KERNELS_PARAMS_H

#include "kernel/scalars.h"

namespace warpsmith::cublas {

struct Complex {
  double re, im;
};

// In real numbers, of which a complex element has two. Any may be negative.
struct Steps {
  i64 batch, row, column;
  i64 conjugates;
};

enum class Finish : u32 { kNone, kRelu, kGelu };

struct ProductParams {
  Steps a, b, c;
  Complex alpha, beta;
  i64 batch, rows, columns, depth;
  u32 has_b;
  Finish finish;
};

}  // namespace warpsmith::cublas

#endif
