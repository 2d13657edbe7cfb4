// The steps of a radix select, for one block: count a digit, choose it, and gather the result.
#ifndef WARPSMITH_OPS_TOPK_SOLVERS_PORTABLE_RADIX_H
#define WARPSMITH_OPS_TOPK_SOLVERS_PORTABLE_RADIX_H

#include "kernel/atomic.h"
#include "ops/topk/solvers/portable/params.h"
#include "ops/topk/solvers/row.h"

#define PASSES RADIX_PASSES(KEY_BITS)
#define OWN_BINS (RADIX_BINS / PORTABLE_THREADS)
#define BATCH 8
#define GATHER_TILE (BATCH * PORTABLE_THREADS)
#define SCAN_GROUP 16

typedef struct {
  u32 bins[RADIX_BINS];
  u64 sums[PORTABLE_THREADS + PORTABLE_THREADS / SCAN_GROUP];
  Progress chosen;
} RadixScratch;

WS_FUNCTION i64 shorter(i64 a, i64 b) { return a < b ? a : b; }

// The sum of `value` over the threads before this one; *total is that over all.
WS_FUNCTION u64 sum_before(u64 value, WS_SHARED RadixScratch* scratch, u64* total) {
  const u32 thread = thread_id();
  WS_SHARED u64* groups = scratch->sums + PORTABLE_THREADS;
  // A group's members are a column, so that those who sum the groups read neighbouring words.
  const u32 place = thread % SCAN_GROUP * (PORTABLE_THREADS / SCAN_GROUP) + thread / SCAN_GROUP;
  block_barrier();
  scratch->sums[place] = value;
  block_barrier();
  if (thread < PORTABLE_THREADS / SCAN_GROUP) {
    u64 sum = 0;
    WS_UNROLL for (u32 i = 0; i < PORTABLE_THREADS; i += PORTABLE_THREADS / SCAN_GROUP) {
      const u64 member = scratch->sums[i + thread];
      scratch->sums[i + thread] = sum;
      sum += member;
    }
    groups[thread] = sum;
  }
  block_barrier();
  u64 before = 0, sum = 0;
  // Unrolled whole, AMD's compiler keeps all sixteen comparisons in scalar registers.
  _Pragma("unroll 4") for (u32 i = 0; i < PORTABLE_THREADS / SCAN_GROUP; ++i) {
    if (i == thread / SCAN_GROUP) before = sum;
    sum += groups[i];
  }
  *total = sum;
  return before + scratch->sums[place];
}

// The bits of a key that lie below the digits of the first `passes`.
WS_FUNCTION u32 bits_after(u32 passes) {
  return passes < PASSES ? KEY_BITS - passes * RADIX_DIGIT_BITS : 0;
}

// Loads the keys of elements first, first + spacing, ..., and returns how many lie before `end`.
WS_FUNCTION u32 load_keys(const Row* row, i64 first, u32 spacing, i64 end, Key* keys) {
  const u32 count = first < end ? (u32)shorter(BATCH, (end - first + spacing - 1) / spacing) : 0;
  Bits bits[BATCH];
  const WS_GLOBAL Bits* from = row->x + first * row->step.x;
  WS_UNROLL for (u32 i = 0; i < BATCH; ++i, from += spacing * row->step.x) {
    bits[i] = i < count ? *from : 0;
  }
  WS_UNROLL for (u32 i = 0; i < BATCH; ++i) keys[i] = key_of(bits[i]);
  return count;
}

// Adds to each thread's `counts` the keys in [begin, end) that start with `prefix`, by their next
// digit. Bin 0 is the highest digit. The range has fewer than 2^32 elements.
WS_FUNCTION void count_digits(const Row* row, i64 begin, i64 end, u32 pass, Key prefix,
                              WS_SHARED RadixScratch* scratch, u64* counts) {
  WS_SHARED u32* own = scratch->bins + thread_id() * OWN_BINS;
  WS_UNROLL for (u32 i = 0; i < OWN_BINS; ++i) own[i] = 0;
  block_barrier();
  const u32 shift = bits_after(pass + 1), width = bits_after(pass) - shift;
  const Key highest = prefix << width | ((1u << width) - 1);
  for (i64 first = begin + thread_id(); first < end; first += GATHER_TILE) {
    Key keys[BATCH];
    const u32 count = load_keys(row, first, PORTABLE_THREADS, end, keys);
    WS_UNROLL for (u32 i = 0; i < BATCH; ++i) {
      const Key bin = highest - (keys[i] >> shift);
      if (i < count && bin < 1u << width) add_shared(&scratch->bins[bin], 1);
    }
  }
  block_barrier();
  WS_UNROLL for (u32 i = 0; i < OWN_BINS; ++i) counts[i] += own[i];
}

// From the whole row's counts of that pass.
WS_FUNCTION Progress choose_digit(Progress progress, u32 pass, const u64* counts,
                                  WS_SHARED RadixScratch* scratch) {
  u64 sum = 0;
  WS_UNROLL for (u32 i = 0; i < OWN_BINS; ++i) sum += counts[i];
  u64 before = sum_before(sum, scratch, &sum);
  const u32 width = bits_after(pass) - bits_after(pass + 1);
  WS_UNROLL for (u32 i = 0; i < OWN_BINS; ++i) {
    if (before < progress.wanted && progress.wanted <= before + counts[i]) {
      scratch->chosen.prefix = ((progress.prefix + 1) << width) - 1 - (thread_id() * OWN_BINS + i);
      scratch->chosen.wanted = progress.wanted - before;
    }
    before += counts[i];
  }
  if (progress.wanted == 0 && thread_id() == 0) scratch->chosen = progress;
  block_barrier();
  return scratch->chosen;
}

// Writes the elements of [begin, end) that belong to the result, in the order of their indices.
// `seen` covers the row before `begin`, and `kth` has all its digits. If WINDOWED, only the
// k-th element itself is written.
WS_FUNCTION void gather(const Row* row, i64 begin, i64 end, Progress kth, Tally seen,
                        WS_SHARED RadixScratch* scratch) {
  const Key threshold = (Key)kth.prefix;
  for (i64 start = begin; start < end; start += GATHER_TILE) {
    const i64 first = start + thread_id() * BATCH;
    Key keys[BATCH];
    const u32 count = load_keys(row, first, 1, end, keys);
    // A bit for each key: as comparisons, these would take half of AMD's scalar registers.
    u32 is_above = 0, is_tie = 0;
    WS_UNROLL for (u32 i = 0; i < BATCH; ++i) {
      is_above |= (u32)(keys[i] > threshold) << i;
      is_tie |= (u32)(keys[i] == threshold) << i;
    }
    is_above &= (1u << count) - 1;
    is_tie &= (1u << count) - 1;
    u32 above = 0, ties = 0;
    WS_UNROLL for (u32 i = 0; i < BATCH; ++i) above += is_above >> i & 1, ties += is_tie >> i & 1;
    u64 total;
    const u64 before = sum_before((u64)ties << 32 | above, scratch, &total);
    i64 tie_room = (i64)(kth.wanted - seen.ties - (before >> 32));
    i64 rank = seen.above + (u32)before + kth.wanted - (tie_room > 0 ? tie_room : 0);
    if (above != 0 || (ties != 0 && tie_room > 0)) {
      WS_UNROLL for (u32 i = 0; i < BATCH; ++i) {
        const bool is_taken_tie = (is_tie >> i & 1) && tie_room-- > 0;
        if (WINDOWED ? is_taken_tie && tie_room == 0 : is_taken_tie || (is_above >> i & 1)) {
          write_result(row, WINDOWED ? row->first : rank++, read_bits(row, first + i), first + i);
        }
      }
    }
    seen.above += (u32)total;
    seen.ties += total >> 32;
  }
}

#endif
