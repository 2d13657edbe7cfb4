// Top-k of a few short rows by brute force: an element's place in the result is the number that
// outrank it. The work is quadratic, but it spreads over every SM and no block waits for another.
// Example options: -DELEMENT=fp32 -DLARGEST=1 -DITEM_BITS=64
#define SHORT_ROWS 1
#include "ops/topk/solvers/row.h"
#include "ops/topk/solvers/warp/count_rank.cuh"
#include "ops/topk/solvers/warp/short_rows/params.h"

constexpr u32 kThreads = RANK_COUNT_THREADS;
constexpr u32 kBatch = 4;

// Blocks along y share one row's elements.
WS_KERNEL(kThreads, 1) topk_rank_count(TOPK_PARAMETERS) {
  extern __shared__ __align__(16) Item items[];
  const Row row = ROW_OF_KERNEL(block_x());
  const u32 n = layout.n;
  wait_for_earlier_kernels();
  let_later_kernels_start();

#pragma unroll 1
  for (u32 first = thread_id(); first < n; first += kBatch * kThreads) {
    Bits bits[kBatch];
    WS_UNROLL for (u32 i = 0; i < kBatch; ++i) {
      bits[i] = read_bits(&row, min(first + i * kThreads, n - 1));
    }
    WS_UNROLL for (u32 i = 0; i < kBatch; ++i) {
      const u32 index = first + i * kThreads;
      if (index < n) items[index] = make_item(key_of(bits[i]), index, row.index_bits);
    }
  }
  block_barrier();

  constexpr u32 kWarps = kThreads / kWarpSize;
#pragma unroll 1
  for (u32 index = block_y() * kWarps + warp_id(); index < n; index += gridDim.y * kWarps) {
    const Item item = items[index];
    const u32 rank = count_rank(item, items, n, kWarpSize);
    if (rank < layout.k && lane_id() == 0) write_item(&row, rank, item);
  }
}
