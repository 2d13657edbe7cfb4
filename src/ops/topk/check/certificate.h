// What the host and check.cu agree on.
#ifndef WARPSMITH_OPS_TOPK_CHECK_CERTIFICATE_H
#define WARPSMITH_OPS_TOPK_CHECK_CERTIFICATE_H

#include "kernel/scalars.h"

#define CHECK_THREADS 256
// The elements of a row that a block fills or counts at once.
#define CHECK_CHUNK 16384

// Where an element stands: the higher the level the better, and then the lower the index.
typedef struct {
  i64 level, index;
} Standing;

// What a problem asks for, beside its layout.
typedef struct {
  u32 largest, sorted, prefers_nan, has_values;
  u32 index_width, length_width;  // In bits; 0 with no lengths.
  u64 missing_value;              // The bits at a place that a ragged row leaves empty.
} Demands;

enum Flaw { kNoFlaw, kIndexOutOfRange, kValueDiffers, kOutOfOrder, kIndexRepeated, kNotMissing };

// A row's result is right if it has no flaw and `reaching` is `expected`.
typedef struct {
  Standing worst;  // Of the result.
  u64 reaching;    // The row's elements that stand at least as high.
  u64 expected;
  i64 length;
  i64 flaw, flawed_place;
} RowReport;

#endif
