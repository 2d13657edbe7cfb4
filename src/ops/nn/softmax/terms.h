// Softmax's part of either frame (groups/params.h), or with LOG its logarithm's. The inputs are x,
// or y and dy.
#ifndef WARPSMITH_OPS_NN_SOFTMAX_TERMS_H
#define WARPSMITH_OPS_NN_SOFTMAX_TERMS_H

#include "ops/nn/common/vector.h"
#include "ops/nn/groups/params.h"

#define REDUCES 1
#define MAPS 1

// The 16-bit types leave half the time for each element. Rounding the product costs what rounding
// x - largest may cost in fp32, and for them that difference is nearly always exact.
WS_FUNCTION float exponential(float x) {
  return ELEMENT_IS_FP32 ? expf(x) : fast_exp2(x * 1.44269504088896341f);
}

typedef int Context;
typedef struct {
  float largest;
  float total;  // The sum, in the form that map_term() needs.
} Group;

WS_FUNCTION Group open_group(const Context* context, i64 at) {
  (void)context, (void)at;
  const Group group = {0.0f, 0.0f};
  return group;
}

// Forward, `a` is the sum of exp(x - b), and `b` the largest x. That starts finite, so that a
// masked element adds 0 and not NaN.
WS_FUNCTION Summary empty_summary() {
  const Summary empty = {0.0f, -0x1.fffffep127f};
  return empty;
}

WS_FUNCTION Summary merge(Summary s, Summary other) {
  if (BACKWARD) {
    s.a += other.a;
  } else {
    const float ratio = exponential(-fabsf(other.b - s.b));
    s.a = other.b > s.b ? multiply_add(s.a, ratio, other.a) : multiply_add(other.a, ratio, s.a);
    s.b = fmaxf(s.b, other.b);
  }
  return s;
}

WS_FUNCTION Summary add_term(Summary s, float first, float dy) {
  const Summary term = {BACKWARD ? (LOG ? dy : first * dy) : 1.0f, first};
  return merge(s, term);
}

WS_FUNCTION void conclude(const Context* context, Group* group, Summary s) {
  (void)context;
  // An infinite x makes its whole group NaN.
  const float sum = BACKWARD ? s.a : multiply_add(s.b, 0.0f, s.a);
  group->largest = s.b;
  group->total = BACKWARD ? sum : (LOG ? logf(sum) : 1.0f / sum);
}

WS_FUNCTION void record(const Context* context, Summary s, i64 at) {
  (void)context, (void)s, (void)at;
}

WS_FUNCTION float map_term(const Group* group, float first, float dy) {
  if (BACKWARD) return LOG ? dy - expf(first) * group->total : first * (dy - group->total);
  const float shifted = first - group->largest;
  return LOG ? shifted - group->total : exponential(shifted) * group->total;
}

#endif
