// Loads through a buffer descriptor, whose range check gives zeros past the end with no branch.
#pragma once

#include "kernel/portable.h"

template <int kCount>
struct Words {
  u32 word[kCount];
};

using Words2 = u32 __attribute__((ext_vector_type(2)));
using Words4 = u32 __attribute__((ext_vector_type(4)));

// Clang has builtins for these only from version 19 on.
#define WS_BUFFER_LOAD(Type, name, suffix)                               \
  __device__ Type name(Words4 descriptor, u32 offset, u32 scalar_offset, \
                       u32 cache_policy) __asm("llvm.amdgcn.raw.buffer.load." suffix)
WS_BUFFER_LOAD(u16, buffer_load_2, "i16");
WS_BUFFER_LOAD(u32, buffer_load_4, "i32");
WS_BUFFER_LOAD(Words2, buffer_load_8, "v2i32");
WS_BUFFER_LOAD(Words4, buffer_load_16, "v4i32");
#undef WS_BUFFER_LOAD

// Less than 2 GiB of global memory, the same for a whole wave.
class Buffer {
 public:
  // An offset that is outside, and stays so when one that is inside is added to it.
  static constexpr u32 kOutside = 1u << 31;

  __device__ Buffer(const void* start, u32 bytes)
      : descriptor_{static_cast<u32>(reinterpret_cast<u64>(start)),
                    static_cast<u32>(reinterpret_cast<u64>(start) >> 32), bytes, kFormat32Bits} {}

  // Two bytes come in the low half of a word. `scalar_offset` is the same for the whole wave, and
  // must not decide whether a load is inside.
  template <int kBytes>
  __device__ __forceinline__ Words<(kBytes + 3) / 4> load(u32 offset, u32 scalar_offset) const {
    if constexpr (kBytes == 2) {
      return {buffer_load_2(descriptor_, offset, scalar_offset, 0)};
    } else if constexpr (kBytes == 4) {
      return {buffer_load_4(descriptor_, offset, scalar_offset, 0)};
    } else if constexpr (kBytes == 8) {
      return __builtin_bit_cast(Words<2>, buffer_load_8(descriptor_, offset, scalar_offset, 0));
    } else {
      return __builtin_bit_cast(Words<4>, buffer_load_16(descriptor_, offset, scalar_offset, 0));
    }
  }

 private:
  static constexpr u32 kFormat32Bits = 4 << 15;

  Words4 descriptor_;
};
