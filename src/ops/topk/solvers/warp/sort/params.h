// What the host and the sorting kernels agree on.
#ifndef WARPSMITH_OPS_TOPK_SOLVERS_WARP_SORT_PARAMS_H
#define WARPSMITH_OPS_TOPK_SOLVERS_WARP_SORT_PARAMS_H

#include "kernel/anywhere.h"

WS_BEGIN_NAMESPACE(sorting)

// Of a block's sort: the bins of its first histogram, the items that it ranks when that fails, and
// its shared memory.
#define SORT_COARSE_BINS(threads) ((threads) < 64 ? 256 : (threads) > 256 ? 2048 : 8 * (threads))
#define SORT_SPLITTERS(threads) ((threads) < 256 ? (threads) - 1 : 255)
#define SORT_SHARED_BYTES(threads, slots, item_bytes)                         \
  ((threads) * (slots) * ((item_bytes) + 2) + 4 * SORT_COARSE_BINS(threads) + \
   (SORT_SPLITTERS(threads) + 8 + (threads) / 16) * (item_bytes) + 256)

#define DRAW_THREADS 256
// The items that each thread of a partition moves at a time.
#define PARTITION_SLOTS(item_bytes, filters) ((item_bytes) == 16 || (filters) ? 8 : 16)
#define PARTITION_THREADS_PER_SM(filters) ((filters) ? 768 : 512)

// Of a radix sort: a block has a thread for each digit.
#define RADIX_SORT_DIGITS 256
#define RADIX_SORT_SHARED_BYTES(slots, element_bytes) \
  (RADIX_SORT_DIGITS * ((slots) * ((element_bytes) + 4) + 20) + 64)
// The digits whose counts one block sums: a sector of memory.
#define RADIX_SORT_SUMMED_DIGITS 8

typedef struct {
  u32 shift;  // Of the pass's digit.
  u32 tiles;  // Of a row.
} RadixPass;

// How a row is cut into buckets. One element is drawn from every `spacing`, and `ranked` of those,
// which follow the best `skipped`, are sorted. Evenly spaced ones among them are the buckets'
// edges.
typedef struct {
  u32 spacing;
  u32 samples;
  u32 skipped;
  u32 ranked;
  u32 count;        // Of buckets.
  u32 capacity;     // Of each.
  u32 has_ceiling;  // If not, the first bucket has no upper edge,
  u32 has_floor;    // and the last no lower one.
} Buckets;

// Among the ranked samples. Edge 0 is the first bucket's ceiling.
WS_ANYWHERE u32 edge_rank(Buckets buckets, u32 edge) {
  return (u32)((u64)edge * (buckets.ranked - 1) / buckets.count);
}

// Where in its row sample number `i` lies. The hash keeps it out of step with periodic data.
WS_ANYWHERE u32 sample_place(u32 i, u32 spacing) {
  u32 hash = (i + 1) * 0x9E3779B9u;
  hash = (hash ^ (hash >> 15)) * 0x85EBCA6Bu;
  hash = (hash ^ (hash >> 13)) * 0xC2B2AE35u;
  return i * spacing + (u32)((u64)hash * spacing >> 32);
}

WS_END_NAMESPACE

#endif
