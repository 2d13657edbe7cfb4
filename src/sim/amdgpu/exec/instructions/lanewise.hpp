// Makes a vector opcode of a function of one lane's values. The function's own types say what the
// operands are:
//
//   add(opcodes, kVop2Base + 1, "v_add_f32", [](float a, float b) { return a + b; });
#pragma once

#include <bit>
#include <string_view>
#include <type_traits>
#include <utility>

#include "core/half.hpp"
#include "sim/amdgpu/decode/opcodes.hpp"
#include "sim/core/simd.hpp"

namespace warpsmith::sim::amdgpu {

// fp32 holds a sum or a product of two exactly enough to round it once more.
struct Half {
  Half() = default;
  Half(float value) : bits(value != value ? 0x7E00 : float_to_fp16(value)) {}
  operator float() const { return fp16_to_float(bits); }
  u16 bits;
};

template <class T>
struct Pair {
  T low;
  T high;
};

// A last parameter of one of these types is the lane's bit of a mask, or the opcode's mode.
struct Flag {
  bool is_set;
};
struct Mode {
  u32 bits;
};

template <class T>
struct WithCarry {
  T value;
  u32 carry;  // 0 or 1. GCC does not vectorise a struct with a bool.
};

template <class T>
struct Lane {
  static constexpr bool kIsReal = !std::is_integral_v<T>;
  static constexpr Type kType = sizeof(T) == 1   ? Type::kMask
                                : sizeof(T) == 2 ? (kIsReal ? Type::kF16 : Type::kI16)
                                : sizeof(T) == 4 ? (kIsReal ? Type::kF32 : Type::kI32)
                                                 : (kIsReal ? Type::kF64 : Type::kI64);

  static T read(const u32* values, int lane) {
    if constexpr (sizeof(T) == 2) return std::bit_cast<T>(static_cast<u16>(values[lane]));
    if constexpr (sizeof(T) == 4) return std::bit_cast<T>(values[lane]);
    if constexpr (sizeof(T) == 8)
      return std::bit_cast<T>(u64{values[kLanes + lane]} << 32 | values[lane]);
  }
  static void write(u32* values, int lane, T value) {
    if constexpr (sizeof(T) == 1) values[lane] = value ? 1 : 0;
    if constexpr (sizeof(T) == 2) values[lane] = std::bit_cast<u16>(value);
    if constexpr (sizeof(T) == 4) values[lane] = std::bit_cast<u32>(value);
    if constexpr (sizeof(T) == 8) {
      values[lane] = static_cast<u32>(std::bit_cast<u64>(value));
      values[kLanes + lane] = std::bit_cast<u64>(value) >> 32;
    }
  }
};

template <class T>
struct Lane<Pair<T>> {
  static constexpr bool kIsWide = sizeof(T) == 4;
  static constexpr Type kType = kIsWide            ? Type::kF32Pair
                                : Lane<T>::kIsReal ? Type::kF16Pair
                                                   : Type::kI16Pair;

  static Pair<T> read(const u32* values, int lane) {
    const u32 high = kIsWide ? values[kLanes + lane] : values[lane] >> 16;
    return {Lane<T>::read(values, lane), Lane<T>::read(&high, 0)};
  }
  static void write(u32* values, int lane, Pair<T> pair) {
    if constexpr (kIsWide) {
      Lane<T>::write(values, lane, pair.low);
      Lane<T>::write(values, kLanes + lane, pair.high);
    } else {
      values[lane] = std::bit_cast<u16>(pair.low) | u32{std::bit_cast<u16>(pair.high)} << 16;
    }
  }
};

template <class T>
struct Lane<WithCarry<T>> : Lane<T> {};

template <class Function, class Call = decltype(&Function::operator())>
struct Lanewise;

template <class Function, class Result, class... Parameters>
struct Lanewise<Function, Result (Function::*)(Parameters...) const> {
  static constexpr bool kHasCarry = requires(Result result) { result.carry; };

  template <class T, std::size_t kPlace>
  [[gnu::always_inline]] static T argument(const LaneOperands& io, int lane) {
    if constexpr (std::is_same_v<T, Mode>) {
      return {io.mode};
    } else if constexpr (std::is_same_v<T, Flag>) {
      return {io.sources[3][lane] != 0};
    } else {
      return Lane<T>::read(io.sources[kPlace], lane);
    }
  }

  template <std::size_t... kPlaces>
  [[gnu::always_inline]] static void each(const LaneOperands io,
                                          std::index_sequence<kPlaces...> /*places*/) {
    WARPSMITH_LANES_ARE_INDEPENDENT
    for (int lane = 0; lane < kLanes; ++lane) {
      const Result result = Function()(argument<Parameters, kPlaces>(io, lane)...);
      if constexpr (kHasCarry) {
        Lane<Result>::write(io.result, lane, result.value);
        io.carry[lane] = result.carry;
      } else {
        Lane<Result>::write(io.result, lane, result);
      }
    }
  }
  static void run(const LaneOperands& io) { each(io, std::index_sequence_for<Parameters...>()); }

  template <class T>
  static constexpr Type kTypeOf =
      std::is_same_v<T, Mode> || std::is_same_v<T, Flag> ? Type::kNone : Lane<T>::kType;

  static Opcode& add(Opcodes& opcodes, Table table, int number, std::string_view name,
                     LaneKernel kernel) {
    constexpr std::array<Type, 4> kSources{kTypeOf<Parameters>...};
    Opcode& opcode = opcodes.add(table, number, name);
    opcode.result = Lane<Result>::kType;
    opcode.sources = {kSources[0], kSources[1], kSources[2]};
    opcode.traits = (kHasCarry ? u32{kCarries} : 0) |
                    ((std::is_same_v<Parameters, Flag> || ...) ? u32{kTakesMask} : 0);
    opcode.lanes = kernel;
    return opcode;
  }
};

// In the host's vector instructions.
template <class Function>
Opcode& add(Opcodes& opcodes, int number, std::string_view name, Function /*function*/,
            Table table = Table::kVector) {
  return Lanewise<Function>::add(opcodes, table, number, name,
                                 vectorized<Lanewise<Function>::run>());
}

// Compiled once, for what is rare or would not vectorise.
template <class Function>
LaneKernel plain_kernel(Function /*function*/) {
  return Lanewise<Function>::run;
}
template <class Function>
Opcode& add_plain(Opcodes& opcodes, int number, std::string_view name, Function function,
                  Table table = Table::kVector) {
  return Lanewise<Function>::add(opcodes, table, number, name, plain_kernel(function));
}

}  // namespace warpsmith::sim::amdgpu
