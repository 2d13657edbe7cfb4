// Functions of floats, by their C names. On NVIDIA GPUs the fast ones are one instruction each,
// good to 2 ulps, and treat subnormal numbers as 0.
#ifndef WARPSMITH_KERNEL_MATH_H
#define WARPSMITH_KERNEL_MATH_H

#include "kernel/element.h"

#if defined(__OPENCL_C_VERSION__)
#define erfcf erfc
#define erff erf
#define exp2f exp2
#define expf exp
#define expm1f expm1
#define fabsf fabs
#define fmaxf fmax
#define fminf fmin
#define log1pf log1p
#define log2f log2
#define logf log
#define powf pow
#define sqrtf sqrt
#define tanhf tanh
#endif

#define MINUS_INFINITY bits_float(0xFF800000u)

#if defined(__CUDA_ARCH__)
WS_FUNCTION float fast_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
WS_FUNCTION float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
// This one takes subnormal numbers too.
WS_FUNCTION float fast_inverse_root(float x) {
  asm("rsqrt.approx.f32 %0, %0;" : "+f"(x));
  return x;
}
// Near 1, its error is 2^-22 and not relative to the result.
WS_FUNCTION float fast_log2(float x) {
  asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
#else
WS_FUNCTION float fast_reciprocal(float x) { return 1.0f / x; }
WS_FUNCTION float fast_exp2(float x) { return exp2f(x); }
WS_FUNCTION float fast_inverse_root(float x) { return 1.0f / sqrtf(x); }
WS_FUNCTION float fast_log2(float x) { return log2f(x); }
#endif

// These two give a NaN if either is one.
WS_FUNCTION float larger(float a, float b) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return b > a || b != b ? b : a;
#endif
}

WS_FUNCTION float smaller(float a, float b) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return b < a || b != b ? b : a;
#endif
}

#endif
