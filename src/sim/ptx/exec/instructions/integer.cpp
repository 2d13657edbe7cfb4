// Integer arithmetic. 16-bit operations run as 32-bit ones.
#include <algorithm>
#include <limits>

#include "sim/ptx/exec/instructions/lanewise.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/instructions/plumbing.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;

constexpr u32 kCarryIn = 1;
constexpr u32 kCarryOut = 2;
constexpr u32 kSubtracts = 4;

Type take_integer(Decoder& d) { return d.take_type_of({kU16, kU32, kU64, kS16, kS32, kS64}); }

Type take_integer_or_pair(Decoder& d) {
  return d.take_type_of({kU16, kU32, kU64, kS16, kS32, kS64, kU16x2, kS16x2});
}

bool is_pair(Type type) { return type == kU16x2 || type == kS16x2; }

s32 saturate(s64 value) {
  return static_cast<s32>(
      std::clamp<s64>(value, std::numeric_limits<s32>::min(), std::numeric_limits<s32>::max()));
}

// A subtraction adds the complement, so its flag is set when there is no borrow, as on the GPU.
template <class T>
void add_with_carry(Warp& warp, const Instruction& in) {
  const bool subtracts = (in.mode & kSubtracts) != 0;
  for (const int lane : each_lane(warp.active)) {
    const T b = warp.values<T>(in.op[2])[lane];
    const u32 carry = (in.mode & kCarryIn) != 0 ? warp.carry >> lane & 1 : subtracts;
    const u128 sum =
        u128{warp.values<T>(in.op[1])[lane]} + static_cast<T>(subtracts ? ~b : b) + carry;
    warp.values<T>(in.op[0])[lane] = static_cast<T>(sum);
    if ((in.mode & kCarryOut) == 0) continue;
    warp.carry = (warp.carry & ~(1U << lane)) | static_cast<u32>(sum >> 8 * sizeof(T)) << lane;
  }
}

// The mode of add_with_carry; 0 if the statement does not use the flag.
u32 take_carry(Decoder& d) {
  return (d.opcode().ends_with('c') ? kCarryIn : 0) | (d.take("cc") ? kCarryOut : 0);
}

Handler carry_handler(Type type) {
  return by_width(type, []<class T>(T) { return Handler{add_with_carry<T>}; });
}

void decode_add(Decoder& d) {
  const Type type = take_integer_or_pair(d);
  const bool subtracts = d.opcode().starts_with("sub");
  const u32 carry = take_carry(d);
  Handler run = add_handler(width_of(type));
  if (carry != 0) {
    run = carry_handler(type);
  } else if (type == kS32 && d.take("sat")) {
    run = slow(
        [](s32 a, s32 b, Mode mode) { return saturate(mode.bits != 0 ? s64{a} - b : s64{a} + b); });
  } else if (is_pair(type)) {
    if (subtracts) d.refuse("pairs cannot be subtracted");
    run =
        slow([](u32 a, u32 b) { return ((a + b) & 0xFFFF) + (a & 0xFFFF0000) + (b & 0xFFFF0000); });
  } else if (subtracts) {
    run = by_width(type, []<class T>(T) { return fast([](T a, T b) { return a - b; }); });
  }
  emit_operation(d, run, type, {type, type}).mode = carry | (subtracts ? kSubtracts : 0);
}

enum Half { kLow, kHigh, kWide };

Half take_half(Decoder& d) {
  const int half = d.take_one_of({"lo", "hi", "wide"});
  if (half < 0) d.refuse("it needs .lo, .hi or .wide");
  return static_cast<Half>(half);
}

Handler product_handler(Decoder& d, Type type, Half half) {
  if (d.opcode().ends_with("24")) {
    if (is_signed(type)) {
      return fast([](u32 a, u32 b, Mode high) {
        return static_cast<u32>(
            s64{static_cast<s32>(a << 8) >> 8} * (static_cast<s32>(b << 8) >> 8) >> 16 * high.bits);
      });
    }
    return fast([](u32 a, u32 b, Mode high) {
      return static_cast<u32>(u64{a & 0xFFFFFF} * (b & 0xFFFFFF) >> 16 * high.bits);
    });
  }
  if (half == kLow || (half == kWide && size_of(type) == 2)) {
    return by_width(type, []<class T>(T) { return fast([](T a, T b) { return a * b; }); });
  }
  if (half == kWide) {
    if (size_of(type) == 8) d.refuse(".wide needs a type of 16 or 32 bits");
    return is_signed(type) ? fast([](s32 a, s32 b) { return s64{a} * b; })
                           : fast([](u32 a, u32 b) { return u64{a} * b; });
  }
  switch (type) {
    case kU32: return fast([](u32 a, u32 b) { return static_cast<u32>(u64{a} * b >> 32); });
    case kS32: return fast([](s32 a, s32 b) { return static_cast<s32>(s64{a} * b >> 32); });
    case kU64: return slow([](u64 a, u64 b) { return static_cast<u64>(u128{a} * b >> 64); });
    case kS64: return slow([](s64 a, s64 b) { return static_cast<s64>(s128{a} * b >> 64); });
    default: return fast([](u32 a, u32 b) { return a * b >> 16; });
  }
}

Type product_type(Type type, Half half) {
  return half == kWide ? static_cast<Type>(static_cast<int>(type) + 1) : type;
}

void decode_mul(Decoder& d) {
  const Type type = take_integer(d);
  const Half half = take_half(d);
  const Handler run = product_handler(d, type, half);
  emit_operation(d, run, product_type(type, half), {type, type}, half != kLow).mode = half;
}

void decode_mad(Decoder& d) {
  const Type type = take_integer(d);
  const Half half = take_half(d);
  const u32 carry = take_carry(d);
  if (half == kLow && carry == 0 && d.opcode() == "mad") {
    const Handler run =
        by_width(type, []<class T>(T) { return fast([](T a, T b, T c) { return a * b + c; }); });
    emit_operation(d, run, type, {type, type, type});
    return;
  }
  const Handler multiply = product_handler(d, type, half);
  const Type result = product_type(type, half);
  const Operand product = d.compute(multiply, width_of(result),
                                    {d.extended_source(1, type), d.extended_source(2, type)}, half);
  Handler add = carry != 0 ? carry_handler(result) : add_handler(width_of(result));
  if (result == kS32 && d.take("sat"))
    add = slow([](s32 a, s32 b) { return saturate(s64{a} + b); });
  d.emit_pure(add, {d.destination(0, result), product, d.source(3, result)}).mode = carry;
}

// Dividing by zero gives all ones, as an H100 does.
template <class T>
T divide(T a, T b, bool remainder) {
  if (b == 0) return static_cast<T>(-1);
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) {
    return remainder ? 0 : static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(a));
  }
  return remainder ? a % b : a / b;
}

// The quotient of two doubles is near enough to truncate to that of two words.
template <class T, bool kRemainder>
T divide_words(T a, T b) {
  const bool negates = std::is_signed_v<T> && b == static_cast<T>(-1);
  const T divisor = (b == 0) | negates ? 1 : b;
  const auto quotient = static_cast<u32>(static_cast<T>(static_cast<double>(a) / divisor));
  const u32 result = kRemainder ? a - quotient * divisor : negates ? 0 - quotient : quotient;
  return static_cast<T>(b == 0 ? ~0U : result);
}

// Most 64-bit operands are small.
template <class T, bool kRemainder>
void divide_double_words(Warp& warp, const Instruction& in) {
  const T* a = warp.values<T>(in.op[1]);
  const T* b = warp.values<T>(in.op[2]);
  T* to = warp.values<T>(in.op[0]);
  u64 bits = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    const u64 both = a[lane] | b[lane];
    bits |= (warp.active & kLaneBit<u64>[lane]) != 0 ? both : 0;
  }
  if (bits >> 31 != 0) {
    for (const int lane : each_lane(warp.active)) to[lane] = divide(a[lane], b[lane], kRemainder);
    return;
  }
  WARPSMITH_LANES_ARE_INDEPENDENT
  for (int lane = 0; lane < kLanes; ++lane) {
    to[lane] = divide_words<s32, kRemainder>(static_cast<s32>(a[lane]), static_cast<s32>(b[lane]));
  }
}

template <bool kRemainder>
void decode_div(Decoder& d) {
  const Type type = take_integer(d);
  const Handler run = by_integer(type, []<class T>(T) -> Handler {
    if constexpr (sizeof(T) == 8) {
      return vectorized<divide_double_words<T, kRemainder>>();
    } else {
      return fast([](T a, T b) { return divide_words<T, kRemainder>(a, b); });
    }
  });
  emit_operation(d, run, type, {type, type}, true).division = Division::kOfIntegers;
}

void decode_min_max(Decoder& d) {
  constexpr u32 kLargest = 1;
  constexpr u32 kSigned = 2;
  constexpr u32 kRelu = 4;
  const Type type = take_integer_or_pair(d);
  const bool largest = d.opcode() == "max";
  const bool relu = (type == kS32 || type == kS16x2) && d.take("relu");
  Handler run = nullptr;
  if (is_pair(type)) {
    run = slow([](u32 a, u32 b, Mode mode) {
      u32 result = 0;
      for (const int shift : {0, 16}) {
        const auto part = [&](u32 pair) -> s32 {
          return (mode.bits & kSigned) != 0 ? static_cast<s16>(pair >> shift)
                                            : pair >> shift & 0xFFFF;
        };
        const s32 best =
            (mode.bits & kLargest) != 0 ? std::max(part(a), part(b)) : std::min(part(a), part(b));
        result |= static_cast<u32>((mode.bits & kRelu) != 0 && best < 0 ? 0 : best & 0xFFFF)
                  << shift;
      }
      return result;
    });
  } else if (relu) {
    run = slow([](s32 a, s32 b, Mode mode) {
      return std::max(0, (mode.bits & kLargest) != 0 ? std::max(a, b) : std::min(a, b));
    });
  } else if (largest) {
    run = by_integer(type, []<class T>(T) { return fast([](T a, T b) { return a > b ? a : b; }); });
  } else {
    run = by_integer(type, []<class T>(T) { return fast([](T a, T b) { return a < b ? a : b; }); });
  }
  emit_operation(d, run, type, {type, type}, true).mode =
      (largest ? kLargest : 0) | (is_signed(type) ? kSigned : 0) | (relu ? kRelu : 0);
}

void decode_neg(Decoder& d) {
  const Type type = take_integer(d);
  emit_operation(d, by_width(type, []<class T>(T) { return fast([](T a) { return 0 - a; }); }),
                 type, {type});
}

void decode_abs(Decoder& d) {
  const Type type = take_integer(d);
  const Handler run = by_width(type, []<class T>(T) {
    return fast([](T a) { return static_cast<std::make_signed_t<T>>(a) < 0 ? 0 - a : a; });
  });
  emit_operation(d, run, type, {type}, true);
}

void decode_sad(Decoder& d) {
  const Type type = take_integer(d);
  const Handler run = by_integer(type, []<class T>(T) {
    using U = std::make_unsigned_t<T>;
    return slow([](T a, T b, U c) {
      return c + (static_cast<U>(std::max(a, b)) - static_cast<U>(std::min(a, b)));
    });
  });
  emit_operation(d, run, type, {type, type, type}, true);
}

// dp4a and dp2a.
void decode_dot_product(Decoder& d) {
  static constexpr u32 kSignedA = 1;
  static constexpr u32 kSignedB = 2;
  static constexpr u32 kHalves = 4;
  static constexpr u32 kUpper = 8;
  u32 mode = d.opcode() == "dp2a" ? kHalves | (take_half(d) == kHigh ? kUpper : 0) : 0;
  mode |= is_signed(d.take_type_of({kU32, kS32})) ? kSignedA : 0;
  mode |= is_signed(d.take_type_of({kU32, kS32})) ? kSignedB : 0;
  const auto dot = []<int kBits>() {
    return fast([](u32 a, u32 b, u32 sum, Mode how) {
      // A signed field is the unsigned one, less twice its top bit.
      const auto field = [&](u32 word, int index, int bits, u32 signedness) {
        const u32 sign = u32{(how.bits & signedness) != 0} << (bits - 1);
        return ((word >> bits * index & ((1U << bits) - 1)) ^ sign) - sign;
      };
      b >>= (how.bits & kUpper) != 0 ? 16 : 0;
      for (int i = 0; i < 32 / kBits; ++i)
        sum += field(a, i, kBits, kSignedA) * field(b, i, 8, kSignedB);
      return sum;
    });
  };
  const Handler run = (mode & kHalves) != 0 ? dot.operator()<16>() : dot.operator()<8>();
  emit_operation(d, run, kU32, {kU32, kU32, kU32}).mode = mode;
}

}  // namespace

Handler add_handler(Width width) {
  return by_width(width == Width::kDouble ? kU64 : kU32,
                  []<class T>(T) { return fast([](T a, T b) { return a + b; }); });
}

Opcodes integer_opcodes() {
  constexpr Family kInteger = Family::kInteger;
  static constexpr Opcode kOpcodes[] = {
      {"add", decode_add, kInteger},
      {"sub", decode_add, kInteger},
      {"addc", decode_add},
      {"subc", decode_add},
      {"mul", decode_mul, kInteger},
      {"mul24", decode_mul},
      {"mad", decode_mad, kInteger},
      {"mad24", decode_mad},
      {"madc", decode_mad},
      {"div", decode_div<false>, kInteger},
      {"rem", decode_div<true>},
      {"min", decode_min_max, kInteger},
      {"max", decode_min_max, kInteger},
      {"neg", decode_neg, kInteger},
      {"abs", decode_abs, kInteger},
      {"sad", decode_sad},
      {"dp4a", decode_dot_product},
      {"dp2a", decode_dot_product},
  };
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
