// A draw from each row by a block or a cluster. With a small k it is a filter's top-k, in one pass
// over the row, and a draw from the sorted list. Rows with no filter go to UnfilteredDraw.
// Other rows, and those on which the filter's sample misleads, go to WholeRowDraw.
// With -DLISTS=0 no row has a small k, and with -DFILTERS=0 none has any filter.
// Example options: -DELEMENT=bf16 -DLARGEST=1 -DITEM_BITS=64 -DTHREADS=256 -DBLOCKS=8 -DLOADS=4
// -DHELD=2 -DCONTIGUOUS=1 -DLISTS=1 -DFILTERS=1
//
// Example options: -DELEMENT=fp32 -DLARGEST=1 -DITEM_BITS=64 -DTHREADS=1024 -DBLOCKS=1 -DLOADS=4
// -DHELD=0 -DCONTIGUOUS=0 -DLISTS=0 -DFILTERS=1
#include "ops/topk/sample/solvers/warp/unfiltered.cuh"
#include "ops/topk/sample/solvers/warp/whole_row.cuh"
#include "ops/topk/solvers/warp/filter/team_sort.cuh"
#include "ops/topk/solvers/warp/filter/threshold.cuh"

// The row's best tokens in order, the same in every block.
struct Ranked {
  const Item* items;
  u32 count;  // 0 if they may not be all that top-k keeps.
};

WS_FUNCTION Ranked rank_best(const Segment& segment, const Preloaded& preloaded,
                             const Settings& settings, const SamplePlan& sampling,
                             const FilterParams& filter, SharedState& shared, Item* list) {
  const u32 capacity = filter.capacity, index_bits = segment.index_bits;
  const Cell loose = segment.has_loose() ? segment.cell(segment.loose_place()) : 0;
  Item floor = 0;
  if (sampling.samples != 0) {
    floor = sampled_floor(segment, sampling, filter.prefetched, preloaded, shared);
  } else {
    block_barrier();
  }
  list_candidates(segment, preloaded, loose, floor, list, capacity, shared);
  const Pool pool = pool_lists(segment, floor, list, capacity, shared);
  Item* sorted = pool.items + capacity;
  const bool has_k = pool.reaching >= settings.top_k;
  if (has_k) {
    team_sort<1>(pool, pool.reaching, index_bits, sorted + capacity, shared,
                 [&](u32 rank, Item item) { sorted[rank] = item; });
  }
  block_barrier();
  wait_for_readers();
  if (!has_k) return {};
  const Key last = item_key(sorted[settings.top_k - 1], index_bits);
  const bool lacks_ties =
      settings.keeps_ties && last != WORST_KEY && lowest_item_of(last, index_bits) < pool.floor;
  // NaNs rank highest, and so may have taken the places of tokens.
  const bool is_finite =
      item_key(sorted[0], index_bits) - (WORST_KEY + 1) < BEST_KEY - WORST_KEY - 2;
  return {sorted, is_finite && !lacks_ties ? pool.reaching : 0};
}

// Each thread takes a run of neighbouring ranks. Only the winner's thread gets the outcome.
WS_FUNCTION Outcome draw_from(const Ranked& ranked, const Segment& segment,
                              const Settings& settings, TeamReducer& team) {
  const u32 index_bits = segment.index_bits;
  const auto logit_at = [&](u32 rank) {
    return logit_of(bits_of(item_key(ranked.items[rank], index_bits)));
  };
  const float highest = logit_at(0), last = logit_at(settings.top_k - 1);
  const u32 run = (ranked.count + THREADS - 1) / THREADS;
  const auto for_each_kept = [&](auto visit) {
#pragma unroll 1
    for (u32 rank = thread_id() * run; rank < min(thread_id() * run + run, ranked.count); ++rank) {
      const float logit = logit_at(rank), log_weight = log_weight_of(logit, highest, &settings);
      if (rank >= settings.top_k && !(settings.keeps_ties && logit == last)) break;
      if (log_weight < settings.least_log_weight || !visit(rank, log_weight)) break;
    }
  };

  u64 before = 0, target = ~u64{0};
  if (settings.top_p < 1) {
    u64 own = 0;
    for_each_kept([&](u32 /*rank*/, float log_weight) {
      own += weight_of(log_weight);
      return true;
    });
    before = team.sum_before(own);
    target = top_p_mass(settings.is_vllm
                            ? team.block_total()
                            : team.over_team({0, mass_of_row(segment, highest, settings)}).sum,
                        &settings);
  }

  Totals own;
  float best_log_weight = 0;
  for_each_kept([&](u32 rank, float log_weight) {
    if (before + own.sum >= target) return false;
    const u32 token = item_index(ranked.items[rank], index_bits);
    const u64 bid = bid_of(score_of_token(log_weight, token, &settings), token);
    if (bid > own.highest) own.highest = bid, best_log_weight = log_weight;
    own.sum += weight_of(log_weight);
    return true;
  });
  const Totals all = team.over_block(own);
  return all.highest == own.highest ? outcome_of(token_of(all.highest), best_log_weight, all.sum)
                                    : no_token();
}

// For a block that has read the shared memory of others, which may have read its own.
WS_FUNCTION void leave_together() {
  done_reading_others();
  wait_for_readers();
}

#if LISTS
#define LIST_PARAMETERS , const FilterParams filter, const __grid_constant__ SamplePlans table
#else
#define LIST_PARAMETERS
#endif

WS_KERNEL(THREADS, FILTER_THREADS_PER_SM(HELD) / THREADS)
sample_rows(SAMPLE_PARAMETERS LIST_PARAMETERS) {
  extern __shared__ __align__(16) u8 memory[];
  u8* start = opaque_to_ptxas(memory);
  TeamReducer team(*reinterpret_cast<TeamSums*>(start));
#if LISTS
  SharedState& shared = *reinterpret_cast<SharedState*>(start + SAMPLER_STATE_BYTES);
  Item* list = reinterpret_cast<Item*>(start + SAMPLER_STATE_BYTES + FILTER_COMMON_BYTES(THREADS));
  shared.histogram.clear();
  if (afresh(thread_id()) == 0) shared.listed = 0, shared.reaching = 0;
#endif
  u32 row = block_x() / BLOCKS;
  TO_VECTOR_REGISTERS(row);
  TO_VECTOR_REGISTERS(tokens);
  TO_VECTOR_REGISTERS(log_probabilities);
  const Segment segment(logits + row * params.row_stride, params.step, 0, params.vocabulary,
                        params.index_bits);
  const auto unfiltered = [&] {
    return UnfilteredDraw(segment.cells, params.step, params.vocabulary);
  };
  const auto draw_from_row = [&](const TiledRow& tiles, const Settings& settings) {
    const bool wants_probability = REREAD(SampleParams, &params)->log_probabilities.bytes > 0;
    return afresh(is_unfiltered(&settings))
               ? unfiltered().run(settings, team)
               : WholeRowDraw(tiles, settings, team).run(wants_probability);
  };
  wait_for_earlier_kernels();
  let_later_kernels_start();

  // In each case the first loads do not wait for the row's settings.
#if LISTS
  const Preloaded preloaded(segment);
  const Settings settings = SETTINGS_OF_KERNEL(row);
  if (settings.top_k - 1 < params.most_listed) {
    const SamplePlan& sampling = plan_for(table, settings.top_k, params.most_listed);
    const Ranked ranked = rank_best(segment, preloaded, settings, sampling, filter, shared, list);
    if (ranked.count > 0) [[likely]] {
      const Outcome outcome = draw_from(ranked, segment, settings, team);
      if (outcome.token >= 0 && team_rank() == 0) WRITE_OUTCOME_OF_KERNEL(row, outcome);
      if (settings.top_p < 1 && !settings.is_vllm) leave_together();
      return;
    }
  }
  const Outcome outcome = draw_from_row(TiledRow(segment), settings);
#elif FILTERS
  const TiledRow tiles(segment);
  const Outcome outcome = draw_from_row(tiles, SETTINGS_OF_KERNEL(row));
#else
  UnfilteredDraw draw = unfiltered();
  const Outcome outcome = draw.run(SETTINGS_OF_KERNEL(row), team);
#endif
  if (team_thread() == 0) WRITE_OUTCOME_OF_KERNEL(row, outcome);
  leave_together();
}
