// How the layers' kernels find their elements.
#ifndef WARPSMITH_OPS_NN_COMMON_PARAMS_H
#define WARPSMITH_OPS_NN_COMMON_PARAMS_H

#include "kernel/anywhere.h"

WS_BEGIN_NAMESPACE(warpsmith::nn)

enum { kLayerThreads = 256, kWalkDims = 5 };

// The tensors of a walk. A pass with one input has it as both the first and the second.
enum { kFirst, kSecond, kResult, kParameter, kWalkTensors };

// Numbers the vectors of some dimensions, in the order of the result's memory.
typedef struct {
  i64 strides[kWalkDims][kWalkTensors];  // Innermost first.
  u64 count;
  Divisor sizes[kWalkDims];
  u32 rank;
} Walk;

// For kernels that need coordinates: a thread's place among N, C, D, H and W.
typedef struct {
  i64 strides[4][kWalkDims];  // Of x, y, dy and dx.
  u64 count;
  Divisor sizes[kWalkDims];  // In threads.
  u32 channels_innermost;
} Grid;

WS_END_NAMESPACE

#endif
