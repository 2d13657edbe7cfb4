// Single and double precision. Approximate instructions give a more exact result than a GPU's.
#include <cfenv>

#include "sim/ptx/exec/instructions/elementary.hpp"
#include "sim/ptx/exec/instructions/lanewise.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/instructions/plumbing.hpp"
#include "sim/ptx/exec/instructions/reals.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;

Type take_float(Decoder& d) { return d.take_type_of({kF32, kF64}); }

void set_host_rounding(Warp& /*warp*/, const Instruction& in) {
#if defined(__x86_64__)
  // The x87's mode is slow to set, and matters only to the C library's stand-in for fma.
  static const bool kHasFma = host_isa() != HostIsa::kBaseline;
  if (kHasFma) return _mm_setcsr(_MM_MASK_MASK | in.mode << 3);
#endif
  std::fesetround(static_cast<int>(in.mode));
}

Division division_of(const Decoder& d) {
  if (d.opcode() == "div") return Division::kQuotient;
  if (d.opcode() == "rcp") return Division::kReciprocal;
  return d.opcode().ends_with("sqrt") ? Division::kRoot : Division::kNone;
}

// Emits the operation with its rounding mode, .ftz and .sat around it. With `is_pair` each
// operand holds two floats.
void emit_float(Decoder& d, Type type, int arity, Handler run, u32 mode = 0, bool is_pair = false) {
  constexpr int kHostModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const int rounding = d.take_one_of({"rn", "rz", "rm", "rp"});
  const bool flushes = d.take("ftz");
  const bool saturates = type == kF32 && !is_pair && d.take("sat");
  const auto emit_one = [&](u32 shift) {
    Operand sources[3];
    for (int i = 0; i < arity; ++i) {
      sources[i] =
          is_pair ? d.compute(word_of_pair_handler(), Width::kWord, {d.source(i + 1, kB64)}, shift)
                  : d.source(i + 1, type);
      if (flushes) sources[i] = flushed(d, sources[i], type);
    }
    const Operand result = is_pair ? d.temporary(Width::kWord) : d.destination(0, type);
    if (rounding > 0) d.emit(set_host_rounding, {}).mode = kHostModes[rounding];
    Instruction& in = d.emit_pure(run, {result, sources[0], sources[1], sources[2]});
    in.mode = mode;
    in.division = division_of(d);
    if (rounding > 0) d.emit(set_host_rounding, {}).mode = FE_TONEAREST;
    if (flushes) d.emit_pure(flush_handler(type), {result, read(result)});
    if (saturates) d.emit_pure(saturate_handler(), {result, read(result)});
    return read(result);
  };
  const Operand low = emit_one(0);
  if (!is_pair) return;
  const Operand high = emit_one(32);
  d.emit_pure(join_words_handler(), {d.destination(0, kB64), low, high});
}

template <class Operation>
void decode_binary(Decoder& d) {
  const bool is_pair = d.opcode() != "div" && d.take("f32x2");
  const Type type = is_pair ? kF32 : take_float(d);
  emit_float(d, type, 2,
             by_float(type,
                      []<class T>(T) {
                        return fast([](T a, T b) {
                          return favouring(std::is_same_v<Operation, std::divides<>> ? a : b,
                                           Operation()(a, b));
                        });
                      }),
             0, is_pair);
}

void decode_fma(Decoder& d) {
  const bool is_pair = d.take("f32x2");
  const Type type = is_pair ? kF32 : take_float(d);
  emit_float(d, type, 3,
             by_float(type,
                      []<class T>(T) {
                        return fast([](T a, T b, T c) {
                          return favouring(b, favouring(c, std::fma(a, b, c)));
                        });
                      }),
             0, is_pair);
}

void decode_div(Decoder& d) {
  if (!d.take("approx")) {
    d.take("full");
    return decode_binary<std::divides<>>(d);
  }
  // It multiplies by a reciprocal, which is zero for the largest divisors.
  emit_float(d, d.take_type_of({kF32}), 2, fast([](float a, float b) {
               return canonical(std::abs(b) > 0x1p126F ? a * std::copysign(0.0F, b) : a / b);
             }));
}

void decode_root(Decoder& d) {
  const Type type = take_float(d);
  d.take("approx");
  Handler run = nullptr;
  if (d.opcode() == "rcp") {
    run = by_float(type, []<class T>(T) { return fast([](T a) { return canonical(1 / a); }); });
  } else if (d.opcode() == "sqrt") {
    run = by_float(type,
                   []<class T>(T) { return fast([](T a) { return canonical(std::sqrt(a)); }); });
  } else {
    run = by_float(type, []<class T>(T) {
      return fast([](T a) { return canonical(static_cast<T>(1 / std::sqrt(double{a}))); });
    });
  }
  emit_float(d, type, 1, run);
}

void decode_transcendental(Decoder& d) {
  d.take("approx");
  const std::string_view name = d.opcode();
  Handler run = fast([](float a) { return canonical(static_cast<float>(power_of_two(a))); });
  if (name == "sin") run = fast([](float a) { return canonical(sine(a, 0)); });
  if (name == "cos") run = fast([](float a) { return canonical(sine(a, 0.5)); });
  if (name == "lg2") run = fast([](float a) { return canonical(binary_logarithm(a)); });
  if (name == "tanh") run = fast([](float a) { return canonical(hyperbolic_tangent(a)); });
  emit_float(d, d.take_type_of({kF32}), 1, run);
}

void decode_sign(Decoder& d) {
  const Type type = take_float(d);
  const Handler run =
      d.opcode() == "abs"
          ? by_float(type,
                     []<class T>(T) { return fast([](T a) { return favouring(a, std::abs(a)); }); })
          : by_float(type, []<class T>(T) { return fast([](T a) { return favouring(a, -a); }); });
  emit_float(d, type, 1, run);
}

void decode_copysign(Decoder& d) {
  const Type type = take_float(d);
  emit_float(d, type, 2, by_float(type, []<class T>(T) {
               return fast([](T sign, T magnitude) { return std::copysign(magnitude, sign); });
             }));
}

template <bool kLargest>
void decode_extreme(Decoder& d) {
  const Type type = take_float(d);
  if (d.operand_count() != 3) d.refuse("it must have two inputs");
  const bool keeps_nan = d.take("NaN");
  Handler run = by_float(type, []<class T>(T) {
    return fast([](T a, T b, Mode nan) {
      const T best = extreme<kLargest>(a, b);
      return (nan.bits != 0) & std::isunordered(a, b) ? canonical(a + b) : best;
    });
  });
  if (type == kF32 && d.take("xorsign") && d.take("abs")) {
    run = slow([](float a, float b, Mode nan) {
      if (nan.bits != 0 && std::isunordered(a, b)) return canonical(a + b);
      const float best = extreme<kLargest>(std::abs(a), std::abs(b));
      return canonical(std::signbit(a) != std::signbit(b) ? -best : best);
    });
  }
  emit_float(d, type, 2, run, keeps_nan);
}

void decode_testp(Decoder& d) {
  constexpr u32 kNan = 1 << FP_NAN;
  constexpr u32 kInfinite = 1 << FP_INFINITE;
  constexpr u32 kClasses[] = {~(kNan | kInfinite),           kInfinite,        ~kNan, kNan,
                              1 << FP_NORMAL | 1 << FP_ZERO, 1 << FP_SUBNORMAL};
  const int test =
      d.take_one_of({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  if (test < 0) d.refuse("it names no test");
  const Type type = take_float(d);
  const Handler run = by_float(type, []<class T>(T) {
    return slow([](T a, Mode classes) { return (classes.bits >> std::fpclassify(a) & 1) != 0; });
  });
  emit_operation(d, run, kPred, {type}).mode = kClasses[test];
}

}  // namespace

Handler saturate_handler() {
  return fast([](float a) { return a > 0 ? (a < 1 ? a : 1.0F) : 0.0F; });
}

Handler flush_handler(Type type) {
  if (is_half(type)) {
    return by_half(type, []<class Format>(Format) {
      return slow([](u32 pair) {
        constexpr u32 kExponent = std::is_same_v<Format, Bf16> ? 0x7F80 : 0x7C00;
        if ((pair & kExponent) == 0) pair &= 0xFFFF8000;
        return (pair >> 16 & kExponent) == 0 ? pair & 0x8000FFFF : pair;
      });
    });
  }
  return by_float(
      type, []<class T>(T) { return fast([](T a) { return canonical(flush_subnormal(a)); }); });
}

Operand flushed(Decoder& decoder, Operand value, Type type) {
  return decoder.compute(flush_handler(type), width_of(type), {value});
}

Opcodes float_opcodes() {
  constexpr Family kFloat = Family::kFloat;
  static constexpr Opcode kOpcodes[] = {
      {"add", decode_binary<std::plus<>>, kFloat},
      {"sub", decode_binary<std::minus<>>, kFloat},
      {"mul", decode_binary<std::multiplies<>>, kFloat},
      {"fma", decode_fma, kFloat},
      {"mad", decode_fma, kFloat},
      {"div", decode_div, kFloat},
      {"rcp", decode_root},
      {"sqrt", decode_root},
      {"rsqrt", decode_root},
      {"sin", decode_transcendental},
      {"cos", decode_transcendental},
      {"lg2", decode_transcendental},
      {"ex2", decode_transcendental, kFloat},
      {"tanh", decode_transcendental, kFloat},
      {"abs", decode_sign, kFloat},
      {"neg", decode_sign, kFloat},
      {"copysign", decode_copysign},
      {"min", decode_extreme<false>, kFloat},
      {"max", decode_extreme<true>, kFloat},
      {"testp", decode_testp},
  };
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
