// NVIDIA's part of kernel/warp.cuh, which says what these mean.
#pragma once

#include "kernel/nvidia/lane.cuh"

using LaneMask = u32;
constexpr i32 kWarpSizeLog2 = 5;

WS_FUNCTION void warp_barrier() { __syncwarp(); }

WS_FUNCTION LaneMask warp_ballot(bool vote) { return __ballot_sync(kAllLanes, vote); }
WS_FUNCTION u32 count_lanes(LaneMask lanes) { return __popc(lanes); }
WS_FUNCTION u32 votes_before(LaneMask ballot) { return __popc(ballot & ((1u << lane_id()) - 1)); }

// The compiler spends two more instructions on this when it is written in C.
WS_FUNCTION LaneMask lanes_agreeing(u32 number, u32 bit) {
  LaneMask agreeing;
  asm volatile(
      "{ .reg .pred p; .reg .b32 t; and.b32 t, %1, %2; setp.ne.u32 p, t, 0;"
      "vote.sync.ballot.b32 %0, p, 0xFFFFFFFF; @!p not.b32 %0, %0; }"
      : "=&r"(agreeing)
      : "r"(number), "r"(1u << bit));
  return agreeing;
}

WS_FUNCTION u32 word_from_lane(u32 word, u32 lane) { return __shfl_sync(kAllLanes, word, lane); }
WS_FUNCTION u32 word_from_partner(u32 word, u32 flip) {
  return __shfl_xor_sync(kAllLanes, word, flip);
}

WS_FUNCTION u32 warp_running_sum(u32 value) {
  WS_UNROLL for (u32 distance = 1; distance < 32; distance *= 2) {
    const u32 earlier = __shfl_up_sync(kAllLanes, value, distance);
    if (lane_id() >= distance) value += earlier;
  }
  return value;
}

#if __CUDA_ARCH__ >= 800

WS_FUNCTION u32 warp_sum(u32 value) { return __reduce_add_sync(kAllLanes, value); }
WS_FUNCTION u32 highest_word(u32 word) { return __reduce_max_sync(kAllLanes, word); }
WS_FUNCTION u32 lowest_word(u32 word) { return __reduce_min_sync(kAllLanes, word); }

#else

WS_FUNCTION u32 warp_sum(u32 value) { return word_from_lane(warp_running_sum(value), 31); }
WS_FUNCTION u32 highest_word(u32 word) {
  WS_UNROLL for (u32 flip = 1; flip < 32; flip *= 2) word =
      max(word, word_from_partner(word, flip));
  return word;
}
WS_FUNCTION u32 lowest_word(u32 word) { return ~highest_word(~word); }

#endif
