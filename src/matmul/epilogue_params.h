// The epilogue of matmul/epilogue.hpp as a kernel receives it.
#ifndef WARPSMITH_MATMUL_EPILOGUE_PARAMS_H
#define WARPSMITH_MATMUL_EPILOGUE_PARAMS_H

#include "kernel/scalars.h"

// The values of mm::Activation.
enum { kActivationNone, kActivationRelu, kActivationSilu, kActivationGelu };

typedef struct {
  float alpha;
  float beta;
  u32 has_bias;
  u32 has_residual;
  u32 activation;
} EpilogueParams;

#endif
