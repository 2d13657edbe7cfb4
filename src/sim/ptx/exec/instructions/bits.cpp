// Logic, shifts and bit fields.
#include <algorithm>
#include <functional>

#include "sim/ptx/exec/instructions/lanewise.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/instructions/plumbing.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;

template <class T>
constexpr u32 kBits = 8 * sizeof(T);

template <class T>
constexpr T low_bits(u32 count) {
  return count >= kBits<T> ? ~T{0} : (T{1} << count) - 1;
}

// A field's start or length. Only the 32-bit instructions ignore its upper bytes.
template <class T>
using Place = std::conditional_t<sizeof(T) == 4, u8, u32>;

// These two vectorise with any extension.
inline u32 count_ones(u32 a) {
  a -= a >> 1 & 0x55555555;
  a = (a & 0x33333333) + (a >> 2 & 0x33333333);
  a = (a + (a >> 4)) & 0x0F0F0F0F;
  a += a >> 8;
  return (a + (a >> 16)) & 63;
}
inline u32 count_ones(u64 a) {
  return count_ones(static_cast<u32>(a)) + count_ones(static_cast<u32>(a >> 32));
}

template <class T>
u32 width_in_bits(T a) {
#pragma GCC unroll 6
  for (u32 span = 1; span < kBits<T>; span *= 2) a |= a >> span;
  return count_ones(a);
}

Type take_bits(Decoder& d) {
  return d.take_type_of({kB16, kB32, kB64, kU16, kU32, kU64, kS16, kS32, kS64});
}

Type take_wide_bits(Decoder& d) { return d.take_type_of({kB32, kB64, kU32, kU64, kS32, kS64}); }

template <class Operation>
void combine_predicates(Warp& warp, const Instruction& in) {
  warp.predicate(in.op[0]) = Operation()(warp.predicate(in.op[1]), warp.predicate(in.op[2]));
}

template <class Operation>
void decode_logic(Decoder& d) {
  const Type type = d.take("pred") ? kPred : take_bits(d);
  const Handler run =
      type == kPred ? combine_predicates<Operation> : by_width(type, []<class T>(T) {
        return fast([](T a, T b) { return Operation()(a, b); });
      });
  emit_operation(d, run, type, {type, type});
}

void decode_not(Decoder& d) {
  const Type type = d.take("pred") ? kPred : take_bits(d);
  const Handler run = type == kPred
                          ? invert_predicate
                          : by_width(type, []<class T>(T) { return fast([](T a) { return ~a; }); });
  emit_operation(d, run, type, {type});
}

void decode_cnot(Decoder& d) {
  const Type type = take_bits(d);
  const Handler run =
      by_width(type, []<class T>(T) { return slow([](T a) -> T { return a == 0; }); });
  emit_operation(d, run, type, {type}, true);
}

void decode_lop3(Decoder& d) {
  d.take_type_of({kB32});
  const Handler run = fast([](u32 a, u32 b, u32 c, Mode table) {
    const auto entry = [&](int index) { return -(table.bits >> index & 1); };
    const auto choose = [](u32 which, u32 one, u32 zero) {
      return (which & one) | (~which & zero);
    };
    const auto half = [&](int base) {
      return choose(b, choose(c, entry(base + 3), entry(base + 2)),
                    choose(c, entry(base + 1), entry(base)));
    };
    return choose(a, half(4), half(0));
  });
  const auto table = static_cast<u32>(d.immediate(4));
  emit_operation(d, run, kB32, {kB32, kB32, kB32}).mode = table;
}

void decode_shl(Decoder& d) {
  const Type type = take_bits(d);
  const Handler run = by_width(type, []<class T>(T) {
    return fast(
        [](T a, u32 by) -> T { return (a << (T{by} & (kBits<T> - 1))) & -T{by < kBits<T>}; });
  });
  emit_operation(d, run, type, {type, kU32});
}

void decode_shr(Decoder& d) {
  const Type type = take_bits(d);
  const Handler run = by_integer(type, []<class T>(T) {
    return fast([](T a, u32 by) -> T {
      const T shifted = a >> static_cast<T>(std::min(by, kBits<T> - 1));
      return std::is_signed_v<T> || by < kBits<T> ? shifted : 0;
    });
  });
  emit_operation(d, run, type, {type, kU32}, true);
}

void decode_shf(Decoder& d) {
  d.take_type_of({kB32});
  const bool left = d.take_one_of({"l", "r"}) == 0;
  const bool clamps = d.take_one_of({"wrap", "clamp"}) == 1;
  const Handler run = fast([](u32 a, u32 b, u32 c, Mode mode) {
    const u32 by = (mode.bits & 2) != 0 ? std::min(c, 32U) : c & 31;
    return static_cast<u32>((u64{b} << 32 | a) >> u64{(mode.bits & 1) != 0 ? 32 - by : by});
  });
  emit_operation(d, run, kB32, {kB32, kB32, kU32}).mode = (left ? 1 : 0) | (clamps ? 2 : 0);
}

void decode_prmt(Decoder& d) {
  d.take_type_of({kB32});
  const int special = d.take_one_of({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  Operand selector = d.source(3, kB32);
  if (special >= 0) {
    const Handler look_up = slow([](u32 c, Mode mode) -> u32 {
      constexpr u16 kSelectors[][4] = {
          {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
          {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
          {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
      return kSelectors[mode.bits][c & 3];
    });
    selector = d.compute(look_up, Width::kWord, {selector}, special);
  }
  const Handler run = fast([](u32 a, u32 b, u32 c) {
    const auto byte = [&](u32 pick) {
      const u32 value = ((pick & 4) != 0 ? b : a) >> 8 * (pick & 3) & 0xFF;
      return (pick & 8) != 0 ? -(value >> 7) & 0xFF : value;
    };
    return byte(c) | byte(c >> 4) << 8 | byte(c >> 8) << 16 | byte(c >> 12) << 24;
  });
  d.emit_pure(run, {d.destination(0, kB32), d.source(1, kB32), d.source(2, kB32), selector});
}

void decode_popc(Decoder& d) {
  const Type type = take_wide_bits(d);
  const Handler run =
      by_width(type, []<class T>(T) { return fast([](T a) { return count_ones(a); }); });
  emit_operation(d, run, kU32, {type});
}

void decode_clz(Decoder& d) {
  const Type type = take_wide_bits(d);
  const Handler run = by_width(
      type, []<class T>(T) { return fast([](T a) { return kBits<T> - width_in_bits(a); }); });
  emit_operation(d, run, kU32, {type});
}

void decode_brev(Decoder& d) {
  const Type type = take_wide_bits(d);
  const Handler run = by_width(type, []<class T>(T) {
    return fast([](T a) {
#pragma GCC unroll 6
      for (u32 span = kBits<T> / 2; span > 0; span /= 2) {
        const T lower = ~T{0} / ((T{1} << span) + 1);
        a = (a & lower) << span | (a >> span & lower);
      }
      return a;
    });
  });
  emit_operation(d, run, type, {type});
}

void decode_bfind(Decoder& d) {
  const Type type = take_wide_bits(d);
  const Handler run = by_integer(type, []<class T>(T) {
    return fast([](T a, Mode as_shift) -> u32 {
      auto bits = static_cast<std::make_unsigned_t<T>>(a);
      if (std::is_signed_v<T> && bits >> (kBits<T> - 1) != 0) bits = ~bits;
      const u32 width = width_in_bits(bits);
      return (as_shift.bits != 0) & (width != 0) ? kBits<T> - width : width - 1;
    });
  });
  emit_operation(d, run, kU32, {type}).mode = d.take("shiftamt");
}

// Of a word: the bits below `count`, which is at most 510.
inline u32 bits_below(u32 count) { return count >= 32 ? ~0U : (1U << (count & 31)) - 1; }

void decode_bfe(Decoder& d) {
  const Type type = take_wide_bits(d);
  Handler run = fast([](u32 a, u32 start, u32 length) {
    return (a & ~bits_below(start & 0xFF)) >> (start & 31) & bits_below(length & 0xFF);
  });
  if (is_signed(type) || size_of(type) == 8) {
    run = by_integer(type, []<class T>(T) {
      using U = std::make_unsigned_t<T>;
      return slow([](U a, Place<T> start, Place<T> length) -> U {
        const u32 inside = start >= kBits<T> ? 0 : std::min<u32>(length, kBits<T> - start);
        const U field = inside == 0 ? 0 : a >> start & low_bits<U>(inside);
        const bool negative = std::is_signed_v<T> && length != 0 &&
                              (a >> std::min<u64>(u64{start} + length - 1, kBits<T> - 1) & 1) != 0;
        return negative ? field | ~low_bits<U>(inside) : field;
      });
    });
  }
  emit_operation(d, run, type, {type, kU32, kU32});
}

void decode_bfi(Decoder& d) {
  const Type type = take_wide_bits(d);
  const Handler of_words = fast([](u32 field, u32 base, u32 start, u32 length) {
    const u32 mask = bits_below((start & 0xFF) + (length & 0xFF)) & ~bits_below(start & 0xFF);
    return (base & ~mask) | (field << (start & 31) & mask);
  });
  const Handler of_double_words = slow([](u64 field, u64 base, u32 start, u32 length) {
    if (start >= 64) return base;
    const u64 mask = low_bits<u64>(length) << start;
    return (base & ~mask) | (field << start & mask);
  });
  emit_operation(d, size_of(type) == 8 ? of_double_words : of_words, type,
                 {type, type, kU32, kU32});
}

void decode_bmsk(Decoder& d) {
  d.take_type_of({kB32});
  const Handler run = slow([](u32 start, u32 length, Mode clamps) -> u32 {
    if (clamps.bits == 0) return low_bits<u32>(length & 31) << (start & 31);
    return start >= 32 ? 0 : low_bits<u32>(length) << start;
  });
  emit_operation(d, run, kB32, {kU32, kU32}).mode = d.take_one_of({"wrap", "clamp"}) == 1;
}

void decode_szext(Decoder& d) {
  const Type type = d.take_type_of({kU32, kS32});
  const Handler run = slow([](u32 a, u32 length, Mode mode) -> u32 {
    length = (mode.bits & 1) != 0 ? std::min(length, 32U) : length & 31;
    const bool negative = (mode.bits & 2) != 0 && length != 0 && (a >> (length - 1) & 1) != 0;
    return negative ? a | ~low_bits<u32>(length) : a & low_bits<u32>(length);
  });
  emit_operation(d, run, type, {type, kU32}).mode =
      (d.take_one_of({"wrap", "clamp"}) == 1 ? 1 : 0) | (is_signed(type) ? 2 : 0);
}

void decode_fns(Decoder& d) {
  d.take_type_of({kB32});
  const Handler run = slow([](u32 mask, u32 base, s32 offset) -> u32 {
    if (offset == 0) return base < 32 && (mask >> base & 1) != 0 ? base : ~0U;
    const s32 step = offset > 0 ? 1 : -1;
    for (u32 place = base; place < 32; place += step) {
      if ((mask >> place & 1) == 0) continue;
      offset -= step;
      if (offset == 0) return place;
    }
    return ~0U;
  });
  emit_operation(d, run, kB32, {kB32, kU32, kS32});
}

}  // namespace

void invert_predicate(Warp& warp, const Instruction& instruction) {
  warp.predicate(instruction.op[0]) = ~warp.predicate(instruction.op[1]);
}

Opcodes bit_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"and", decode_logic<std::bit_and<>>},
      {"or", decode_logic<std::bit_or<>>},
      {"xor", decode_logic<std::bit_xor<>>},
      {"not", decode_not},
      {"cnot", decode_cnot},
      {"lop3", decode_lop3},
      {"shl", decode_shl},
      {"shr", decode_shr},
      {"shf", decode_shf},
      {"prmt", decode_prmt},
      {"popc", decode_popc},
      {"clz", decode_clz},
      {"brev", decode_brev},
      {"bfind", decode_bfind},
      {"bfe", decode_bfe},
      {"bfi", decode_bfi},
      {"bmsk", decode_bmsk},
      {"szext", decode_szext},
      {"fns", decode_fns},
  };
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
