// From what an instruction means for one lane, written as a lambda, to a handler for a warp:
//
//   fast([](u32 a, u32 b) { return a + b; })
//
// The result is op[0] and the arguments follow. A bool is a predicate, and a Mode argument is the
// instruction's mode. A bool result is inverted where the instruction's offset has bits set.
#pragma once

#include <type_traits>
#include <utility>

#include "sim/core/lane_masks.hpp"
#include "sim/ptx/decode/decoder.hpp"
#include "sim/ptx/exec/warp.hpp"

namespace warpsmith::sim::ptx {

struct Mode {
  u32 bits;
};

// How a register holds a T.
template <class T>
using Stored = std::conditional_t<(sizeof(T) < 4), u32, T>;

template <class T>
struct LaneReader {
  LaneReader(const Warp& warp, const Instruction& instruction, int place)
      : values(warp.values<Stored<T>>(instruction.op[place])) {}
  T operator[](int lane) const { return static_cast<T>(values[lane]); }
  const Stored<T>* values;
};

template <>
struct LaneReader<bool> {
  LaneReader(const Warp& warp, const Instruction& instruction, int place)
      : bits(warp.predicate(instruction.op[place])) {}
  bool operator[](int lane) const { return (bits & kLaneBit<u32>[lane]) != 0; }
  u32 bits;
};

template <>
struct LaneReader<Mode> {
  LaneReader(const Warp& /*warp*/, const Instruction& instruction, int /*place*/)
      : mode{instruction.mode} {}
  Mode operator[](int /*lane*/) const { return mode; }
  Mode mode;
};

template <class Meaning, class Call = decltype(&Meaning::operator())>
struct Lanewise;

template <class Meaning, class Result, class... Arguments>
struct Lanewise<Meaning, Result (Meaning::*)(Arguments...) const> {
  template <HostIsa kIsa>
  static void run(Warp& warp, const Instruction& instruction) {
    start<kIsa>(warp, instruction, std::index_sequence_for<Arguments...>());
  }

 private:
  template <HostIsa kIsa, std::size_t... kPlace>
  static void start(Warp& warp, const Instruction& instruction, std::index_sequence<kPlace...>) {
    loop<kIsa>(warp, instruction, LaneReader<Arguments>(warp, instruction, kPlace + 1)...);
  }

  template <HostIsa kIsa>
  static void loop(Warp& warp, const Instruction& instruction, LaneReader<Arguments>... from) {
    constexpr bool kAll = kIsa != HostIsa::kBaseline;
    constexpr Meaning meaning;
    if constexpr (std::is_same_v<Result, bool>) {
      u32 bits = 0;
      if constexpr (kAll) {
        bits = lanes_where<kIsa>([&](int lane) { return meaning(from[lane]...); });
      } else {
        for (const int lane : each_lane(warp.active)) bits |= u32{meaning(from[lane]...)} << lane;
      }
      warp.predicate(instruction.op[0]) = bits ^ static_cast<u32>(instruction.offset);
    } else {
      auto* to = warp.values<Stored<Result>>(instruction.op[0]);
      if constexpr (kAll) {
        WARPSMITH_LANES_ARE_INDEPENDENT
        for (int lane = 0; lane < kLanes; ++lane) {
          to[lane] = static_cast<Stored<Result>>(meaning(from[lane]...));
        }
      } else {
        for (const int lane : each_lane(warp.active)) {
          to[lane] = static_cast<Stored<Result>>(meaning(from[lane]...));
        }
      }
    }
  }
};

// In vector code. Idle lanes are computed too, so the meaning must accept any bits.
template <class Meaning>
Handler fast(Meaning /*meaning*/) {
  return for_host([]<HostIsa kIsa>() { return &Lanewise<Meaning>::template run<kIsa>; });
}

// Lane by lane, for what is rare or has no vector form.
template <class Meaning>
Handler slow(Meaning /*meaning*/) {
  return Lanewise<Meaning>::template run<HostIsa::kBaseline>;
}

// These call `pick` with a value of the C++ type that stands for `type`.
template <class Pick>
Handler by_width(Type type, Pick pick) {
  return width_of(type) == Width::kDouble ? pick(u64{}) : pick(u32{});
}

template <class Pick>
Handler by_integer(Type type, Pick pick) {
  if (!is_signed(type)) return by_width(type, pick);
  return width_of(type) == Width::kDouble ? pick(s64{}) : pick(s32{});
}

template <class Pick>
Handler by_float(Type type, Pick pick) {
  return type == Type::kF64 ? pick(double{}) : pick(float{});
}

// Emits "d, a, b, ..." with operands of these types. Narrow integers arrive extended to a word if
// `extend` is set, and otherwise with any bits above their own.
Instruction& emit_operation(Decoder& decoder, Handler run, Type result,
                            std::initializer_list<Type> sources, bool extend = false);

Handler select_handler(Type type);  // d = op[3] ? a : b
Handler pack_halves_handler();      // d = a's low half, then b's

}  // namespace warpsmith::sim::ptx
