// A block's part of a batch, group or instance norm, and its two passes over that part.
//
// An image (for batch norm, the whole tensor) is a matrix, in which a channel has its own columns.
// A block takes a strip of channels and a split of the rows. A thread keeps to one column of
// vectors, and loads HELD rows at a time. VECTORS says what a vector holds; rows have ROW_DIMS
// dimensions.
#ifndef WARPSMITH_OPS_NN_NORM_KERNELS_TILE_H
#define WARPSMITH_OPS_NN_NORM_KERNELS_TILE_H

#include "ops/nn/norm/kernels/totals.h"

// Of a vector, which may each be another channel's.
enum { kOwnColumns = VECTORS == kAlongPlane ? 1 : VECTOR, kColumnStep = kOwnColumns > 1 };

typedef struct {
  u32 image, split;
  u32 first_channel, channels;
  u32 column, row;  // The thread's, within the block.
  Offsets base;
  u32 first_row, batches;
  u32 rows;  // Of the matrix; 0 for a thread with no column.
} Tile;

typedef struct {
  Inputs rows[HELD];
} Batch;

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
  const u32 inner = divmod(&outer, VECTORS == kAlongPlane ? p->height : p->width);
  tile.column = VECTORS == kAlongPlane ? outer : inner;
  tile.row = VECTORS == kAlongPlane ? inner : outer;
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

WS_FUNCTION u32 row_of(const TileParams* p, const Tile* tile, u32 batch, int k) {
  return tile->first_row + batch * p->batch_step.value + k * p->height.value;
}

WS_FUNCTION Offsets offsets_of(const TileParams* p, const Tile* tile, u32 row) {
  Offsets at = tile->base;
  WS_UNROLL for (int d = 0; d < ROW_DIMS; ++d) {
    const u32 place = d + 1 == ROW_DIMS ? row : divmod(&row, p->row_sizes[d]);
    WS_UNROLL for (int t = 0; t < kWalkTensors; ++t) {
      at.of[t] += (Offset)place * (Offset)p->row_strides[d][t];
    }
  }
  return at;
}

WS_FUNCTION void load_batch(const Norm* norm, const TileParams* p, const Tile* tile, u32 number,
                            bool is_last_use, Batch* batch) {
  const Offset mask_step =
      VECTORS == kAlongPlane ? (Offset)p->row_strides[0][kParameter] / VECTOR : 1;
  WS_UNROLL for (int k = 0; k < HELD; ++k) {
    const u32 row = row_of(p, tile, number, k);
    if (row >= tile->rows) continue;
    batch->rows[k] = load_inputs(norm, offsets_of(p, tile, row), mask_step, is_last_use);
  }
}

// Welford's method, a batch at a time: distances are from the mean so far, or at first from an
// element.
WS_FUNCTION void add_moments(const Batch* batch, int rows, Total* own) {
  const float count = own[0].count + (float)(rows * (VECTOR / kOwnColumns));
  const float share = fast_reciprocal(count);
  WS_UNROLL for (int c = 0; c < kOwnColumns; ++c) {
    const float mean =
        own[0].count == 0.0f ? value_in(&batch->rows[0].x, c, X_IS_FP32) : own[c].first;
    const float centre = finite_or_zero(mean);
    float sum = 0.0f, squares = 0.0f;
    WS_UNROLL for (int k = 0; k < HELD; ++k) {
      WS_UNROLL for (int i = c; i < VECTOR; i += kOwnColumns) {
        const float distance = k < rows ? value_in(&batch->rows[k].x, i, X_IS_FP32) - centre : 0.0f;
        sum += distance;
        squares = multiply_add(distance, distance, squares);
      }
    }
    const float shift = sum * share;
    own[c].first = mean + shift;
    own[c].second += multiply_add(-sum, shift, squares);
  }
  own[0].count = count;
}

WS_FUNCTION void add_sums(const Norm* norm, const Batch* batch, int rows, const Coefficients* k,
                          Total* own) {
  WS_UNROLL for (int row = 0; row < HELD; ++row) {
    if (row >= rows) break;
    WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
      const int c = i * kColumnStep;
      const float g = incoming_gradient(norm, &batch->rows[row], i, k[c]);
      own[c].first += g;
      own[c].second = multiply_add(g, centred(&batch->rows[row], i, k[c]), own[c].second);
    }
  }
}

// Gives the totals of the thread's own columns, whose one count is own[0]'s. `batch` comes with the
// first batch, and leaves with the last.
WS_FUNCTION void summarize_rows(const Norm* norm, const TileParams* p, const Tile* tile,
                                const Coefficients* k, Batch* batch, Total* own) {
  WS_UNROLL for (int c = 0; c < kOwnColumns; ++c) own[c] = make_total(0.0f, 0.0f, 0.0f);
  _Pragma("unroll 1") for (u32 number = 0;;) {
    int rows = 0;
    WS_UNROLL for (int i = 0; i < HELD; ++i) rows += row_of(p, tile, number, i) < tile->rows;
    if (BACKWARD) {
      add_sums(norm, batch, rows, k, own);
    } else if (rows == HELD) {
      add_moments(batch, HELD, own);
    } else if (rows > 0) {
      add_moments(batch, rows, own);
    }
    if (++number == tile->batches) break;
    load_batch(norm, p, tile, number, false, batch);
  }
}

// `batch` comes with the last batch. What was read or written last is the most likely to be in L2.
WS_FUNCTION void finish_rows(const Norm* norm, const TileParams* p, const Tile* tile,
                             const Coefficients* k, Batch* batch) {
  _Pragma("unroll 1") for (u32 number = tile->batches - 1;;) {
    WS_UNROLL for (int i = 0; i < HELD; ++i) {
      const u32 row = row_of(p, tile, number, i);
      if (row >= tile->rows) break;
      finish_vector(norm, &batch->rows[i], offsets_of(p, tile, row), k, kColumnStep);
    }
    if (number == 0) break;
    load_batch(norm, p, tile, --number, EVICTS, batch);
  }
}

#endif
