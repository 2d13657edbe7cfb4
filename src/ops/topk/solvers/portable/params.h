// What the host and the portable top-k kernels agree on.
#ifndef WARPSMITH_OPS_TOPK_SOLVERS_PORTABLE_PARAMS_H
#define WARPSMITH_OPS_TOPK_SOLVERS_PORTABLE_PARAMS_H

#include "kernel/scalars.h"

#define PORTABLE_THREADS 256

// A key's digits, the highest first; only the last may be shorter.
#define RADIX_DIGIT_BITS 11
#define RADIX_BINS (1 << RADIX_DIGIT_BITS)
#define RADIX_PASSES(key_bits) (((key_bits) + RADIX_DIGIT_BITS - 1) / RADIX_DIGIT_BITS)

// The items that a block sorts or merges at once.
#define SORT_PER_THREAD(item_bits) ((item_bits) == 128 ? 3 : 7)
#define SORT_TILE(item_bits) (PORTABLE_THREADS * SORT_PER_THREAD(item_bits))

// The elements that a block transposes.
#define TRANSPOSE_TILE(bits) ((bits) == 64 ? 2048 : 4096)
typedef struct {
  i64 length, pitch;  // Of a dense row, and from one to the next.
  u32 operand;        // Whose strides the other side has.
  u32 tile_log2, rows_log2;
  u32 row_tiles;
} Transpose;

// The elements that a thread tests for a NaN.
#define NAN_SEARCH_LENGTH 32

// What is known of a row's k-th key.
typedef struct {
  u64 prefix;  // Its digits so far.
  u64 wanted;  // How many of the keys that start with them belong to the result.
} Progress;

// Elements above the k-th key, and equal to it.
typedef struct {
  u64 above, ties;
} Tally;

typedef struct {
  i64 length;  // Of each chunk of a row but the last.
  u32 count;
  u32 unused;  // In the place of padding, since the bytes are fingerprinted.
} Chunks;

// The sorted runs of one row. Each holds the best k, or all, of `span` neighbouring inputs.
typedef struct {
  i64 inputs;
  i64 span;
  u32 count;
  u32 tiles;  // The blocks that write one run.
} Runs;

#endif
