// A Contraction (contraction.hpp) and its grid, as every engine's kernel receives them.
#ifndef WARPSMITH_MATMUL_CONTRACTION_PARAMS_H
#define WARPSMITH_MATMUL_CONTRACTION_PARAMS_H

#include "kernel/anywhere.h"

WS_BEGIN_NAMESPACE(warpsmith::mm)

WS_CONSTANT(int, kDigits, 5);
WS_CONSTANT(int, kMaxCluster, 8);
WS_CONSTANT(int, kMaxZeroOffsets, 7);
// With room to round up to tiles and splits below 2^31.
WS_CONSTANT(i64, kMaxNarrowIndex, 0x7FF00000);

// What the middle digits of an index count: the windows' positions, their taps, or neither.
enum { kPlainIndex, kPositionIndex, kTapIndex };

// A side is a with m, or b with n.
enum { kSideA, kSideB };
// Sets of strides. Each of these names side A's, and side B's follows it.
enum { kRowStrides = 0, kKStrides = 2, kResultStrides = 4 };

// A store takes one result, four that are adjacent in n, or one and the zero that follows it.
enum { kStoreSingles, kStoreVectors, kStorePairs };

typedef struct {
  u64 size;
  Divisor extent[kDigits - 1];  // The outer digit takes what is left.
  u32 kind;
  u32 counts_channels;
} IndexParams;

// The image is read at position * stride + tap * tap_step + origin.
typedef struct {
  u32 size, stride;
  i32 origin;
  Divisor tap_step;
  u32 mask_bits, first_bit;  // It has a bit for each tap, or none if it is not padded.
} WindowParams;

typedef struct {
  i64 unit_stride[3];  // In a, b and the result.
  Divisor inflation, count;
  u32 longest;  // The phase that has the first tap, and starts first.
  u32 positions, dilation, period;
  u32 last_long_tap;  // A phase whose first tap comes after this has one tap less:
  Divisor fewer_taps;
} PhaseParams;

typedef struct {
  // The digits of a block's number, and then of a tile's, from the fastest. The phases of a chunk
  // of tiles run while L2 holds their inputs, and the tiles of a wave span a band of rows or
  // columns, so that they share theirs.
  Divisor cluster, chunk_tiles;
  Divisor band_tiles, across_tiles, bands, groups;
  u32 bands_cut_m;
  u32 splits;
  Divisor k_parts;  // The cluster times the splits.
  u32 padding;

  i64 origin[3], group_stride[3];  // In a, b and the result.
  IndexParams rows[2], k;
  u32 strides[6][kDigits];
  WindowParams windows[3];

  u32 mask_bits;     // Of all the windows.
  u32 split_stride;  // Between the partial results.
  u32 group_channels;
  u32 store;
  u32 channel_step;  // Along a vector.

  // Only some kernels read on from here: those with -DSCATTERS=1, and last those with -DWIDE=1.
  u32 zero_count;
  i64 zero_offsets[kMaxZeroOffsets];
  PhaseParams phases[3];
  u32 high_strides[6][kDigits];
} ContractionParams;

WS_END_NAMESPACE

#endif
