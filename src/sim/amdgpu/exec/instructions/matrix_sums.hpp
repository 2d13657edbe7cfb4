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

  struct Group {
    Real power[kWidth];
    s32 units[kWidth];  // Of 2^-24 of the power.
  };

  static void sum_group(const Factors<Real, kCount>& f, int first, Group& __restrict group) {
    constexpr int kStep = kInterleaved ? 2 : 1;
    for (int j = 0; j < kWidth; ++j) {
      // Less than any product's, and still fit to divide by.
      Real power = sizeof(Real) == 4 ? 0x1p-96 : 0x1p-512;
      for (int k = first; k < kCount; k += kStep)
        power = std::max(power, f.a[k][kToPowers] * f.b[k][kToPowers + j]);
      const Real scale = inverse_of(power) * (1 << 24);
      s32 units = 0;
      for (int k = first; k < kCount; k += kStep)
        units += static_cast<s32>(*f.a[k] * f.b[k][j] * scale);
      group.power[j] = power;
      group.units[j] = units;
    }
  }

  static void add(const Factors<Real, kCount>& f, float* __restrict sums) {
    Group group;
    sum_group(f, 0, group);
    if constexpr (kInterleaved) {
      Group odd;
      sum_group(f, 1, odd);
      for (int j = 0; j < kWidth; ++j) {
        const Real power = std::max(group.power[j], odd.power[j]);
        const auto aligned = [&](const Group& part) {
          return static_cast<s32>(
              std::floor(double{part.power[j]} * inverse_of(power) * part.units[j]));
        };
        group.units[j] = aligned(group) + aligned(odd);
        group.power[j] = power;
      }
    }
    constexpr double kLeast = std::numeric_limits<float>::min();
    for (int j = 0; j < kWidth; ++j) {
      const double addend = sums[j];
      const double own_power = std::max(power_of(addend), kLeast);
      const double dot_power =
          sizeof(Real) == 4 && group.power[j] == 0x1p-96 ? kLeast : group.power[j];
      const double power = std::max(dot_power, own_power);
      const double inverse = inverse_of(power);
      const double dot = std::floor(group.units[j] * (dot_power * inverse * 0x1p8));
      const double kept =
          kInterleaved && own_power * 0x1p25 < power ? 0 : std::floor(addend * inverse * 0x1p24);
      const double sum = (dot + kept * 0x1p8) * power * 0x1p-32;
      const double unit = std::max(power_of(sum), kLeast) * 0x1p-31;
      const auto result = static_cast<float>(std::floor(sum * inverse_of(unit)) * unit);
      sums[j] = std::abs(sums[j]) <= std::numeric_limits<float>::max() ? result : sums[j];
    }
  }
};

}  // namespace warpsmith::sim::amdgpu
