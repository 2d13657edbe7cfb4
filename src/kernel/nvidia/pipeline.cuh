// Warp-specialised pipelines (sm_90a): producer warps fill a ring of stages in shared memory, and
// consumer warps empty it.
#pragma once

#include "kernel/nvidia/lane.cuh"
#include "kernel/nvidia/mbarrier.cuh"

// True in one lane. Unlike a test of the lane's number, it keeps TMA's operands in uniform
// registers.
WS_FUNCTION bool elect_one() {
  u32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xFFFFFFFF; selp.u32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

// A whole warpgroup gives registers back to the block, or takes more from it.
template <int kRegisters>
WS_FUNCTION void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
template <int kRegisters>
WS_FUNCTION void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

// One thread's place in a ring. Each stage has a barrier that says it is full, and one that says it
// is empty. With kInCluster, the blocks of a cluster fill each other's stages by multicast.
template <bool kInCluster = false>
struct Ring {
  static constexpr int kBarrierBytesPerStage = 2 * Mbarrier::kBytes;

  u32 barriers;
  u32 stages;
  u32 stage = 0;
  u32 lap = 0;

  __device__ Mbarrier full() const { return full_at(stage); }

  // By each of the block's first `consumer_warps`, before a block barrier (a cluster barrier
  // with kInCluster). Lanes would take turns at this, 25 ns for each stage.
  __device__ void init(u32 warp, u32 producer_arrivals, u32 consumer_warps) const {
    if (!elect_one()) return;
    _Pragma("unroll 1") for (u32 i = warp; i < stages; i += consumer_warps) {
      full_at(i).init(producer_arrivals);
      empty_at(i).init(consumer_warps * (kInCluster ? cluster_size() : 1));
    }
    publish_mbarriers();
  }

  __device__ void wait_until_empty() const { empty_at(stage).wait(lap ^ 1); }
  __device__ void wait_until_full() const { full().wait(lap); }

  __device__ void advance() {
    if (++stage == stages) stage = 0, lap ^= 1;
  }

  // By each consumer warp, once it has read that stage, or the one that it last advanced from.
  __device__ void release_previous() const { release((stage == 0 ? stages : stage) - 1); }
  __device__ void release(u32 i) const {
    const Mbarrier empty = empty_at(i);
    if constexpr (!kInCluster) {
      if (lane_id() == 0) empty.arrive();
    } else {
      if (lane_id() < cluster_size()) empty.arrive_in_block(lane_id());
    }
  }

  __device__ Mbarrier full_at(u32 i) const { return {barriers + i * kBarrierBytesPerStage}; }
  __device__ Mbarrier empty_at(u32 i) const { return {full_at(i).address + Mbarrier::kBytes}; }
};
