// The vector unit's roots, exponentials and roundings, and the steps of a division. The hardware's
// approximations are within an ulp or so; these are as exact as the host's.
#include <numbers>

#include "core/error.hpp"
#include "sim/amdgpu/exec/instructions/numbers.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

template <class Real>
using Limits = std::numeric_limits<Real>;

// As stored: biased, and 0 for a subnormal.
int exponent_of(float x) { return static_cast<int>(std::bit_cast<u32>(x) >> 23 & 0xFF); }
int exponent_of(double x) { return static_cast<int>(std::bit_cast<u64>(x) >> 52 & 0x7FF); }

template <class Real>
constexpr int kDivisionScale = sizeof(Real) == 4 ? 64 : 128;

// Scales `own`, which is one of the other two, so that the steps of a division meet no subnormal.
// The flag says that the quotient has been scaled too.
template <class Real>
WithCarry<Real> scale_for_division(Real own, Real denominator, Real numerator) {
  constexpr int kScale = kDivisionScale<Real>;
  const auto scaled = [&](bool applies, int by) { return applies ? std::ldexp(own, by) : own; };
  const auto is_tiny = [](long double x) { return x != 0 && std::abs(x) < Limits<Real>::min(); };
  if (numerator == 0 || denominator == 0) return {Limits<Real>::quiet_NaN(), false};
  if (exponent_of(numerator) - exponent_of(denominator) >= (sizeof(Real) == 4 ? 96 : 768)) {
    return {scaled(own == denominator, kScale), true};
  }
  if (is_tiny(denominator)) return {scaled(true, kScale), false};
  const bool has_tiny_quotient = is_tiny(static_cast<long double>(numerator) / denominator);
  if (std::abs(denominator) > 1 / Limits<Real>::min()) {
    return {scaled(!has_tiny_quotient || own == denominator, -kScale), has_tiny_quotient};
  }
  if (has_tiny_quotient) return {scaled(own == numerator, kScale), true};
  return {
      scaled(exponent_of(numerator) <= Limits<Real>::digits - (sizeof(Real) == 4 ? 1 : 0), kScale),
      false};
}

// A scaled quotient is large if it was scaled down, and small if up.
template <class Real>
Real finish_quotient(Real a, Real b, Real quotient, bool was_scaled) {
  if (!was_scaled) return std::fma(a, b, quotient);
  const int scale = std::abs(quotient) >= 2 ? kDivisionScale<Real> : -kDivisionScale<Real>;
  if (scale > 0) return std::ldexp(std::fma(a, b, quotient), scale);
  return static_cast<Real>(std::ldexp(std::fma(static_cast<long double>(a), b, quotient), scale));
}

template <class Real>
Real fix_quotient(Real quotient, Real denominator, Real numerator) {
  const Real plain = numerator / denominator;
  // Every special case gives what IEEE's division does.
  if (plain == 0 || !std::isfinite(plain)) return plain;
  return std::copysign(quotient, plain);
}

// 53 bits of 2/pi, for the reduction of a large argument of a sine.
double segment_of_two_over_pi(double x, u32 segment) {
  static constexpr u64 kFraction[] = {
      0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041, 0xFE5163ABDEBBC561,
      0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E, 0xE88235F52EBB4484,
      0xE99C7026B45F7E41, 0x3991D639835339F4, 0x9C845F8BBDF9283B, 0x1FF897FFDE05980F,
      0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7, 0x4F463F669E5FEA2D, 0x7527BAC7EBE5F17B,
      0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB};
  constexpr int kKnownBits = 1201;
  const int shift = static_cast<int>(segment % 32) * 53 + std::max(0, exponent_of(x) - 1077);
  u64 bits = 0;
  for (int place = shift; place < shift + 53; ++place) {
    bits = bits << 1 | (place < kKnownBits ? kFraction[place / 64] >> (63 - place % 64) & 1 : 0);
  }
  return std::ldexp(static_cast<double>(bits), -53 - shift + (exponent_of(x) >= 1968 ? 128 : 0));
}

// Of an angle in turns, of which `phase` is added.
float sine_of_turns(float turns, double phase) {
  double reduced = std::remainder(std::remainder(double{turns}, 1.0) + phase, 1.0);
  if (std::abs(reduced) > 0.25) reduced = std::copysign(0.5, reduced) - reduced;
  return turns == 0 && phase == 0 ? turns
                                  : static_cast<float>(std::sin(2 * std::numbers::pi * reduced));
}

template <class Real>
Real mantissa_of(Real x) {
  int exponent = 0;
  return std::frexp(x, &exponent);
}
template <class Real>
int power_of(Real x) {
  int exponent = 0;
  std::frexp(x, &exponent);
  return std::isfinite(x) ? exponent : 0;
}

struct Numbers {
  int trunc, ceil, rndne, floor, fract, rcp, rsq, sqrt, frexp_mant, frexp_exp;
};

// T is an operand, and Real what it is computed in.
template <class T, class Real>
void add_common(Opcodes& o, const char* type, const Numbers& numbers) {
  using Exponent = std::conditional_t<sizeof(T) == 2, s16, s32>;
  const auto name = [&](const char* stem) { return fmt::format("v_{}_{}", stem, type); };
  const auto row = [&](int number, const char* stem, auto function) -> Opcode& {
    return add_plain(o, kVop1Base + number, name(stem), function);
  };
  row(numbers.trunc, "trunc", [](T a) -> T { return std::trunc(Real{a}); });
  row(numbers.ceil, "ceil", [](T a) -> T { return std::ceil(Real{a}); });
  row(numbers.rndne, "rndne", [](T a) -> T { return std::nearbyint(Real{a}); });
  row(numbers.floor, "floor", [](T a) -> T { return std::floor(Real{a}); });
  row(numbers.fract, "fract", [](T a) -> T {
    constexpr Real kMost = 1 - (sizeof(T) == 2 ? 0x1p-11F : Limits<Real>::epsilon() / 2);
    return std::min<Real>(a - std::floor(Real{a}), kMost);
  });
  row(numbers.rcp, "rcp", [](T a) -> T { return 1 / Real{a}; }).with(kFlushes);
  row(numbers.rsq, "rsq", [](T a) -> T {
    return static_cast<Real>(1 / std::sqrt(double{a}));
  }).with(kFlushes);
  row(numbers.sqrt, "sqrt", [](T a) -> T { return std::sqrt(Real{a}); }).with(kFlushes);
  row(numbers.frexp_mant, "frexp_mant", [](T a) -> T { return mantissa_of<Real>(a); });
  row(numbers.frexp_exp, sizeof(T) == 2 ? "frexp_exp_i16" : "frexp_exp_i32",
      [](T a) -> Exponent { return power_of<Real>(a); });
  constexpr int kLdexp = sizeof(T) == 2 ? kVop2Base + 51 : sizeof(T) == 4 ? 648 : 644;
  add_plain(o, kLdexp, name("ldexp"),
            [](T a, s32 by) -> T { return std::ldexp(Real{a}, static_cast<Exponent>(by)); });
}

// The numbers of exp, log and sin, which cos follows.
template <class T>
void add_transcendentals(Opcodes& o, const char* type, int exp, int log, int sin) {
  const auto name = [&](const char* stem) { return fmt::format("v_{}_{}", stem, type); };
  add_plain(o, kVop1Base + exp, name("exp"), [](T a) -> T {
    return std::exp2(float{a});
  }).with(kFlushes);
  add_plain(o, kVop1Base + log, name("log"), [](T a) -> T {
    return std::log2(float{a});
  }).with(kFlushes);
  add_plain(o, kVop1Base + sin, name("sin"), [](T a) -> T { return sine_of_turns(a, 0); });
  add_plain(o, kVop1Base + sin + 1, name("cos"), [](T a) -> T { return sine_of_turns(a, 0.25); });
}

template <class Real>
void add_division(Opcodes& o, const char* type, int next) {
  const auto name = [&](const char* stem) { return fmt::format("v_div_{}_{}", stem, type); };
  add_plain(o, 478 + next, name("fixup"),
            [](Real q, Real d, Real n) { return fix_quotient(q, d, n); });
  add_plain(o, 480 + next, name("scale"),
            [](Real own, Real d, Real n) { return scale_for_division(own, d, n); });
  add_plain(o, 482 + next, name("fmas"), [](Real a, Real b, Real q, Flag scaled) {
    return finish_quotient(a, b, q, scaled.is_set);
  }).with(kReadsVcc | kSeesSubnormals);
}

}  // namespace

void add_function_opcodes(Opcodes& o) {
  add_common<float, float>(o, "f32", {28, 29, 30, 31, 27, 34, 36, 39, 52, 51});
  add_common<double, double>(o, "f64", {23, 24, 25, 26, 50, 37, 38, 40, 49, 48});
  add_common<Half, float>(o, "f16", {70, 69, 71, 68, 72, 61, 63, 62, 66, 67});
  add_plain(o, kVop1Base + 35, "v_rcp_iflag_f32", [](float a) { return 1 / a; }).with(kFlushes);
  add_transcendentals<float>(o, "f32", 32, 33, 41);
  add_transcendentals<Half>(o, "f16", 65, 64, 73);
  add_division<float>(o, "f32", 0);
  add_division<double>(o, "f64", 1);
  const auto fix_half = [](Half q, Half d, Half n) -> Half { return fix_quotient<float>(q, d, n); };
  add_plain(o, 519, "v_div_fixup_f16", fix_half).with(kKeepsHalf);
  add_plain(o, 495, "v_div_fixup_legacy_f16", fix_half);
  add_plain(o, 658, "v_trig_preop_f64",
            [](double a, u32 segment) { return segment_of_two_over_pi(a, segment); });
  o.add(Table::kVector, kVop1Base + 75, "v_exp_legacy_f32");
  o.add(Table::kVector, kVop1Base + 76, "v_log_legacy_f32");
}

}  // namespace warpsmith::sim::amdgpu
