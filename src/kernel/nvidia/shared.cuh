// Shared memory by its 32-bit address, which is what ldmatrix, TMA and mbarriers take.
#pragma once

#include "kernel/portable.h"

WS_FUNCTION u32 shared_address(const void* pointer) {
  return static_cast<u32>(__cvta_generic_to_shared(pointer));
}

// Where TMA and wgmma keep the byte at `offset` of a tile whose rows are kRowBytes long (32, 64 or
// 128) and which starts on a multiple of 1024. It spreads a column over all the banks.
template <int kRowBytes>
WS_FUNCTION u32 swizzle(u32 offset) {
  return offset ^ ((offset >> 3) & (kRowBytes - 16));
}

// One, two or four 32-bit words, aligned to their size.
template <int kWords>
WS_FUNCTION void load_shared(u32 (&to)[kWords], u32 address) {
  if constexpr (kWords == 1) {
    asm volatile("ld.shared.b32 %0, [%1];" : "=r"(to[0]) : "r"(address) : "memory");
  } else if constexpr (kWords == 2) {
    asm volatile("ld.shared.v2.b32 {%0, %1}, [%2];"
                 : "=r"(to[0]), "=r"(to[1])
                 : "r"(address)
                 : "memory");
  } else {
    static_assert(kWords == 4);
    asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(address)
                 : "memory");
  }
}

WS_FUNCTION void store_shared(u32 address, u32 a) {
  asm volatile("st.shared.b32 [%0], %1;" ::"r"(address), "r"(a) : "memory");
}

WS_FUNCTION void store_shared(u32 address, u32 a, u32 b) {
  asm volatile("st.shared.v2.b32 [%0], {%1, %2};" ::"r"(address), "r"(a), "r"(b) : "memory");
}

WS_FUNCTION void store_shared(u32 address, u32 a, u32 b, u32 c, u32 d) {
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(a), "r"(b), "r"(c),
               "r"(d)
               : "memory");
}

// A barrier among `threads` of the block's threads. Barrier 0 is the whole block's.
WS_FUNCTION void named_barrier(u32 id, u32 threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}
