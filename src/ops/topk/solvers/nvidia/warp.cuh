// All that the selection kernels know of a warp: its width, and the exchanges and votes among its
// lanes. A port to another width gives these names new bodies.
#pragma once

#include "kernel/nvidia/warp.cuh"

constexpr i32 kWarpSizeLog2 = 5;
constexpr u32 kWarpSize = 1 << kWarpSizeLog2;

// Orders the lanes' accesses to shared memory.
WS_FUNCTION void warp_barrier() { __syncwarp(); }
WS_FUNCTION u32 warp_count(bool vote) { return __popc(warp_ballot(vote)); }

using LaneMask = u32;

// The lanes whose number of kBits bits is the same as this one's. A vote on each bit is quicker
// than the match instruction, which takes a turn for every distinct number.
template <u32 kBits>
WS_FUNCTION LaneMask lanes_with_same(u32 number) {
  LaneMask peers = kAllLanes;
  WS_UNROLL for (u32 bit = 0; bit < kBits; ++bit) {
    LaneMask agreeing;
    asm volatile(
        "{ .reg .pred p; .reg .b32 t; and.b32 t, %1, %2; setp.ne.u32 p, t, 0;"
        "vote.sync.ballot.b32 %0, p, 0xFFFFFFFF; @!p not.b32 %0, %0; }"
        : "=&r"(agreeing)
        : "r"(number), "r"(1u << bit));
    peers &= agreeing;
  }
  return peers;
}
WS_FUNCTION bool is_last_of(LaneMask lanes) { return lanes >> lane_id() == 1; }

// Barriers of the block that also take a vote.
WS_FUNCTION u32 block_count(bool vote) { return __syncthreads_count(vote); }
WS_FUNCTION bool block_any(bool vote) { return __syncthreads_or(vote); }
