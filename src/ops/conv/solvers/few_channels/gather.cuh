// Operands of mma.sync, picked out of shared memory an element at a time.
#pragma once

#include "kernel/element.h"
#include "kernel/nvidia/shared.cuh"

namespace warpsmith::conv::few_channels {

WS_FUNCTION u32 load_shared_element(u32 address) {
  u32 bits[1];
  if constexpr (ELEMENT_IS_FP32) {
    load_shared(bits, address);
  } else {
    asm volatile("ld.shared.u16 %0, [%1];" : "=r"(bits[0]) : "r"(address) : "memory");
  }
  return bits[0];
}

// One word of an mma.sync operand: the element at `low`, and in 16 bits the one at `high` as well.
WS_FUNCTION u32 gather_word(u32 low, u32 high) {
  const u32 first = load_shared_element(low);
  return ELEMENT_IS_FP32 ? first : __byte_perm(first, load_shared_element(high), 0x5410);
}

}  // namespace warpsmith::conv::few_channels
