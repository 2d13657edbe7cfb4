// Exchanges among the 32 lanes of a warp (sm_80), for unsigned integers of 32, 64 or 128 bits.
// Every lane takes part and gets the result.
#pragma once

#include "kernel/nvidia/lane.cuh"

WS_FUNCTION u32 warp_ballot(bool vote) { return __ballot_sync(kAllLanes, vote); }
// How many of the lanes before this one are set in a ballot.
WS_FUNCTION u32 votes_before(u32 ballot) { return __popc(ballot & ((1u << lane_id()) - 1)); }

WS_FUNCTION u32 warp_sum(u32 value) { return __reduce_add_sync(kAllLanes, value); }

// The sum over this lane and those before it.
WS_FUNCTION u32 warp_running_sum(u32 value) {
  WS_UNROLL for (u32 distance = 1; distance < 32; distance *= 2) {
    const u32 earlier = __shfl_up_sync(kAllLanes, value, distance);
    if (lane_id() >= distance) value += earlier;
  }
  return value;
}

// Applies `exchange` to each 32-bit word, the highest first.
template <class T, class Exchange>
WS_FUNCTION T exchange_words(T value, Exchange exchange) {
  T result = 0;
  WS_UNROLL for (int shift = 8 * sizeof(T) - 32; shift >= 0; shift -= 32) {
    result |= T{exchange(static_cast<u32>(value >> shift))} << shift;
  }
  return result;
}

template <class T>
WS_FUNCTION T from_lane(T value, u32 lane) {
  return exchange_words(value, [&](u32 word) { return __shfl_sync(kAllLanes, word, lane); });
}

// From the lane whose id differs from this one's in the bits of `flip`.
template <class T>
WS_FUNCTION T from_partner(T value, u32 flip) {
  return exchange_words(value, [&](u32 word) { return __shfl_xor_sync(kAllLanes, word, flip); });
}

template <class T>
WS_FUNCTION T warp_max(T value) {
  bool leads = true;
  return exchange_words(value, [&](u32 word) {
    const u32 most = __reduce_max_sync(kAllLanes, leads ? word : 0u);
    leads = leads && word == most;
    return most;
  });
}

template <class T>
WS_FUNCTION T warp_min(T value) {
  if constexpr (sizeof(T) == 4) {
    return __reduce_min_sync(kAllLanes, value);
  } else {
    return ~warp_max<T>(~value);
  }
}
