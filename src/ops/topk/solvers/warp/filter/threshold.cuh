// The fast way to a floor that at least k items reach, and not too many: from a sample. Whether it
// has done so is for the caller to check.
#pragma once

#include "ops/topk/solvers/warp/bisect.cuh"
#include "ops/topk/solvers/warp/filter/preloaded.cuh"
#include "ops/topk/solvers/warp/filter/shared_state.cuh"

// Its multiples, modulo 2^32, are spread evenly.
constexpr u32 kGoldenRatio = 0x9E3779B9;

// The plan for `part` of the `whole` that the table was made for. An entry that is off by one, by
// rounding, only makes the threshold a little less sure.
WS_FUNCTION const SamplePlan& plan_for(const SamplePlans& table, float part, float whole) {
  const float entry = SAMPLE_PLANS_PER_OCTAVE * __log2f(__fdividef(whole, part));
  return table.plans[static_cast<u32>(fminf(fmaxf(entry, 0), SAMPLE_PLAN_COUNT - 1))];
}

// The best of this thread's group. Each warp samples at a phase of its own, so that the sample is
// spread over the segment and does not fall in step with periodic data.
WS_FUNCTION Score sample(const Segment& segment, const SamplePlan& sampling, u32 prefetched) {
  const float phase =
      static_cast<float>(((segment.thread / kWarpSize + 1) * kGoldenRatio) >> 16) / 65536;
  Score best = kWorstScore;
#pragma unroll 1
  for (u32 first = 0; first < sampling.samples; first += LOADS) {
    Batch batch;
    WS_UNROLL for (u32 i = 0; i < LOADS; ++i) {
      const u32 round = (static_cast<float>(first + i) + phase) * sampling.spacing;
      const u32 start = round * kTeamThreads;
      segment.load_vector(batch, i, start, 0,
                          first + i < sampling.samples && start + segment.thread < segment.vectors);
    }
    if (first + LOADS >= sampling.samples) segment.prefetch(prefetched);
    best = higher(best, batch.best());
  }
  return best;
}

// From the lowest of the warps' bests of a certain rank, up to the best of all. It costs one
// barrier, and is often the only probe that the search needs.
WS_FUNCTION Range<Score> first_guess(Score best, u32 rank, SharedState& shared) {
  const Score top = warp_max(best);
  Score ranked = top;
#pragma unroll 1
  for (u32 i = 1; i < rank; ++i) {
    const Score next = warp_max(best < ranked ? best : kWorstScore);
    ranked = next == kWorstScore ? ranked : next;
  }
  // A warp with no data has no say.
  if (lane_id() == 0)
    shared.scores.partials[warp_id()] = {top == kWorstScore ? kBestScore : ranked, top};
  block_barrier();
  const Range<Score> range = shared.scores.offered();
  return {lower(range.low, range.high), range.high};
}

// When the groups' bests tie at the cut, the ties may be too many to list. Only the earliest can
// win, so this estimates how far into the segment enough of them lie.
WS_FUNCTION Item floor_among_ties(const Segment& segment, const SamplePlan& sampling,
                                  const Cut<Score>& cut, Score first_score) {
  const float dense = block_count(segment.thread < segment.vectors && first_score == cut.threshold);
  const float groups = sampling.groups, beyond = cut.beyond;
  const float untied = groups - fminf(cut.reaching, groups);
  const float cells_per_tie = dense >= 16
                                  ? __fdividef(groups, dense)
                                  : __fdividef(sampling.samples * kVector,
                                               __logf(__fdividef(groups - beyond + 1, untied + 1)));
  const float wanted =
      sampling.expected * (1 - __fdividef(beyond, sampling.least)) + sampling.spare;
  const float end = wanted * cells_per_tie;
  const u32 last = end > 0 && end < segment.length() ? end : segment.length();
  return item_of(cut.threshold, segment.first_index + min(last, segment.length() - 1),
                 segment.index_bits);
}

WS_FUNCTION Item sampled_floor(const Segment& segment, const SamplePlan& sampling, u32 prefetched,
                               const Preloaded& preloaded, SharedState& shared) {
  const Score best = HELD > 0 ? preloaded.best() : sample(segment, sampling, prefetched);

  const Range<Score> guess = first_guess(best, sampling.guess_rank, shared);
  const Cut<Score> cut =
      bisect<Score>({kWorstScore, THREADS}, guess.high, guess.low, {sampling.least, sampling.most},
                    [&](Score score) -> u32 { return block_count(best >= score); });
  if (READS_ITEMS || cut.reaching <= sampling.most) [[likely]] {
    return lowest_item_scoring(cut.threshold, segment.index_bits);
  }
  return floor_among_ties(segment, sampling, cut, score_of(preloaded.batches[0][0]));
}
