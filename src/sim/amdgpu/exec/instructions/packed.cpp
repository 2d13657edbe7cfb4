// Arithmetic on pairs of values, and dot products.
#include "core/error.hpp"
#include "sim/amdgpu/exec/instructions/bit_fields.hpp"
#include "sim/amdgpu/exec/instructions/numbers.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

using enum Table;

template <class Function, class Call = decltype(&Function::operator())>
struct OnPairs;

template <class Function, class Result, class... Parameters>
struct OnPairs<Function, Result (Function::*)(Parameters...) const> {
  Pair<Result> operator()(Pair<Parameters>... pairs) const {
    return {Function()(pairs.low...), Function()(pairs.high...)};
  }
};

template <class Function>
OnPairs<Function> on_pairs(Function /*function*/) {
  return {};
}

// The numbers of mad, add, which sub follows, and max, which min follows.
template <class T>
void add_integers(Opcodes& o, const char* type, int mad, int sum, int most) {
  const auto row = [&](int number, const char* stem, auto function) -> Opcode& {
    return add_plain(o, number, fmt::format("v_pk_{}_{}", stem, type), on_pairs(function), kPacked);
  };
  row(mad, "mad", [](T a, T b, T c) { return static_cast<T>(s64{a} * b + c); }).saturating =
      plain_kernel(on_pairs([](T a, T b, T c) { return saturated<T>(s64{a} * b + c); }));
  row(sum, "add", [](T a, T b) -> T { return a + b; }).saturating =
      plain_kernel(on_pairs([](T a, T b) { return saturated<T>(a + b); }));
  row(sum + 1, "sub", [](T a, T b) -> T { return a - b; }).saturating =
      plain_kernel(on_pairs([](T a, T b) { return saturated<T>(a - b); }));
  row(most, "max", [](T a, T b) { return larger(a, b); });
  row(most + 1, "min", [](T a, T b) { return smaller(a, b); });
}

void add_reals(Opcodes& o) {
  const auto fused = on_pairs([](Half a, Half b, Half c) { return fused_half(a, b, c); });
  add(o, 14, "v_pk_fma_f16", fused, kPacked);
  add(o, kVop2Base + 60, "v_pk_fmac_f16", fused).with(kAccumulates);
  add(o, 15, "v_pk_add_f16", on_pairs([](Half a, Half b) -> Half { return a + b; }), kPacked);
  add(o, 16, "v_pk_mul_f16", on_pairs([](Half a, Half b) -> Half { return a * b; }), kPacked);
  add_plain(o, 17, "v_pk_min_f16",
            on_pairs([](Half a, Half b) -> Half { return smaller<float>(a, b); }), kPacked);
  add_plain(o, 18, "v_pk_max_f16",
            on_pairs([](Half a, Half b) -> Half { return larger<float>(a, b); }), kPacked);
  add(o, 48, "v_pk_fma_f32", on_pairs([](float a, float b, float c) { return std::fma(a, b, c); }),
      kPacked)
      .on(kFromGfx90a);
  add(o, 49, "v_pk_mul_f32", on_pairs([](float a, float b) { return a * b; }), kPacked)
      .on(kFromGfx90a);
  add(o, 50, "v_pk_add_f32", on_pairs([](float a, float b) { return a + b; }), kPacked)
      .on(kFromGfx90a);
  add(
      o, 51, "v_pk_mov_b32", [](Pair<u32> a, Pair<u32> b) { return u64{b.low} << 32 | a.low; },
      kPacked)
      .with(kSeesSubnormals)
      .on(kFromGfx90a);
}

template <class T, int kCount>
s64 dot(T a, T b, T c) {
  constexpr int kWidth = 32 / kCount;
  s64 sum = c;
  for (int i = 0; i < kCount; ++i)
    sum += s64{bit_field(a, i * kWidth, kWidth)} * bit_field(b, i * kWidth, kWidth);
  return sum;
}

// Only a signed one has a short form, which accumulates.
template <class T, int kCount>
void add_integer_dot(Opcodes& o, int number) {
  constexpr char kKind = std::is_signed_v<T> ? 'i' : 'u';
  const auto wrapping = [](T a, T b, T c) { return static_cast<T>(dot<T, kCount>(a, b, c)); };
  Opcode& opcode =
      add_plain(o, number, fmt::format("v_dot{0}_{1}32_{1}{2}", kCount, kKind, 32 / kCount),
                wrapping, kPacked);
  opcode.saturating =
      plain_kernel([](T a, T b, T c) { return saturated<T>(dot<T, kCount>(a, b, c)); });
  if (kCount == 2) opcode.sources[0] = opcode.sources[1] = Type::kI16Pair;
  if (!std::is_signed_v<T>) return;
  add_plain(o, kVop2Base + 37 + number / 2, fmt::format("v_dot{}c_i32_i{}", kCount, 32 / kCount),
            wrapping)
      .with(kAccumulates);
}

void add_dots(Opcodes& o) {
  const auto of_halves = [](Pair<Half> a, Pair<Half> b, float c) {
    return static_cast<float>(double{a.low * b.low} + a.high * b.high + c);
  };
  add(o, 35, "v_dot2_f32_f16", of_halves, kPacked);
  add(o, kVop2Base + 55, "v_dot2c_f32_f16", of_halves).with(kAccumulates);
  add_integer_dot<s32, 2>(o, 38);
  add_integer_dot<u32, 2>(o, 39);
  add_integer_dot<s32, 4>(o, 40);
  add_integer_dot<u32, 4>(o, 41);
  add_integer_dot<s32, 8>(o, 42);
  add_integer_dot<u32, 8>(o, 43);
}

}  // namespace

void add_packed_opcodes(Opcodes& o) {
  add_integers<s16>(o, "i16", 0, 2, 7);
  add_integers<u16>(o, "u16", 9, 10, 12);
  add_plain(o, 1, "v_pk_mul_lo_u16",
            on_pairs([](u16 a, u16 b) { return static_cast<u16>(u32{a} * b); }), kPacked);
  add_plain(o, 4, "v_pk_lshlrev_b16", on_pairs([](u16 by, u16 a) -> u16 { return a << by % 16; }),
            kPacked);
  add_plain(o, 5, "v_pk_lshrrev_b16", on_pairs([](u16 by, u16 a) -> u16 { return a >> by % 16; }),
            kPacked);
  add_plain(o, 6, "v_pk_ashrrev_i16", on_pairs([](u16 by, s16 a) -> s16 { return a >> by % 16; }),
            kPacked);
  add_reals(o);
  add_dots(o);
}

}  // namespace warpsmith::sim::amdgpu
