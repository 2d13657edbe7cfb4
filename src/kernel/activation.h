// The activations and their derivatives, for every kernel that applies one.
//
// A 16-bit result leaves less time for each element than the math library's functions take. Unless
// PRECISE_ACTIVATIONS is 1, the hardware's exponential and polynomials stand in for those. The
// polynomials are minimax fits for relative error, within half an ulp of fp32 on their ranges.
#ifndef WARPSMITH_KERNEL_ACTIVATION_H
#define WARPSMITH_KERNEL_ACTIVATION_H

#include "kernel/activation_params.h"
#include "kernel/math.h"

#ifndef PRECISE_ACTIVATIONS
#define PRECISE_ACTIVATIONS ELEMENT_IS_FP32
#endif

WS_USING_NAMESPACE(warpsmith::kernel)

// The coefficients start with the constant term.
WS_FUNCTION float polynomial(float x, const float* coefficients, int count) {
  float sum = coefficients[count - 1];
  WS_UNROLL for (int i = count - 2; i >= 0; --i) sum = multiply_add(sum, x, coefficients[i]);
  return sum;
}

WS_FUNCTION float sigmoid(float x) {
  return fast_reciprocal(1.0f + (PRECISE_ACTIVATIONS ? expf(-x) : fast_exp2(x * -1.44269504f)));
}

// exp(-x^2 / 2).
WS_FUNCTION float gaussian(float x) {
  return PRECISE_ACTIVATIONS ? expf(-0.5f * x * x) : fast_exp2(x * x * -0.72134752044448170f);
}

// From the tail, which keeps its precision on the left.
WS_FUNCTION float normal_cdf(float x) {
  if (PRECISE_ACTIVATIONS) return 0.5f * erfcf(x * -0.70710678118654752f);
#ifdef SHORT_NORMAL_CDF
  // A fit to the tail's logarithm, in two thirds of the time. It is within 2^-23 everywhere, but of
  // the tail itself only within 0.07% as far as 7.
  const float logarithm[] = {-1.0f,           -1.15111434f,     -0.459110618f,    -0.0528266057f,
                             0.00756420195f,  -0.000521212758f, -3.22371889e-05f, 8.86078578e-06f,
                             -4.75402175e-07f};
  const float tail = fast_exp2(polynomial(fabsf(x), logarithm, 9));
#else
  // The fit holds up to 13.5, where the Gaussian has underflowed.
  const float fit[] = {0.124663785f,   0.124781281f,  0.111625046f,  0.0912973285f, 0.0520550124f,
                       0.00392417656f, 0.0665665343f, -0.145337731f, 0.0890062228f, -0.0185816586f};
  const float t = fast_reciprocal(multiply_add(fabsf(x), 0.3125f, 1.0f));
  const float tail = gaussian(x) * t * polynomial(t, fit, 10);
#endif
  return x > 0.0f ? 1.0f - tail : tail;
}

// For x from 0 to 1, as 2 atanh(x / (2 + x)).
WS_FUNCTION float log_of_one_plus(float x) {
  if (PRECISE_ACTIVATIONS) return log1pf(x);
  const float fit[] = {2.0f, 0.66666317f, 0.400249094f, 0.279606044f, 0.281783253f};
  const float ratio = x * fast_reciprocal(2.0f + x);
  return ratio * polynomial(ratio * ratio, fit, 5);
}

// For x up to 0.
WS_FUNCTION float exp_minus_one(float x) {
  if (PRECISE_ACTIVATIONS) return expm1f(x);
  const float fit[] = {1.0f,          0.499999017f,   0.166650593f,
                       0.0415693521f, 0.00806245673f, 0.0010301338f};
  const float small = x * polynomial(x, fit, 6), large = fast_exp2(x * 1.44269504088896341f) - 1.0f;
  return x > -0.7f ? small : large;
}

WS_FUNCTION float clamped(float x, float least, float most) {
  return larger(smaller(x, most), least);
}

WS_FUNCTION float hard_sigmoid(float x) { return clamped(x + 3.0f, 0.0f, 6.0f) * (1.0f / 6.0f); }

// (1 + tanh(u)) / 2 is sigmoid(2 u), which keeps its precision on the left. This is that 2 u.
WS_FUNCTION float gelu_logit(float x) {
  return x * multiply_add(x * x, 0.0713548163f, 1.59576912f);
}

// `function` should be a constant, so that only its own case is compiled. A NaN stays one.
WS_FUNCTION float activate(int function, float x, ActivationParams p) {
  switch (function) {
    case kActivationSigmoid: return sigmoid(x);
    case kActivationTanh: return p.beta * tanhf(p.alpha * x);
    case kActivationRelu: return larger(x, 0.0f);
    case kActivationSoftplus: return fmaxf(x, 0.0f) + log_of_one_plus(expf(-fabsf(x)));
    case kActivationAbs: return fabsf(x);
    case kActivationPower: return powf(multiply_add(p.beta, x, p.alpha), p.gamma);
    case kActivationClippedRelu: return clamped(x, 0.0f, p.alpha);
    case kActivationLeakyRelu: return x > 0.0f ? x : p.alpha * x;
    case kActivationElu: return x > 0.0f ? x : p.alpha * exp_minus_one(x);
    case kActivationSilu: return x * sigmoid(x);
    case kActivationGelu: return x * normal_cdf(x);
    case kActivationGeluTanh: return x * sigmoid(gelu_logit(x));
    case kActivationRelu6: return clamped(x, 0.0f, 6.0f);
    case kActivationHardSigmoid: return hard_sigmoid(x);
    case kActivationHardSwish: return x * hard_sigmoid(x);
    case kActivationClamp: return clamped(x, p.alpha, p.beta);
    default: return x;
  }
}

// The ReLUs and the clamp have two slopes, so one bit holds all that their gradients need of x.
// This is that bit: whether the slope is 1. Corners and NaNs go as in PyTorch.
WS_FUNCTION bool activation_passes(int function, float x, ActivationParams p) {
  switch (function) {
    case kActivationRelu: return !(x <= 0.0f);
    case kActivationClippedRelu: return !(x <= 0.0f || x >= p.alpha);
    case kActivationLeakyRelu: return x > 0.0f;
    case kActivationRelu6: return !(x <= 0.0f || x >= 6.0f);
    case kActivationClamp: return !(x <= p.alpha || x >= p.beta);
    default: return true;
  }
}

WS_FUNCTION float masked_gradient(int function, bool passes, float dy, ActivationParams p) {
  return passes ? dy : (function == kActivationLeakyRelu ? p.alpha * dy : 0.0f);
}

// dy times the derivative at x.
WS_FUNCTION float activation_gradient(int function, float x, float dy, ActivationParams p) {
  switch (function) {
    case kActivationSigmoid: {
      const float small = sigmoid(-fabsf(x));
      return dy * small * (1.0f - small);
    }
    case kActivationTanh: {
      const float t = tanhf(p.alpha * x);
      return dy * (p.alpha * p.beta) * (1.0f - t * t);
    }
    case kActivationSoftplus: return dy * sigmoid(x);
    case kActivationAbs: return x == 0.0f ? 0.0f : (x < 0.0f ? -dy : dy);
    case kActivationPower:
      if (p.gamma == 0.0f) return 0.0f;
      return dy * (p.gamma * p.beta) * powf(multiply_add(p.beta, x, p.alpha), p.gamma - 1.0f);
    case kActivationElu: return x <= 0.0f ? dy * p.alpha * expf(x) : dy;
    case kActivationSilu: {
      const float s = sigmoid(x);
      return dy * s * (1.0f + x * (1.0f - s));
    }
    case kActivationGelu: return dy * (normal_cdf(x) + x * 0.39894228040143268f * gaussian(x));
    case kActivationGeluTanh: {
      const float s = sigmoid(gelu_logit(x));
      return dy * s * (1.0f + x * (1.0f - s) * multiply_add(x * x, 0.214064449f, 1.59576912f));
    }
    case kActivationHardSigmoid: return x > -3.0f && x < 3.0f ? dy * (1.0f / 6.0f) : 0.0f;
    case kActivationHardSwish:
      return x <= -3.0f ? 0.0f : (x < 3.0f ? dy * multiply_add(x, 1.0f / 3.0f, 0.5f) : dy);
    default: return masked_gradient(function, activation_passes(function, x, p), dy, p);
  }
}

#endif
