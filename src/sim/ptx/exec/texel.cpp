#include "sim/ptx/exec/texel.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <span>
#include <utility>

#include "sim/ptx/exec/instructions/reals.hpp"

namespace warpsmith::sim::ptx {
namespace {

using Kind = TexelFormat::Kind;

// A floating-point format, as the filter's adder uses it.
struct Precision {
  int aligned_bits;  // What is kept of a plane's texels, counted from the largest one's first bit.
  int result_bits;
  int least_exponent;  // Of a normal number, as frexp() counts.
  u32 nan;
};
constexpr Precision kSingle{28, 24, -125, 0x7FFFFFFF};
constexpr Precision kHalf{15, 11, -13, 0x7FFFE000};
constexpr Precision kSrgb{8, 11, -6, 0};

double power_of_two(int exponent) { return std::bit_cast<double>(u64(exponent + 1023) << 52); }

int exponent_of(double value, int least) {
  return std::max(static_cast<int>(std::bit_cast<u64>(value) >> 52 & 0x7FF) - 1022, least);
}

// Ties go away from zero.
double rounded(double value, int bits, int least_exponent) {
  const int shift = bits - exponent_of(value, least_exponent);
  const s64 steps = (static_cast<s64>(std::abs(value) * power_of_two(shift + 1)) + 1) / 2;
  return std::copysign(static_cast<double>(steps) * power_of_two(-shift), value);
}

double exact_srgb(u32 code) {
  const double x = code / 255.0;
  return x <= 0.04045 ? x / 12.92 : std::pow((x + 0.055) / 1.055, 2.4);
}

// The hardware's table has eight bits for each value, and one exponent for eight of them.
float linear_of_srgb(u32 code) {
  static const auto kTable = [] {
    std::array<float, 256> table{};
    for (u32 i = 0; i < table.size(); ++i) {
      const int exponent = exponent_of(exact_srgb(i | 7), kSrgb.least_exponent);
      table[i] = static_cast<float>(rounded(exact_srgb(i), kSrgb.aligned_bits, exponent));
    }
    return table;
  }();
  return kTable[code];
}

u32 srgb_of_linear(double value) {
  if (!(value > 0)) return 0;
  const double x = value <= 0.0031308 ? value * 12.92 : 1.055 * std::pow(value, 1 / 2.4) - 0.055;
  return std::lround(std::min(x, 1.0) * 255);
}

u32 half_toward_zero(float value) {
  const auto bits = std::bit_cast<u32>(value);
  if (std::isnan(value)) return (bits >> 16 & 0x8000) | 0x7E00 | (bits >> 13 & 0x1FF);
  const u32 nearest = Fp16::narrow(value);
  return nearest - (std::abs(Fp16::widen(nearest)) > std::abs(value));
}

s32 largest_of(const TexelFormat& format) {
  return (1 << (8 * format.channel_bytes - (format.kind == Kind::kSigned))) - 1;
}

// A float, in a format that reads as one.
u32 encoded(const TexelFormat& format, u32 bits) {
  const auto value = std::bit_cast<float>(bits);
  if (format.kind == Kind::kFloat)
    return format.channel_bytes == 4 ? bits : half_toward_zero(value);
  if (std::isnan(value)) return 0;
  constexpr double kGuard = 16;
  const double largest = largest_of(format);
  const double scale = (largest + 1) * kGuard;
  const double held = std::clamp(value, format.kind == Kind::kSigned ? -1.F : 0.F, 1.F);
  return static_cast<s32>(std::round(std::trunc(held * scale) / scale * largest));
}

// One channel of a texture's texels.
class Channel {
 public:
  Channel(const Texture& texture, u32 number)
      : format_(texture.format),
        number_(number),
        border_(texture.sampler.border[number]),
        is_srgb_(texture.sampler.is_srgb && format_.is_normalized && number < 3 &&
                 format_.kind == Kind::kUnsigned && format_.channel_bytes == 1) {}

  u32 read(const Tap& tap) const {
    const s32 code = code_of(tap);
    if (is_srgb_) return std::bit_cast<u32>(linear_of_srgb(code));
    if (format_.is_normalized) return fraction(code, largest_of(format_));
    const bool is_half = format_.kind == Kind::kFloat && format_.channel_bytes == 2;
    return is_half ? std::bit_cast<u32>(Fp16::widen(code)) : code;
  }

  u32 blend(std::span<const Tap> taps) const {
    if (format_.is_normalized && !is_srgb_) return blend_fractions(taps);
    return blend_floats(taps, is_srgb_ ? kSrgb : format_.channel_bytes == 2 ? kHalf : kSingle);
  }

 private:
  static u32 fraction(s32 code, s32 largest) {
    return std::bit_cast<u32>(static_cast<float>(std::max(code, -largest)) /
                              static_cast<float>(largest));
  }

  // As stored, and extended to a word.
  s32 code_of(const Tap& tap) const {
    u32 bits = border_;
    if (tap.address != kBorder) {
      std::memcpy(&bits, &tap.stored[std::size_t{number_} * format_.channel_bytes], sizeof bits);
    } else if (is_srgb_) {
      bits = srgb_of_linear(std::bit_cast<float>(bits));
    } else if (format_.reads_as_float()) {
      bits = encoded(format_, bits);
    }
    const u32 spare = 32 - 8 * format_.channel_bytes;
    bits <<= spare;
    return format_.kind == Kind::kSigned ? static_cast<s32>(bits) >> spare
                                         : static_cast<s32>(bits >> spare);
  }

  // The result has 16 bits, whatever the texels have.
  u32 blend_fractions(std::span<const Tap> taps) const {
    s32 sum = 0;
    for (const Tap& tap : taps) sum += code_of(tap) * static_cast<s32>(tap.weight);
    const bool is_signed = format_.kind == Kind::kSigned;
    if (format_.channel_bytes == 1) {
      sum = is_signed ? sum * 258 + (sum >> 12) * 32 : sum * 257;
    }
    return fraction((sum + s32{kWholeWeight} / 2) >> kWeightBits, is_signed ? 32767 : 65535);
  }

  // Each plane's texels are cut to the scale of its largest, and the planes' sums to one that is a
  // multiple of four bits.
  u32 blend_floats(std::span<const Tap> taps, const Precision& precision) const {
    double values[kMostTaps];
    std::array<int, kMostPlanes> exponents{};
    exponents.fill(precision.least_exponent);
    double special = 0;
    bool is_all_negative = true;
    for (std::size_t i = 0; i < taps.size(); ++i) {
      values[i] = flush_subnormal(std::bit_cast<float>(read(taps[i])));
      if (!std::isfinite(values[i])) special += values[i];
      if (taps[i].weight == 0) continue;
      is_all_negative &= std::signbit(values[i]);
      int& exponent = exponents[taps[i].plane];
      exponent = exponent_of(is_srgb_ ? linear_of_srgb(code_of(taps[i]) | 7) : values[i], exponent);
    }
    if (special != 0) {
      return std::isnan(special) ? precision.nan : std::bit_cast<u32>(static_cast<float>(special));
    }
    s64 sums[kMostPlanes] = {};
    for (std::size_t i = 0; i < taps.size(); ++i) {
      if (taps[i].weight == 0) continue;
      const double scale = power_of_two(precision.aligned_bits - exponents[taps[i].plane]);
      sums[taps[i].plane] += static_cast<s64>(values[i] * scale) * taps[i].weight;
    }
    const int common = ((std::ranges::max(exponents) + 2) & ~3) - 2;
    s64 total = 0;
    for (int plane = 0; plane < kMostPlanes; ++plane) {
      total += sums[plane] * 8 >> std::min(common + 3 - exponents[plane], 63);
    }
    const double sum =
        static_cast<double>(total) * power_of_two(common - precision.aligned_bits - kWeightBits);
    const int least =
        format_.channel_bytes == 4 ? kSingle.least_exponent - 1 : kHalf.least_exponent;
    const auto result = static_cast<float>(rounded(sum, precision.result_bits, least));
    return std::bit_cast<u32>(total == 0 && is_all_negative ? -0.F : flush_subnormal(result));
  }

  const TexelFormat& format_;
  u32 number_;
  u32 border_;
  bool is_srgb_;
};

}  // namespace

Texel filter(const Texture& texture, const Footprint& footprint) {
  Texel texel{};
  for (u32 i = 0; i < texture.format.channels && footprint.count > 0; ++i) {
    const Channel channel(texture, i);
    texel[i] = footprint.is_filtered ? channel.blend(std::span(footprint.taps, footprint.count))
                                     : channel.read(footprint.taps[0]);
  }
  return texel;
}

Texel gather(const Texture& texture, const Footprint& footprint, int channel) {
  if (footprint.count < 4 || std::cmp_greater_equal(channel, texture.format.channels)) return {};
  const Channel gathered(texture, channel);
  const auto read = [&](int number) {
    Tap tap = footprint.taps[number];
    tap.weight = kWholeWeight;
    return texture.format.reads_as_float() ? gathered.blend({&tap, 1}) : gathered.read(tap);
  };
  return {read(2), read(3), read(1), read(0)};
}

u32 stored_channel(const TexelFormat& format, u32 value) {
  if (format.reads_as_float()) return encoded(format, value);
  if (format.channel_bytes == 4) return value;
  const s32 largest = largest_of(format);
  return format.kind == Kind::kSigned ? std::clamp(static_cast<s32>(value), -largest - 1, largest)
                                      : std::min<u32>(value, largest);
}

}  // namespace warpsmith::sim::ptx
