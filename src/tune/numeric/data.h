// Test data. Each value is a function of the seed and its place, so any thread can make any part.
#ifndef WARPSMITH_TUNE_NUMERIC_DATA_H
#define WARPSMITH_TUNE_NUMERIC_DATA_H

#include "tune/numeric/view.h"

WS_BEGIN_NAMESPACE(warpsmith::numeric)

typedef enum {
  kIntegers,   // From -scale to scale; a share of `density` is not 0.
  kNormal,     // Nearly normal, with full mantissas and a standard deviation of `scale`.
  kOneHot,     // 1 or -1 at one place in each cell, and 0 elsewhere.
  kNonFinite,  // A share of `density` becomes an infinity or a NaN, and the rest stays as it is.
} DataKind;

typedef struct {
  DataKind kind;
  u64 seed;
  float scale;
  float density;
  // kOneHot, by the view's dimensions: the size of a cell, and whether the hot place changes from
  // one cell to the next. Along the other dimensions hot places are exactly a cell apart.
  u64 cell[kMaxRank];
  u32 varies[kMaxRank];
} DataRule;

// The finaliser of SplitMix64.
WS_ANYWHERE u64 scramble(u64 seed, u64 value) {
  u64 bits = seed + (value + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

WS_ANYWHERE bool is_hot(const View* view, const DataRule* rule, u64 index) {
  u64 cell = rule->seed;
  u64 rest = index;
  for (int d = 0; d < view->rank; ++d) {
    u64 position = take_digit(&rest, view->size[d]);
    take_digit(&position, rule->cell[d]);
    if (rule->varies[d]) cell = scramble(cell, position);
  }
  for (int d = 0; d < view->rank; ++d) {
    const u64 hot = (scramble(cell, d) >> 32) * rule->cell[d] >> 32;
    u64 position = take_digit(&index, view->size[d]);
    if (take_digit(&position, rule->cell[d]) != hot) return false;
  }
  return true;
}

WS_ANYWHERE float uniform_part(u64 bits, int part) {
  return (float)(u32)(bits >> 21 * part & 0x1FFFFF) * 0x1p-21F;
}

// Values follow the offset, so that elements which overlap agree.
WS_ANYWHERE void fill_element(const View* view, const DataRule* rule, WS_GLOBAL void* base,
                              u64 index) {
  const u64 offset = offset_of(view, index);
  const u64 bits = scramble(rule->seed, offset);
  const float sign = bits >> 63 ? -1.0F : 1.0F;
  float value = 0;
  if (rule->kind == kNormal) {
    // Three uniform values have a variance of 1/4. The odd factor fills the low bits.
    value = (uniform_part(bits, 0) + uniform_part(bits, 1) + uniform_part(bits, 2) - 1.4999993F) *
            (1.9991237F * rule->scale);
  } else if (rule->kind == kIntegers) {
    if (uniform_part(bits, 0) < rule->density)
      value = sign * (1 + floorf(uniform_part(bits, 1) * rule->scale));
  } else if (rule->kind == kNonFinite) {
    // With more bits than a part has, as the share may be tiny.
    if ((float)(bits & 0xFFFFFFFFFF) * 0x1p-40F >= rule->density) return;
    value = bits >> 61 & 3 ? sign * bits_float(0x7F800000) : bits_float(0x7FFFFFFF);
  } else if (is_hot(view, rule, index)) {
    value = sign;
  }
  store(view->type, base, offset, value);
}

WS_END_NAMESPACE

#endif
