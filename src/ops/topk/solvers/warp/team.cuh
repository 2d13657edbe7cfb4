// The threads that work on one row: a cluster of BLOCKS blocks, perhaps only one, of THREADS each.
#pragma once

#include "ops/topk/solvers/warp/cells.cuh"
#include "ops/topk/solvers/warp/tuned_instructions.cuh"

#ifndef BLOCKS
#define BLOCKS 1
#endif

constexpr u32 kWarps = THREADS / kWarpSize;
constexpr u32 kTeamThreads = THREADS * BLOCKS;

#if BLOCKS > 1

#include "kernel/nvidia/cluster.cuh"

WS_FUNCTION u32 team_rank() { return cluster_rank(); }
WS_FUNCTION void team_barrier() { cluster_barrier(); }

// Arrives at the cluster's barrier, after which another block may exit. A relaxed arrival alone
// could overtake this thread's reads of that block's shared memory.
WS_FUNCTION void done_reading_others() { cluster_arrive_for_shared(); }
// After that, until no other block can be reading this one's.
WS_FUNCTION void wait_for_readers() { cluster_wait(); }

// The same place in the shared memory of block `rank`.
template <class T>
WS_FUNCTION T* in_block(T* own, u32 rank) {
  T* theirs;
  asm("mapa.u64 %0, %1, %2;" : "=l"(theirs) : "l"(own), "r"(rank));
  return theirs;
}

#else

WS_FUNCTION u32 team_rank() { return 0; }
WS_FUNCTION void team_barrier() { block_barrier(); }
WS_FUNCTION void done_reading_others() {}
WS_FUNCTION void wait_for_readers() {}

#endif

// Blocks take turns by the warp, so each sees every part of the row.
WS_FUNCTION u32 team_thread() { return (warp_id() * BLOCKS + team_rank()) * kWarpSize + lane_id(); }

template <class T>
struct Range {
  T low, high;

  static __device__ Range empty() { return {~T{0}, 0}; }
  __device__ void include(T value) { low = lower(low, value), high = higher(high, value); }
  __device__ Range over_warp() const { return {warp_min(low), warp_max(high)}; }
};

// Sums over the block's threads. A barrier must come between two uses.
struct BlockScan {
  u32 warp_totals[kWarps];

  // The sum over this thread and those before it. Has one barrier.
  __device__ __forceinline__ u32 running_sum(u32 value) {
    const u32 sum = warp_running_sum(value);
    if (afresh(lane_id()) == kWarpSize - 1) warp_totals[warp_id()] = sum;
    block_barrier();
    return sum + warp_sum(afresh(lane_id()) < warp_id() ? warp_totals[lane_id()] : 0);
  }
  // After running_sum().
  __device__ u32 total() const { return warp_sum(lane_id() < kWarps ? warp_totals[lane_id()] : 0); }
};

// The two halves of a reduction over the block, between which there must be a barrier.
template <class T>
struct BlockRange {
  Range<T> partials[kWarps];

  __device__ void offer(Range<T> own) {
    own = own.over_warp();
    if (afresh(lane_id()) == 0) partials[warp_id()] = own;
  }
  __device__ Range<T> offered() const { return partials[lane_id() % kWarps].over_warp(); }
};
