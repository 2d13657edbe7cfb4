// The vector unit's conversions.
#include "core/error.hpp"
#include "sim/amdgpu/exec/instructions/numbers.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

u32 joined(u16 low, u16 high) { return u32{high} << 16 | low; }

Half rounded_to_half(float value, u32 rounding) {
  Half result = value;
  const bool goes_outward = rounding == (value > 0 ? kUpward : kDownward);
  if (rounding == kToNearest) return result;
  const float size = std::abs(result);
  if (size > std::abs(value) && !goes_outward) --result.bits;
  if (size < std::abs(value) && goes_outward) ++result.bits;
  return result;
}

u16 half_toward_zero(float value) { return rounded_to_half(value, kTowardZero).bits; }

template <class T>
T normalized(float value) {
  constexpr float kMost = std::numeric_limits<T>::max();
  return truncated<T>(std::nearbyint(std::max(value * kMost, -kMost)));
}

// To the nearest; what is too large becomes the NaN.
u32 float_to_fp8(float value, int fraction_bits) {
  constexpr u32 kNan = 0x80;
  if (!std::isfinite(value)) return kNan;
  const int least = 1 - (1 << (6 - fraction_bits));
  const int exponent = value == 0 ? least : std::max(std::ilogb(value), least);
  const auto steps =
      static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent)));
  const u32 magnitude = ((exponent - least) << fraction_bits) + steps;
  return magnitude >= kNan ? kNan : magnitude == 0 || value > 0 ? magnitude : magnitude | 0x80;
}

void add_single(Opcodes& o) {
  add_plain(o, kVop1Base + 3, "v_cvt_i32_f64", [](double a) { return truncated<s32>(a); });
  add_plain(o, kVop1Base + 4, "v_cvt_f64_i32", [](s32 a) -> double { return a; });
  add(o, kVop1Base + 5, "v_cvt_f32_i32", [](s32 a) { return static_cast<float>(a); });
  add(o, kVop1Base + 6, "v_cvt_f32_u32", [](u32 a) { return static_cast<float>(a); });
  add(o, kVop1Base + 7, "v_cvt_u32_f32", [](float a) { return truncated<u32>(a); });
  add(o, kVop1Base + 8, "v_cvt_i32_f32", [](float a) { return truncated<s32>(a); });
  add(o, kVop1Base + 10, "v_cvt_f16_f32", [](float a) -> Half { return a; }).directed =
      plain_kernel([](float a, Mode rounding) { return rounded_to_half(a, rounding.bits); });
  add(o, kVop1Base + 11, "v_cvt_f32_f16", [](Half a) -> float { return a; });
  add_plain(o, kVop1Base + 12, "v_cvt_rpi_i32_f32",
            [](float a) { return truncated<s32>(std::floor(a + 0.5)); });
  add_plain(o, kVop1Base + 13, "v_cvt_flr_i32_f32",
            [](float a) { return truncated<s32>(std::floor(a)); });
  add_plain(o, kVop1Base + 14, "v_cvt_off_f32_i4",
            [](u32 a) { return static_cast<float>(static_cast<s32>(a << 28)) * 0x1p-32F; });
  add_plain(o, kVop1Base + 15, "v_cvt_f32_f64", [](double a) { return static_cast<float>(a); });
  add_plain(o, kVop1Base + 16, "v_cvt_f64_f32", [](float a) -> double { return a; });
  for (const u32 byte : {0, 1, 2, 3}) {
    add_plain(o, kVop1Base + 17 + byte, fmt::format("v_cvt_f32_ubyte{}", byte),
              [](u32 a, Mode shift) { return static_cast<float>(a >> shift.bits & 0xFF); })
        .mode = 8 * byte;
  }
  add_plain(o, kVop1Base + 21, "v_cvt_u32_f64", [](double a) { return truncated<u32>(a); });
  add_plain(o, kVop1Base + 22, "v_cvt_f64_u32", [](u32 a) -> double { return a; });
  add_plain(o, kVop1Base + 57, "v_cvt_f16_u16",
            [](u16 a) -> Half { return static_cast<float>(a); });
  add_plain(o, kVop1Base + 58, "v_cvt_f16_i16",
            [](s16 a) -> Half { return static_cast<float>(a); });
  add_plain(o, kVop1Base + 59, "v_cvt_u16_f16", [](Half a) { return truncated<u16, float>(a); });
  add_plain(o, kVop1Base + 60, "v_cvt_i16_f16", [](Half a) { return truncated<s16, float>(a); });
  add_plain(o, kVop1Base + 77, "v_cvt_norm_i16_f16", [](Half a) { return normalized<s16>(a); });
  add_plain(o, kVop1Base + 78, "v_cvt_norm_u16_f16", [](Half a) { return normalized<u16>(a); });
}

void add_packing(Opcodes& o) {
  add_plain(o, kVop1Base + 79, "v_sat_pk_u8_i16", [](u32 a) -> u32 {
    return saturated<u8>(static_cast<s16>(a)) | saturated<u8>(static_cast<s16>(a >> 16)) << 8;
  });
  add_plain(o, 477, "v_cvt_pk_u8_f32", [](float a, u32 byte, u32 rest) {
    const u32 shift = byte % 4 * 8;
    return (rest & ~(0xFFU << shift)) | u32{truncated<u8>(std::nearbyint(a))} << shift;
  });
  add_plain(o, 660, "v_cvt_pknorm_i16_f32",
            [](float a, float b) { return joined(normalized<s16>(a), normalized<s16>(b)); });
  add_plain(o, 661, "v_cvt_pknorm_u16_f32",
            [](float a, float b) { return joined(normalized<u16>(a), normalized<u16>(b)); });
  add_plain(o, 662, "v_cvt_pkrtz_f16_f32",
            [](float a, float b) { return joined(half_toward_zero(a), half_toward_zero(b)); });
  add_plain(o, 663, "v_cvt_pk_u16_u32",
            [](u32 a, u32 b) { return joined(saturated<u16>(a), saturated<u16>(b)); });
  add_plain(o, 664, "v_cvt_pk_i16_i32",
            [](s32 a, s32 b) { return joined(saturated<s16>(a), saturated<s16>(b)); });
  add_plain(o, 665, "v_cvt_pknorm_i16_f16",
            [](Half a, Half b) { return joined(normalized<s16>(a), normalized<s16>(b)); });
  add_plain(o, 666, "v_cvt_pknorm_u16_f16",
            [](Half a, Half b) { return joined(normalized<u16>(a), normalized<u16>(b)); });
}

// The mode is the bits of fraction.
void add_8_bit(Opcodes& o, int next, const char* type, u32 fraction_bits) {
  const auto row = [&](int number, const std::string& name, auto function) -> Opcode& {
    Opcode& opcode = add_plain(o, number + next, name, function).on(kGfx942);
    opcode.mode = fraction_bits;
    return opcode;
  };
  row(kVop1Base + 84, fmt::format("v_cvt_f32_{}", type),
      [](u32 a, Mode mode) { return fp8_to_float(a, mode.bits); });
  row(kVop1Base + 86, fmt::format("v_cvt_pk_f32_{}", type), [](u32 a, Mode mode) {
    return Pair<float>{fp8_to_float(a, mode.bits), fp8_to_float(a >> 8, mode.bits)};
  });
  row(674, fmt::format("v_cvt_pk_{}_f32", type), [](float a, float b, Mode mode) -> u16 {
    return float_to_fp8(a, mode.bits) | float_to_fp8(b, mode.bits) << 8;
  }).with(kKeepsHalf);
  o.add(Table::kVector, 676 + next, fmt::format("v_cvt_sr_{}_f32", type)).on(kGfx942);
}

}  // namespace

void add_conversion_opcodes(Opcodes& opcodes) {
  add_single(opcodes);
  add_packing(opcodes);
  add_8_bit(opcodes, 0, "fp8", 3);
  add_8_bit(opcodes, 1, "bf8", 2);
}

}  // namespace warpsmith::sim::amdgpu
