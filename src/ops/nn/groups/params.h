// Softmax and global pooling reduce each group of elements to a Summary, and then map
// its elements. Two frames do that: strided.h for any tensor, and slabs.cuh for dense ones.
//
// A kernel file includes its operation's terms, and then a frame. The terms are the macros REDUCES
// and MAPS, the types Context and Group, and these:
//   Group open_group(const Context*, i64 parameter)
//   Summary empty_summary()
//   Summary add_term(Summary, float first, float second)
//   Summary merge(Summary, Summary)
//   void conclude(const Context*, Group*, Summary), which touches no memory
//   void record(const Context*, Summary, i64 parameter), which one thread calls for each group
//   float map_term(const Group*, float first, float second)
// slabs.cuh is for terms that reduce and map, and have nothing to open or record.
#ifndef WARPSMITH_OPS_NN_GROUPS_PARAMS_H
#define WARPSMITH_OPS_NN_GROUPS_PARAMS_H

#include "ops/nn/common/params.h"

WS_BEGIN_NAMESPACE(warpsmith::nn)

// What a reduction keeps of some terms. Each operation gives the numbers their meaning.
typedef struct __attribute__((aligned(8))) {
  float a, b;
} Summary;

// Groups that are split over blocks which cannot meet take the last three in turn.
enum { kWholeGroups, kSummarizeSplits, kMergeSplits, kApplyToSplits };

typedef struct {
  Walk groups;
  Walk terms;          // Within a group.
  i64 parameter_step;  // Between the groups of one vector.
  u64 terms_per_split;
  u32 rows_log2;  // Of the threads of a block that share a group.
  u32 splits;
  u32 phase;
  u32 run;  // With EDGES.
} StridedParams;

enum {
  kSlabThreads = 512,  // At most.
  kSlabVectorBytes = 16,

  kSlabVectorsInFlight = 8,  // For each thread.
  kSlabGroupBytes = 16       // The most that a Group may take.
};

// Each image is a matrix, in whose rows every `plane` elements belong to one channel. A slab is the
// columns of some channels, and a team of blocks shares its rows and columns. A thread keeps to one
// vector of columns. Counts of columns are in vectors.
typedef struct {
  i64 row_strides[3], image_strides[3];  // By kFirst, kSecond and kResult.
  i64 step_bytes[3];                     // From one of a thread's rows to its next.
  Divisor plane;
  Divisor slabs;  // In an image.
  Divisor team;
  Divisor column_splits;  // Of a team.
  Divisor width;          // A block's columns.
  Divisor height;         // The rows that a block takes at once.
  u32 channels, slab_channels;
  u32 columns, slab_columns, last_row_columns;
  u32 rows, rows_per_split;
  u32 slots;                               // The rows that a thread holds in shared memory.
  u32 input_bytes, slot_bytes, last_slot;  // Of the block, and the last slot's offset.
  u32 sharers_log2;                        // Of the lanes that merge one channel's summaries.
  u32 partials;                            // For each channel, in the workspace.
  u32 pieces_offset, totals_offset, groups_offset;  // In shared memory, after the slots.
  u32 edges;                                        // With RAGGED.
  u32 phase;
  u32 spares_cache;  // Results leave L2 first, so that inputs stay for their second reading.
  u32 padding;
} SlabParams;

WS_END_NAMESPACE

#endif
