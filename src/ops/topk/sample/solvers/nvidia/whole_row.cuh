// A draw with any settings, by passes over the whole row and no sort. A histogram of the
// log-weights brackets a cut. The draw then goes ahead among all that the bracket may keep, and the
// bracket is narrowed only if the winner lies inside it.
#pragma once

#include "ops/topk/sample/solvers/nvidia/team_sums.cuh"
#include "ops/topk/sample/solvers/rules.h"
#include "ops/topk/solvers/nvidia/segment.cuh"

// Calls visit(bits, token) on this thread's logits. Those past the row's end are -inf.
template <class Visit>
WS_FUNCTION void for_each_logit(const Segment& segment, Visit visit) {
  if (segment.has_loose()) visit(segment.cell(segment.loose_place()), segment.loose_place());
  const auto load = [&](u32 start) {
    Tile<2 * kVector> pair;
    WS_UNROLL for (u32 i = 0; i < 2; ++i) {
      segment.load_vector(pair, i, start, i,
                          start + segment.thread + i * kTeamThreads < segment.vectors);
    }
    return pair;
  };
  auto pair = load(0), next = load(2 * kTeamThreads);
#pragma unroll 1
  for (u32 start = 0; start + segment.thread < segment.vectors; start += 2 * kTeamThreads) {
    const auto later = load(start + 4 * kTeamThreads);
    WS_UNROLL for (u32 i = 0; i < 2 * kVector; ++i) {
      if (i == kVector && start + segment.thread + kTeamThreads >= segment.vectors) break;
      visit(pair[i], segment.place_in_batch(start, i));
    }
    pair = next, next = later;
  }
}

// The row's mass, for SGLang's top-p.
WS_FUNCTION u64 whole_mass(const Segment& segment, float highest, const Settings& settings,
                           TeamReducer& team) {
  u64 mass = 0;
  for_each_logit(segment, [&](Bits bits, u32 /*token*/) {
    mass += weight_of(log_weight_of(logit_of(bits), highest, &settings));
  });
  return team.over_team({0, mass}).sum;
}

class WholeRowDraw {
 public:
  __device__ WholeRowDraw(const Segment& segment, const Settings& settings, TeamReducer& team)
      : segment_(segment), settings_(settings), team_(team) {}

  __device__ __forceinline__ Outcome run(bool wants_probability) {
    if (!find_highest()) return no_token();
    const bool has_k = settings_.top_k > 0, has_p = settings_.top_p < 1;
    Search search{.by_mass = !has_k, .least_log_weight = settings_.least_log_weight};
    if (!has_k && !settings_.is_vllm) search.least_log_weight = LOWEST_FLOAT;
    search.is_settled = !has_k && !has_p;
    Item top_k_cut = 0;
    Totals drawn;
    Item winner = 0;
    // One loop serves both cuts and the draw, so that each pass is compiled once.
#pragma unroll 1
    for (;;) {
      if (!search.is_settled) narrow(search);
      if (has_k && has_p && !search.by_mass) {
        if (!search.is_settled) continue;
        top_k_cut = search.cut.low;
        search = settings_.is_vllm ? Search{true, settings_.least_log_weight, top_k_cut}
                                   : Search{true, LOWEST_FLOAT};
        continue;
      }
      if (wants_probability && !search.is_settled) continue;
      const Item floor = higher(search.cut.low, top_k_cut);
      if (drawn.highest == 0 || winner < floor) {
        drawn = wants_probability ? draw<true>(floor) : draw<false>(floor);
        winner = segment_.item(segment_.cell(token_of(drawn.highest)), token_of(drawn.highest));
      }
      if (search.is_settled || winner >= search.cut.high) break;
    }
    return outcome_of(token_of(drawn.highest),
                      log_weight(bits_of(item_key(winner, segment_.index_bits))), drawn.sum);
  }

 private:
  // Of the first histogram, which thus spans every weight that is not 0.
  static constexpr float kBinsPerOctave = SAMPLER_BINS / 32;

  // The search for a cut among the tokens that reach `floor` and `least_log_weight`.
  struct Search {
    bool by_mass;
    float least_log_weight;
    Item floor = 0;
    Range<Item> cut{0, 0};    // The last token that is kept lies in here.
    u64 target = 0;           // The count or the mass through it; 0 before the first pass.
    bool is_settled = false;  // Whether the tokens from cut.low up are exactly those kept.
  };

  // A test of tokens against an item that makes no item of them.
  struct Bound {
    float logit;
    u32 last_tie;

    __device__ Bound(Item item, u32 index_bits)
        : logit(logit_of(bits_of(higher<Key>(item_key(item, index_bits), WORST_KEY)))),
          last_tie(item_index(item, index_bits)) {}
    __device__ bool is_reached(float other, u32 token) const {
      return other > logit || (other == logit && token <= last_tie);
    }
  };

  __device__ float log_weight(Bits bits) const {
    return log_weight_of(logit_of(bits), highest_, &settings_);
  }

  static __device__ Key nearest_key(float logit) {
#if ELEMENT_IS_FP32
    return key_of(float_bits(logit));
#else
    return key_of(float_to_element(logit));
#endif
  }

  // False if no logit is finite.
  __device__ __forceinline__ bool find_highest() {
    float highest = MINUS_INFINITY, least_size = -MINUS_INFINITY;
    for_each_logit(segment_, [&](Bits bits, u32 /*token*/) {
      highest = fmaxf(highest, raw_logit(bits));
      least_size = fminf(least_size, fabsf(raw_logit(bits)));
    });
    const Totals totals = team_.over_team({nearest_key(highest), least_size <= -LOWEST_FLOAT});
    highest_ = logit_of(bits_of(totals.highest));
    return totals.sum > 0;
  }

  // Calls visit(bits, token, log-weight, amount) on the tokens that the search counts.
  template <class Visit>
  __device__ __forceinline__ void for_each_counted(const Search& search, Visit visit) const {
    const Bound floor(search.floor, segment_.index_bits);
    for_each_logit(segment_, [&](Bits bits, u32 token) {
      const float own = log_weight(bits);
      if (own < search.least_log_weight || logit_of(bits) < floor.logit) return;
      visit(bits, token, own, search.by_mass ? weight_of(own) : 1);
    });
  }

  // The logits whose log-weights fall in a bin, or a little more.
  __device__ Range<Item> items_of_first_bin(u32 bin) const {
    const auto key_at = [&](float bins) {
      const float half =
          multiply_add(-0.5f * bins, 1 / (kBinsPerOctave * settings_.scale), 0.5f * highest_);
      return nearest_key(fminf(2 * half, highest_));
    };
    const Key low = bin == SAMPLER_BINS - 1 ? WORST_KEY : key_at(bin + 1.01f);
    return {lowest_item_of(low, segment_.index_bits),
            make_item(key_at(bin - 0.01f), 0, segment_.index_bits)};
  }

  // One pass. After the first, bin 0 has all that is above the bracket, and the rest share it.
  __device__ __forceinline__ void narrow(Search& search) {
    const u32 index_bits = segment_.index_bits;
    const bool is_first = search.target == 0;
    Range<Item>& cut = search.cut;
    const u32 shift = bit_width<Item>((cut.high - cut.low) / (SAMPLER_BINS - 1));
    auto seen = Range<Item>::empty();
    team_.clear_bins();
    if (is_first) {
      for_each_counted(search, [&](Bits /*bits*/, u32 /*token*/, float own, u32 amount) {
        // Adding 2^23 and rounding down leaves the whole part in the lowest bits.
        const float bin =
            __fmaf_rd(fmaxf(own, -(SAMPLER_BINS - 1) / kBinsPerOctave), -kBinsPerOctave, 0x1p23f);
        if (amount != 0) team_.add(float_bits(bin) % SAMPLER_BINS, amount);
      });
    } else {
      const Bound low(cut.low, index_bits), high(cut.high, index_bits);
      u64 above = 0;
      for_each_counted(search, [&](Bits bits, u32 token, float /*own*/, u32 amount) {
        if (logit_of(bits) > high.logit) {
          above += amount;
        } else if (logit_of(bits) >= low.logit) [[unlikely]] {
          const Item item = segment_.item(bits, token);
          if (item < cut.low) return;
          if (item <= cut.high) seen.include(item);
          team_.add(item > cut.high ? 0 : 1 + static_cast<u32>((cut.high - item) >> shift), amount);
        }
      });
      above = warp_wide_sum(above);
      if (lane_id() == 0) team_.add(0, above);
    }
    team_.sum_bins();
    const u32 bin = team_.find_bin(search.target, [&](u64 whole) {
      return !is_first        ? search.target
             : search.by_mass ? top_p_mass(whole, &settings_)
                              : u64{settings_.top_k};
    });
    if (bin == SAMPLER_BINS) {
      cut = {search.floor, search.floor};
    } else if (is_first) {
      cut = items_of_first_bin(bin);
      cut.low = higher(cut.low, search.floor);
    } else {
      cut.high -= Item{bin - 1} << shift;
      cut.low = cut.high - lower<Item>(cut.high - cut.low, (Item{1} << shift) - 1);
      // Gaps with no token would otherwise cost a pass for each ten bits.
      cut.high = lower<Item>(cut.high, team_.over_team({seen.high}).highest);
      cut.low = higher<Item>(cut.low, ~team_.over_team({~u64{seen.low}}).highest);
    }
    search.is_settled = cut.low == cut.high;
    if (!search.by_mass && settings_.keeps_ties) {
      search.is_settled = item_key(cut.low, index_bits) == item_key(cut.high, index_bits);
      cut.low = lowest_item_of(item_key(cut.low, index_bits), index_bits);
    }
    // Until no block can be reading this one's bins.
    if (BLOCKS > 1 && (is_first || bin == SAMPLER_BINS)) team_.over_team({});
  }

  // The best bid among the tokens that reach `floor` and pass min-p, and perhaps their mass.
  template <bool kSumsMass>
  __device__ __forceinline__ Totals draw(Item floor) {
    const Bound bound(floor, segment_.index_bits);
    float best = MINUS_INFINITY;
    u32 best_token = 0;
    u64 mass = 0;
    for_each_logit(segment_, [&](Bits bits, u32 token) {
      const float own = log_weight(bits);
      if (own < settings_.least_log_weight || !bound.is_reached(logit_of(bits), token)) return;
      const float score = score_of_token(own, token, &settings_);
      if (score > best || (score == best && token < best_token)) best = score, best_token = token;
      if (kSumsMass) mass += weight_of(own);
    });
    return team_.over_team({best > MINUS_INFINITY ? bid_of(best, best_token) : 0, mass});
  }

  const Segment& segment_;
  const Settings& settings_;
  TeamReducer& team_;
  float highest_ = 0;
};
