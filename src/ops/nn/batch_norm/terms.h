// Batch norm's part of either frame (groups/params.h): training, with REDUCES=0 inference, and with
// BACKWARD the gradients.
#ifndef WARPSMITH_OPS_NN_BATCH_NORM_TERMS_H
#define WARPSMITH_OPS_NN_BATCH_NORM_TERMS_H

#include "ops/nn/common/vector.h"
#include "ops/nn/groups/params.h"

#define MAPS 1
#define COUNTS_TERMS (!BACKWARD)

// The operands after the tensors, in their order. Those that a pass lacks may point anywhere.
enum { kScale, kBias, kMean, kVariance, kInverseStd = 3, kRunningMean, kRunningVariance };
enum { kSavedMean = 1, kSavedInverseStd, kScaleGradient, kBiasGradient };

typedef struct {
  WS_GLOBAL float* of[6];
  float count, epsilon, momentum;
} Context;

#define CONTEXT_PARAMETERS                                                            \
  WS_GLOBAL float *p0, WS_GLOBAL float *p1, WS_GLOBAL float *p2, WS_GLOBAL float *p3, \
      WS_GLOBAL float *p4, WS_GLOBAL float *p5, float count, float epsilon, float momentum
#define CONTEXT {{p0, p1, p2, p3, p4, p5}, count, epsilon, momentum}

// Forward, y = (x - mean) * factor + offset.
// Backward, dx = (dy - offset - (x - mean) * slope) * factor.
// Until conclude(), `factor` is the scale, and `slope` the given variance or inverse_std.
typedef struct {
  float mean, factor, offset, slope;
} Group;

WS_FUNCTION Group open_group(const Context* context, i64 at) {
  Group group = {0.0f, context->of[kScale][at], 0.0f, 0.0f};
  if (BACKWARD) {
    group.mean = context->of[kSavedMean][at];
    group.slope = context->of[kSavedInverseStd][at];
    return group;
  }
  group.offset = context->of[kBias][at];
  if (!REDUCES) {
    group.mean = context->of[kMean][at];
    group.slope = context->of[kVariance][at];
  }
  return group;
}

// Forward: the mean, the sum of squared distances from it, and the count. Unlike sums of x and of
// its square, these keep their precision when the mean is large (Welford's method).
// Backward: the sums of dy and of dy * (x - mean).
WS_FUNCTION Summary empty_summary() {
  const Summary empty = {0.0f, 0.0f, 0.0f};
  return empty;
}

WS_FUNCTION Summary add_term(Summary s, const Group* group, float x, float dy, float count) {
  if (BACKWARD) {
    s.a += dy;
    s.b = multiply_add(dy, x - group->mean, s.b);
  } else {
    const float distance = x - s.a;
    s.a = multiply_add(distance, fast_reciprocal(count), s.a);
    s.b = multiply_add(distance, x - s.a, s.b);
    s.c = count;
  }
  return s;
}

WS_FUNCTION Summary merge(Summary s, Summary other) {
  if (BACKWARD) {
    s.a += other.a;
    s.b += other.b;
  } else {
    const float distance = other.a - s.a;
    const float share = s.c == 0.0f ? 1.0f : other.c * fast_reciprocal(s.c + other.c);
    const float shift = distance * share;
    s.a += shift;
    s.b += multiply_add(shift * s.c, distance, other.b);
    s.c += other.c;
  }
  return s;
}

WS_FUNCTION float inverse_std_of(const Context* context, float variance) {
  return 1.0f / sqrtf(variance + context->epsilon);
}

WS_FUNCTION void conclude(const Context* context, Group* group, Summary s) {
  if (BACKWARD) {
    const float inverse_std = group->slope;
    group->factor *= inverse_std;
    group->offset = s.a / context->count;
    group->slope = s.b * inverse_std * inverse_std / context->count;
  } else {
    if (REDUCES) group->mean = s.a;
    group->factor *= inverse_std_of(context, REDUCES ? s.b / context->count : group->slope);
  }
}

#if defined(__CUDA_ARCH__)
// So that recording need not wait for a trip to memory.
WS_FUNCTION void prepare_record(const Context* context, i64 at) {
  if (BACKWARD || context->momentum == 0.0f) return;
  asm volatile("prefetch.global.L2 [%0];" ::"l"(context->of[kRunningMean] + at));
  asm volatile("prefetch.global.L2 [%0];" ::"l"(context->of[kRunningVariance] + at));
}
#endif

WS_FUNCTION void record(const Context* context, Summary s, i64 at) {
  if (BACKWARD) {
    context->of[kScaleGradient][at] = s.b * context->of[kSavedInverseStd][at];
    context->of[kBiasGradient][at] = s.a;
    return;
  }
  if (context->momentum != 0.0f) {
    const float kept = 1.0f - context->momentum;
    const float mean = kept * context->of[kRunningMean][at];
    const float variance = kept * context->of[kRunningVariance][at];
    context->of[kRunningMean][at] = multiply_add(context->momentum, s.a, mean);
    context->of[kRunningVariance][at] =
        multiply_add(context->momentum, s.b / fmaxf(context->count - 1.0f, 1.0f), variance);
  }
  context->of[kMean][at] = s.a;
  context->of[kInverseStd][at] = inverse_std_of(context, s.b / context->count);
}

WS_FUNCTION float map_term(const Group* group, float x, float dy) {
  const float centred = x - group->mean;
  return BACKWARD ? (dy - group->offset - centred * group->slope) * group->factor
                  : multiply_add(centred, group->factor, group->offset);
}

#endif
