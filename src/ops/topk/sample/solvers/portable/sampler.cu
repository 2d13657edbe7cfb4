// A draw from any row by one block. Each cut is found by a search that splits its range of items in
// eight with every pass over the row.
// Example options: -DELEMENT=bf16 -DLARGEST=1 -DITEM_BITS=64
// Example options: -DELEMENT=fp32 -DLARGEST=1 -DITEM_BITS=64
#include "kernel/scalar_registers.h"
#include "ops/topk/sample/solvers/rules.h"

#define THREADS PORTABLE_SAMPLER_THREADS
#define PARTS 8
#define GROUP 16

typedef struct {
  const WS_GLOBAL Bits* logits;
  i64 step;
  u32 length, index_bits;
  float highest;
  Settings settings;
} LogitRow;

// The sum or, if `takes_highest`, the highest over the block.
WS_FUNCTION u64 over_block(u64 value, bool takes_highest, WS_SHARED u64* scratch) {
  block_barrier();
  scratch[thread_id()] = value;
  block_barrier();
  if (thread_id() < GROUP) {
#pragma unroll 4
    for (u32 i = thread_id() + GROUP; i < THREADS; i += GROUP) {
      value = takes_highest ? max(value, scratch[i]) : value + scratch[i];
    }
    scratch[thread_id()] = value;
  }
  block_barrier();
  u64 all = 0;
#pragma unroll 4
  for (u32 i = 0; i < GROUP; ++i) all = takes_highest ? max(all, scratch[i]) : all + scratch[i];
  return all;
}

typedef struct {
  u64 item;  // 0 for a token that cannot be drawn.
  float log_weight;
} Token;

WS_FUNCTION Token read_token(const LogitRow* row, u32 id, float least_log_weight) {
  const Bits bits = row->logits[id * row->step];
  const float log_weight = log_weight_of(logit_of(bits), row->highest, &row->settings);
  const Token token = {
      log_weight >= least_log_weight ? make_item(key_of(bits), id, row->index_bits) : 0,
      log_weight};
  return token;
}

// The highest item from which up the tokens that reach `floor` number top_k or, if `by_mass`, have
// top-p's mass. It is `floor` if they never do.
WS_FUNCTION u64 find_cut(const LogitRow* row, u64 floor, float least_log_weight, bool by_mass,
                         bool is_wanted, WS_SHARED u64* scratch) {
  u64 low = floor, target = row->settings.top_k;
  u64 high = is_wanted ? make_item(BEST_KEY, 0, row->index_bits) : low;
  for (bool is_first = true; low < high; is_first = false) {
    const u64 width = (high - low) / PARTS + 1;
    u64 sums[PARTS] = {0};
    for (u32 id = thread_id(); id < row->length; id += THREADS) {
      const Token token = read_token(row, id, least_log_weight);
      const u32 amount = by_mass ? weight_of(token.log_weight) : 1;
      WS_UNROLL for (u32 i = 0; i < PARTS; ++i) sums[i] +=
          token.item >= low + i * width ? amount : 0;
    }
    u32 part = 0;
    WS_UNROLL for (u32 i = 0; i < PARTS; ++i) {
      const u64 sum = over_block(sums[i], false, scratch);
      if (i == 0 && is_first && by_mass) target = top_p_mass(sum, &row->settings);
      if (sum >= target) part = i;
    }
    low += part * width;
    high = min(high, low + width - 1);
  }
  return low;
}

// The group that wins, if the row has no filter.
WS_FUNCTION u32 draw_group(const LogitRow* row, WS_SHARED u64* scratch) {
  const u32 groups = is_unfiltered(&row->settings) ? group_count(row->length) : 0;
  u64 bid = 0;
  for (u32 group = thread_id(); group < groups; group += THREADS) {
    const GroupWeight weight =
        weigh_group(row->logits, row->step, row->length, group, &row->settings);
    const float log_weight = log_weight_of(weight.highest, row->highest, &row->settings);
    bid = max(bid, bid_of(log_weight + score_of_group(weight.mass, group, &row->settings), group));
  }
  return token_of(over_block(bid, true, scratch));
}

WS_KERNEL(THREADS, 2) sample_portable(SAMPLE_PARAMETERS) {
  WS_SHARED_ARRAY u64 scratch[THREADS];
  TO_VECTOR_REGISTERS(tokens);
  TO_VECTOR_REGISTERS(log_probabilities);
  wait_for_earlier_kernels();
  for (u64 number = block_x(); number < (u64)params.rows; number += grid_x()) {
    const SampleParams* own = REREAD(SampleParams, &params);
    LogitRow row = {
        logits + number * own->row_stride,
        own->step,
        own->vocabulary,
        own->index_bits,
        0,
        read_settings(seeds, positions, temperatures, top_ks, top_ps, min_ps, own, number)};
    TO_VECTOR_REGISTERS(row.logits);
    TO_VECTOR_REGISTERS(row.step);
    TO_VECTOR_REGISTERS(row.length);
    TO_VECTOR_REGISTERS(row.index_bits);
    const Settings* settings = &row.settings;

    u64 best = 0, finite = 0;
    for (u32 id = thread_id(); id < row.length; id += THREADS) {
      const float logit = logit_of(row.logits[id * row.step]);
      best = max(best, bid_of(logit, id));
      finite += fabsf(logit) <= -LOWEST_FLOAT;
    }
    row.highest = logit_of(row.logits[token_of(over_block(best, true, scratch)) * row.step]);
    finite = over_block(finite, false, scratch);

    // A row with no finite logit goes through the same barriers, to no effect.
    u64 cut = find_cut(&row, 1, settings->least_log_weight, false, settings->top_k > 0, scratch);
    if (settings->keeps_ties) cut = max(cut >> row.index_bits << row.index_bits, (u64)1);
    cut = max(cut, find_cut(&row, settings->is_vllm ? cut : 1,
                            settings->is_vllm ? settings->least_log_weight : LOWEST_FLOAT, true,
                            settings->top_p < 1, scratch));

    const u32 group = draw_group(&row, scratch);
    u64 bid = 0, mass = 0;
    for (u32 id = thread_id(); id < row.length; id += THREADS) {
      const Token token = read_token(&row, id, settings->least_log_weight);
      if (token.item < cut) continue;
      mass += weight_of(token.log_weight);
      if (is_unfiltered(settings) && group_of(id) != group) continue;
      bid = max(bid, bid_of(score_of_token(token.log_weight, id, settings), id));
    }
    bid = over_block(bid, true, scratch);
    mass = over_block(mass, false, scratch);
    if (thread_id() == 0) {
      Outcome outcome = no_token();
      if (finite > 0)
        outcome = outcome_of(token_of(bid), read_token(&row, token_of(bid), 0).log_weight, mass);
      write_outcome(tokens, log_probabilities, REREAD(SampleParams, &params), number, outcome);
    }
  }
}
