// A kernel's malloc and free. Blocks outlive the launch, and each is checked like any allocation.
#pragma once

#include "sim/ptx/exec/code.hpp"

namespace warpsmith::sim::ptx {

inline constexpr u64 kDefaultHeapBytes = 8 << 20;

u64 allocate_from_heap(const BuiltinCall& call);
u64 free_to_heap(const BuiltinCall& call);

// malloc gives null once the live blocks would have more bytes than this.
void set_heap_limit(u64 bytes);
// Frees every block, and restores the limit.
void reset_heap();

}  // namespace warpsmith::sim::ptx
