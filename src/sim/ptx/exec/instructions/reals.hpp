// The GPU's floating-point conventions, shared by the instructions that need them.
#pragma once

#include <bit>
#include <cmath>
#include <limits>

#include "core/half.hpp"
#include "sim/ptx/decode/decoder.hpp"

namespace warpsmith::sim::ptx {

// Single precision has one NaN; double precision passes its input's on.
inline float canonical(float value) {
  return value == value ? value : std::bit_cast<float>(0x7FFFFFFFU);  // NOLINT: false for NaN
}
inline double canonical(double value) { return value; }

// `result`, unless `input` is a double-precision NaN, which then takes precedence over any other.
inline float favouring(float /*input*/, float result) { return canonical(result); }
inline double favouring(double input, double result) {
  return std::isnan(input) ? input + input : result;
}

template <class T>
T flush_subnormal(T value) {
  return std::abs(value) < std::numeric_limits<T>::min() ? std::copysign(T{0}, value) : value;
}

// NaN gives way to a number, and -0 is less than +0.
template <bool kLargest, class T>
T extreme(T a, T b) {
  using Bits = std::conditional_t<sizeof(T) == 4, u32, u64>;
  const Bits x = std::bit_cast<Bits>(a);
  const Bits y = std::bit_cast<Bits>(b);
  const T tie = std::bit_cast<T>(kLargest ? x & y : x | y);
  const T other = (kLargest ? a > b : a < b) | std::isnan(b) ? a : b;
  const T best = a == b ? tie : other;
  return std::isnan(best) ? favouring(b, best) : best;
}

// These give core/half.hpp's results without branches or subnormal arithmetic, so that they
// vectorise. They take and give a half in the low 16 bits of a word.
struct Fp16 {
  static float widen(u32 half) {
    const u32 shifted = (half & 0x7FFF) << 13;
    const u32 exponent = shifted & 0x0F800000;
    const u32 normal = shifted + (exponent == 0x0F800000 ? 0x70000000 : 0x38000000);
    const u32 tiny = std::bit_cast<u32>(std::bit_cast<float>(shifted + 0x38800000) - 0x1p-14F);
    return std::bit_cast<float>((half & 0x8000) << 16 | (exponent == 0 ? tiny : normal));
  }
  static u32 narrow(float value) {
    const u32 bits = std::bit_cast<u32>(value);
    const u32 magnitude = bits & 0x7FFFFFFF;
    const u32 tiny = std::bit_cast<u32>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3F000000;
    const u32 normal = (magnitude - 0x38000000 + 0xFFF + (magnitude >> 13 & 1)) >> 13;
    const u32 rounded = magnitude < 0x38800000 ? tiny : normal < 0x7C00 ? normal : 0x7C00;
    return magnitude > 0x7F800000 ? 0x7FFF : rounded | (bits >> 16 & 0x8000);
  }
};

struct Bf16 {
  static float widen(u32 half) { return std::bit_cast<float>(half << 16); }
  static u32 narrow(float value) {
    const u32 bits = std::bit_cast<u32>(value);
    return (bits & 0x7FFFFFFF) > 0x7F800000 ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  }
};

constexpr bool is_bfloat(Type type) { return type == Type::kBf16 || type == Type::kBf16x2; }

template <class Pick>
Handler by_half(Type type, Pick pick) {
  return is_bfloat(type) ? pick(Bf16{}) : pick(Fp16{});
}

// To nearest, ties to even, as cvt.rn.tf32.f32 and TMA do it.
inline u32 round_to_tf32(u32 bits) {
  if ((bits & 0x7FFFFFFF) > 0x7F800000) return 0x7FFFE000;
  return (bits + 0xFFF + (bits >> 13 & 1)) & 0xFFFFE000;
}

// An operand with its subnormals flushed to zero, for .ftz.
Operand flushed(Decoder& decoder, Operand value, Type type);
Handler flush_handler(Type type);
Handler saturate_handler();  // Of a float, to between 0 and 1.
// The low or high half of a word, as a float.
Operand widened_half(Decoder& decoder, Operand pair, Type type, bool high);

}  // namespace warpsmith::sim::ptx
