// fp16 and bf16 arithmetic. A lone half is treated as a pair whose upper half means nothing.
#include "sim/ptx/exec/instructions/lanewise.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/instructions/reals.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;

template <class Format, class Operation, class... Pairs>
u32 on_both_halves(Operation operation, Pairs... pairs) {
  return Format::narrow(operation(Format::widen(pairs)...)) |
         Format::narrow(operation(Format::widen(pairs >> 16)...)) << 16;
}

// A sum that is inexact gets an odd last bit, so that narrowing it rounds as if only once.
inline float fma_rounded_to_odd(float a, float b, float c) {
  const float product = a * b;
  const float sum = std::fma(a, b, c);
  const float from_c = sum - product;
  const float error = (product - (sum - from_c)) + (c - from_c);
  const u32 bits = std::bit_cast<u32>(sum);
  const u32 odd = (bits - ((bits ^ std::bit_cast<u32>(error)) >> 31)) | 1;
  const bool inexact = (std::abs(error) > 0) & (std::abs(error) < std::abs(sum));
  return std::bit_cast<float>(inexact ? odd : bits);
}

Type take_half(Decoder& d) { return d.take_type_of({kF16, kF16x2, kBf16, kBf16x2}); }

void emit_half(Decoder& d, Type type, int arity, Handler run, u32 mode = 0) {
  d.take("rn");
  const bool flushes = d.take("ftz");
  Operand sources[3];
  for (int i = 0; i < arity; ++i) {
    sources[i] = d.source(i + 1, type);
    if (flushes) sources[i] = flushed(d, sources[i], type);
  }
  const Operand result = d.destination(0, type);
  d.emit_pure(run, {result, sources[0], sources[1], sources[2]}).mode = mode;
  if (flushes) d.emit_pure(flush_handler(type), {result, read(result)});
  const int clamp = d.take_one_of({"relu", "sat"});
  if (clamp < 0) return;
  const Handler limit = by_half(type, []<class Format>(Format) {
    return slow([](u32 pair, Mode saturates) {
      const auto one = [&](float a) {
        if (saturates.bits != 0) return a > 0 ? std::min(a, 1.0F) : 0.0F;
        return a <= 0 ? 0.0F : a;
      };
      return on_both_halves<Format>(one, pair);
    });
  });
  d.emit_pure(limit, {result, read(result)}).mode = clamp;
}

// Single precision is wide enough that rounding twice does no harm.
template <class Operation>
void decode_binary(Decoder& d) {
  const Type type = take_half(d);
  emit_half(d, type, 2, by_half(type, []<class Format>(Format) {
              return fast([](u32 a, u32 b) { return on_both_halves<Format>(Operation(), a, b); });
            }));
}

void decode_fma(Decoder& d) {
  const Type type = take_half(d);
  emit_half(d, type, 3, by_half(type, []<class Format>(Format) {
              return fast([](u32 a, u32 b, u32 c) {
                const auto one = [](float x, float y, float z) {
                  return fma_rounded_to_odd(x, y, z);
                };
                return on_both_halves<Format>(one, a, b, c);
              });
            }));
}

template <bool kLargest>
void decode_extreme(Decoder& d) {
  constexpr u32 kKeepsNan = 1;
  constexpr u32 kXorsSigns = 2;
  const Type type = take_half(d);
  const u32 mode =
      (d.take("NaN") ? kKeepsNan : 0) | (d.take("xorsign") && d.take("abs") ? kXorsSigns : 0);
  const Handler run = by_half(type, []<class Format>(Format) {
    return fast([](u32 a, u32 b, Mode how) {
      const u32 signs = -(how.bits / kXorsSigns & 1) & 0x80008000;
      const auto one = [&](float x, float y, float sign) {
        const float best = extreme<kLargest>(x, y);
        const float chosen = ((how.bits & kKeepsNan) != 0) & std::isunordered(x, y) ? x + y : best;
        return std::bit_cast<float>(std::bit_cast<u32>(chosen) | std::bit_cast<u32>(sign));
      };
      return on_both_halves<Format>(one, a & ~signs, b & ~signs, (a ^ b) & signs);
    });
  });
  emit_half(d, type, 2, run, mode);
}

void decode_unary(Decoder& d) {
  const Type type = take_half(d);
  d.take("approx");
  const Handler run = by_half(type, []<class Format>(Format) {
    return slow([](u32 pair, Mode initial) {
      const auto one = [&](float a) {
        if (initial.bits == 'a') return std::abs(a);
        if (initial.bits == 'n') return -a;
        return initial.bits == 'e' ? std::exp2(a) : std::tanh(a);
      };
      return on_both_halves<Format>(one, pair);
    });
  });
  emit_half(d, type, 1, run, d.opcode()[0]);
}

}  // namespace

Opcodes half_opcodes() {
  constexpr Family kHalf = Family::kHalf;
  static constexpr Opcode kOpcodes[] = {
      {"add", decode_binary<std::plus<>>, kHalf},
      {"sub", decode_binary<std::minus<>>, kHalf},
      {"mul", decode_binary<std::multiplies<>>, kHalf},
      {"fma", decode_fma, kHalf},
      {"min", decode_extreme<false>, kHalf},
      {"max", decode_extreme<true>, kHalf},
      {"abs", decode_unary, kHalf},
      {"neg", decode_unary, kHalf},
      {"ex2", decode_unary, kHalf},
      {"tanh", decode_unary, kHalf},
  };
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
