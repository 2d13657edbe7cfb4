// cvt. One general routine rounds any value to any format; the common cases have vector code.
#include <algorithm>
#include <limits>

#include "sim/ptx/exec/instructions/lanewise.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/instructions/plumbing.hpp"
#include "sim/ptx/exec/instructions/reals.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;

// Holds every 64-bit integer and every double.
using Exact = long double;

enum class Rounding : u8 { kNearest, kZero, kDown, kUp, kAway };

struct Conversion {
  Type to;
  Type from;
  Rounding rounding = Rounding::kNearest;
  bool to_integer : 1 = false;
  bool saturates : 1 = false;
  bool stays_finite : 1 = false;
  bool relu : 1 = false;
  u8 unused : 4 = 0;
};

struct Format {
  int exponent_bits;
  int fraction_bits;
  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  u64 sign() const { return u64{1} << (exponent_bits + fraction_bits); }
  u64 infinity() const { return sign() - (u64{1} << fraction_bits); }
  // e4m3 has no infinity, and one NaN.
  u64 largest() const { return exponent_bits == 4 ? sign() - 2 : infinity() - 1; }
};

Format format_of(Type type) {
  switch (type) {
    case kF64: return {11, 52};
    case kF32: return {8, 23};
    case kTf32: return {8, 10};
    case kBf16: return {8, 7};
    case kF16: return {5, 10};
    case kE5m2: return {5, 2};
    default: return {4, 3};
  }
}

Exact value_of(u64 bits, Type type) {
  if (!is_float(type))
    return is_signed(type) ? static_cast<Exact>(static_cast<s64>(bits)) : static_cast<Exact>(bits);
  const Format format = format_of(type);
  const u64 magnitude = bits & (format.sign() - 1);
  const auto exponent = static_cast<int>(magnitude >> format.fraction_bits);
  const u64 significand =
      magnitude - (static_cast<u64>(std::max(exponent - 1, 0)) << format.fraction_bits);
  Exact value = std::ldexp(static_cast<Exact>(significand),
                           std::max(exponent, 1) - format.bias() - format.fraction_bits);
  if (magnitude > format.largest()) value = magnitude == format.infinity() ? INFINITY : NAN;
  return (bits & format.sign()) != 0 ? -value : value;
}

Exact round_to_integer(Exact value, Rounding rounding) {
  switch (rounding) {
    case Rounding::kNearest: return std::rint(value);
    case Rounding::kZero: return std::trunc(value);
    case Rounding::kDown: return std::floor(value);
    case Rounding::kUp: return std::ceil(value);
    default: return std::round(value);
  }
}

u64 float_bits(Exact value, const Conversion& how) {
  const Format format = format_of(how.to);
  if (std::isnan(value)) return format.sign() - 1;
  const bool negative = std::signbit(value);
  u64 magnitude = format.sign();
  if (std::isfinite(value)) {
    const int exponent =
        std::max(value == 0 ? -format.bias() : std::ilogb(value), 1 - format.bias());
    const Exact units =
        round_to_integer(std::ldexp(value, format.fraction_bits - exponent), how.rounding);
    magnitude = (static_cast<u64>(exponent + format.bias() - 1) << format.fraction_bits) +
                static_cast<u64>(std::abs(units));
  }
  if (magnitude > format.largest()) {
    const bool inwards = how.rounding == Rounding::kZero ||
                         how.rounding == (negative ? Rounding::kUp : Rounding::kDown);
    magnitude = how.stays_finite || (inwards && std::isfinite(value)) ? format.largest()
                                                                      : format.infinity();
  }
  return magnitude | (negative ? format.sign() : 0);
}

u64 integer_bits(Exact value, const Conversion& how) {
  const int bits = 8 * static_cast<int>(size_of(how.to));
  const Exact half = std::ldexp(Exact{1}, bits - 1);
  if (std::isnan(value))
    value = how.from != kF64 && bits != 64 ? 0 : is_signed(how.to) ? -half : half;
  if (is_signed(how.to)) return static_cast<s64>(std::clamp(value, -half, half - 1));
  return static_cast<u64>(std::clamp(value, Exact{0}, 2 * half - 1));
}

// To or from double precision, a NaN keeps its sign and payload, and becomes quiet.
u64 carried_nan(u64 bits, const Conversion& how) {
  const Format from = format_of(how.from);
  const Format to = format_of(how.to);
  const u64 payload = bits << (64 - from.fraction_bits) | u64{1} << 63;
  return ((bits & from.sign()) != 0 ? to.sign() : 0) | to.infinity() |
         payload >> (64 - to.fraction_bits);
}

u64 convert(u64 bits, const Conversion& how) {
  Exact value = value_of(bits, how.from);
  if (how.to_integer) value = round_to_integer(value, how.rounding);
  if (!is_float(how.to)) return integer_bits(value, how);
  if (how.saturates) value = value > 0 ? std::min(value, Exact{1}) : 0;
  if (how.relu && value <= 0) value = 0;
  if (std::isnan(value) && (how.to == kF64 || how.from == kF64)) return carried_nan(bits, how);
  return float_bits(value, how) << (how.to == kTf32 ? 13 : 0);
}

Handler general_handler(const Conversion& how) {
  return by_width(how.to, [&]<class To>(To) {
    return by_integer(how.from, []<class From>(From) {
      return slow([](From bits, Mode mode) {
        return static_cast<To>(
            convert(static_cast<u64>(bits), std::bit_cast<Conversion>(mode.bits)));
      });
    });
  });
}

Handler widen_handler(Type type) {
  return by_half(type, []<class Half>(Half) {
    return fast([](u32 pair, Mode shift) {
      const float value = Half::widen(pair >> shift.bits);
      return std::is_same_v<Half, Bf16> ? value : canonical(value);
    });
  });
}

template <class T>
Handler rounding_handler(Rounding rounding) {
  switch (rounding) {
    case Rounding::kZero: return fast([](T a) { return favouring(a, std::trunc(a)); });
    case Rounding::kDown: return fast([](T a) { return favouring(a, std::floor(a)); });
    case Rounding::kUp: return fast([](T a) { return favouring(a, std::ceil(a)); });
    default: return fast([](T a) { return favouring(a, std::rint(a)); });
  }
}

// Toward zero, with the limits and the NaNs of integer_bits().
template <class To, class From>
To truncate(From value) {
  using Limits = std::numeric_limits<To>;
  constexpr auto kLeast = static_cast<From>(Limits::min());
  constexpr From kBeyond = static_cast<From>(To{1} << (Limits::digits - 1)) * 2;
  constexpr To kOfNan = sizeof(To) + sizeof(From) == 8 ? 0 : To{1} << (8 * sizeof(To) - 1);
  const bool is_inside = (value > kLeast) & (value < kBeyond);
  const auto inside = static_cast<To>(is_inside ? value : 0);
  const To outside = value > 0 ? Limits::max() : value <= 0 ? Limits::min() : kOfNan;
  return is_inside ? inside : outside;
}

// Null where there is no vector code.
Handler fast_handler(const Conversion& how) {
  const auto is = [&](Type to, Type from) { return how.to == to && how.from == from; };
  // This one works on the bits, even those of a NaN.
  if (is(kTf32, kF32) && how.rounding == Rounding::kAway) {
    return fast([](u32 a, Mode mode) {
      const auto is_finite = [](u32 bits) { return (bits & 0x7FFFFFFF) < 0x7F800000; };
      const u32 rounded = (is_finite(a) ? a + 0x1000 : a) & 0xFFFFE000;
      return mode.bits != 0 && !is_finite(rounded) ? rounded - 0x2000 : rounded;
    });
  }
  if (is(kF32, kF32) && how.saturates && !how.to_integer) return saturate_handler();
  if (how.saturates || how.stays_finite || how.relu) return nullptr;
  if (is(kF64, kF32)) return fast([](float a) { return double{a}; });
  if (how.to == kF32 && is_half(how.from)) return widen_handler(how.from);
  if (how.to_integer && (how.from == kF32 || how.from == kF64)) {
    return by_float(how.from, [&]<class From>(From) -> Handler {
      if (how.to == how.from) return rounding_handler<From>(how.rounding);
      if (is_float(how.to) || size_of(how.to) < 4 || how.rounding != Rounding::kZero)
        return nullptr;
      return by_integer(how.to,
                        []<class To>(To) { return fast([](From a) { return truncate<To>(a); }); });
    });
  }
  if (how.rounding != Rounding::kNearest || how.to_integer) return nullptr;
  if (is(kF32, kF32)) return fast([](float a) { return canonical(a); });
  if (is(kTf32, kF32)) return fast([](u32 a) { return round_to_tf32(a); });
  if (is(kF32, kF64)) return fast([](double a) { return static_cast<float>(a); });
  if (is_half(how.to) && how.from == kF32) {
    return by_half(how.to,
                   []<class Half>(Half) { return fast([](float a) { return Half::narrow(a); }); });
  }
  if (is_float(how.from) || (how.to != kF32 && how.to != kF64)) return nullptr;
  return by_float(how.to, [&]<class To>(To) {
    return by_integer(
        how.from, []<class From>(From) { return fast([](From a) { return static_cast<To>(a); }); });
  });
}

void emit_scalar(Decoder& d, Conversion how, Operand result, Operand value) {
  if (how.to_integer && !is_float(how.to) && (how.from == kF32 || how.from == kF64)) {
    how.saturates = false;  // It always does.
    if (const Rounding rounding = std::exchange(how.rounding, Rounding::kZero);
        rounding != Rounding::kZero) {
      const Handler round = fast_handler({how.from, how.from, rounding, true});
      value = d.compute(round, width_of(how.from), {value});
    }
  }
  if (const Handler run = fast_handler(how)) {
    d.emit_pure(run, {result, value}).mode = how.stays_finite;
  } else {
    d.emit_pure(general_handler(how), {result, value}).mode = std::bit_cast<u32>(how);
  }
}

void emit_between_integers(Decoder& d, Type to, Type from) {
  const Operand result = d.destination(0, to);
  const Operand value =
      size_of(to) > size_of(from) ? d.extended_source(1, from) : d.source(1, from);
  if (size_of(to) < 4) {
    d.emit_pure(extend_handler(to), {result, d.resized(value, width_of(from), Width::kWord)});
  } else if (width_of(to) != width_of(from)) {
    d.emit_pure(resize_handler(width_of(to), is_signed(from)), {result, value});
  } else {
    d.emit_copy(result, value);
  }
}

Type element_of(Type type) {
  switch (type) {
    case kF16x2: return kF16;
    case kBf16x2: return kBf16;
    case kE4m3x2: return kE4m3;
    case kE5m2x2: return kE5m2;
    default: return type;
  }
}

void emit_pair(Decoder& d, Conversion how) {
  const Type to = std::exchange(how.to, element_of(how.to));
  const Type from = std::exchange(how.from, element_of(how.from));
  Operand parts[2];
  if (from == how.from) {
    parts[1] = d.source(1, from);
    parts[0] = d.source(2, from);
  } else {
    parts[0] = d.source(1, from);
    parts[1] = d.compute(fast([](u32 pair, Mode by) { return pair >> by.bits; }), Width::kWord,
                         {parts[0]}, 8 * size_of(how.from));
  }
  for (Operand& part : parts) {
    const Operand converted = d.temporary(Width::kWord);
    emit_scalar(d, how, converted, part);
    part = read(converted);
  }
  const Handler pack = size_of(how.to) == 2 ? pack_halves_handler()
                                            : slow([](u8 low, u8 high) { return low | high << 8; });
  d.emit_pure(pack, {d.destination(0, to), parts[0], parts[1]});
}

// cvt.pack.sat: two integers, clamped, go below what remains of a third.
void decode_pack(Decoder& d) {
  const int kind = d.take_one_of({"u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"});
  if (kind < 0 || !d.take("sat") || !d.take("s32")) d.refuse("its types are not supported");
  const Operand rest = d.take("b32") ? d.source(3, kB32) : Operand{};
  const Handler run = slow([](s32 a, s32 b, u32 c, Mode mode) {
    const u32 bits = 2U << mode.bits / 2;
    const s32 low = mode.bits % 2 != 0 ? -(1 << (bits - 1)) : 0;
    const auto field = [&](s32 x) -> u64 {
      return std::clamp(x, low, low + (1 << bits) - 1) & ((1 << bits) - 1);
    };
    return static_cast<u32>((u64{c} << bits | field(a)) << bits | field(b));
  });
  d.emit_pure(run, {d.destination(0, kB32), d.source(1, kS32), d.source(2, kS32), rest}).mode =
      kind;
}

void decode_cvt(Decoder& d) {
  if (d.take("pack")) return decode_pack(d);
  Conversion how{.to = d.take_type(), .from = d.take_type()};
  for (const Type type : {how.to, how.from}) {
    if (type == kPred || type == kB128 || type == kU16x2 || type == kS16x2)
      d.refuse("its types are not supported");
  }
  const int rounding = d.take_one_of({"rn", "rz", "rm", "rp", "rna", "rni", "rzi", "rmi", "rpi"});
  how.rounding = static_cast<Rounding>(std::max(rounding, 0) % 5);
  how.to_integer = rounding >= 5;
  how.saturates = d.take("sat");
  how.stays_finite = d.take("satfinite");
  how.relu = d.take("relu");
  const bool flushes = d.take("ftz");
  if (!is_float(how.to) && !is_float(how.from) && !how.saturates) {
    return emit_between_integers(d, how.to, how.from);
  }
  if (element_of(how.to) != how.to) return emit_pair(d, how);
  if (element_of(how.from) != how.from || how.from == kTf32)
    d.refuse("its types are not supported");
  Operand value = is_float(how.from) ? d.source(1, how.from) : d.extended_source(1, how.from);
  if (flushes && how.from == kF32) value = flushed(d, value, kF32);
  const Operand result = d.destination(0, how.to);
  emit_scalar(d, how, result, value);
  if (flushes && how.to == kF32) {
    d.emit_pure(fast([](float a) { return flush_subnormal(a); }), {result, read(result)});
  }
}

}  // namespace

Operand widened_half(Decoder& decoder, Operand pair, Type type, bool high) {
  return decoder.compute(widen_handler(type), Width::kWord, {pair}, high ? 16 : 0);
}

Handler resize_handler(Width to, bool is_signed) {
  if (to == Width::kWord) return fast([](u64 a) { return static_cast<u32>(a); });
  return is_signed ? fast([](s32 a) { return s64{a}; }) : fast([](u32 a) { return u64{a}; });
}

Handler extend_handler(Type type) {
  if (size_of(type) == 1)
    return is_signed(type) ? fast([](u32 a) { return static_cast<s32>(a << 24) >> 24; })
                           : fast([](u8 a) { return a; });
  return is_signed(type) ? fast([](s16 a) { return a; }) : fast([](u16 a) { return a; });
}

Opcodes convert_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"cvt", decode_cvt}};
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
