#ifndef WARPSMITH_OPS_NN_POOLING_PARAMS_H
#define WARPSMITH_OPS_NN_POOLING_PARAMS_H

#include "ops/nn/common/params.h"

WS_BEGIN_NAMESPACE(warpsmith::nn)

typedef struct {
  i32 in, out, window, padding;
  Divisor stride;
} PoolingAxis;

typedef struct {
  Grid grid;
  PoolingAxis axes[3];  // D, H and W.
  u32 counts_padding;
} PoolingParams;

WS_END_NAMESPACE

#endif
