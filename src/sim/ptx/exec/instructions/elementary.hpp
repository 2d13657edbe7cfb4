// The functions of the special-function unit, in a form that vectorises. They are computed in
// double precision, so each result is within a rounding of the true one. Sine and cosine are so for
// arguments up to 2^20, far beyond those for which the instructions promise any accuracy.
#pragma once

#include <bit>
#include <cmath>
#include <numbers>

#include "sim/core/integers.hpp"

namespace warpsmith::sim::ptx {

// The sum of Term()(n) x^n, for n from kFirst to kLast.
template <int kLast, class Term, int kFirst = 0>
double series(double x) {
  constexpr double kCoefficient = Term()(kFirst);
  if constexpr (kFirst == kLast) {
    return kCoefficient;
  } else {
    return kCoefficient + x * series<kLast, Term, kFirst + 1>(x);
  }
}

struct ExponentialTerm {
  constexpr double operator()(int n) const { return n == 0 ? 1 : (*this)(n - 1) / n; }
};
struct SineTerm {
  constexpr double operator()(int n) const { return ExponentialTerm()(2 * n + 1); }
};
struct AreaTangentTerm {
  constexpr double operator()(int n) const { return 1.0 / (2 * n + 1); }
};

// Beyond the range of single precision, it stops growing or shrinking.
inline double power_of_two(float exponent) {
  constexpr double kRounder = 0x1.8p52 + 1023;  // Leaves a biased integer in the low bits.
  const double x = exponent > 160 ? 160 : exponent < -160 ? -160 : exponent;
  const double shifted = x + kRounder;
  const double rest = (x - (shifted - kRounder)) * std::numbers::ln2;
  return series<10, ExponentialTerm>(rest) *
         std::bit_cast<double>(std::bit_cast<u64>(shifted) << 52);
}

inline float binary_logarithm(float value) {
  constexpr u64 kFraction = (u64{1} << 52) - 1;
  constexpr u64 kRootOfHalf = std::bit_cast<u64>(std::numbers::sqrt2 / 2);
  const u64 above = std::bit_cast<u64>(double{value}) - kRootOfHalf;
  const double near_one = std::bit_cast<double>(kRootOfHalf + (above & kFraction));
  const double s = (near_one - 1) / (near_one + 1);
  const auto result =
      static_cast<float>((static_cast<s32>(above >> 32) >> 20) +
                         2 * std::numbers::log2e * s * series<7, AreaTangentTerm>(s * s));
  const float unusual = value == 0 ? -INFINITY : value > 0 ? INFINITY : NAN;
  return (value > 0) & (value < INFINITY) ? result : unusual;
}

// The sine of `angle` plus so many half turns.
inline float sine(float angle, double half_turns) {
  constexpr double kPiHigh = 0x1.921FB544p1;  // Its multiples are exact.
  constexpr double kPiLow = 0x1.0B4611A626331p-33;
  const double whole = std::rint(angle * std::numbers::inv_pi + half_turns);
  const double taken = whole - half_turns;
  const double rest = angle - taken * kPiHigh - taken * kPiLow;
  const double x = std::abs(rest) > 2 ? 0 : rest;
  const double result = x * series<8, SineTerm>(-x * x);
  const auto rounded = static_cast<float>(whole == 2 * std::rint(whole / 2) ? result : -result);
  return (angle == 0) & (half_turns == 0) ? angle : rounded;
}

inline float hyperbolic_tangent(float value) {
  const float size = std::abs(value);
  // A rounded exponent would cost accuracy, so e^2x comes from squaring.
  double power = series<10, ExponentialTerm>((size > 10 ? 10 : double{size}) / 32);
  for (int i = 0; i < 6; ++i) power *= power;
  const auto result = static_cast<float>((power - 1) / (power + 1));
  return size < 0x1p-12F ? value : std::copysign(result, value);
}

}  // namespace warpsmith::sim::ptx
