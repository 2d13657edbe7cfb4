// Hints to the L2 cache (sm_80 and later). They change no result.
#pragma once

#include "kernel/portable.h"

WS_FUNCTION void prefetch_sector(const void* global) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}

// Policies, which say how soon the lines of an access leave.
WS_FUNCTION u64 evict_first() {
  u64 policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  return policy;
}

WS_FUNCTION u64 evict_normally() {
  u64 policy;
  asm("createpolicy.fractional.L2::evict_normal.b64 %0, 1.0;" : "=l"(policy));
  return policy;
}

// As copy_async<16>().
WS_FUNCTION void copy_async_with_policy(u32 shared, const void* global, bool valid, u64 policy) {
  asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2, %3;" ::"r"(shared),
               "l"(global), "r"(valid ? 16 : 0), "l"(policy)
               : "memory");
}
