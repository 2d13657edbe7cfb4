// The vector unit's floating-point sums, products and extremes.
#include "core/error.hpp"
#include "sim/amdgpu/exec/instructions/numbers.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

// As in DirectX 9, zero times anything is zero.
float legacy_product(float a, float b) { return a == 0 || b == 0 ? 0 : a * b; }

// The product is rounded and flushed before it is added.
float flushed_product(float a, float b) {
  const float product = a * b;
  return std::abs(product) < std::numeric_limits<float>::min() ? product * 0 : product;
}

// T is an operand, and Real what it is computed in. The numbers are those of add, mul, min and max,
// and sub and subrev follow add.
template <class T, class Real>
void add_basics(Opcodes& o, const char* type, std::array<int, 4> numbers) {
  const auto name = [&](const char* stem) { return fmt::format("v_{}_{}", stem, type); };
  add(o, numbers[0], name("add"), [](T a, T b) -> T { return a + b; });
  add(o, numbers[1], name("mul"), [](T a, T b) -> T { return a * b; });
  add(o, numbers[2], name("min"), [](T a, T b) -> T { return smaller<Real>(a, b); });
  add(o, numbers[3], name("max"), [](T a, T b) -> T { return larger<Real>(a, b); });
  if constexpr (sizeof(T) < sizeof(double)) {
    add(o, numbers[0] + 1, name("sub"), [](T a, T b) -> T { return a - b; });
    add_plain(o, numbers[0] + 2, name("subrev"), [](T a, T b) -> T { return b - a; });
    constexpr int kMin3 = sizeof(T) == 2 ? 500 : 464;
    constexpr u32 kTraits = sizeof(T) == 2 ? u32{kKeepsHalf} : 0;
    add_plain(o, kMin3, name("min3"), [](T a, T b, T c) -> T {
      return smaller<Real>(smaller<Real>(a, b), c);
    }).with(kTraits);
    add_plain(o, kMin3 + 3, name("max3"), [](T a, T b, T c) -> T {
      return larger<Real>(larger<Real>(a, b), c);
    }).with(kTraits);
    add_plain(o, kMin3 + 6, name("med3"), [](T a, T b, T c) -> T {
      return median<Real>(a, b, c);
    }).with(kTraits);
  }
}

void add_fp32_products(Opcodes& o) {
  const auto fused = [](float a, float b, float c) { return std::fma(a, b, c); };
  add(o, 459, "v_fma_f32", fused);
  add(o, kVop2Base + 59, "v_fmac_f32", fused).with(kAccumulates);
  add(o, kVop2Base + 23, "v_fmamk_f32", fused).with(kLiteralSecond).on(kGfx942);
  add(o, kVop2Base + 24, "v_fmaak_f32", fused).with(kLiteralThird).on(kGfx942);
  add(o, 32, "v_fma_mix_f32", fused, Table::kPacked).with(kMixed);

  const auto unfused = [](float a, float b, float c) { return flushed_product(a, b) + c; };
  add(o, 449, "v_mad_f32", unfused).with(kFlushes).on(kBeforeGfx942);
  add(o, kVop2Base + 22, "v_mac_f32", unfused).with(kFlushes | kAccumulates).on(kBeforeGfx942);
  add(o, kVop2Base + 23, "v_madmk_f32", unfused).with(kFlushes | kLiteralSecond).on(kBeforeGfx942);
  add(o, kVop2Base + 24, "v_madak_f32", unfused).with(kFlushes | kLiteralThird).on(kBeforeGfx942);

  const auto legacy = [](float a, float b) { return legacy_product(a, b); };
  add_plain(o, kVop2Base + 4, "v_mul_legacy_f32", legacy).on(kGfx908);
  add_plain(o, 673, "v_mul_legacy_f32", legacy).on(kFromGfx90a);
  add_plain(o, 448, "v_mad_legacy_f32",
            [](float a, float b, float c) { return legacy_product(a, b) + c; })
      .with(kFlushes)
      .on(kBeforeGfx942);
}

void add_fp16_products(Opcodes& o) {
  const auto fused = [](Half a, Half b, Half c) { return fused_half(a, b, c); };
  add(o, 518, "v_fma_f16", fused).with(kKeepsHalf);
  add(o, 494, "v_fma_legacy_f16", fused);
  const auto mixed = [](float a, float b, float c) -> Half { return std::fma(a, b, c); };
  add(o, 33, "v_fma_mixlo_f16", mixed, Table::kPacked).with(kMixed | kKeepsHalf);
  add(o, 34, "v_fma_mixhi_f16", mixed, Table::kPacked).with(kMixed | kKeepsHalf | kHighHalf);

  const auto unfused = [](Half a, Half b, Half c) -> Half { return Half(a * b) + c; };
  add_plain(o, 515, "v_mad_f16", unfused).with(kKeepsHalf);
  add_plain(o, 490, "v_mad_legacy_f16", unfused);
  add_plain(o, kVop2Base + 35, "v_mac_f16", unfused).with(kKeepsHalf | kAccumulates);
  add_plain(o, kVop2Base + 36, "v_madmk_f16", unfused).with(kLiteralSecond);
  add_plain(o, kVop2Base + 37, "v_madak_f16", unfused).with(kLiteralThird);
}

}  // namespace

void add_floating_opcodes(Opcodes& opcodes) {
  add_basics<float, float>(opcodes, "f32",
                           {kVop2Base + 1, kVop2Base + 5, kVop2Base + 10, kVop2Base + 11});
  add_basics<Half, float>(opcodes, "f16",
                          {kVop2Base + 31, kVop2Base + 34, kVop2Base + 46, kVop2Base + 45});
  add_basics<double, double>(opcodes, "f64", {640, 641, 642, 643});
  add_fp32_products(opcodes);
  add_fp16_products(opcodes);
  const auto fused = [](double a, double b, double c) { return std::fma(a, b, c); };
  add(opcodes, 460, "v_fma_f64", fused);
  add(opcodes, kVop2Base + 4, "v_fmac_f64", fused).with(kAccumulates).on(kFromGfx90a);
  for (int number = 452; const char* name : {"id", "sc", "tc", "ma"}) {
    opcodes.add(Table::kVector, number++, fmt::format("v_cube{}_f32", name));
  }
}

}  // namespace warpsmith::sim::amdgpu
