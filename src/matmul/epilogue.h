// What becomes of a finished sum. A kernel ends its parameters with EPILOGUE_PARAMETERS, which
// add_epilogue() in matmul/epilogue.hpp supplies, and passes EPILOGUE_OF_KERNEL to these functions.
//
// -DEPILOGUE says how much is compiled in: 0 nothing, 1 all but SiLU and GELU, 2 everything.
#ifndef WARPSMITH_MATMUL_EPILOGUE_H
#define WARPSMITH_MATMUL_EPILOGUE_H

#include "kernel/element.h"
#include "matmul/epilogue_params.h"

#ifndef EPILOGUE
#define EPILOGUE 0
#endif

#if defined(__OPENCL_C_VERSION__)
#define expf exp
#define erff erf
#endif

typedef struct {
  const WS_GLOBAL Element* bias;
  const WS_GLOBAL Element* residual;
  EpilogueParams params;
} Epilogue;

#define EPILOGUE_PARAMETERS                                                           \
  const WS_GLOBAL Element *epilogue_bias, const WS_GLOBAL Element *epilogue_residual, \
      const EpilogueParams epilogue_params
#define EPILOGUE_OF_KERNEL make_epilogue(epilogue_bias, epilogue_residual, epilogue_params)

WS_FUNCTION Epilogue make_epilogue(const WS_GLOBAL Element* bias, const WS_GLOBAL Element* residual,
                                   EpilogueParams params) {
  const Epilogue epilogue = {bias, residual, params};
  return epilogue;
}

// A NaN stays one.
WS_FUNCTION float activate(float value, u32 activation) {
#if EPILOGUE == 2
  if (activation == kActivationSilu) return value / (1.0f + expf(-value));
  if (activation == kActivationGelu) return 0.5f * value * (1.0f + erff(value * 0.70710678f));
#endif
  return activation == kActivationRelu && value < 0.0f ? 0.0f : value;
}

// Turns the sums of `count` adjacent elements, from result[offset] on, into their final values.
// `count` and the alignment are those of load_elements(). The first element belongs to `channel`,
// counted over all groups; `channel_step` is 1 if the vector runs along the channels, else 0.
WS_FUNCTION void apply_epilogue_vector(Epilogue epilogue, const WS_GLOBAL Element* result,
                                       i64 offset, u32 channel, u32 channel_step, float* values,
                                       int count) {
#if EPILOGUE
  float terms[8];
  WS_UNROLL for (int i = 0; i < count; ++i) values[i] *= epilogue.params.alpha;
  if (epilogue.params.has_bias) {
    WS_UNROLL for (int i = 0; i < count; ++i) {
      values[i] += load_element(epilogue.bias + channel + i * channel_step);
    }
  }
  if (epilogue.params.has_residual) {
    load_elements(epilogue.residual + offset, terms, count);
    WS_UNROLL for (int i = 0; i < count; ++i) values[i] += terms[i];
  }
  if (epilogue.params.beta != 0.0f) {
    load_elements(result + offset, terms, count);
    WS_UNROLL for (int i = 0; i < count; ++i) {
      values[i] = multiply_add(epilogue.params.beta, terms[i], values[i]);
    }
  }
  WS_UNROLL for (int i = 0; i < count; ++i) {
    values[i] = activate(values[i], epilogue.params.activation);
  }
#endif
}

WS_FUNCTION float apply_epilogue(Epilogue epilogue, const WS_GLOBAL Element* result, i64 offset,
                                 u32 channel, float sum) {
  apply_epilogue_vector(epilogue, result, offset, channel, 0, &sum, 1);
  return sum;
}

// The same two, followed by the store.
WS_FUNCTION void finish_vector(Epilogue epilogue, WS_GLOBAL Element* result, i64 offset,
                               u32 channel, u32 channel_step, float* sums, int count) {
  apply_epilogue_vector(epilogue, result, offset, channel, channel_step, sums, count);
  store_elements(result + offset, sums, count);
}

WS_FUNCTION void finish_element(Epilogue epilogue, WS_GLOBAL Element* result, i64 offset,
                                u32 channel, float sum) {
  finish_vector(epilogue, result, offset, channel, 0, &sum, 1);
}

#endif
