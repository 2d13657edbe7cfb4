// Thread block clusters and their distributed shared memory (sm_90). No block may exit while
// another can still reach its shared memory.
#pragma once

#include "kernel/nvidia/shared.cuh"

WS_FUNCTION u32 cluster_rank() {
  u32 rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

WS_FUNCTION u32 cluster_size() {
  u32 size;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(size));
  return size;
}

// Along x of the grid.
WS_FUNCTION u32 cluster_index() {
  u32 index;
  asm("mov.u32 %0, %%clusterid.x;" : "=r"(index));
  return index;
}

// Every thread of the cluster that has not exited arrives, then waits. Writes made before the
// arrival are visible after the wait.
WS_FUNCTION void cluster_arrive() { asm volatile("barrier.cluster.arrive.release;" ::: "memory"); }
// Orders no writes, and so does not wait for the thread's global stores to land.
WS_FUNCTION void cluster_arrive_relaxed() {
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}
WS_FUNCTION void cluster_wait() { asm volatile("barrier.cluster.wait.acquire;" ::: "memory"); }
WS_FUNCTION void cluster_barrier() {
  cluster_arrive();
  cluster_wait();
}

// Orders only each block's accesses to shared memory before its peers' reads of its own. That
// spares the device-wide memory barrier, a trip to L2, with which cluster_arrive() begins.
WS_FUNCTION void cluster_arrive_for_shared() {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
  cluster_arrive_relaxed();
#else
  cluster_arrive();  // Older compilers lack that fence.
#endif
}
WS_FUNCTION void cluster_barrier_for_shared() {
  cluster_arrive_for_shared();
  cluster_wait();
}

// The same place in the shared memory of block `rank`.
WS_FUNCTION u32 peer_address(u32 address, u32 rank) {
  u32 mapped;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address), "r"(rank));
  return mapped;
}

template <int kWords>
WS_FUNCTION void load_peer(u32 (&to)[kWords], u32 peer) {
  if constexpr (kWords == 1) {
    asm volatile("ld.shared::cluster.b32 %0, [%1];" : "=r"(to[0]) : "r"(peer) : "memory");
  } else if constexpr (kWords == 2) {
    asm volatile("ld.shared::cluster.v2.b32 {%0, %1}, [%2];"
                 : "=r"(to[0]), "=r"(to[1])
                 : "r"(peer)
                 : "memory");
  } else {
    static_assert(kWords == 4);
    asm volatile("ld.shared::cluster.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(peer)
                 : "memory");
  }
}

WS_FUNCTION void store_peer(u32 peer, u32 a) {
  asm volatile("st.shared::cluster.b32 [%0], %1;" ::"r"(peer), "r"(a) : "memory");
}

WS_FUNCTION void store_peer(u32 peer, u32 a, u32 b) {
  asm volatile("st.shared::cluster.v2.b32 [%0], {%1, %2};" ::"r"(peer), "r"(a), "r"(b) : "memory");
}

WS_FUNCTION void store_peer(u32 peer, u32 a, u32 b, u32 c, u32 d) {
  asm volatile("st.shared::cluster.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(peer), "r"(a), "r"(b),
               "r"(c), "r"(d)
               : "memory");
}
