// What the scalar and the vector unit both do with bits.
#pragma once

#include <algorithm>
#include <bit>
#include <type_traits>

#include "sim/core/integers.hpp"

namespace warpsmith::sim::amdgpu {

// Extended by its own sign if T has one. `offset` is within T, and `width` may reach past it.
template <class T>
T bit_field(T value, u32 offset, u32 width) {
  constexpr u32 kBits = 8 * sizeof(T);
  const u32 spare = (kBits - std::min(width, kBits)) % kBits;
  const auto topmost =
      static_cast<T>(static_cast<std::make_unsigned_t<T>>(value >> offset) << spare);
  return width == 0 ? 0 : topmost >> spare;
}

template <class Word>
Word reversed(Word value) {
  Word mask = ~Word{0};
  for (int step = 4 * sizeof(Word); step > 0; step /= 2) {
    mask ^= mask << step;
    value = (value >> step & mask) | (value << step & ~mask);
  }
  return value;
}

// These count from their own end, and give -1 for zero.
template <class Word>
s32 lowest_one(Word value) {
  return value == 0 ? -1 : std::countr_zero(value);
}
template <class Word>
s32 highest_one(Word value) {
  return value == 0 ? -1 : std::countl_zero(value);
}

}  // namespace warpsmith::sim::amdgpu
