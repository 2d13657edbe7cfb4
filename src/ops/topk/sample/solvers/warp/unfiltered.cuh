// The draw of a row with no filter, in one pass. A lane weighs one group of tokens at a time.
#pragma once

#include "ops/topk/sample/solvers/rules.h"
#include "ops/topk/sample/solvers/warp/team_sums.cuh"
#include "ops/topk/solvers/warp/tile.cuh"

class UnfilteredDraw {
 public:
  // It starts to load, and need not wait for the settings.
  __device__ UnfilteredDraw(const Bits* logits, i64 step, u32 length)
      : logits_(logits),
        step_(CONTIGUOUS ? 1 : step),
        length_(length),
        first_(load(team_thread())) {}

  // Only the team's first thread gets the outcome.
  __device__ __forceinline__ Outcome run(const Settings& settings, TeamReducer& team) {
    settings_ = settings;
    const u32 groups = group_count(length_);
    Members members = first_;
#pragma unroll 1
    for (u32 group = team_thread(); group < groups; group += kTeamThreads) {
      // Wider logits leave no registers for a second group.
      const Members next = KEY_BITS == 16 ? load(group + kTeamThreads) : Members{};
      add(group, weigh(members, group));
      members = KEY_BITS == 16 ? next : load(group + kTeamThreads);
    }

    const Totals top = team.over_team({bid_of(seen_.highest, 0), seen_.has_finite});
    const float highest = score_of_bid(top.highest);
    const float mass = seen_.mass * fast_exp2(log_weight_of(seen_.highest, highest, &settings_));
    const Totals all = team.over_team(
        {bid_of(log_weight_of(best_highest_, highest, &settings_) + best_score_, best_group_),
         static_cast<u64>(mass * FULL_WEIGHT)});
    if (top.sum == 0 || team_thread() >= kWarpSize) return no_token();

    static_assert(GROUP_SIZE <= kWarpSize);
    const u32 token = member_of(token_of(all.highest), lane_id() % GROUP_SIZE);
    const float log_weight =
        log_weight_of(logit_at(logits_, step_, length_, token), highest, &settings_);
    const u64 bid = bid_of(score_of_token(log_weight, token, &settings_), token),
              best = warp_max(bid);
    return outcome_of(token_of(best),
                      -bits_float(warp_max(bid == best ? float_bits(fabsf(log_weight)) : 0)),
                      all.sum);
  }

 private:
  using Members = Tile<GROUP_SIZE>;
  static constexpr u32 kVector = 16 / sizeof(Bits);

  __device__ __forceinline__ Members load(u32 group) const {
    Members members;
    if (step_ == 1 && reinterpret_cast<u64>(logits_) % 16 == 0 &&
        member_of(group, GROUP_SIZE - 1) < length_) {
      WS_UNROLL for (u32 i = 0; i < GROUP_SIZE; i += kVector)
          members.stream(i, logits_ + member_of(group, 0) + member_of(0, i));
    } else {
      const Bits* first = logits_ + member_of(group, 0) * step_;
      const i32 left = length_ - member_of(group, 0);
      WS_UNROLL for (u32 i = 0; i < GROUP_SIZE; ++i) {
        members.set(i, static_cast<i32>(member_of(0, i)) < left ? first[member_of(0, i) * step_]
                                                                : bits_of(WORST_KEY));
      }
    }
    return members;
  }

  // What weigh_group() gives, without its care for NaN and the infinities where there are none.
  __device__ __forceinline__ GroupWeight weigh(const Members& members, u32 group) const {
    const Key best = members.best();
    if (best == WORST_KEY) return {MINUS_INFINITY, 0, false};
    GroupWeight weight{raw_logit(bits_of(best)), 0, true};
    WS_UNROLL for (u32 i = 0; i < GROUP_SIZE; ++i) {
      weight.mass +=
          fast_exp2(unguarded_log_weight(raw_logit(members[i]), weight.highest, &settings_));
    }
    return weight.mass >= 1 ? weight : weigh_group(logits_, step_, length_, group, &settings_);
  }

  __device__ __forceinline__ void add(u32 group, GroupWeight weight) {
    if (weight.highest == MINUS_INFINITY) return;
    const float score = score_of_group(weight.mass, group, &settings_);
    const float top = fmaxf(weight.highest, best_highest_);
    if (log_weight_of(weight.highest, top, &settings_) + score >
        log_weight_of(best_highest_, top, &settings_) + best_score_) {
      best_highest_ = weight.highest, best_score_ = score, best_group_ = group;
    }
    const float highest = fmaxf(weight.highest, seen_.highest);
    const auto mass_of = [&](GroupWeight part) {
      return part.mass * fast_exp2(log_weight_of(part.highest, highest, &settings_));
    };
    seen_ = {highest, mass_of(seen_) + mass_of(weight), seen_.has_finite || weight.has_finite};
  }

  const Bits* logits_;
  i64 step_;
  u32 length_;
  Members first_;
  Settings settings_{};
  GroupWeight seen_{MINUS_INFINITY, 0, false};  // All this thread's groups as one.
  // The best of them. Its score is from its own highest logit.
  float best_highest_ = MINUS_INFINITY, best_score_ = MINUS_INFINITY;
  u32 best_group_ = 0;
};
