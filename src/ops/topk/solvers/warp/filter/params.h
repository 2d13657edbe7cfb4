// What the host and the filter kernels agree on.
#ifndef WARPSMITH_OPS_TOPK_SOLVERS_WARP_FILTER_PARAMS_H
#define WARPSMITH_OPS_TOPK_SOLVERS_WARP_FILTER_PARAMS_H

#include "kernel/scalars.h"

// The counters of a block's histogram.
#define FILTER_BINS(threads) ((threads) >= 512 ? 4096 : 8 * (threads))
// The shared memory before the lists.
#define FILTER_COMMON_BYTES(threads) (4 * FILTER_BINS(threads) + 1408)
// What the registers are to allow, when a thread holds so many batches of its row.
#define FILTER_THREADS_PER_SM(held) ((held) > 2 ? 512 : 1024)
// The most items in one bucket that are ranked by comparing each with each.
#define FILTER_BUCKET_LIMIT 256
// The sort's scratch space beside its share of k: one full bucket, and as many splitters.
#define FILTER_SCRATCH_EXTRA (2 * FILTER_BUCKET_LIMIT)
// Lists are made by the vector, so they may have this many items that are below their floor.
#define FILTER_LIST_SLACK 48

// How a block draws its threshold from a sample. Each thread's part of the sample is a group.
typedef struct {
  u32 samples;      // Vectors in a group; 0 for no sample.
  u32 least, most;  // How many groups' bests are to reach the threshold.
  u32 guess_rank;   // The first guess is the lowest of the warps' bests of this rank.
  u32 groups;       // Threads that have a part.
  float spacing;    // The vectors that a thread scans, over `samples`.
  float expected;   // How many of the team's cells reach a threshold that `least` groups do.
  float spare;      // How many ties may be let in beyond that.
} SamplePlan;

// What only slices need comes last, so that the others read fewer lines of the constant cache.
typedef struct {
  i64 length;      // Of a row: elements, or items that an earlier launch wrote.
  u32 capacity;    // Of a list of candidates, slack included; a multiple of 4.
  u32 prefetched;  // The vectors that each warp sends for while the sample is ranked.
  SamplePlan sampling;
  i64 slice_length;  // About what one team scans.
  u32 scatter;       // Coprime to k: it spreads a slice's best items among its others.
  u32 unused;        // In the place of padding, since the bytes are fingerprinted.
} FilterParams;

// Plans for a length or a k that only the device knows. Entry i is for a fraction of the problem's
// own from 2^(-i / SAMPLE_PLANS_PER_OCTAVE) down to the next entry's.
#define SAMPLE_PLANS_PER_OCTAVE 4
#define SAMPLE_PLAN_COUNT 40
typedef struct {
  SamplePlan plans[SAMPLE_PLAN_COUNT];
} SamplePlans;

#endif
