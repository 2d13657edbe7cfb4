// Copies between rows that lie side by side and dense rows, a tile at a time through shared memory,
// so that both sides are coalesced. It goes to the dense rows if -DTO_DENSE=1, and else from them.
// Example options: -DBITS=16 -DTO_DENSE=1
#include "kernel/portable.h"
// After the prelude, which makes its function a kernel's.
#include "ops/topk/layout.h"
#include "ops/topk/solvers/portable/params.h"

typedef WS_PASTE(u, BITS) Word;
#define TILE TRANSPOSE_TILE(BITS)
#define PER_THREAD (TILE / PORTABLE_THREADS)

WS_FUNCTION i64 of_operand(Offsets offsets, u32 operand) {
  return operand == 0 ? offsets.x : operand == 1 ? offsets.values : offsets.indices;
}

WS_KERNEL(PORTABLE_THREADS, 4)
topk_transpose(WS_GLOBAL Word* strided, WS_GLOBAL Word* dense, const Layout layout,
               const Transpose shape) {
  // Each row of the tile is padded to an odd number of banks.
  WS_SHARED_ARRAY Word tile[TILE + PORTABLE_THREADS * (BITS < 32 ? 32 / BITS : 1)];
  const u32 rows = 1u << shape.rows_log2, length_log2 = shape.tile_log2 - shape.rows_log2;
  const u32 length = 1u << length_log2, pitch = length + (BITS < 32 ? 32 / BITS : 1);
  const u64 first_row = (u64)(block_x() % shape.row_tiles) << shape.rows_log2;
  const i64 first = (i64)(block_x() / shape.row_tiles) << length_log2;
  const u32 rows_left = (u32)min((u64)layout.rows - first_row, (u64)rows);
  const u32 length_left = (u32)min(shape.length - first, (i64)length);

  // On the strided side a thread keeps to one row.
  const u32 own_row = thread_id() & (rows - 1), own_first = thread_id() >> shape.rows_log2;
  const u32 own_spacing = PORTABLE_THREADS >> shape.rows_log2;
  const u32 own_end = own_row < rows_left ? length_left : 0;
  const i64 step = of_operand(layout.step, shape.operand);
  strided += of_operand(row_start(&layout, first_row + own_row), shape.operand) +
             (first + own_first) * step;
  dense += first_row * shape.pitch + first;
  WS_SHARED Word* own = tile + own_row * pitch + own_first;
  wait_for_earlier_kernels();
  let_later_kernels_start();

  Word words[PER_THREAD];
  WS_UNROLL for (u32 i = 0; i < PER_THREAD; ++i) {
#if TO_DENSE
    words[i] = own_first + i * own_spacing < own_end ? strided[i * own_spacing * step] : 0;
#else
    const u32 place = i * PORTABLE_THREADS + thread_id();
    const u32 row = place >> length_log2, index = place & (length - 1);
    words[i] = row < rows_left && index < length_left ? dense[row * shape.pitch + index] : 0;
#endif
  }
  WS_UNROLL for (u32 i = 0; i < PER_THREAD; ++i) {
#if TO_DENSE
    own[i * own_spacing] = words[i];
#else
    const u32 place = i * PORTABLE_THREADS + thread_id();
    tile[(place >> length_log2) * pitch + (place & (length - 1))] = words[i];
#endif
  }
  block_barrier();
  WS_UNROLL for (u32 i = 0; i < PER_THREAD; ++i) {
#if TO_DENSE
    const u32 place = i * PORTABLE_THREADS + thread_id();
    const u32 row = place >> length_log2, index = place & (length - 1);
    if (row < rows_left && index < length_left) {
      dense[row * shape.pitch + index] = tile[row * pitch + index];
    }
#else
    if (own_first + i * own_spacing < own_end) {
      strided[i * own_spacing * step] = own[i * own_spacing];
    }
#endif
  }
}
