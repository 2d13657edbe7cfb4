// All that a kernel need know of a warp, for NVIDIA's 32 lanes and AMD's 64. On the host its width
// is DeviceInfo::warp_size(). Blocks are 1-D and of whole warps, and every lane takes part in each
// vote and exchange.
//
// A vendor's header gives these, on which the rest is built:
//   lane_id(), warp_id()       a thread's place in its warp, and its warp's in the block
//   uniform_warp_id()          the same, which the compiler knows to be one value in all lanes
//   warp_barrier()             orders the lanes' accesses to shared memory
//   warp_ballot(vote)          a LaneMask; count_lanes() counts its bits
//   votes_before(ballot)       how many of the lanes before this one are set in it
//   warp_sum(u32)              and warp_running_sum(), over this lane and those before it
//   lanes_agreeing(), word_from_lane(), word_from_partner(), highest_word(), lowest_word()
#pragma once

#if defined(__AMDGCN__)
#include "kernel/amd/warp.cuh"
#else
#include "kernel/nvidia/warp.cuh"
#endif

constexpr u32 kWarpSize = 1 << kWarpSizeLog2;

WS_FUNCTION u32 warp_count(bool vote) { return count_lanes(warp_ballot(vote)); }

// The lanes whose number of kBits bits is the same as this one's. A vote on each bit is quicker
// than NVIDIA's match instruction, which takes a turn for every distinct number.
template <u32 kBits>
WS_FUNCTION LaneMask lanes_with_same(u32 number) {
  LaneMask peers = kAllLanes;
  WS_UNROLL for (u32 bit = 0; bit < kBits; ++bit) peers &= lanes_agreeing(number, bit);
  return peers;
}
WS_FUNCTION bool is_last_of(LaneMask lanes) { return lanes >> lane_id() == 1; }

// Applies `exchange` to each 32-bit word of an unsigned integer, the highest first, or of a float.
template <class T, class Exchange>
WS_FUNCTION T exchange_words(T value, Exchange exchange) {
  T result = 0;
  WS_UNROLL for (int shift = 8 * sizeof(T) - 32; shift >= 0; shift -= 32) {
    result |= T{exchange(static_cast<u32>(value >> shift))} << shift;
  }
  return result;
}
template <class Exchange>
WS_FUNCTION float exchange_words(float value, Exchange exchange) {
  return bits_float(exchange(float_bits(value)));
}

template <class T>
WS_FUNCTION T from_lane(T value, u32 lane) {
  return exchange_words(value, [&](u32 word) { return word_from_lane(word, lane); });
}

// From the lane whose id differs from this one's in the bits of `flip`.
template <class T>
WS_FUNCTION T from_partner(T value, u32 flip) {
  return exchange_words(value, [&](u32 word) { return word_from_partner(word, flip); });
}

// These two are for unsigned integers of 32, 64 or 128 bits.
template <class T>
WS_FUNCTION T warp_max(T value) {
  bool leads = true;
  return exchange_words(value, [&](u32 word) {
    const u32 most = highest_word(leads ? word : 0u);
    leads = leads && word == most;
    return most;
  });
}

template <class T>
WS_FUNCTION T warp_min(T value) {
  if constexpr (sizeof(T) == 4) {
    return lowest_word(value);
  } else {
    return ~warp_max<T>(~value);
  }
}

// Barriers of the block that also take a vote. On AMD they use up to 256 bytes of shared memory.
WS_FUNCTION u32 block_count(bool vote) { return __syncthreads_count(vote); }
WS_FUNCTION bool block_any(bool vote) { return __syncthreads_or(vote); }
