// The arithmetic of all the norms, apart from how a kernel moves its data.
//
// ACTIVATION is a function's number. RESIDUAL, MASK and DRESIDUAL say that a pass has that operand,
// and FROZEN that the statistics are not those of x: evaluation mode.
#ifndef WARPSMITH_OPS_NN_NORM_KERNELS_FORMULAS_H
#define WARPSMITH_OPS_NN_NORM_KERNELS_FORMULAS_H

#define PRECISE_ACTIVATIONS (BACKWARD ? X_IS_FP32 || (DRESIDUAL && Y_IS_FP32) : Y_IS_FP32)

#ifndef NORMALIZES_RESIDUAL
#define NORMALIZES_RESIDUAL 0
#endif
#ifndef GATE
#define GATE 0
#endif
// A backward pass that only sums y in each plane: 1 for its mean, 2 times dy.
#ifndef SQUEEZE
#define SQUEEZE 0
#endif

#include "kernel/activation.h"
#include "ops/nn/norm/kernels/operands.h"

#if defined(__CUDA_ARCH__) || defined(__GFX9__)
#include "kernel/warp.cuh"
#define HAS_WARPS 1
#else
#define HAS_WARPS 0
#endif

#if BACKWARD
enum { kFindsStatistics = 0, kResultIsFp32 = X_IS_FP32 };
#else
enum { kFindsStatistics = !FROZEN, kResultIsFp32 = Y_IS_FP32 };
#endif

// Forward: the mean of `count` elements, and the sum of their squared distances from it. Unlike
// sums of x and of its square, these keep their precision when the mean is large.
// Backward: the sums of g and of g * (x - mean), where g is the gradient at the activation's input.
typedef struct {
  float first, second, count;
} Total;

WS_FUNCTION Total make_total(float first, float second, float count) {
  const Total total = {first, second, count};
  return total;
}

// Distances from an infinite mean would make it NaN, so they are then taken from 0.
WS_FUNCTION float finite_or_zero(float mean) { return mean - mean == 0.0f ? mean : 0.0f; }

WS_FUNCTION Total merged(Total total, Total other) {
  if (BACKWARD) return make_total(total.first + other.first, total.second + other.second, 0.0f);
  const float count = total.count + other.count,
              distance = other.first - finite_or_zero(total.first);
  const float share = total.count == 0.0f ? 1.0f : other.count * fast_reciprocal(count);
  const float shift = distance * share;
  return make_total(total.first + shift,
                    total.second + multiply_add(shift * total.count, distance, other.second),
                    count);
}

// A team is the threads whose ids are equal modulo `teams`, a power of two. Its first thread gets
// the result. Only its first `entries` threads have anything. `scratch` has room for every
// thread's.
WS_FUNCTION Total merged_in_team(Total own, u32 teams, u32 entries, WS_SHARED Total* scratch) {
  const u32 thread = thread_id(), end = min(entries, (u32)kLayerThreads) * teams;
  u32 gap = teams;
#if HAS_WARPS
  WS_UNROLL for (u32 flip = 1; flip < kWarpSize; flip *= 2) {
    if (flip < teams || flip >= end) continue;
    own = merged(own, make_total(from_partner(own.first, flip), from_partner(own.second, flip),
                                 from_partner(own.count, flip)));
  }
  gap = max(gap, kWarpSize);
#endif
  for (; gap < kLayerThreads && gap < end; gap *= 2) {
    const u32 place = thread & (2 * gap - teams);
    if (place == gap) scratch[thread] = own;
    block_barrier();
    if (place == 0) own = merged(own, scratch[thread + gap]);
  }
  block_barrier();
  return own;
}

typedef struct {
  float mean, inverse_std;
} Statistics;

WS_FUNCTION float inverse_std_of(const Norm* norm, float variance) {
  return fast_inverse_root(variance + norm->settings.epsilon);
}

// For a forward pass in training.
WS_FUNCTION Statistics statistics_of(const Norm* norm, Total total) {
  const bool is_centred = norm->settings.is_centred;
  const float variance = total.second * norm->settings.inverse_count;
  const Statistics statistics = {
      is_centred ? total.first : 0.0f,
      inverse_std_of(norm,
                     is_centred ? variance : multiply_add(total.first, total.first, variance))};
  return statistics;
}

// For every other pass, and for what follows the kernel that saved them.
WS_FUNCTION Statistics given_statistics(const Norm* norm, Index group) {
  const float spread = load_number(norm->spread, group, FP32_STATISTICS);
  const Statistics statistics = {
      norm->settings.is_centred ? load_number(norm->mean, group, FP32_STATISTICS) : 0.0f,
      FROZEN && norm->settings.is_given_variance ? inverse_std_of(norm, spread) : spread};
  return statistics;
}

WS_FUNCTION void save_statistics(const Norm* norm, Index group, Statistics statistics) {
  if (norm->settings.is_centred) store_number(norm->mean, group, statistics.mean, FP32_STATISTICS);
  store_number(norm->spread, group, statistics.inverse_std, FP32_STATISTICS);
}

typedef struct {
  float mean, variance;
} Running;

// A thread that `will_update` them may load them long before.
WS_FUNCTION Running running_statistics(const Norm* norm, Index group, bool will_update) {
  const bool is_there = will_update && norm->settings.writes_running;
  const Running running = {parameter_or(0.0f, is_there, norm->running_mean, group),
                           parameter_or(0.0f, is_there, norm->running_variance, group)};
  return running;
}

WS_FUNCTION void update_running_statistics(const Norm* norm, Index group, Running old,
                                           Total total) {
  if (!norm->settings.writes_running) return;
  const float momentum = norm->settings.momentum, kept = 1.0f - momentum;
  const float unbiased = total.second * fast_reciprocal(fmaxf(norm->settings.count - 1.0f, 1.0f));
  store_number(norm->first_update, group, multiply_add(momentum, total.first, kept * old.mean),
               FP32_PARAMETERS);
  store_number(norm->second_update, group, multiply_add(momentum, unbiased, kept * old.variance),
               FP32_PARAMETERS);
}

// The activation's input is (x - mean) * factor + shift + residual * slope, where a plain
// residual's slope is 1. dx is g * factor - (x - mean) * slope - offset.
typedef struct {
  float mean, factor, shift, slope, offset;
  float gate, pull;  // With GATE, y is times the gate, and dy becomes dy * gate + pull.
} Coefficients;

WS_FUNCTION Coefficients coefficients_of(Statistics statistics, float scale, float bias) {
  const Coefficients k = {
      statistics.mean, scale * statistics.inverse_std, bias, 0.0f, 0.0f, 0.0f, 0.0f};
  return k;
}

// The coefficients of the residual's own norm, and the gate's. `at` is one of the `count` channels
// of the totals, and `plane` counts channels over all images.
WS_FUNCTION Coefficients extras_at(const Norm* norm, u32 at, u32 count, Index plane) {
  Coefficients extras = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f};
  if (NORMALIZES_RESIDUAL) {
    extras.mean = norm->residual_coefficients[at];
    extras.factor = norm->residual_coefficients[(u64)count + at];
    extras.shift = norm->residual_coefficients[(u64)count * 2 + at];
  }
  if (GATE) extras.gate = norm->gate[plane];
  if (GATE && BACKWARD) extras.pull = norm->dmeans[plane];
  return extras;
}

WS_FUNCTION Coefficients with_extras(const Norm* norm, Coefficients k, Coefficients extras) {
  if (NORMALIZES_RESIDUAL) {
    k.slope = extras.factor;
    k.shift += multiply_add(-extras.mean, extras.factor, extras.shift);
  }
  k.gate = extras.gate, k.pull = extras.pull * norm->settings.inverse_plane;
  return k;
}

WS_FUNCTION void save_squeezed(const Norm* norm, Index plane, Total total) {
  store_number(norm->result, plane,
               SQUEEZE == 1 ? total.first * norm->settings.inverse_plane : total.first, true);
}

// `total` is the group's, of g times the scale.
WS_FUNCTION Coefficients with_group_gradient(const Norm* norm, Coefficients k, float inverse_std,
                                             Total total) {
  if (FROZEN) return k;
  const float share = inverse_std * norm->settings.inverse_count;
  k.slope = total.second * inverse_std * inverse_std * share;
  k.offset = norm->settings.is_centred ? total.first * share : 0.0f;
  return k;
}

WS_FUNCTION void save_coefficients(const Norm* norm, u32 at, u32 count, Coefficients k) {
  if (!norm->settings.writes_coefficients) return;
  const float planes[] = {k.mean, BACKWARD ? -k.slope : k.factor, BACKWARD ? -k.offset : k.shift,
                          BACKWARD ? k.factor : k.slope};
  WS_UNROLL for (u32 i = 0; i < 3 + (BACKWARD || NORMALIZES_RESIDUAL); ++i)
      norm->coefficients[(u64)count * i + at] = planes[i];
}

// `total.second` is of g * (x - mean) * inverse_std.
WS_FUNCTION void save_parameter_gradients(const Norm* norm, Index at, Total total) {
  if (norm->settings.writes_dscale)
    store_number(norm->first_update, at, total.second, FP32_PARAMETERS);
  if (norm->settings.writes_dbias)
    store_number(norm->second_update, at, total.first, FP32_PARAMETERS);
}

// What a pass reads of one vector's elements.
typedef struct {
  Vector x, dy, residual;
  u32 mask;  // Element i has bit i.
} Inputs;

// The mask's bits are `mask_step` apart. If that is 1, they lie within a byte.
WS_FUNCTION Inputs load_inputs(const Norm* norm, Offsets at, Offset mask_step, bool is_last_use) {
  Inputs in;
  in.x = load_vector(norm->x, at.of[kFirst], X_IS_FP32, is_last_use);
  if (BACKWARD && SQUEEZE != 1)
    in.dy = load_vector(norm->dy, at.of[kSecond], Y_IS_FP32, is_last_use);
  if (RESIDUAL) in.residual = load_vector(norm->residual, at.of[kResult], Y_IS_FP32, is_last_use);
  in.mask = 0;
  WS_UNROLL for (int i = 0; BACKWARD && MASK && i < VECTOR; ++i) {
    const Index bit = at.of[kParameter] + i * mask_step;
    if (mask_step != 1) in.mask |= (norm->mask[bit / 8] >> bit % 8 & 1) << i;
    if (mask_step == 1 && i == 0) in.mask = norm->mask[bit / 8] >> (VECTOR == 8 ? 0 : bit % 8);
  }
  return in;
}

WS_FUNCTION float centred(const Inputs* in, int i, Coefficients k) {
  return value_in(&in->x, i, X_IS_FP32) - k.mean;
}

WS_FUNCTION float activation_input(const Inputs* in, int i, Coefficients k) {
  const float normalized = multiply_add(centred(in, i, k), k.factor, k.shift);
  if (!RESIDUAL) return normalized;
  return multiply_add(value_in(&in->residual, i, Y_IS_FP32), NORMALIZES_RESIDUAL ? k.slope : 1.0f,
                      normalized);
}

// g, or in a squeeze the term that takes its place.
WS_FUNCTION float incoming_gradient(const Norm* norm, const Inputs* in, int i, Coefficients k) {
  const float given = SQUEEZE == 1 ? 1.0f : value_in(&in->dy, i, Y_IS_FP32);
  const float dy = GATE ? multiply_add(given, k.gate, k.pull) : given;
  const ActivationParams activation = norm->settings.activation;
  if (SQUEEZE) return dy * activate(ACTIVATION, activation_input(in, i, k), activation);
  return MASK ? masked_gradient(ACTIVATION, (in->mask >> i & 1) != 0, dy, activation)
              : activation_gradient(ACTIVATION, activation_input(in, i, k), dy, activation);
}

WS_FUNCTION float input_gradient(float g, float centred_x, Coefficients k) {
  return FROZEN ? g * k.factor
                : multiply_add(g, k.factor, -multiply_add(centred_x, k.slope, k.offset));
}

// Writes all that a pass makes of a vector's `elements`. Element i has the coefficients k[i *
// k_step]. Forward, a mask needs a vector of 8 channels.
WS_FUNCTION void finish_vector(const Norm* norm, const Inputs* in, Offsets at, u32 elements,
                               const Coefficients* k, int k_step) {
  float results[VECTOR], gradients[VECTOR];
  u32 mask = 0;
  WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
    const Coefficients own = k[i * k_step];
    if (BACKWARD) {
      gradients[i] = incoming_gradient(norm, in, i, own);
      results[i] = input_gradient(gradients[i], centred(in, i, own), own);
    } else {
      const float input = activation_input(in, i, own);
      results[i] =
          activate(ACTIVATION, input, norm->settings.activation) * (GATE ? own.gate : 1.0f);
      if (activation_passes(ACTIVATION, input, norm->settings.activation)) mask |= 1u << i;
    }
  }
  store_vector(norm->result, at.of[kResult], elements, results, kResultIsFp32);
  if (DRESIDUAL) store_vector(norm->second_result, at.of[kResult], elements, gradients, Y_IS_FP32);
  if (MASK && !BACKWARD) norm->mask[(Index)at.of[kParameter] / 8] = (u8)mask;
}

#endif
