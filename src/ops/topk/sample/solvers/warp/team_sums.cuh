// Reductions and a histogram of 64-bit sums over a team.
#pragma once

#include "ops/topk/sample/solvers/params.h"
#include "ops/topk/solvers/warp/team.cuh"

// The sums are below 2^56, so each half of one can be summed over a warp in 32 bits.
template <class Sum>
WS_FUNCTION u64 by_halves(u64 value, Sum sum) {
  constexpr u32 kLowBits = 25;
  return (u64{sum(static_cast<u32>(value >> kLowBits))} << kLowBits) +
         sum(static_cast<u32>(value) % (1u << kLowBits));
}
WS_FUNCTION u64 warp_wide_sum(u64 value) { return by_halves(value, warp_sum); }

// One reduction finds both: the highest of something, and a sum.
struct alignas(16) Totals {
  u64 highest = 0, sum = 0;

  __device__ Totals over_warp() const { return {warp_max(highest), warp_wide_sum(sum)}; }
};

// A block's own shared memory. What its peers read comes in two copies that are used in turn, so
// one barrier for each reduction is enough.
struct TeamSums {
  // Of the bins' sums. They lie apart, so that the bins use every bank.
  struct Halves {
    u32 lows[SAMPLER_BINS], highs[SAMPLER_BINS];
  };

  Totals warps[2][kWarps];
  Totals block[2];
  union {
    Halves halves;
    u64 running_sums[SAMPLER_BINS];
  };
  u64 warp_totals[kWarps];
  u64 sum_of_bins;
  u32 found[2];
};
static_assert(sizeof(TeamSums) <= SAMPLER_STATE_BYTES);

class TeamReducer {
 public:
  __device__ explicit TeamReducer(TeamSums& memory) : memory_(memory) {}

  __device__ __forceinline__ Totals over_block(Totals own) {
    turn_ ^= 1;
    own = own.over_warp();
    if (afresh(lane_id()) == 0) memory_.warps[turn_][warp_id()] = own;
    block_barrier();
    return (afresh(lane_id()) < kWarps ? memory_.warps[turn_][lane_id()] : Totals{}).over_warp();
  }

  __device__ __forceinline__ Totals over_team(Totals own) {
    own = over_block(own);
#if BLOCKS > 1
    team_turn_ ^= 1;
    may_be_read_ = false;
    if (thread_id() == 0) memory_.block[team_turn_] = own;
    cluster_barrier_for_shared();
    own = (lane_id() < BLOCKS ? *in_block(&memory_.block[team_turn_], lane_id()) : Totals{})
              .over_warp();
#endif
    return own;
  }

  // The sum over the block's threads before this one. A barrier must come between two of these.
  __device__ __forceinline__ u64 sum_before(u64 value) const {
    const u64 sum = by_halves(value, warp_running_sum);
    if (afresh(lane_id()) == kWarpSize - 1) memory_.warp_totals[warp_id()] = sum;
    block_barrier();
    return sum - value +
           warp_wide_sum(afresh(lane_id()) < warp_id() ? memory_.warp_totals[lane_id()] : 0);
  }
  // After sum_before().
  __device__ u64 block_total() const {
    return warp_wide_sum(lane_id() < kWarps ? memory_.warp_totals[lane_id()] : 0);
  }

  __device__ __forceinline__ void clear_bins() {
    if (BLOCKS > 1 && may_be_read_) over_team({});
    for (u32 bin = afresh(thread_id()); bin < SAMPLER_BINS; bin += THREADS)
      memory_.halves.lows[bin] = memory_.halves.highs[bin] = 0;
    block_barrier();
  }

  __device__ void count(u32 bin) const { atomicAdd(&memory_.halves.lows[bin], 1); }
  // Shared memory adds only 32 bits at once, so a carry is a second addition.
  __device__ __forceinline__ void add(u32 bin, u32 amount) const {
    add_shared_if(add_shared_if(amount != 0, &memory_.halves.lows[bin], amount) > ~amount,
                  &memory_.halves.highs[bin], 1);
  }
  __device__ __forceinline__ void add_from_warp(u32 bin, u64 amount) const {
    amount = warp_wide_sum(amount);
    if (afresh(lane_id()) != 0) return;
    add(bin, static_cast<u32>(amount));
    atomicAdd(&memory_.halves.highs[bin], static_cast<u32>(amount >> 32));
  }

  // The first bins through which the team's sum of weigh(bin, its content) reaches a lower and a
  // higher target, or SAMPLER_BINS where none does. target_for(the whole sum, whether the higher)
  // gives those. A warp looks for each, in two steps.
  template <class Weigh, class TargetFor>
  __device__ __forceinline__ Range<u32> find_bins(Weigh weigh, TargetFor target_for) {
    constexpr u32 kRun = SAMPLER_BINS / kWarpSize;
    static_assert(kRun <= kWarpSize);
    sum_bins(weigh);
    if (afresh(warp_id()) < 2) {
      const u64 through_run = team_sum_through(lane_id() * kRun + kRun - 1);
      const u64 whole = from_lane(through_run, kWarpSize - 1),
                target = target_for(whole, warp_id() == 1);
      if (afresh(thread_id()) == 0) memory_.sum_of_bins = whole;
      u32 bin = warp_count(through_run < target) * kRun;
      if (bin < SAMPLER_BINS)
        bin += warp_count(lane_id() < kRun && team_sum_through(bin + lane_id()) < target);
      if (afresh(lane_id()) == 0) memory_.found[warp_id()] = bin;
    }
    block_barrier();
    return {memory_.found[0], memory_.found[1]};
  }
  // After find_bins().
  __device__ u64 sum_of_bins() const { return memory_.sum_of_bins; }

 private:
  static __device__ u64 sum_in(const TeamSums& memory, u32 bin) {
    return u64{memory.halves.highs[bin]} << 32 | memory.halves.lows[bin];
  }

  // Turns each block's bins into running sums.
  template <class Weigh>
  __device__ __forceinline__ void sum_bins(Weigh weigh) {
    constexpr u32 kOwn = SAMPLER_BINS / THREADS;
    const u32 first = thread_id() * kOwn;
    block_barrier();
    u64 sums[kOwn];
    WS_UNROLL for (u32 i = 0; i < kOwn; ++i) sums[i] =
        weigh(first + i, sum_in(memory_, first + i)) + (i > 0 ? sums[i - 1] : 0);
    const u64 before = sum_before(sums[kOwn - 1]);
    WS_UNROLL for (u32 i = 0; i < kOwn; ++i) memory_.running_sums[first + i] = before + sums[i];
#if BLOCKS > 1
    cluster_barrier_for_shared();
#else
    block_barrier();
#endif
    may_be_read_ = true;
  }

  __device__ __forceinline__ u64 team_sum_through(u32 bin) const {
#if BLOCKS > 1
    u64 sum = 0;
    WS_UNROLL for (u32 rank = 0; rank < BLOCKS; ++rank) sum +=
        *in_block(&memory_.running_sums[bin], rank);
    return sum;
#else
    return memory_.running_sums[bin];
#endif
  }

  TeamSums& memory_;
  u32 turn_ = 0, team_turn_ = 0;
  bool may_be_read_ = false;  // The running sums, by another block.
};
