// The portable frame (params.h). Block (x, y) takes some groups and split y of their terms.
//
// A vector has VECTOR terms of one group or, with ACROSS_GROUPS, one term of VECTOR groups. A
// thread loads HELD vectors at a time, and maps the last of those without reading them again. FLAT
// says that a group's terms have one dimension.
//
// With EDGES, each group is one run of p.run elements that starts anywhere. Its vectors are the
// aligned ones within it, and each thread of the first split takes that many of the elements that
// are left at its two ends.
#ifndef WARPSMITH_OPS_NN_GROUPS_STRIDED_H
#define WARPSMITH_OPS_NN_GROUPS_STRIDED_H

#include "kernel/scalar_registers.h"
#include "ops/nn/common/walk.h"
#include "ops/nn/groups/params.h"

#if defined(__CUDA_ARCH__)
#include "ops/nn/groups/lanes.cuh"
#endif

#if !defined(EDGES)
#define EDGES 0
#endif

enum {
  kGroupsPerThread = ACROSS_GROUPS ? VECTOR : 1,

  kScratchSummaries = kGroupsPerThread * kLayerThreads
};

#define FRAME_KERNEL WS_KERNEL(kLayerThreads, ACROSS_GROUPS ? 2 : 3)
#define FRAME_PARAMETERS                                                                   \
  const WS_GLOBAL Element *WS_RESTRICT first, const WS_GLOBAL Element *WS_RESTRICT second, \
      WS_GLOBAL Element *WS_RESTRICT result, WS_GLOBAL Summary *partials, const StridedParams p
#define RUN_FRAME(context)                            \
  WS_SHARED_ARRAY Summary scratch[kScratchSummaries]; \
  reduce_and_map(first, second, result, partials, p, context, scratch)

// A thread's vectors.
typedef struct {
  Offsets base;
  Index first;
  u32 count;
  u32 head, edges;  // The group's elements before its vectors, and outside them.
} Share;

typedef struct {
  Packed first[HELD], second[HELD];
} Batch;

WS_FUNCTION Share share_of(const StridedParams* p, Index column, u32 row) {
  const bool is_live = column < (Index)p->groups.count;
  const Index begin = block_y() * (Index)p->terms_per_split;
  Share share = {offsets_at(&p->groups, false, is_live ? column : 0), begin + row, 0, 0, 0};
  Index terms = (Index)p->terms.count;
  if (EDGES) {
    share.head = (u32)-share.base.of[kFirst] % VECTOR;
    terms = (p->run - share.head) / VECTOR;
    share.edges = is_live && block_y() == 0 ? p->run - (u32)terms * VECTOR : 0;
    WS_UNROLL for (int t = 0; t < kParameter; ++t) share.base.of[t] += share.head;
  }
  terms = min((Index)p->terms_per_split, terms - begin);
  if (is_live) share.count = (u32)((terms + (1u << p->rows_log2) - 1 - row) >> p->rows_log2);
  return share;
}

// From the group's first vector.
WS_FUNCTION Offset edge_offset(const StridedParams* p, const Share* share, u32 edge) {
  return (Offset)edge - (Offset)share->head +
         (edge < share->head ? 0 : (Offset)(p->run - share->edges));
}

WS_FUNCTION Offsets offsets_of(const StridedParams* p, const Share* share, u32 number) {
  return step_along(REREAD(Walk, &p->terms), FLAT, share->first + ((Index)number << p->rows_log2),
                    share->base);
}

WS_FUNCTION void load_batch(const WS_GLOBAL Element* first, const WS_GLOBAL Element* second,
                            const StridedParams* p, const Share* share, u32 from, Batch* batch) {
  WS_UNROLL for (int k = 0; k < HELD; ++k) {
    const Offsets at = offsets_of(p, share, from + k);
    if (from + k >= share->count) continue;
    batch->first[k] = load_packed(first + at.of[kFirst], VECTOR);
    if (BACKWARD) batch->second[k] = load_packed(second + at.of[kSecond], VECTOR);
  }
}

// Leaves each thread with the summaries of all the rows of its column.
#if defined(__CUDA_ARCH__) && !ACROSS_GROUPS
WS_FUNCTION void merge_rows(Summary* own, Summary* scratch, u32 row, u32 rows) {
  const u32 lanes = min(rows, 32u);
  const Summary merged = merge_lanes(*own, lanes);
  if (rows <= 32) {
    *own = from_first_lane(merged, lanes);
    return;
  }
  if (row % 32 == 0) scratch[thread_id() / 32] = merged;
  block_barrier();
  const Summary* warps = scratch + (thread_id() - row) / 32;
  *own = from_first_lane(merge_lanes(warps[row & (rows / 32 - 1)], rows / 32), rows / 32);
}
#else
WS_FUNCTION void merge_rows(Summary* own, WS_SHARED Summary* scratch, u32 row, u32 rows) {
  const u32 row_step = ACROSS_GROUPS ? kLayerThreads / rows : 1;
  WS_SHARED Summary* slot = scratch + thread_id();
  WS_UNROLL for (int i = 0; i < kGroupsPerThread; ++i) slot[i * kLayerThreads] = own[i];
  block_barrier();
  for (u32 gap = rows / 2; gap > 0; gap /= 2) {
    WS_UNROLL for (int i = 0; i < kGroupsPerThread; ++i) {
      WS_SHARED Summary* mine = slot + i * kLayerThreads;
      if (row < gap) *mine = merge(*mine, mine[gap * row_step]);
    }
    block_barrier();
  }
  slot -= row * row_step;
  WS_UNROLL for (int i = 0; i < kGroupsPerThread; ++i) own[i] = slot[i * kLayerThreads];
}
#endif

// `partials` has a plane of summaries for each split, and a last one for their totals.
WS_FUNCTION void reduce_and_map(FRAME_PARAMETERS, const Context* context,
                                WS_SHARED Summary* scratch) {
  const u32 rows = 1u << p.rows_log2, columns = (u32)kLayerThreads >> p.rows_log2;
  const u32 row = ACROSS_GROUPS ? thread_id() * rows / kLayerThreads : thread_id() & (rows - 1);
  const Index column = (Index)block_x() * columns +
                       (ACROSS_GROUPS ? thread_id() & (columns - 1) : thread_id() >> p.rows_log2);
  const bool is_live = column < (Index)p.groups.count;
  const Share share = share_of(&p, column, row);
  const u64 plane = p.groups.count * kGroupsPerThread;
  const u64 slot = (u64)column * kGroupsPerThread;

  Group groups[kGroupsPerThread];
  Summary own[kGroupsPerThread];
  WS_UNROLL for (int i = 0; i < kGroupsPerThread; ++i) {
    own[i] = empty_summary();
    groups[i] = open_group(context, share.base.of[kParameter] + i * p.parameter_step);
  }

  Packed first_edges[EDGES + 1], second_edges[EDGES + 1];
  WS_UNROLL for (int k = 0; k < EDGES; ++k) {
    first_edges[k] = second_edges[k] = packed_copies(0.0f);
    if (row + k * rows >= share.edges) continue;
    const Offset offset = edge_offset(&p, &share, row + k * rows);
    first_edges[k] = load_packed(first + (share.base.of[kFirst] + offset), 1);
    if (BACKWARD) second_edges[k] = load_packed(second + (share.base.of[kSecond] + offset), 1);
  }

  Batch batch;
  const bool summarizes = REDUCES && p.phase <= kSummarizeSplits;
  _Pragma("unroll 1") for (u32 from = 0; summarizes && from < share.count; from += HELD) {
    load_batch(first, second, &p, &share, from, &batch);
    WS_UNROLL for (int k = 0; k < HELD; ++k) {
      if (from + k >= share.count) break;
      WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
        own[i % kGroupsPerThread] = add_term(own[i % kGroupsPerThread], unpack(&batch.first[k], i),
                                             BACKWARD ? unpack(&batch.second[k], i) : 0.0f);
      }
    }
  }
  if (REDUCES) {
    WS_UNROLL for (int k = 0; k < EDGES; ++k) {
      const Summary edge =
          add_term(empty_summary(), unpack(&first_edges[k], 0), unpack(&second_edges[k], 0));
      if (summarizes && row + k * rows < share.edges) own[0] = merge(own[0], edge);
    }
    if (p.phase == kMergeSplits && is_live) {
      for (u32 split = row; split < p.splits; split += rows) {
        WS_UNROLL for (int i = 0; i < kGroupsPerThread; ++i) {
          own[i] = merge(own[i], partials[split * plane + slot + i]);
        }
      }
    }
    // In every phase, since PoCL mistranslates barriers that a whole block skips.
    merge_rows(own, scratch, row, rows);
  }
  if (!is_live) return;

  WS_UNROLL for (int i = 0; i < kGroupsPerThread; ++i) {
    if (REDUCES && p.phase == kApplyToSplits) {
      own[i] = partials[p.splits * plane + slot + i];
    } else if (REDUCES && row == 0) {
      const u32 split = p.phase == kMergeSplits ? p.splits : block_y();
      if (p.phase != kWholeGroups) partials[split * plane + slot + i] = own[i];
      if (p.phase != kSummarizeSplits) {
        record(context, own[i], share.base.of[kParameter] + i * p.parameter_step);
      }
    }
    conclude(context, &groups[i], own[i]);
  }
#if MAPS
  if (p.phase == kSummarizeSplits || p.phase == kMergeSplits) return;

  WS_UNROLL for (int k = 0; k < EDGES; ++k) {
    if (row + k * rows >= share.edges) continue;
    store_element(result + (share.base.of[kResult] + edge_offset(&p, &share, row + k * rows)),
                  map_term(groups, unpack(&first_edges[k], 0), unpack(&second_edges[k], 0)));
  }
  // Backwards, since what was read last is the most likely to be in a cache.
  bool is_held = summarizes;
  _Pragma("unroll 1") for (u32 left = (share.count + HELD - 1) / HELD; left > 0; --left) {
    const u32 from = (left - 1) * HELD;
    if (!is_held) load_batch(first, second, &p, &share, from, &batch);
    is_held = false;
    WS_UNROLL for (int k = 0; k < HELD; ++k) {
      if (from + k >= share.count) break;
      float values[VECTOR];
      WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
        values[i] = map_term(&groups[i % kGroupsPerThread], unpack(&batch.first[k], i),
                             BACKWARD ? unpack(&batch.second[k], i) : 0.0f);
      }
      store_elements(result + offsets_of(&p, &share, from + k).of[kResult], values, VECTOR);
    }
  }
#else
  (void)result;
#endif
}

#endif
