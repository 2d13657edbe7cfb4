// y = alpha * x + beta * y, where x and y are contiguous along different dimensions. A tile is
// transposed in shared memory, so that both are reached in whole lines.
// clang-format off
// Example options: -DNUMBER=0 -DWIDE=0 -DREADS_C=0 -DA_TYPE=1 -DC_TYPE=1 -DRANK=2 -DTILE_ROWS=64
//   -DTILE_COLUMNS=64 -DX_VECTOR=8 -DY_VECTOR=2
// clang-format on
#include "ops/tensor/elementwise/numbers.h"
#include "ops/tensor/index.h"

enum {
  kLoads = TILE_ROWS * TILE_COLUMNS / X_VECTOR / kTensorThreads,
  kStores = TILE_ROWS * TILE_COLUMNS / Y_VECTOR / kTensorThreads,
  kSpreadColumns = TILE_COLUMNS < 128 ? TILE_COLUMNS : TILE_COLUMNS + TILE_COLUMNS / 32,
  kPitch = TILE_ROWS < 32 ? (kSpreadColumns + 31) / 32 * 32 + 32 / TILE_ROWS : kSpreadColumns | 1
};

// A warp's vectors meet in few banks: the pitch staggers the rows, and a long side has a gap after
// every 32 places.
WS_FUNCTION u32 place_of(u32 row, u32 column) {
  return row * kPitch + column + (TILE_ROWS < 128 ? 0 : row / 32) +
         (TILE_COLUMNS < 128 ? 0 : column / 32);
}

WS_KERNEL(kTensorThreads, 4)
transpose(const WS_GLOBAL u8* WS_RESTRICT x, WS_GLOBAL u8* WS_RESTRICT y, const TransposeParams p) {
  WS_SHARED_ARRAY Number tile[TILE_ROWS * kPitch + TILE_ROWS / 32];

  Index matrix = block_index();
  const Index first_row = take_digit(&matrix, p.row_tiles) * TILE_ROWS;
  const Index first_column = take_digit(&matrix, p.column_tiles) * TILE_COLUMNS;
  // The grid's spare blocks only read: PoCL miscompiles a return before a barrier.
  const bool is_spare = WIDE && matrix >= p.matrices;
  if (is_spare) matrix = 0;
  const u32 rows = (u32)min(p.rows - first_row, (u64)TILE_ROWS);
  const u32 columns = (u32)min(p.columns - first_column, (u64)TILE_COLUMNS);
  const Index row_stride = (Index)p.x_row_stride, column_stride = (Index)p.y_column_stride;
  const Index from = offset_in(&p.x, RANK, matrix) + first_row * row_stride + first_column;
  const Index to = offset_in(&p.y, RANK, matrix) + first_column * column_stride + first_row;
  wait_for_earlier_kernels();
  let_later_kernels_start();

  // Places outside the matrix repeat its edge, so that no load has a branch before it.
  u32 words[kLoads][4];
  WS_UNROLL for (int i = 0; i < kLoads; ++i) {
    const u32 place = (thread_id() + i * kTensorThreads) * X_VECTOR;
    const u32 row = min(place / TILE_COLUMNS, rows - 1);
    const u32 column = min(place % TILE_COLUMNS, columns - X_VECTOR);
    load_words(A_TYPE, x, from + row * row_stride + column, words[i], X_VECTOR);
  }
  WS_UNROLL for (int i = 0; i < kLoads; ++i) {
    const u32 place = (thread_id() + i * kTensorThreads) * X_VECTOR;
    WS_SHARED Number* run = tile + place_of(place / TILE_COLUMNS, place % TILE_COLUMNS);
    WS_UNROLL for (int j = 0; j < X_VECTOR; ++j) run[j] = number_in(A_TYPE, words[i], j);
  }
  block_barrier();

  WS_UNROLL for (int i = 0; i < kStores; ++i) {
    const u32 place = (thread_id() + i * kTensorThreads) * Y_VECTOR;
    const u32 row = place % TILE_ROWS, column = place / TILE_ROWS;
    if (is_spare || row >= rows || column >= columns) continue;
    const Index offset = to + column * column_stride + row;
    Number values[Y_VECTOR], old[Y_VECTOR];
    if (READS_C) load_numbers(C_TYPE, y, offset, old, Y_VECTOR);
    WS_UNROLL for (int j = 0; j < Y_VECTOR; ++j) {
      values[j] = scaled(p.scales.a, tile[place_of(row, column) + j * kPitch]);
      if (READS_C) values[j] += scaled(p.scales.old, old[j]);
    }
    store_numbers(C_TYPE, y, offset, values, Y_VECTOR);
  }
}
