// The vector unit's integer arithmetic.
#include "core/error.hpp"
#include "sim/amdgpu/exec/instructions/numbers.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

s64 low_24(s32 value) { return static_cast<s32>(static_cast<u32>(value) << 8) >> 8; }
u64 low_24(u32 value) { return value & 0xFFFFFF; }

WithCarry<u32> sum_of(u32 a, u32 b, u32 carry) {
  const u32 partial = a + b;
  return {partial + carry, u32{partial < a} | u32{partial + carry < partial}};
}
WithCarry<u32> difference_of(u32 a, u32 b, u32 borrow) {
  return {a - b - borrow, u32{a < b} | u32{a - b < borrow}};
}
WithCarry<u32> limited(WithCarry<u32> result, u32 limit) {
  return {result.carry != 0 ? limit : result.value, result.carry};
}

u32 distance(u32 a, u32 b) { return a > b ? a - b : b - a; }
u32 distance_of_bytes(u32 a, u32 b, bool skips_zeros) {
  u32 sum = 0;
  for (int shift = 0; shift < 32; shift += 8) {
    const u32 reference = b >> shift & 0xFF;
    sum += skips_zeros && reference == 0 ? 0 : distance(a >> shift & 0xFF, reference);
  }
  return sum;
}

void add_sums(Opcodes& o) {
  add(o, kVop2Base + 25, "v_add_co_u32", [](u32 a, u32 b) { return sum_of(a, b, 0); }).saturating =
      plain_kernel([](u32 a, u32 b) { return limited(sum_of(a, b, 0), ~0U); });
  add(o, kVop2Base + 26, "v_sub_co_u32", [](u32 a, u32 b) {
    return difference_of(a, b, 0);
  }).saturating = plain_kernel([](u32 a, u32 b) { return limited(difference_of(a, b, 0), 0); });
  add(o, kVop2Base + 27, "v_subrev_co_u32", [](u32 a, u32 b) { return difference_of(b, a, 0); });
  add(o, kVop2Base + 28, "v_addc_co_u32",
      [](u32 a, u32 b, Flag c) { return sum_of(a, b, c.is_set); });
  add(o, kVop2Base + 29, "v_subb_co_u32",
      [](u32 a, u32 b, Flag c) { return difference_of(a, b, c.is_set); });
  add(o, kVop2Base + 30, "v_subbrev_co_u32",
      [](u32 a, u32 b, Flag c) { return difference_of(b, a, c.is_set); });
  add(o, 511, "v_add3_u32", [](u32 a, u32 b, u32 c) { return a + b + c; });
  add(o, 509, "v_lshl_add_u32", [](u32 a, u32 b, u32 c) { return (a << b % 32) + c; });
  add(o, 510, "v_add_lshl_u32", [](u32 a, u32 b, u32 c) { return (a + b) << c % 32; });
  add(o, 499, "v_xad_u32", [](u32 a, u32 b, u32 c) { return (a ^ b) + c; });
  add(o, 520, "v_lshl_add_u64", [](u64 a, u32 b, u64 c) { return (a << b % 8) + c; }).on(kGfx942);
  add_plain(o, 473, "v_sad_u8",
            [](u32 a, u32 b, u32 c) { return distance_of_bytes(a, b, false) + c; });
  add_plain(o, 474, "v_sad_hi_u8",
            [](u32 a, u32 b, u32 c) { return (distance_of_bytes(a, b, false) << 16) + c; });
  add_plain(o, 475, "v_sad_u16", [](u32 a, u32 b, u32 c) {
    return distance(a & 0xFFFF, b & 0xFFFF) + distance(a >> 16, b >> 16) + c;
  });
  add_plain(o, 476, "v_sad_u32", [](u32 a, u32 b, u32 c) { return distance(a, b) + c; });
  add_plain(o, 484, "v_msad_u8",
            [](u32 a, u32 b, u32 c) { return distance_of_bytes(a, b, true) + c; });
  add_plain(o, 461, "v_lerp_u8", [](u32 a, u32 b, u32 c) {
    u32 means = 0;
    for (int shift = 0; shift < 32; shift += 8)
      means |= ((a >> shift & 0xFF) + (b >> shift & 0xFF) + (c >> shift & 1)) >> 1 << shift;
    return means;
  });
}

// The sum, the difference and, for an unsigned type, the reversed difference. `clamp` saturates
// them.
template <class T>
void add_clamping_sums(Opcodes& o, int first, const char* type, u32 traits = 0) {
  using Word = std::make_unsigned_t<T>;
  const auto name = [&](const char* stem) { return fmt::format("v_{}_{}", stem, type); };
  add(o, first, name("add"), [](Word a, Word b) -> Word { return a + b; }).with(traits).saturating =
      plain_kernel([](T a, T b) { return saturated<T>(s64{a} + b); });
  add(o, first + 1, name("sub"), [](Word a, Word b) -> Word { return a - b; })
      .with(traits)
      .saturating = plain_kernel([](T a, T b) { return saturated<T>(s64{a} - b); });
  if constexpr (std::is_unsigned_v<T>) {
    add(o, first + 2, name("subrev"), [](T a, T b) -> T { return b - a; }).saturating =
        plain_kernel([](T a, T b) { return saturated<T>(s64{b} - a); });
  }
}

template <class T>
void add_short_products(Opcodes& o, int next, const char* type) {
  using Wide = std::conditional_t<std::is_signed_v<T>, s32, u32>;
  const auto mad = [](T a, T b, T c) { return static_cast<T>(s64{a} * b + c); };
  const LaneKernel clamped =
      plain_kernel([](T a, T b, T c) { return saturated<T>(s64{a} * b + c); });
  add_plain(o, 491 + next, fmt::format("v_mad_legacy_{}16", type), mad).saturating = clamped;
  add_plain(o, 516 + next, fmt::format("v_mad_{}16", type), mad).with(kKeepsHalf).saturating =
      clamped;
  add_plain(o, 497 + next, fmt::format("v_mad_{0}32_{0}16", type),
            [](T a, T b, Wide c) { return static_cast<Wide>(s64{a} * b + c); });
}

void add_products(Opcodes& o) {
  add(o, kVop2Base + 6, "v_mul_i32_i24",
      [](s32 a, s32 b) { return static_cast<u32>(low_24(a)) * static_cast<u32>(low_24(b)); });
  add_plain(o, kVop2Base + 7, "v_mul_hi_i32_i24",
            [](s32 a, s32 b) { return static_cast<u32>(low_24(a) * low_24(b) >> 32); });
  add(o, kVop2Base + 8, "v_mul_u32_u24",
      [](u32 a, u32 b) { return static_cast<u32>(low_24(a) * low_24(b)); });
  add_plain(o, kVop2Base + 9, "v_mul_hi_u32_u24",
            [](u32 a, u32 b) { return static_cast<u32>(low_24(a) * low_24(b) >> 32); });
  add(o, 450, "v_mad_i32_i24", [](s32 a, s32 b, u32 c) {
    return static_cast<u32>(low_24(a)) * static_cast<u32>(low_24(b)) + c;
  });
  add(o, 451, "v_mad_u32_u24",
      [](u32 a, u32 b, u32 c) { return static_cast<u32>(low_24(a) * low_24(b)) + c; });
  add(o, 645, "v_mul_lo_u32", [](u32 a, u32 b) { return a * b; });
  add(o, 646, "v_mul_hi_u32", [](u32 a, u32 b) { return static_cast<u32>(u64{a} * b >> 32); });
  add(o, 647, "v_mul_hi_i32", [](s32 a, s32 b) { return static_cast<u32>(s64{a} * b >> 32); });
  add(o, 488, "v_mad_u64_u32", [](u32 a, u32 b, u64 c) {
    const u64 sum = u64{a} * b + c;
    return WithCarry<u64>{sum, sum < c};
  });
  // The second result is the 65th bit of the signed sum.
  add(o, 489, "v_mad_i64_i32", [](s32 a, s32 b, u64 c) {
    const auto product = static_cast<u64>(s64{a} * b);
    return WithCarry<u64>{product + c, ((product ^ c) >> 63 != 0) != (product + c < c)};
  });
  add_plain(o, kVop2Base + 41, "v_mul_lo_u16",
            [](u16 a, u16 b) { return static_cast<u16>(u32{a} * b); });
  add_short_products<u16>(o, 0, "u");
  add_short_products<s16>(o, 1, "i");
}

// The numbers of min, max, and min3, which max3 and med3 follow at steps of three.
template <class T>
void add_extremes(Opcodes& o, const char* type, int least, int most, int of_three) {
  const auto name = [&](const char* stem) { return fmt::format("v_{}_{}", stem, type); };
  const u32 traits = sizeof(T) == 2 ? u32{kKeepsHalf} : 0;
  add(o, kVop2Base + least, name("min"), [](T a, T b) { return smaller(a, b); });
  add(o, kVop2Base + most, name("max"), [](T a, T b) { return larger(a, b); });
  add_plain(o, of_three, name("min3"), [](T a, T b, T c) {
    return smaller(smaller(a, b), c);
  }).with(traits);
  add_plain(o, of_three + 3, name("max3"), [](T a, T b, T c) {
    return larger(larger(a, b), c);
  }).with(traits);
  add_plain(o, of_three + 6, name("med3"), [](T a, T b, T c) {
    return median(a, b, c);
  }).with(traits);
}

}  // namespace

void add_integer_opcodes(Opcodes& opcodes) {
  add_sums(opcodes);
  add_clamping_sums<u32>(opcodes, kVop2Base + 52, "u32");
  add_clamping_sums<u16>(opcodes, kVop2Base + 38, "u16");
  add_clamping_sums<s32>(opcodes, 668, "i32");
  add_clamping_sums<s16>(opcodes, 670, "i16", kKeepsHalf);
  add_products(opcodes);
  add_extremes<s32>(opcodes, "i32", 12, 13, 465);
  add_extremes<u32>(opcodes, "u32", 14, 15, 466);
  add_extremes<s16>(opcodes, "i16", 50, 48, 501);
  add_extremes<u16>(opcodes, "u16", 49, 47, 502);
  opcodes.add(Table::kVector, 485, "v_qsad_pk_u16_u8");
  opcodes.add(Table::kVector, 486, "v_mqsad_pk_u16_u8");
  opcodes.add(Table::kVector, 487, "v_mqsad_u32_u8");
}

}  // namespace warpsmith::sim::amdgpu
