// The epilogue in float64, with each element's share in the error bounds, for the host and for
// GPUs.
#ifndef WARPSMITH_MATMUL_CHECK_EPILOGUE_MODEL_H
#define WARPSMITH_MATMUL_CHECK_EPILOGUE_MODEL_H

#include "kernel/activation_params.h"
#include "matmul/epilogue_list.h"
#include "tune/numeric/tally.h"

#if defined(__OPENCL_C_VERSION__)
#define fmaf fma
#endif

WS_BEGIN_NAMESPACE(warpsmith::mm::model)

WS_USING_NAMESPACE(numeric)
WS_USING_NAMESPACE(kernel)

// A null operand is one that the epilogue lacks.
#define WS_MODEL_FIELD(index, name, option, shape, access) const WS_GLOBAL void* name;
typedef struct {
  WS_EPILOGUE_OPERANDS(WS_MODEL_FIELD)
  const WS_GLOBAL void* result;
} Operands;

typedef struct {
  View result;
  // By outer, channel, depth, height and width. Element i of the view lies at i / period % size.
  u64 sizes[5], periods[5];
  u64 images;  // 1, unless they are told apart.
  float alpha, beta, slope, epsilon;
  int activation;
  Type bias_type, norm_type;
  u64 has_late_residual;
} Finish;

WS_ANYWHERE u64 coordinate(const Finish* f, u64 index, int dim) {
  take_digit(&index, f->periods[dim]);
  return take_digit(&index, f->sizes[dim]);
}

// Which of the M * C moments, sums or coefficients an element belongs to.
WS_ANYWHERE u64 statistic_of(const Finish* f, u64 index) {
  return (f->images > 1 ? coordinate(f, index, 0) * f->sizes[1] : 0) + coordinate(f, index, 1);
}

WS_ANYWHERE bool mask_bit(const Finish* f, const WS_GLOBAL void* mask, u64 index) {
  u64 bit = coordinate(f, index, 0);
  for (int dim = 2; dim < 5; ++dim) bit = bit * f->sizes[dim] + coordinate(f, index, dim);
  bit = bit * f->sizes[1] + coordinate(f, index, 1);
  return ((const WS_GLOBAL u8*)mask)[bit / 8] >> bit % 8 & 1;
}

typedef struct {
  double value, slope;
} Activated;

WS_ANYWHERE Activated activated(int function, double x, double leak) {
  // Each of them but the ReLUs is a gate, or x times one.
  double gate = 1, gate_slope = 0;
  if (function == kActivationSigmoid || function == kActivationSilu) {
    gate = 1 / (1 + exp(-x)), gate_slope = gate * (1 - gate);
  } else if (function == kActivationHardSigmoid || function == kActivationHardSwish) {
    gate = fmin(fmax(x / 6 + 0.5, 0.0), 1.0), gate_slope = fabs(x) < 3 ? 1 / 6.0 : 0;
  } else if (function == kActivationGelu) {
    gate = erfc(-x / sqrt(2.0)) / 2, gate_slope = exp(-x * x / 2) * 0.3989422804014327;
  } else if (function == kActivationGeluTanh) {
    const double t = tanh(0.7978845608028654 * (x + 0.044715 * x * x * x));
    gate = (1 + t) / 2, gate_slope = (1 - t * t) / 2 * 0.7978845608028654 * (1 + 0.134145 * x * x);
  } else if (function != kActivationIdentity && x <= 0) {
    gate = function == kActivationLeakyRelu ? leak : 0;
  }
  const bool is_gate = function == kActivationSigmoid || function == kActivationHardSigmoid;
  Activated y = {is_gate ? gate : x * gate, is_gate ? gate_slope : gate + x * gate_slope};
  if (function == kActivationRelu6 && x >= 6) y.value = 6, y.slope = 0;
  return y;
}

// A number, the factor by which it carries an error in the sum, and the error that its own
// roundings may have added, in units of 2^-24.
typedef struct {
  double value, gain, slack;
} Tracked;

WS_ANYWHERE void add_term(Tracked* to, double term, int roundings) {
  to->slack += roundings * (fabs(to->value) + fabs(term));
  to->value += term;
}

WS_ANYWHERE Tracked activation_input(const Finish* f, const Operands* o, u64 index, double sum) {
  const Type type = f->result.type;
  const u64 offset = offset_of(&f->result, index), channel = coordinate(f, index, 1);
  Tracked x = {f->alpha * sum, fabsf(f->alpha), f->alpha != 1 ? fabs(f->alpha * sum) : 0};
  if (o->bias) add_term(&x, load(f->bias_type, o->bias, channel), 1);
  if (o->norm_mean) {
    const double a = (o->norm_scale ? load(f->norm_type, o->norm_scale, channel) : 1) /
                     sqrt((double)load(f->norm_type, o->norm_variance, channel) + f->epsilon);
    // Kernels apply `a` to the sum and to the rest apart, and OpenCL's roots and quotients are
    // rough.
    x.slack += 16 * fabs(f->alpha * sum);
    add_term(&x, -load(f->norm_type, o->norm_mean, channel), 16);
    x.value *= a, x.gain *= fabs(a), x.slack *= fabs(a);
    if (o->norm_bias) add_term(&x, load(f->norm_type, o->norm_bias, channel), 2);
  }
  if (o->residual && !f->has_late_residual) add_term(&x, load(type, o->residual, offset), 1);
  if (f->beta != 0) add_term(&x, (double)f->beta * load(type, o->result, offset), 2);
  return x;
}

// It is defined in fp32, so that a ReLU's gradient takes the side that its forward pass took.
WS_ANYWHERE float saved_input(const Finish* f, const Operands* o, u64 index) {
  const float saved = load(f->result.type, o->saved, offset_of(&f->result, index));
  if (!o->coefficients) return saved;
  const u64 row = f->images * f->sizes[1];
  const WS_GLOBAL float* own = (const WS_GLOBAL float*)o->coefficients + statistic_of(f, index);
  return fmaf(saved - own[0], own[row], own[2 * row]);
}

WS_ANYWHERE Tracked finished(const Finish* f, const Operands* o, u64 index, Tracked x) {
  const int function = f->activation;
  const bool is_exact = function == kActivationIdentity || function == kActivationRelu ||
                        function == kActivationRelu6;
  if (o->mask || o->saved) {
    const double at = o->mask ? (mask_bit(f, o->mask, index) ? 1 : -1) : saved_input(f, o, index);
    const double slope = activated(function, at, f->slope).slope;
    // 1 - sigmoid cancels in the derivatives of SiLU and of GELU's approximation.
    const int roundings = is_exact ? 0 : function == kActivationGeluTanh ? 128 : 32;
    const Tracked g = {x.value * slope, x.gain * fabs(slope),
                       x.slack * fabs(slope) + roundings * fabs(x.value)};
    return g;
  }
  const double most_slope =
      is_exact ? 1 : fmax(function == kActivationHardSwish ? 1.5 : 1.13, (double)fabsf(f->slope));
  const double value = activated(function, x.value, f->slope).value;
  const Tracked y = {value, x.gain * most_slope,
                     x.slack * most_slope + (is_exact ? 0 : 8 * fmax(fabs(x.value), fabs(value)))};
  return y;
}

// Replaces sums[index] with an Expected. `squares` and `inputs`, for the activation's input, may be
// null.
WS_ANYWHERE void finish_sum(const Finish* f, const Operands* o, u64 index, WS_GLOBAL double* sums,
                            const WS_GLOBAL float* squares, WS_GLOBAL Expected* inputs) {
  const double size = fmax(squares ? (double)sqrtf(squares[index]) : 0.0, fabs(sums[index]));
  const Tracked x = activation_input(f, o, index, sums[index]);
  Tracked y = finished(f, o, index, x);
  if (f->has_late_residual) {
    add_term(&y, load(f->result.type, o->residual, offset_of(&f->result, index)), 1);
  }
  if (inputs) inputs[index] = make_expected(x.value, x.gain * size, x.slack * 0x1p-24);
  ((WS_GLOBAL Expected*)sums)[index] = make_expected(y.value, y.gain * size, y.slack * 0x1p-24);
}

// Statistics are those of the result as a recipe wrote it. Each gets four totals: of its elements
// g, of g * (x - mean), and of the squares of both.
WS_CONSTANT(u64, kRun, 256);

WS_ANYWHERE u64 elements_of_statistic(const Finish* f) {
  return f->result.count / (f->images * f->sizes[1]);
}

WS_ANYWHERE u64 statistics_tasks(const Finish* f) {
  return f->images * f->sizes[1] * ((elements_of_statistic(f) + kRun - 1) / kRun);
}

// Adds up a run of elements, and returns the statistic that they are of.
WS_ANYWHERE u64 add_run(const Finish* f, const Operands* o, u64 task, double* totals) {
  const u64 channel = take_digit(&task, f->sizes[1]), image = take_digit(&task, f->images);
  const u64 statistic = image * f->sizes[1] + channel;
  const double mean = o->coefficients ? ((const WS_GLOBAL float*)o->coefficients)[statistic] : 0;
  for (u64 i = task * kRun; i < (task + 1) * kRun && i < elements_of_statistic(f); ++i) {
    u64 rest = i, index = channel * f->periods[1];
    for (int dim = 4; dim >= 2; --dim) index += take_digit(&rest, f->sizes[dim]) * f->periods[dim];
    const u64 offset = offset_of(&f->result, index + (image + rest) * f->periods[0]);
    const double g = load(f->result.type, o->result, offset);
    const double product = o->saved ? g * (load(f->result.type, o->saved, offset) - mean) : 0;
    totals[0] += g, totals[1] += product, totals[2] += g * g, totals[3] += product * product;
  }
  return statistic;
}

WS_END_NAMESPACE

#endif
