// A draw with any settings, by passes over the whole row and no sort. A histogram of the
// log-weights brackets a cut. The draw then goes ahead among all that the bracket may keep, and the
// bracket is narrowed only if the winner lies inside it.
#pragma once

#include "ops/topk/sample/solvers/rules.h"
#include "ops/topk/sample/solvers/warp/team_sums.cuh"
#include "ops/topk/solvers/warp/segment.cuh"

// A pass takes two vectors at a time, which leaves registers for the arithmetic.
using LogitTile = Tile<2 * kVector>;

// A thread's view of a row that is read several times. A large cluster's threads have few tiles,
// and keep the first in registers, so that a pass can start at once.
class TiledRow {
 public:
  __device__ explicit TiledRow(const Segment& segment)
      : segment(segment), first_(kKeepsFirst ? load(0) : LogitTile{}) {}

  // Calls visit(bits, token) on all this thread's logits, and perhaps on some more of -inf.
  template <class Visit>
  __device__ __forceinline__ void for_each_logit(Visit visit) const {
    for_each_tile([&](const LogitTile& tile, u32 start) {
      WS_UNROLL for (u32 i = 0; i < 2 * kVector; ++i)
          visit(tile[i], segment.place_in_batch(start, i));
    });
    if (segment.has_loose()) visit(segment.cell(segment.loose_place()), segment.loose_place());
  }

  // The same on those that choose(tile, start) has in its mask, and on a loose one.
  template <class Choose, class Visit>
  __device__ __forceinline__ void for_each_chosen(Choose choose, Visit visit) const {
    for_each_tile([&](const LogitTile& tile, u32 start) {
      segment.for_each_cell(tile, start, choose(tile, start), visit);
    });
    if (segment.has_loose()) visit(segment.cell(segment.loose_place()), segment.loose_place());
  }

  const Segment& segment;

 private:
  static constexpr bool kKeepsFirst = BLOCKS >= 4;

  __device__ __forceinline__ LogitTile load(u32 start) const {
    LogitTile tile;
    WS_UNROLL for (u32 i = 0; i < 2; ++i) {
      segment.load_vector(tile, i, start, i,
                          start + segment.thread + i * kTeamThreads < segment.vectors);
    }
    return tile;
  }

  // Calls visit(tile, start) on this thread's tiles, in step with its warp. Logits past the row's
  // end are -inf. The loose ones are left to the caller.
  template <class Visit>
  __device__ __forceinline__ void for_each_tile(Visit visit) const {
    LogitTile tile = kKeepsFirst ? first_ : load(0), next = load(2 * kTeamThreads);
#pragma unroll 1
    for (u32 start = 0; start + segment.thread - lane_id() < segment.vectors;
         start += 2 * kTeamThreads) {
      const LogitTile later = load(start + 4 * kTeamThreads);
      visit(tile, start);
      tile = next, next = later;
    }
  }

  LogitTile first_;
};

// This thread's part of it.
WS_FUNCTION u64 mass_of_row(const Segment& segment, float highest, const Settings& settings) {
  u64 mass = 0;
  TiledRow(segment).for_each_logit([&](Bits bits, u32 /*token*/) {
    mass += weight_of(log_weight_of(logit_of(bits), highest, &settings));
  });
  return mass;
}

class WholeRowDraw {
 public:
  __device__ WholeRowDraw(const TiledRow& row, const Settings& settings, TeamReducer& team)
      : row_(row), segment_(row.segment), settings_(settings), team_(team) {}

  __device__ __forceinline__ Outcome run(bool wants_probability) {
    if (!find_highest()) return no_token();
    const bool has_k = settings_.top_k > 0, has_p = settings_.top_p < 1;
    Search search{.by_mass = !has_k, .least_log_weight = settings_.least_log_weight};
    if (!has_k && !settings_.is_vllm) search.least_log_weight = LOWEST_FLOAT;
    search.is_settled = afresh(!has_k && !has_p);
    Item top_k_cut = 0, floor = 0, winner = 0;
    // One loop serves both cuts and the draw, so that each pass is compiled once.
#pragma unroll 1
    for (;;) {
      if (!search.is_settled) narrow(search);
      if (afresh(has_k && has_p) && !search.by_mass) {
        if (!search.is_settled) continue;
        top_k_cut = search.cut.low;
        search = settings_.is_vllm ? Search{true, settings_.least_log_weight, top_k_cut}
                                   : Search{true, LOWEST_FLOAT};
        continue;
      }
      if (afresh(wants_probability) && !search.is_settled) continue;
      floor = higher(search.cut.low, top_k_cut);
      if (winner == 0 || winner < floor) winner = draw(floor);
      if (search.is_settled || winner >= search.cut.high) break;
    }
    return outcome_of(item_index(winner, segment_.index_bits), log_weight(bits_at(winner)),
                      afresh(wants_probability) ? kept_mass(floor) : 1);
  }

 private:
  // Of the first histogram, which thus spans every weight that is not 0.
  static constexpr float kBinsPerOctave = SAMPLER_BINS / 32.0f;
  // No token's noise is lower, and so neither is the likeliest token's score.
  static constexpr float kLeastNoise = -4.6f;
  // One draw in 3,000 has less, and is made again.
  static constexpr float kLikelyNoise = -3;

  // The search for a cut among the tokens that reach `floor` and `least_log_weight`.
  struct Search {
    bool by_mass;
    float least_log_weight;
    Item floor = 0;           // It parts no equal logits.
    Range<Item> cut{0, 0};    // The last token that is kept lies in here; 0 before the first pass.
    u64 target = 0;           // The count or the mass through it; 0 until it is needed.
    bool is_settled = false;  // Whether the tokens from cut.low up are exactly those kept.
  };

  __device__ Key key_at(Item item) const {
    return higher<Key>(item_key(item, segment_.index_bits), WORST_KEY);
  }
  __device__ Bits bits_at(Item item) const { return bits_of(key_at(item)); }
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

  // The key that is nearest to having this log-weight.
  __device__ Key key_of_log_weight(float log_weight) const {
    const float half =
        multiply_add(0.5f * log_weight, fast_reciprocal(settings_.scale), 0.5f * highest_);
    return nearest_key(fminf(2 * half, highest_));
  }

  // False if no logit is finite.
  __device__ __forceinline__ bool find_highest() {
    Key best = WORST_KEY;
    bool has_finite = false;
    row_.for_each_chosen(
        [&](const LogitTile& tile, u32 /*start*/) {
          const Key key = tile.best();
          if (key >= BEST_KEY - 1) return LogitTile::mask_where([](int) { return true; });
          best = higher(best, key);
          has_finite |= key > WORST_KEY;
          return 0u;
        },
        [&](Bits bits, u32 /*token*/) {  // Beside a NaN or +inf.
          best = higher(best, nearest_key(logit_of(bits)));
          has_finite |= fabsf(logit_of(bits)) <= -LOWEST_FLOAT;
        });
    const Totals totals = team_.over_team({best, has_finite});
    highest_ = logit_of(bits_of(totals.highest));
    return totals.sum > 0;
  }

  // What a token adds to the search's sums.
  __device__ u32 amount_of(const Search& search, Bits bits, float own_log_weight) const {
    const bool counts = own_log_weight >= search.least_log_weight &&
                        logit_of(bits) >= logit_of(bits_at(search.floor));
    return !counts ? 0 : search.by_mass ? weight_of(own_log_weight) : 1;
  }

  // Only counts, which shared memory does far quicker than sums. What the search leaves out lies
  // below all the rest, so in the last bin it moves no cut.
  __device__ __forceinline__ void count_log_weights(const Search& search) const {
    const float least_logit = logit_of(bits_at(search.floor));
    const float least = fmaxf(search.least_log_weight, -(SAMPLER_BINS - 1) / kBinsPerOctave);
    row_.for_each_logit([&](Bits bits, u32 /*token*/) {
      const float own = unguarded_log_weight(raw_logit(bits), highest_, &settings_);
      const u32 bin = whole_product(own, -kBinsPerOctave);
      team_.count(own >= least && raw_logit(bits) >= least_logit ? bin : SAMPLER_BINS - 1);
    });
  }

  // The first pass. A bin's mass is taken from its count, so the bracket allows for the bin's
  // width.
  __device__ __forceinline__ void bracket_by_counts(Search& search) {
    const u32 index_bits = segment_.index_bits;
    search.cut = {search.floor, make_item(nearest_key(highest_), 0, index_bits)};
    // If the highest logit or the scale is infinite, log-weights tell no tokens apart.
    if (unguarded_log_weight(highest_, highest_, &settings_) != 0) return;
    count_log_weights(search);
    // Half a bin is 1.1% of a weight, on either side of the cut; and each weight has been rounded.
    const float p = settings_.top_p, doubt = 0.0225f * p * (1 - p) + 1e-6f;
    const Range<u32> bins = team_.find_bins(
        [&](u32 bin, u64 count) {
          return search.by_mass ? static_cast<u64>(count * FULL_WEIGHT *
                                                   fast_exp2((bin + 0.5f) / -kBinsPerOctave))
                                : count;
        },
        [&](u64 whole, bool is_last) -> u64 {
          if (!search.by_mass) return settings_.top_k;
          const float rounding = 2.0f * segment_.length();
          return is_last ? (p + doubt) * whole + rounding
                         : fmaxf((p - doubt) * whole - rounding, 0);
        });
    // SGLang's other filters may cut higher than its top-p.
    const bool is_last_cut =
        settings_.is_vllm || (settings_.top_k == 0 && settings_.least_log_weight == LOWEST_FLOAT);
    if (search.by_mass && is_last_cut)
      likely_mass_ = fmaxf(p * team_.sum_of_bins() / FULL_WEIGHT, 1);
    // With a little to spare, for rounding.
    if (bins.high < SAMPLER_BINS - 1) {
      const Key low = key_of_log_weight((bins.high + 1.01f) / -kBinsPerOctave);
      search.cut.low = higher(lowest_item_of(low, index_bits), search.floor);
    }
    search.cut.high =
        make_item(key_of_log_weight((bins.low - 0.01f) / -kBinsPerOctave), 0, index_bits);
  }

  __device__ __forceinline__ u64 exact_target(const Search& search) {
    if (!search.by_mass) return settings_.top_k;
    u64 mass = 0;
    row_.for_each_logit(
        [&](Bits bits, u32 /*token*/) { mass += amount_of(search, bits, log_weight(bits)); });
    return top_p_mass(team_.over_team({0, mass}).sum, &settings_);
  }

  // Bin 0 gets all that is above the bracket, and the rest share it. Returns the range of this
  // thread's items within it.
  __device__ __forceinline__ Range<Item> count_bracket(const Search& search, u32 shift) const {
    const Range<Item> cut = search.cut;
    const Threshold reaching = Threshold::at_least(key_at(cut.low));
    auto seen = Range<Item>::empty();
    u64 above = 0;
    row_.for_each_chosen(
        [&](const LogitTile& tile, u32 /*start*/) { return tile.passing(reaching); },
        [&](Bits bits, u32 token) {
          const u32 amount = amount_of(search, bits, log_weight(bits));
          const Item item = segment_.item(bits, token);
          if (item > cut.high) {
            above += amount;
          } else if (item >= cut.low && amount != 0) {
            seen.include(item);
            team_.add(1 + static_cast<u32>((cut.high - item) >> shift), amount);
          }
        });
    team_.add_from_warp(0, above);
    return seen;
  }

  __device__ __forceinline__ void narrow_bracket(Search& search) {
    Range<Item>& cut = search.cut;
    const u32 shift = bit_width<Item>((cut.high - cut.low) / (SAMPLER_BINS - 1));
    if (search.target == 0) search.target = exact_target(search);
    const Range<Item> seen = count_bracket(search, shift);
    const u32 bin = team_
                        .find_bins([](u32 /*bin*/, u64 sum) { return sum; },
                                   [&](u64 /*whole*/, bool /*is_last*/) { return search.target; })
                        .low;
    if (bin == SAMPLER_BINS) {  // There are fewer tokens than k.
      cut = {search.floor, search.floor};
      return;
    }
    cut.high -= Item{bin - 1} << shift;
    cut.low = cut.high - lower<Item>(cut.high - cut.low, (Item{1} << shift) - 1);
    // Gaps with no token would otherwise cost a pass for each ten bits.
    cut.high = lower<Item>(cut.high, team_.over_team({seen.high}).highest);
    cut.low = higher<Item>(cut.low, ~team_.over_team({~u64{seen.low}}).highest);
  }

  // One pass.
  __device__ __forceinline__ void narrow(Search& search) {
    const u32 index_bits = segment_.index_bits;
    Range<Item>& cut = search.cut;
    team_.clear_bins();
    cut.high == 0 ? bracket_by_counts(search) : narrow_bracket(search);
    search.is_settled = cut.low == cut.high;
    if (!search.by_mass && settings_.keeps_ties) {
      search.is_settled = item_key(cut.low, index_bits) == item_key(cut.high, index_bits);
      cut.low = lowest_item_of(item_key(cut.low, index_bits), index_bits);
    }
  }

  __device__ bool is_kept(Bits bits, u32 token, Item floor) const {
    return log_weight(bits) >= settings_.least_log_weight && segment_.item(bits, token) >= floor;
  }

  // What every kept token passes.
  __device__ Threshold threshold_for(Item floor) const {
    const Key by_min_p = key_of_log_weight(settings_.least_log_weight - 0.001f);
    return Threshold::at_least(higher(
        key_at(floor), settings_.least_log_weight > LOWEST_FLOAT ? by_min_p : WORST_KEY + 1));
  }

  // Noise is at most -log2(u), and this test needs neither a logarithm nor the hash's last step.
  __device__ __forceinline__ bool may_reach(Bits bits, u32 token, float score) const {
    const float hash = unfinished_hash(token, &settings_) & 0xFFFF0000;
    return !(hash > fast_exp2(unguarded_log_weight(raw_logit(bits), highest_, &settings_) +
                              (32.01f - score)));
  }

  // The best bid among the tokens that reach `floor` and pass min-p, if its score reaches `least`;
  // else a lower bid.
  __device__ __forceinline__ u64 best_bid(Item floor, float least) {
    // Testing a token by itself costs about a tenth of testing its whole tile.
    constexpr u32 kMostTestedAlone = kVector;
    const Threshold threshold = threshold_for(floor);
    u64 best = 0;
    row_.for_each_chosen(
        [&](const LogitTile& tile, u32 start) {
          const u32 mask = tile.passing(threshold);
          if (warp_count(__popc(mask) > kMostTestedAlone) == 0) return mask;
          least = score_of_bid(u64{warp_max<u32>(bid_of(least, 0) >> 32)} << 32);
          return mask & LogitTile::mask_where([&](int i) {
                   return may_reach(tile[i], segment_.place_in_batch(start, i), least);
                 });
        },
        [&](Bits bits, u32 token) {
          if (!may_reach(bits, token, least) || !is_kept(bits, token, floor)) [[likely]]
            return;
          const float score = score_of_token(log_weight(bits), token, &settings_);
          best = higher(best, bid_of(score, token));
          least = fmaxf(least, score);
        });
    return team_.over_team({best}).highest;
  }

  // The best score is the logarithm of the kept mass, plus noise.
  __device__ __forceinline__ Item draw(Item floor) {
    float least = fast_log2(likely_mass_) + kLikelyNoise;
    u64 bid;
#pragma unroll 1
    for (;; least = kLeastNoise) {
      bid = best_bid(floor, least);
      if (bid >= bid_of(least, 0) || least == kLeastNoise) break;
    }
    return segment_.item(segment_.cell(token_of(bid)), token_of(bid));
  }

  __device__ __forceinline__ u64 kept_mass(Item floor) {
    const Threshold threshold = threshold_for(floor);
    u64 mass = 0;
    row_.for_each_chosen(
        [&](const LogitTile& tile, u32 /*start*/) { return tile.passing(threshold); },
        [&](Bits bits, u32 token) {
          mass += is_kept(bits, token, floor) ? weight_of(log_weight(bits)) : 0;
        });
    return team_.over_team({0, mass}).sum;
  }

  const TiledRow& row_;
  const Segment& segment_;
  const Settings& settings_;
  TeamReducer& team_;
  float highest_ = 0;
  float likely_mass_ = 1;  // Of the kept tokens, or less.
};
