// The operands of every norm kernel, and how their elements are read and written.
//
// ELEMENT is the problem's 16-bit type, if it has one. X_IS_FP32 says the type of x and dx, and
// Y_IS_FP32 that of y, dy, the residual and its gradient. FP32_PARAMETERS and FP32_STATISTICS do
// the same for the small vectors.
#ifndef WARPSMITH_OPS_NN_NORM_KERNELS_OPERANDS_H
#define WARPSMITH_OPS_NN_NORM_KERNELS_OPERANDS_H

#include "ops/nn/common/walk.h"
#include "ops/nn/norm/kernels/params.h"

// With 1, L2 lets go first of the inputs that a ring reads for the last time, or of the results.
#ifndef EVICTS_INPUTS
#define EVICTS_INPUTS 0
#endif
#ifndef EVICTS_RESULTS
#define EVICTS_RESULTS 0
#endif

// Those that a problem lacks may point anywhere. Results may be inputs too, so none is `restrict`.
#define NORM_PARAMETERS                                                              \
  const WS_GLOBAL u8 *x, const WS_GLOBAL u8 *dy, WS_GLOBAL u8 *result,               \
      const WS_GLOBAL u8 *residual, WS_GLOBAL u8 *second_result, WS_GLOBAL u8 *mask, \
      const WS_GLOBAL u8 *scale, const WS_GLOBAL u8 *bias, WS_GLOBAL u8 *mean,       \
      WS_GLOBAL u8 *spread, const WS_GLOBAL u8 *running_mean,                        \
      const WS_GLOBAL u8 *running_variance, WS_GLOBAL u8 *first_update,              \
      WS_GLOBAL u8 *second_update, WS_GLOBAL float *coefficients,                    \
      const WS_GLOBAL float *residual_coefficients, const WS_GLOBAL float *gate,     \
      const WS_GLOBAL float *dmeans, WS_GLOBAL float *totals, const NormSettings settings
// clang-format off
#define NORM_OF_KERNEL                                                                     \
  {x, dy, result, residual, second_result, mask, scale, bias, mean, spread, running_mean,      \
   running_variance, first_update, second_update, coefficients, residual_coefficients, \
   gate, dmeans, totals, settings}
// clang-format on

typedef struct {
  const WS_GLOBAL u8 *x, *dy;
  WS_GLOBAL u8* result;
  const WS_GLOBAL u8* residual;
  WS_GLOBAL u8* second_result;  // dresidual, or what pooling selected.
  WS_GLOBAL u8* mask;           // Or its indices.
  const WS_GLOBAL u8 *scale, *bias;
  WS_GLOBAL u8 *mean, *spread;  // inverse_std, or the variance.
  const WS_GLOBAL u8 *running_mean, *running_variance;
  // The new running mean and variance; in the backward pass, dscale and dbias.
  WS_GLOBAL u8 *first_update, *second_update;
  WS_GLOBAL float* coefficients;
  const WS_GLOBAL float* residual_coefficients;
  const WS_GLOBAL float *gate, *dmeans;
  WS_GLOBAL float* totals;
  NormSettings settings;
} Norm;

WS_FUNCTION float load_number(const WS_GLOBAL u8* numbers, Index at, bool is_fp32) {
  return is_fp32 ? ((const WS_GLOBAL float*)numbers)[at]
                 : load_element((const WS_GLOBAL Element*)numbers + at);
}

WS_FUNCTION void store_number(WS_GLOBAL u8* numbers, Index at, float value, bool is_fp32) {
  if (is_fp32) {
    ((WS_GLOBAL float*)numbers)[at] = value;
  } else {
    store_element((WS_GLOBAL Element*)numbers + at, value);
  }
}

// Only the load is conditional: a conversion beside it would wait for it before the next load.
WS_FUNCTION float parameter_or(float otherwise, bool is_there, const WS_GLOBAL u8* numbers,
                               Index at) {
  if (FP32_PARAMETERS) return is_there ? ((const WS_GLOBAL float*)numbers)[at] : otherwise;
  return element_to_float(is_there ? ((const WS_GLOBAL Element*)numbers)[at]
                                   : float_to_element(otherwise));
}

WS_FUNCTION float scale_at(const Norm* norm, Index at) {
  return parameter_or(1.0f, norm->settings.has_scale, norm->scale, at);
}

WS_FUNCTION float bias_at(const Norm* norm, Index at) {
  return parameter_or(0.0f, norm->settings.has_bias, norm->bias, at);
}

// VECTOR elements as they lie in memory. `is_fp32` is a constant, so unused words take no register.
typedef struct {
  float words[VECTOR];
} Vector;

// What `is_last_use` leaves L2 first, and so leaves room for results that the next kernel reads.
WS_FUNCTION Vector load_vector(const WS_GLOBAL u8* tensor, Offset at, bool is_fp32,
                               bool is_last_use) {
  const int bytes = is_fp32 ? 4 : 2, words = VECTOR * bytes / 4;
  const WS_GLOBAL u8* from = tensor + (i64)at * bytes;
  Vector vector;
#if defined(__CUDA_ARCH__)
  if (is_last_use && words == 4) {
    float* to = vector.words;
    asm("ld.global.cs.v4.f32 {%0, %1, %2, %3}, [%4];"
        : "=f"(to[0]), "=f"(to[1 % VECTOR]), "=f"(to[2 % VECTOR]), "=f"(to[3 % VECTOR])
        : "l"(from)
        : "memory");
    return vector;
  }
#endif
  if (words == 0) vector.words[0] = bits_float(*(const WS_GLOBAL u16*)from);
  load_floats((const WS_GLOBAL float*)from, vector.words, words);
  return vector;
}

WS_FUNCTION float value_in(const Vector* vector, int i, bool is_fp32) {
#if ELEMENT_IS_FP32
  (void)is_fp32;
#else
  const u32 pair = float_bits(vector->words[i / 2]);
  if (!is_fp32) return i % 2 == 0 ? pair_low(pair) : pair_high(pair);
#endif
  return vector->words[i];
}

enum { kWholeVector = (1 << VECTOR) - 1 };

// `elements` has a bit for each that is stored.
WS_FUNCTION void store_vector(WS_GLOBAL u8* tensor, Offset at, u32 elements, const float* values,
                              bool is_fp32) {
  if (elements != kWholeVector) {
    WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
      if (elements >> i & 1) store_number(tensor, (Index)at + i, values[i], is_fp32);
    }
#if EVICTS_RESULTS
  } else if (VECTOR * (is_fp32 ? 4 : 2) == 16) {
    float words[4];
    WS_UNROLL for (int i = 0; i < 4; ++i) {
      words[i] = values[i];
#if !ELEMENT_IS_FP32
      if (!is_fp32)
        words[i] = bits_float(pack_pair(values[2 * i % VECTOR], values[(2 * i + 1) % VECTOR]));
#endif
    }
    __stcs((float4*)(tensor + (i64)at * (is_fp32 ? 4 : 2)),
           float4{words[0], words[1], words[2], words[3]});
#endif
  } else if (is_fp32) {
    store_floats((WS_GLOBAL float*)tensor + at, values, VECTOR);
  } else {
    store_elements((WS_GLOBAL Element*)tensor + at, values, VECTOR);
  }
}

#endif
