// Ordering accesses to LDS, which is AMD's shared memory.
#pragma once

#include "kernel/portable.h"

// A block's barrier that leaves loads from global memory in flight, which block_barrier() does not.
WS_FUNCTION void lds_barrier() { asm volatile("s_waitcnt lgkmcnt(0)\ns_barrier" ::: "memory"); }

// Between the lanes of a wave. Its accesses keep their order, so only the compiler needs telling.
WS_FUNCTION void wave_lds_barrier() { asm volatile("" ::: "memory"); }
