// For cooperative launches (LaunchShape::is_cooperative), whose blocks may wait for each other.
#pragma once

#include "kernel/portable.h"

// A barrier for all threads of a 1-D grid. Writes made before arriving are visible after waiting.
class GridBarrier {
 public:
  __device__ void arrive() {
    block_barrier();
    if (thread_id() != 0) return;
    // The arrivals add up to 2^31, so the last one flips the top bit and restores the others.
    const u32 weight = block_x() == 0 ? kPhase - (grid_x() - 1) : 1;
    asm volatile("atom.add.release.gpu.u32 %0, [%1], %2;"
                 : "=r"(before_)
                 : "l"(counter()), "r"(weight)
                 : "memory");
  }

  __device__ void wait() const {
    for (u32 now = before_; thread_id() == 0 && ((before_ ^ now) & kPhase) == 0;) {
      asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(now) : "l"(counter()) : "memory");
    }
    block_barrier();
  }

 private:
  static constexpr u32 kPhase = 1u << 31;

  // The driver gives each such launch a size and then a counter, as cooperative groups use them.
  static __device__ u64 counter() {
    u32 high, low;
    asm("mov.u32 %0, %%envreg1;" : "=r"(high));
    asm("mov.u32 %0, %%envreg2;" : "=r"(low));
    return (static_cast<u64>(high) << 32 | low) + sizeof(u32);
  }

  u32 before_ = 0;
};

// 16 aligned bytes. Other blocks see each word whole, but in no order with anything else.
struct WordPair {
  u64 low, high;
};

WS_FUNCTION void store_relaxed(u64* to, WordPair words) {
  asm volatile("st.relaxed.gpu.global.v2.b64 [%0], {%1, %2};" ::"l"(to), "l"(words.low),
               "l"(words.high)
               : "memory");
}

WS_FUNCTION WordPair load_relaxed(const u64* from) {
  WordPair words;
  asm volatile("ld.relaxed.gpu.global.v2.b64 {%0, %1}, [%2];"
               : "=l"(words.low), "=l"(words.high)
               : "l"(from)
               : "memory");
  return words;
}
