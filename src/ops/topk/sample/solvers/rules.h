// The rules of a draw, which every solver shares, so that all give the same token.
//
// Every filter keeps the tokens from the likeliest down to some cut. Of those, the one with the
// highest score wins: its log-weight plus Gumbel noise, which is a hash of the seed, the position
// and the token. Weights are summed as integers, so the order of a sum does not matter.
//
// A row with no filter would need a hash for every token, which takes longer than reading it. So
// groups of tokens compete first, each with its members' mass, and then the winner's members.
#ifndef WARPSMITH_OPS_TOPK_SAMPLE_SOLVERS_RULES_H
#define WARPSMITH_OPS_TOPK_SAMPLE_SOLVERS_RULES_H

#include "kernel/math.h"
#include "kernel/scalar_registers.h"
#include "ops/topk/sample/solvers/params.h"
#include "ops/topk/solvers/keys.h"

WS_USING_NAMESPACE(sampler_kernel)

#define LOG2_E 1.44269504f
#define LN_2 0.693147181f
#define LOWEST_FLOAT bits_float(0xFF7FFFFFu)
// The weight of the likeliest token.
#define FULL_WEIGHT 0x1p31f

#define SAMPLE_PARAMETERS                                                                       \
  const WS_GLOBAL Bits *logits, WS_GLOBAL void *tokens, const WS_GLOBAL void *seeds,            \
      const WS_GLOBAL void *positions, const WS_GLOBAL void *temperatures,                      \
      const WS_GLOBAL void *top_ks, const WS_GLOBAL void *top_ps, const WS_GLOBAL void *min_ps, \
      WS_GLOBAL float *log_probabilities, const SampleParams params
#define SETTINGS_OF_KERNEL(row)                                         \
  read_settings(seeds, positions, temperatures, top_ks, top_ps, min_ps, \
                REREAD(SampleParams, &params), row)
#define WRITE_OUTCOME_OF_KERNEL(row, outcome) \
  write_outcome(tokens, log_probabilities, REREAD(SampleParams, &params), row, outcome)

// One row's. A greedy row has a k of 1, and keeps no ties.
typedef struct {
  float scale;             // From logits to log-weights, which are to base 2.
  float least_log_weight;  // By min-p.
  float top_p;             // 1 for none.
  u32 top_k;               // 0 for none.
  u32 keeps_ties;          // With the k-th.
  u32 is_vllm;
  u32 hash;  // Of the seed and the position.
} Settings;

typedef struct {
  i64 token;
  float log_probability;
} Outcome;

// One step of MurmurHash3.
WS_FUNCTION u32 mix_in(u32 hash, u32 word) {
  word *= 0xCC9E2D51u;
  hash ^= (word << 15 | word >> 17) * 0x1B873593u;
  return (hash << 13 | hash >> 19) * 5 + 0xE6546B64u;
}

// The element's bits, if there is an array. Nothing here waits for the load.
WS_FUNCTION u64 read_column(const WS_GLOBAL void* array, ColumnLayout column, u64 row) {
  const WS_GLOBAL u32* words =
      (const WS_GLOBAL u32*)array + row * column.stride * (column.bytes / 4);
  const u32 low = column.bytes > 0 ? words[0] : 0, high = column.bytes > 4 ? words[1] : 0;
  return (u64)high << 32 | low;
}

WS_FUNCTION i64 as_whole(u64 bits, ColumnLayout column, i64 otherwise) {
  return column.bytes == 0 ? otherwise : column.bytes == 4 ? (i32)bits : (i64)bits;
}

WS_FUNCTION float as_real(u64 bits, ColumnLayout column, float otherwise) {
  union {
    u64 bits;
    double real;
  } wide;
  wide.bits = bits;
  return column.bytes == 0   ? otherwise
         : column.bytes == 4 ? bits_float((u32)bits)
                             : (float)wide.real;
}

WS_FUNCTION Settings read_settings(const WS_GLOBAL void* seeds, const WS_GLOBAL void* positions,
                                   const WS_GLOBAL void* temperatures, const WS_GLOBAL void* top_ks,
                                   const WS_GLOBAL void* top_ps, const WS_GLOBAL void* min_ps,
                                   const SampleParams* params, u64 row) {
  const u64 bits[6] = {read_column(seeds, params->seeds, row),
                       read_column(positions, params->positions, row),
                       read_column(temperatures, params->temperatures, row),
                       read_column(top_ks, params->top_ks, row),
                       read_column(top_ps, params->top_ps, row),
                       read_column(min_ps, params->min_ps, row)};
  const i64 seed = as_whole(bits[0], params->seeds, 0);
  const float temperature = as_real(bits[2], params->temperatures, params->temperature);
  const i64 top_k = as_whole(bits[3], params->top_ks, params->top_k);
  const float top_p = as_real(bits[4], params->top_ps, params->top_p);
  const float min_p = as_real(bits[5], params->min_ps, params->min_p);
  const bool draws = temperature > 0;
  Settings settings;
  // A scale of 0 would make a NaN of -inf.
  settings.scale = draws ? LOG2_E / fminf(temperature, 1e30f) : 1;
  settings.least_log_weight = min_p > 0 ? fminf(log2f(min_p), 0.0f) : LOWEST_FLOAT;
  settings.top_p = draws && top_p < 1 ? fmaxf(top_p, 0.0f) : 1;
  settings.top_k = !draws ? 1 : top_k > 0 && top_k < params->vocabulary ? (u32)top_k : 0;
  settings.keeps_ties = draws && params->is_vllm;
  settings.is_vllm = params->is_vllm;
  settings.hash = mix_in(mix_in(mix_in(0, (u32)seed), (u32)((u64)seed >> 32)), (u32)bits[1]);
  return settings;
}

WS_FUNCTION float raw_logit(Bits bits) {
#if ELEMENT_IS_FP32
  return bits_float(bits);
#else
  return element_to_float(bits);
#endif
}
// A NaN counts as -inf.
WS_FUNCTION float logit_of(Bits bits) { return fmaxf(raw_logit(bits), MINUS_INFINITY); }

// Halves are subtracted, so that the difference cannot overflow.
WS_FUNCTION float unguarded_log_weight(float logit, float highest, const Settings* settings) {
  return multiply_add(logit, 0.5f, -0.5f * highest) * (2 * settings->scale);
}

// If the highest logit is +inf, those that are get 0 and the rest -inf.
WS_FUNCTION float log_weight_of(float logit, float highest, const Settings* settings) {
  return fminf(unguarded_log_weight(logit, highest, settings), 0.0f);
}

WS_FUNCTION u32 weight_of(float log_weight) {
  return (u32)multiply_add(fast_exp2(log_weight), FULL_WEIGHT, 0.5f);
}

// All of MurmurHash3 but its last step, which changes only the lower half.
WS_FUNCTION u32 unfinished_hash(u32 token, const Settings* settings) {
  u32 hash = mix_in(settings->hash, token) ^ 16;
  hash = (hash ^ hash >> 16) * 0x85EBCA6Bu;
  return (hash ^ hash >> 13) * 0xC2B2AE35u;
}

// With u uniform, the noise is -log(-log(1 - u)). It is highest where u is smallest, and there a
// series keeps the digits that 1 - u would lose.
WS_FUNCTION float score_of_token(float log_weight, u32 token, const Settings* settings) {
  u32 hash = unfinished_hash(token, settings);
  hash ^= hash >> 16;
  const float tail = multiply_add((float)min(hash, ~hash), 0x1p-32f, 0x1p-33f);
  const float series =
      tail *
      multiply_add(tail, multiply_add(tail, multiply_add(tail, 0.25f, 1.0f / 3), 0.5f), 1.0f);
  const float exponential =
      hash < 1u << 28 ? series : -LN_2 * fast_log2(hash < 1u << 31 ? 1 - tail : tail);
  return log_weight - fast_log2(exponential);
}

WS_FUNCTION bool is_unfiltered(const Settings* settings) {
  return settings->top_k == 0 && settings->top_p == 1 && settings->least_log_weight == LOWEST_FLOAT;
}

// Each 1,024 tokens make 32 groups, which take turns at runs of 8. Neighbouring threads then read
// neighbouring vectors.
#define GROUP_SIZE 32
WS_FUNCTION u32 group_count(u32 vocabulary) { return (vocabulary + 1023) / 1024 * 32; }
WS_FUNCTION u32 group_of(u32 token) { return token / 1024 * 32 + token / 8 % 32; }
WS_FUNCTION u32 member_of(u32 group, u32 i) {
  return group / 32 * 1024 + group % 32 * 8 + i / 8 * 256 + i % 8;
}

WS_FUNCTION float logit_at(const WS_GLOBAL Bits* logits, i64 step, u32 length, u32 token) {
  return token < length ? logit_of(logits[token * step]) : MINUS_INFINITY;
}

typedef struct {
  float highest;
  float mass;  // Where the highest logit has 1.
  bool has_finite;
} GroupWeight;

WS_FUNCTION GroupWeight weigh_group(const WS_GLOBAL Bits* logits, i64 step, u32 length, u32 group,
                                    const Settings* settings) {
  GroupWeight weight = {MINUS_INFINITY, 0, false};
  _Pragma("unroll 2") for (u32 i = 0; i < GROUP_SIZE; ++i) {
    const float logit = logit_at(logits, step, length, member_of(group, i));
    weight.highest = fmaxf(weight.highest, logit);
    weight.has_finite |= fabsf(logit) <= -LOWEST_FLOAT;
  }
  _Pragma("unroll 2") for (u32 i = 0; i < GROUP_SIZE; ++i) {
    weight.mass += fast_exp2(log_weight_of(logit_at(logits, step, length, member_of(group, i)),
                                           weight.highest, settings));
  }
  return weight;
}

// Groups are hashed as the tokens from 2^31 up.
WS_FUNCTION float score_of_group(float mass, u32 group, const Settings* settings) {
  return score_of_token(fast_log2(mass), group | 0x80000000u, settings);
}

// A number that is higher for a higher score, and then for a lower token; never 0.
WS_FUNCTION u64 bid_of(float score, u32 token) {
  const u32 bits = float_bits(score);
  return (u64)(bits ^ ((u32)((i32)bits >> 31) | 0x80000000u)) << 32 | ~token;
}
WS_FUNCTION float score_of_bid(u64 bid) {
  const u32 bits = (u32)(bid >> 32);
  return bits_float(bits >> 31 ? bits ^ 0x80000000u : ~bits);
}
WS_FUNCTION u32 token_of(u64 bid) { return ~(u32)bid; }

// Top-p keeps tokens until their mass has reached this.
WS_FUNCTION u64 top_p_mass(u64 whole, const Settings* settings) {
  // The product of the mass and p's 24 bits, shifted down by p's exponent, and whether that is
  // exact.
  const u32 bits = float_bits(settings->top_p), shift = min(150 - (bits >> 23 & 0xFF), 87u) - 24;
  const u64 digits = (bits & 0x7FFFFF) | 0x800000, low = (whole & 0xFFFFFF) * digits;
  const u64 product = (whole >> 24) * digits + (low >> 24);
  const bool is_exact = (low & 0xFFFFFF) == 0 && product >> shift << shift == product;
  return (product >> shift) + (settings->is_vllm && is_exact && product >> shift > 0 ? 0 : 1);
}

WS_FUNCTION Outcome no_token(void) {
  const Outcome outcome = {-1, MINUS_INFINITY};
  return outcome;
}

WS_FUNCTION Outcome outcome_of(u32 token, float log_weight, u64 kept_mass) {
  const Outcome outcome = {token, LN_2 * (log_weight - log2f((float)kept_mass / FULL_WEIGHT))};
  return outcome;
}

WS_FUNCTION void write_outcome(WS_GLOBAL void* tokens, WS_GLOBAL float* log_probabilities,
                               const SampleParams* params, u64 row, Outcome outcome) {
  const i64 place = row * params->tokens.stride;
  if (params->tokens.bytes == 4) {
    ((WS_GLOBAL i32*)tokens)[place] = (i32)outcome.token;
  } else {
    ((WS_GLOBAL i64*)tokens)[place] = outcome.token;
  }
  if (params->log_probabilities.bytes == 0) return;
  log_probabilities[row * params->log_probabilities.stride] = outcome.log_probability;
}

#endif
