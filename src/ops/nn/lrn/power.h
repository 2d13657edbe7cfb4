#ifndef WARPSMITH_OPS_NN_LRN_POWER_H
#define WARPSMITH_OPS_NN_LRN_POWER_H

#include "ops/nn/common/math.h"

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
