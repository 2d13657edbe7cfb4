#ifndef WARPSMITH_OPS_NN_RESIZE_PARAMS_H
#define WARPSMITH_OPS_NN_RESIZE_PARAMS_H

#include "ops/nn/common/params.h"

WS_BEGIN_NAMESPACE(warpsmith::nn)

// Output o lies at max(step * (o + centre) - centre, 0) among the inputs, in one fused step.
typedef struct {
  i32 in, out;
  float step, centre;
  float inverse_step;  // Or 0.
} ResizeAxis;

typedef struct {
  Grid grid;
  ResizeAxis axes[3];  // D, H and W.
  i32 channels;
} ResizeParams;

WS_END_NAMESPACE

#endif
