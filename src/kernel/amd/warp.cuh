// AMD's part of kernel/warp.cuh, which says what these mean, for the 64-lane waves of gfx9.
// DPP moves a word within a row of 16 lanes as part of another instruction. All other exchanges go
// through LDS's crossbar, which takes as long as a read of it.
#pragma once

#include "kernel/portable.h"

using LaneMask = u64;
constexpr i32 kWarpSizeLog2 = 6;
constexpr LaneMask kAllLanes = ~LaneMask{0};

WS_FUNCTION u32 lane_id() { return thread_id() % 64; }
WS_FUNCTION u32 warp_id() { return thread_id() / 64; }
WS_FUNCTION u32 uniform_warp_id() { return __builtin_amdgcn_readfirstlane(warp_id()); }

// The lanes run in lockstep, so this only keeps the compiler from moving accesses.
WS_FUNCTION void warp_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

WS_FUNCTION LaneMask warp_ballot(bool vote) { return __ballot(vote); }
WS_FUNCTION u32 count_lanes(LaneMask lanes) { return __builtin_popcountll(lanes); }
WS_FUNCTION u32 votes_before(LaneMask ballot) {
  return __builtin_amdgcn_mbcnt_hi(ballot >> 32, __builtin_amdgcn_mbcnt_lo(ballot, 0));
}

WS_FUNCTION LaneMask lanes_agreeing(u32 number, u32 bit) {
  const bool is_set = (number >> bit & 1) != 0;
  const LaneMask set = warp_ballot(is_set);
  return is_set ? set : ~set;
}

namespace dpp {

constexpr int quad_flip(int flip) { return 0b11'10'01'00 ^ flip * 0b01'01'01'01; }
constexpr int kRowShiftRight = 0x110, kRowRotateRight = 0x120;
constexpr int kRowMirror = 0x140, kHalfRowMirror = 0x141;
constexpr int kFromLastOfRow = 0x142, kFromLane31 = 0x143;

// A lane gets 0 if it has no source, or if its row is not among kRows.
template <int kControl, int kRows = 0b1111>
WS_FUNCTION u32 move(u32 word) {
  return __builtin_amdgcn_update_dpp(0, static_cast<int>(word), kControl, kRows, 0b1111, false);
}

// Merges each lane's word with all before it. Merging with 0 must change nothing.
template <class Merge>
WS_FUNCTION u32 scan(u32 word, Merge merge) {
  word = merge(word, move<kRowShiftRight + 1>(word));
  word = merge(word, move<kRowShiftRight + 2>(word));
  word = merge(word, move<kRowShiftRight + 4>(word));
  word = merge(word, move<kRowShiftRight + 8>(word));
  word = merge(word, move<kFromLastOfRow, 0b1010>(word));
  return merge(word, move<kFromLane31, 0b1100>(word));
}

}  // namespace dpp

WS_FUNCTION u32 word_from_lane(u32 word, u32 lane) {
  if (__builtin_constant_p(lane)) return __builtin_amdgcn_readlane(word, lane);
  return __builtin_amdgcn_ds_bpermute(4 * lane, word);
}

WS_FUNCTION u32 word_from_partner(u32 word, u32 flip) {
  switch (__builtin_constant_p(flip) ? flip : 0) {
    case 1: return dpp::move<dpp::quad_flip(1)>(word);
    case 2: return dpp::move<dpp::quad_flip(2)>(word);
    case 3: return dpp::move<dpp::quad_flip(3)>(word);
    case 7: return dpp::move<dpp::kHalfRowMirror>(word);
    case 8: return dpp::move<dpp::kRowRotateRight + 8>(word);
    case 15: return dpp::move<dpp::kRowMirror>(word);
    default: return __builtin_amdgcn_ds_bpermute(4 * (lane_id() ^ flip), word);
  }
}

WS_FUNCTION u32 warp_running_sum(u32 value) {
  return dpp::scan(value, [](u32 a, u32 b) { return a + b; });
}
WS_FUNCTION u32 warp_sum(u32 value) { return word_from_lane(warp_running_sum(value), 63); }

WS_FUNCTION u32 highest_word(u32 word) {
  return word_from_lane(dpp::scan(word, [](u32 a, u32 b) { return a > b ? a : b; }), 63);
}
WS_FUNCTION u32 lowest_word(u32 word) { return ~highest_word(~word); }
