// The atomic operations, which LDS and the other memories name differently. A 32-bit value arrives
// with zeros above it.
#pragma once

#include "sim/amdgpu/decode/opcodes.hpp"

namespace warpsmith::sim::amdgpu {

struct Atomics {
  AtomicKernel swap, compare_swap, add, subtract, signed_min, min, signed_max, max, bit_and, bit_or,
      bit_xor, increment, decrement;
  AtomicKernel real_add, real_min, real_max;
};
// For values of 4 or 8 bytes. compare_swap takes the new value first.
const Atomics& atomics_of(u32 bytes);
u64 add_fp16_pair(u64 old, u64 data, u64 unused);
u64 add_bf16_pair(u64 old, u64 data, u64 unused);

// Those from swap to decrement, as flat, buffer and scalar instructions name and number them.
// `first` gives the table, the first number, the start of the names and the handler.
void add_integer_atomics(Opcodes& opcodes, const Opcode& first);
Opcode atomic_opcode(Opcode opcode, u32 bytes, AtomicKernel kernel);

}  // namespace warpsmith::sim::amdgpu
