// A block's part of a batch, group or instance norm, and how its threads get their rows.
//
// An image (for batch norm, the whole tensor) is a matrix, in which a channel has its own columns.
// A block takes a strip of channels and a split of the rows. A thread keeps to one column of
// vectors, and loads HELD rows at a time. VECTORS says what a vector holds; rows have ROW_DIMS
// dimensions.
//
// The first pass goes down the rows and the second back up, so that it starts with what is still
// on the chip: the last batch in registers or, with RING, the last p.slots batches in shared
// memory.
#ifndef WARPSMITH_OPS_NN_NORM_KERNELS_TILE_H
#define WARPSMITH_OPS_NN_NORM_KERNELS_TILE_H

#include "ops/nn/norm/kernels/totals.h"

#if RING
#include "ops/nn/norm/kernels/input_ring.cuh"
#endif

enum {
  kIsAlongPlane = VECTORS >= kAlongPlane,
  kIsRagged = VECTORS == kAlongRaggedPlane,
  // Of a vector, which may each be another channel's.
  kOwnColumns = kIsAlongPlane ? 1 : VECTOR,
  kColumnStep = kOwnColumns > 1
};

typedef struct {
  u32 image, split;
  u32 first_channel, channels;
  u32 column, row;  // The thread's, within the block.
  Offsets base;
  u32 first_row, batches;
  u32 rows;  // Of the matrix; 0 for a thread with no column.
} Tile;

// A cluster's blocks must be neighbours. Otherwise neighbours should share rows, and so DRAM pages.
WS_FUNCTION Tile tile_of(const TileParams* p, u32 block, bool splits_innermost) {
  Tile tile;
  if (splits_innermost) tile.split = divmod(&block, p->splits);
  const u32 strip = divmod(&block, p->strips);
  if (!splits_innermost) tile.split = divmod(&block, p->splits);
  tile.image = block;
  tile.first_channel = strip * p->strip_channels;
  tile.channels = min(p->strip_channels, p->totals.channels.value - tile.first_channel);

  u32 outer = thread_id();
  const u32 inner = divmod(&outer, kIsAlongPlane ? p->height : p->width);
  tile.column = kIsAlongPlane ? outer : inner;
  tile.row = kIsAlongPlane ? inner : outer;
  const u32 column = strip * p->width.value + tile.column;
  const bool is_live =
      tile.column < p->width.value && tile.row < p->height.value && column < p->columns;
  tile.rows = is_live ? p->rows : 0;
  WS_UNROLL for (int t = 0; t < kWalkTensors; ++t) {
    tile.base.of[t] = (Offset)tile.image * (Offset)p->image_strides[t] +
                      (Offset)column * (Offset)p->column_strides[t];
  }
  const u32 first_row = tile.split * p->split_step;
  tile.batches = divide(min(p->split_rows, p->rows - first_row) - 1, p->batch_step) + 1;
  tile.first_row = first_row + tile.row;
  return tile;
}

// The channel, within the strip, of the thread's own column `i`.
WS_FUNCTION u32 channel_of(const TileParams* p, const Tile* tile, int i) {
  const u32 column = (tile->rows > 0 ? tile->column : 0) * kOwnColumns + i;
  return VECTORS == kAcrossPlanes ? divide(column, p->plane) : column;
}

// One of a thread's vectors.
typedef struct {
  Offsets at;
  u32 elements;  // A bit for each that is the thread's: none past the last row.
} Spot;

// The vectors of a ragged plane are the aligned ones that it touches.
WS_FUNCTION Spot spot_of(const TileParams* p, const Tile* tile, u32 batch, int k) {
  u32 row = tile->first_row + batch * p->batch_step.value + k * p->height.value, in_plane = 0;
  Spot spot = {tile->base, row < tile->rows ? (u32)kWholeVector : 0};
  WS_UNROLL for (int d = 0; d < ROW_DIMS; ++d) {
    const u32 place = d + 1 == ROW_DIMS ? row : divmod(&row, p->row_sizes[d]);
    if (d == 0) in_plane = place;
    WS_UNROLL for (int t = 0; t < kWalkTensors; ++t) {
      spot.at.of[t] += (Offset)place * (Offset)p->row_strides[d][t];
    }
  }
  if (kIsRagged) {
    const u32 before = (u32)spot.at.of[kFirst] % VECTOR;
    const u32 past = (u32)max((i32)((in_plane + 1) * VECTOR - before - p->ragged_plane), 0);
    spot.elements &= (kWholeVector << (in_plane == 0 ? before : 0)) & (kWholeVector >> past);
    WS_UNROLL for (int t = 0; t < kParameter; ++t) spot.at.of[t] -= (Offset)before;
  }
  return spot;
}

typedef struct {
  Inputs rows[HELD];
} Batch;

#if RING

// Batches past either end are empty groups of copies.
WS_FUNCTION void request_batch(const Norm* norm, const TileParams* p, const Tile* tile, u32 number,
                               bool is_last_use, Batch*) {
  is_last_use = is_last_use || number + p->slots.value >= tile->batches;
  if (number < tile->batches) {
    u32 round = number;
    const u32 slot = divmod(&round, p->slots);
    WS_UNROLL for (int k = 0; k < HELD; ++k) {
      const Spot spot = spot_of(p, tile, number, k);
      InputRing::fetch(*norm, slot, k, spot.at, spot.elements != 0, is_last_use);
    }
  }
  commit_copies();
}

WS_FUNCTION void receive_batch(const TileParams* p, u32 number, Batch* batch) {
  wait_for_copies<kRingDepth - 1>();
  const u32 slot = divmod(&number, p->slots);
  WS_UNROLL for (int k = 0; k < HELD; ++k) batch->rows[k] = InputRing::read(slot, k);
}

#else

WS_FUNCTION void request_batch(const Norm* norm, const TileParams* p, const Tile* tile, u32 number,
                               bool is_last_use, Batch* batch) {
  const Offset mask_step = kIsAlongPlane ? (Offset)p->row_strides[0][kParameter] / VECTOR : 1;
  WS_UNROLL for (int k = 0; k < HELD; ++k) {
    const Spot spot = spot_of(p, tile, number, k);
    if (spot.elements != 0) batch->rows[k] = load_inputs(norm, spot.at, mask_step, is_last_use);
  }
}

WS_FUNCTION void receive_batch(const TileParams* p, u32 number, Batch* batch) {
  (void)p, (void)number, (void)batch;
}

#endif

// The batches that the first pass has in flight.
enum { kBatchesAhead = RING ? kRingDepth : 1 };

#endif
