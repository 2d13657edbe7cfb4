// The kinds of test data, as functions of an element's place, for the host and for kernels.
// The type is a run-time argument here, so one compilation serves them all.
#ifndef WARPSMITH_OPS_TOPK_CHECK_DATA_H
#define WARPSMITH_OPS_TOPK_CHECK_DATA_H

#include "ops/topk/layout.h"

typedef struct {
  u32 bits;
  u32 exponent_bits;  // 0 for an integer.
  u32 is_unsigned;
} Format;

// docs/selection.md describes each. For integers, -inf is the least value and NaN the greatest.
enum DataKind {
  kNormal,
  kEqual,
  kMasked,
  kLowBits,
  kAscending,
  kDescending,
  kPeriodic,
  kTies,
  kZeros,
  kNans,
  kRandomBits,
  kDataKindCount
};

typedef struct {
  Format format;
  u32 kind;
  u64 seed;
} DataSet;

TOPK_SHARED_FUNCTION u64 scramble(u64 z) {
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9UL;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBUL;
  return z ^ (z >> 31);
}

TOPK_SHARED_FUNCTION u64 sign_of(Format format) { return (u64)1 << (format.bits - 1); }

// The magnitude of infinity; past it lie the NaNs.
TOPK_SHARED_FUNCTION u64 infinity_of(Format format) {
  return sign_of(format) - (sign_of(format) >> format.exponent_bits);
}

// The bits of fixed / 2^28, rounded towards zero. An integer type's range stands for -8 to 8.
TOPK_SHARED_FUNCTION u64 encode_fixed(Format format, i32 fixed) {
  if (format.exponent_bits == 0) {
    return ((u64)(u32)fixed << 32 >> (64 - format.bits)) ^
           (format.is_unsigned ? sign_of(format) : 0);
  }
  union {
    float real;
    u32 bits;
  } single;
  single.real = (float)fixed;
  const i32 exponent = (i32)(single.bits >> 23 & 0xFF) - 156 + (1 << (format.exponent_bits - 1));
  if (fixed == 0 || exponent <= 0) return 0;
  const u32 fraction_bits = format.bits - 1 - format.exponent_bits;
  return (fixed < 0 ? sign_of(format) : 0) | (u64)exponent << fraction_bits |
         (u64)single.bits << 41 >> (64 - fraction_bits);
}

// The sum of eight uniform numbers, which is close to normal.
TOPK_SHARED_FUNCTION u64 normal_bits(Format format, u64 random) {
  const u64 more = scramble(random);
  i32 sum = -4 * 65535;
  for (int shift = 0; shift < 64; shift += 16) {
    sum += (i32)(random >> shift & 0xFFFF) + (i32)(more >> shift & 0xFFFF);
  }
  const u64 noise = (random ^ more) >> 4;
  return encode_fixed(format, sum * 5016 + (i32)(noise & 0xFFF)) |
         (format.bits == 64 ? noise >> 32 : 0);
}

// From -4 to 4 as `place` goes from 0 to `length`.
TOPK_SHARED_FUNCTION u64 ramp_bits(Format format, i64 place, i64 length) {
  const u64 slope = ((u64)1 << 62) / (u64)length;
  return encode_fixed(format, (i32)((u64)place * slope >> 31) - (1 << 30));
}

// Bits above the format's width may be set.
TOPK_SHARED_FUNCTION u64 element_bits(DataSet data, const Layout* layout, u64 row, i64 index) {
  const Format format = data.format;
  const u64 random = scramble(scramble(data.seed + row) + (u64)index * 0x9E3779B97F4A7C15UL);
  const u64 sign = sign_of(format), random_sign = random & 1 ? sign : 0;
  const u64 least_integer = format.is_unsigned ? 0 : sign;
  const bool is_float = format.exponent_bits != 0;
  // What is rare fills about half of the result in an even row, and overfills it in an odd one.
  const u64 n = (u64)layout->n, k = (u64)layout->k;
  const bool is_rare = (random >> 8) % n < (row % 2 == 0 ? (k + 1) / 2 : k + n / 64);

  switch (data.kind) {
    case kEqual: return encode_fixed(format, 1 << 28);
    case kMasked:
      if (is_rare) break;
      return is_float ? sign | infinity_of(format) : least_integer;
    case kLowBits: return encode_fixed(format, 1 << 28) + (random >> (64 - format.bits / 4));
    case kAscending: return ramp_bits(format, index, layout->n);
    case kDescending: return ramp_bits(format, layout->n - 1 - index, layout->n);
    case kPeriodic: {
      const i64 period = (i64)1024 >> (row % 4 * 2);
      return ramp_bits(format, index & (period - 1), period);
    }
    case kTies:
      if (is_rare) break;
      return encode_fixed(format, ((i32)(random % 3) - 1) * (1 << 28));
    case kZeros:
      if (is_rare) break;
      return is_float ? random_sign : 0;
    case kNans:
      if (!is_rare) break;
      if (!is_float) return least_integer - 1;
      return random_sign | infinity_of(format) | (random >> 1 & 3) | (random >> 3 & 1) << 5;
    case kRandomBits: return random;
    default: break;
  }
  return normal_bits(format, scramble(random));
}

#endif
