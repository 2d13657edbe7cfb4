// How each target's matrix cores add up products, after Microsoft's bit-exact model, MMA-Sim. Each
// struct adds a group of kGroup products to kWidth neighbouring sums of one row.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "sim/core/simd.hpp"

namespace warpsmith::sim::amdgpu {

constexpr int kWidth = 16;

// `a` is the row's factors, and b[k] the kth factors of the columns. Where a sum wants them, the
// powers of two of the factors' exponents lie kToPowers further.
template <class Value, int kCount>
struct Factors {
  std::array<const Value*, kCount> a;
  std::array<const Value*, kCount> b;
};
constexpr int kToPowers = 8 * 64;

// Its magnitude, without its fraction.
template <class Real>
Real power_of(Real x) {
  using Word = std::conditional_t<sizeof(Real) == 4, u32, u64>;
  return std::bit_cast<Real>(std::bit_cast<Word>(x) &
                             std::bit_cast<Word>(std::numeric_limits<Real>::infinity()));
}

// Of a power of two.
template <class Real>
Real inverse_of(Real power) {
  using Word = std::conditional_t<sizeof(Real) == 4, u32, u64>;
  return std::bit_cast<Real>(2 * std::bit_cast<Word>(Real{1}) - std::bit_cast<Word>(power));
}

// fp32, fp64 and the integers: one product after another.
template <class T>
struct Chained {
  using Value = T;
  using Sum = T;
  static constexpr int kGroup = 1;

  static void add(const Factors<T, 1>& f, T* __restrict sums) {
    for (int j = 0; j < kWidth; ++j) {
      if constexpr (std::is_integral_v<T>) {
        sums[j] += *f.a[0] * f.b[0][j];
      } else {
        sums[j] = std::fma(*f.a[0], f.b[0][j], sums[j]);
      }
    }
  }
};

// gfx908 rounds once for a group and its addend. Here they are summed in fp64, which is exact
// unless they span more than 53 bits.
template <int kCount>
struct Exact {
  using Value = double;
  using Sum = float;
  static constexpr int kGroup = kCount;

  static void add(const Factors<double, kCount>& f, float* __restrict sums) {
    for (int j = 0; j < kWidth; ++j) {
      double sum = *f.a[0] * f.b[0][j];
      for (int k = 1; k < kCount; ++k) sum = std::fma(*f.a[k], f.b[k][j], sum);
      sums[j] = static_cast<float>(sum + sums[j]);
    }
  }
};

// gfx90a adds in pairs in fp32, and flushes every subnormal. Products of fp16 cannot become one.
template <int kCount, bool kMayUnderflow>
struct Pairwise {
  using Value = float;
  using Sum = float;
  static constexpr int kGroup = kCount;
  static constexpr bool kFlushesInputs = true;

  static float flushed(float x) {
    return kMayUnderflow && std::abs(x) < std::numeric_limits<float>::min() ? std::copysign(0.0F, x)
                                                                            : x;
  }
  static void add(const Factors<float, kCount>& f, float* __restrict sums) {
    for (int j = 0; j < kWidth; ++j) {
      const auto pair = [&](int k) {
        return flushed(flushed(*f.a[k] * f.b[k][j]) + flushed(*f.a[k + 1] * f.b[k + 1][j]));
      };
      float sum = pair(0);
      if constexpr (kCount == 4) sum = flushed(sum + pair(2));
      sums[j] = flushed(sums[j] + sum);
    }
  }
};

// gfx942 cuts each product 24 bits below the largest exponent of its group, and then rounds down
// where it aligns their sum with the addend. For 8-bit types the even and odd products are groups
// of their own.
template <class Real, int kCount, bool kInterleaved = false>
struct Truncated {
  using Value = Real;
  using Sum = float;
  static constexpr int kGroup = kCount;
  static constexpr bool kNeedsPowers = true;

  // Less than any product's power, and still fit to divide by.
  static constexpr Real kNoPower = sizeof(Real) == 4 ? 0x1p-96 : 0x1p-512;

  // Each sum is in units of 2^-24 of its power.
  static void sum_every(const Factors<Real, kCount>& f, int first, int step,
                        Real* __restrict powers, s32* __restrict sums) {
    for (int j = 0; j < kWidth; ++j) {
      Real power = kNoPower;
      for (int k = first; k < kCount; k += step)
        power = std::max(power, f.a[k][kToPowers] * f.b[k][kToPowers + j]);
      const Real scale = inverse_of(power) * (1 << 24);
      s32 units = 0;
      for (int k = first; k < kCount; k += step)
        units += static_cast<s32>(*f.a[k] * f.b[k][j] * scale);
      powers[j] = power;
      sums[j] = units;
    }
  }

  static void sum_products(const Factors<Real, kCount>& f, Real* __restrict powers,
                           s32* __restrict units) {
    sum_every(f, 0, kInterleaved ? 2 : 1, powers, units);
    if constexpr (kInterleaved) {
      Real odd_powers[kWidth];
      s32 odd_units[kWidth];
      sum_every(f, 1, 2, odd_powers, odd_units);
      for (int j = 0; j < kWidth; ++j) {
        const Real power = std::max(powers[j], odd_powers[j]);
        const auto aligned = [&](double own, s32 count) {
          return static_cast<s32>(std::floor(own * inverse_of(power) * count));
        };
        units[j] = aligned(powers[j], units[j]) + aligned(odd_powers[j], odd_units[j]);
        powers[j] = power;
      }
    }
  }

  // The same as below, for the small range of fp16's products, in 32-bit arithmetic: a sum is whole
  // units of 2^-24 of its power, and 256ths of one.
  static void add_in_words(const float* powers, const s32* units, int count,
                           float* __restrict sums) {
    for (int j = 0; j < count; ++j) {
      const float addend = sums[j];
      const s32 power =
          std::max(std::bit_cast<s32>(powers[j]), std::bit_cast<s32>(power_of(addend)));
      const s32 lower = (power - std::bit_cast<s32>(powers[j])) >> 23;
      // All ones unless the addend stays as it is. Masks, since branches would not vectorise.
      const s32 changes = -static_cast<s32>((powers[j] != kNoPower) & (lower < 64));
      const auto used = std::bit_cast<float>(std::bit_cast<s32>(addend) & changes);
      const float scaled = used * inverse_of(std::bit_cast<float>(power - (24 << 23)));
      // A negative addend may have underflowed.
      const s32 kept =
          static_cast<s32>(std::floor(scaled)) | -static_cast<s32>((used < 0) & (scaled == 0));
      const s32 whole = kept + (units[j] >> (lower < 31 ? lower : 31));
      const s32 past = lower > 8 ? lower - 8 : 0;
      const s32 fraction = units[j] >> (past < 31 ? past : 31) << (past + 8 - lower) & 255;
      // 32 bits of the sum are kept.
      const s32 step =
          static_cast<s32>(power_of(static_cast<float>((whole ^ whole >> 31) >> 23 | 1)));
      const float rounded = static_cast<float>(whole >> 8) * 0x1p16F +
                            static_cast<float>((whole & 255) << 8 | (fraction & -step));
      const float sum = rounded * std::bit_cast<float>((power - (32 << 23)) & changes);
      sums[j] = sum + std::bit_cast<float>(std::bit_cast<s32>(addend) & ~changes);
    }
  }

  // A loop of its own over a whole result, since each sum is a long chain.
  static void add_products(const Real* powers, const s32* units, int count,
                           float* __restrict sums) {
    if constexpr (std::is_same_v<Real, float> && !kInterleaved)
      return add_in_words(powers, units, count, sums);
    constexpr double kLeast = std::numeric_limits<float>::min();
    for (int j = 0; j < count; ++j) {
      const double addend = sums[j];
      const double own_power = std::max(power_of(addend), kLeast);
      const double dot_power = powers[j] == kNoPower ? 0 : powers[j];
      const double power = std::max(dot_power, own_power);
      const double inverse = inverse_of(power);
      const double dot = std::floor(units[j] * (dot_power * 0x1p8) * inverse);
      const double kept =
          kInterleaved && own_power * 0x1p25 < power ? 0 : std::floor(addend * 0x1p24 * inverse);
      const double sum = (dot + kept * 0x1p8) * (power * 0x1p-32);
      const double unit = std::max(power_of(sum), kLeast) * 0x1p-31;
      const auto result = static_cast<float>(std::floor(sum * inverse_of(unit)) * unit);
      sums[j] = std::abs(sums[j]) <= std::numeric_limits<float>::max() ? result : sums[j];
    }
  }
};

}  // namespace warpsmith::sim::amdgpu
