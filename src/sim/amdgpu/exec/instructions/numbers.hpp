// The corner cases that several vector instructions share.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "sim/amdgpu/exec/instructions/lanewise.hpp"

namespace warpsmith::sim::amdgpu {

template <class T>
T saturated(s64 value) {
  return static_cast<T>(
      std::clamp<s64>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

// Toward zero, saturating; 0 for a NaN.
template <class T, class Real>
T truncated(Real value) {
  constexpr T kMost = std::numeric_limits<T>::max();
  constexpr T kLeast = std::numeric_limits<T>::min();
  const bool is_inside = value > static_cast<Real>(kLeast) && value < static_cast<Real>(kMost);
  const auto inside = static_cast<T>(is_inside ? value : 0);
  return value >= static_cast<Real>(kMost)    ? kMost
         : value <= static_cast<Real>(kLeast) ? kLeast
                                              : inside;
}

// A number wins over a NaN, and -0 is less than +0.
template <class T>
T smaller(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return a < b ? a : b;
  } else {
    return a < b || std::isnan(b) || (a == b && std::copysign(T{1}, a) < 0) ? a : b;
  }
}
template <class T>
T larger(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return a > b ? a : b;
  } else {
    return a > b || std::isnan(b) || (a == b && std::copysign(T{1}, a) > 0) ? a : b;
  }
}
template <class T>
T median(T a, T b, T c) {
  if constexpr (!std::is_integral_v<T>) {
    if (std::isnan(a) || std::isnan(b) || std::isnan(c)) return smaller(smaller(a, b), c);
  }
  return larger(smaller(a, b), smaller(larger(a, b), c));
}

// Rounded once. The sum is exact in fp64 unless one term is too small to matter, and rounding it to
// an odd fp32 keeps what the last rounding needs.
inline Half fused_half(float a, float b, float c) {
  const double sum = double{a} * b + c;
  const auto near = static_cast<float>(sum);
  u32 bits = std::bit_cast<u32>(near);
  if (near != sum && bits % 2 == 0 && near == near) bits += std::abs(sum) > std::abs(near) ? 1 : -1;
  return std::bit_cast<float>(bits);
}

// The 8-bit types of gfx942, which have no infinity or -0: e4m3 with 3 bits of fraction, e5m2
// with 2.
inline float fp8_to_float(u32 bits, int fraction_bits) {
  const int bias = 1 << (6 - fraction_bits);
  const int exponent = static_cast<int>(bits & 0x7F) >> fraction_bits;
  const u32 one = 1U << fraction_bits;
  const auto significand = static_cast<float>(bits % one + (exponent != 0 ? one : 0));
  const float magnitude =
      significand *
      std::bit_cast<float>((127 + std::max(exponent, 1) - bias - fraction_bits) << 23);
  return (bits & 0xFF) == 0x80 ? std::numeric_limits<float>::quiet_NaN()
         : (bits & 0x80) != 0  ? -magnitude
                               : magnitude;
}

}  // namespace warpsmith::sim::amdgpu
