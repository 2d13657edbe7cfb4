// Barriers in shared memory that count both arrivals and the bytes of bulk copies (sm_90).
#pragma once

#include "kernel/nvidia/cluster.cuh"

struct Mbarrier {
  static constexpr int kBytes = 8;

  u32 address;

  __device__ void init(u32 arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals)
                 : "memory");
  }

  __device__ void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }

  __device__ void arrive_in_block(u32 rank) const {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(peer_address(address, rank))
                 : "memory");
  }

  // The phase then also waits for this thread's cp.async copies so far. It counts as no arrival.
  __device__ void await_copies() const {
    asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(address) : "memory");
  }

  // The phase then also waits for `bytes` of copies, which may already have begun to land.
  __device__ void arrive_expecting(u32 bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }

  // Waits for the end of the phase with this parity. A new barrier counts parity 1 as ended.
  __device__ void wait(u32 parity) const {
    asm volatile(
        "{\n"
        ".reg .pred done;\n"
        "RETRY:\n"
        "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "@!done bra RETRY;\n"
        "}" ::"r"(address),
        "r"(parity)
        : "memory");
  }
};

// After init() and before the block or cluster barrier that precedes the first use.
WS_FUNCTION void publish_mbarriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

// Orders this thread's ordinary shared-memory accesses before later ones by TMA or wgmma.
WS_FUNCTION void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}
