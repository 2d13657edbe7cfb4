// Top-k or sort of short rows by sorting networks, in the same time on any data. LANES lanes keep a
// sorted list of SLOTS items each, which is at least k long. They sort the next as many elements,
// and keep the better half. A row may be shared among several such lists, which merge at the end.
//
// With -DSIDE_BY_SIDE=1 neighbouring threads take neighbouring rows, whose elements lie together,
// and a row's lists merge through shared memory.
// Example options: -DELEMENT=bf16 -DLARGEST=1 -DITEM_BITS=32 -DSLOTS=8 -DLANES=4 -DVECTOR=8
// -DSIDE_BY_SIDE=0
//
// Example options: -DELEMENT=fp32 -DLARGEST=0 -DITEM_BITS=64 -DSLOTS=4 -DLANES=1 -DVECTOR=1
// -DSIDE_BY_SIDE=1 -DLENGTH_BITS=32
#define SHORT_ROWS 1
#include "ops/topk/solvers/nvidia/short_rows/network.cuh"
#include "ops/topk/solvers/nvidia/short_rows/params.h"
#include "ops/topk/solvers/nvidia/tile.cuh"
#include "ops/topk/solvers/row.h"

using Cells = Tile<SLOTS>;

// The threads of a row take turns along it, VECTOR elements at a time.
struct RowShare {
  u32 thread, threads, length;

  __device__ u32 index_of(u32 start, u32 slot) const {
    return start + (slot / VECTOR * threads + thread) * VECTOR + slot % VECTOR;
  }

  __device__ __forceinline__ Cells load(const Row& row, u32 start) const {
    Cells cells;
    WS_UNROLL for (u32 i = 0; i < SLOTS; i += VECTOR) {
      const u32 index = index_of(start, i);
      if (index < length) {
        cells.load<VECTOR>(i, row.x + (VECTOR > 1 ? 1 : row.step.x) * index);
      } else {
        cells.set_worst<VECTOR>(i);
      }
    }
    return cells;
  }

  __device__ __forceinline__ void make_items(const Row& row, const Cells& cells, u32 start,
                                             Item (&items)[SLOTS]) const {
    WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) {
      const u32 index = index_of(start, i);
      const bool exists = (LENGTH_BITS ? index : index - i % VECTOR) < length;
      items[i] = exists ? make_item(key_of(cells[i]), index, row.index_bits) : LOWEST_ITEM;
    }
  }
};

// The sorted list of the best of this thread's list's part. Every lane takes `n` elements' steps.
WS_FUNCTION void find_best(const Row& row, RowShare share, u32 n, Item (&best)[SLOTS]) {
  const u32 stride = share.threads * SLOTS;
  Cells cells = share.load(row, 0);
#pragma unroll 1
  for (u32 start = 0; start < n; start += stride) {
    Item items[SLOTS];
    share.make_items(row, cells, start, items);
    if (start + stride < n) cells = share.load(row, start + stride);
    sort_items<LANES>(items);
    if (start == 0) {
      WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) best[i] = items[i];
    } else {
      keep_better_half<LANES>(best, [&](u32 i) {
        return LANES > 1 ? from_partner(items[SLOTS - 1 - i], LANES - 1) : items[SLOTS - 1 - i];
      });
    }
  }
}

#if SIDE_BY_SIDE

WS_KERNEL(COLUMNS_THREADS, 1)
topk_network_rows(TOPK_PARAMETERS, const u32 rows_log2) {
  extern __shared__ __align__(16) Item lists[];  // By slot, then by thread of the upper half.
  const u32 threads = blockDim.x, rows = 1 << rows_log2;
  const u64 number = (u64{block_x()} << rows_log2) + thread_id() % rows;
  const bool exists = number < layout.rows;
  const Row row = ROW_OF_KERNEL(exists ? number : 0);
  wait_for_earlier_kernels();
  let_later_kernels_start();

  const u32 length = exists ? row_length(&row, layout.n) : 0;
  Item best[SLOTS];
  find_best(row, {thread_id() >> rows_log2, threads >> rows_log2, length}, layout.n, best);
#pragma unroll 1
  for (u32 half = threads / 2; half >= rows; half /= 2) {
    if (thread_id() - half < half) {
      WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) lists[i * half + thread_id() - half] = best[i];
    }
    block_barrier();
    if (thread_id() < half) {
      keep_better_half<1>(best, [&](u32 i) { return lists[(SLOTS - 1 - i) * half + thread_id()]; });
    }
    block_barrier();
  }
  if (!exists || thread_id() >= rows) return;
  WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) {
    if (i < layout.k) write_rank(&row, i, length, best[i]);
  }
}

#else

// The rows follow one another at one stride.
WS_KERNEL(NETWORK_THREADS, SLOTS* ITEM_BITS > 512 ? 4 : 8)
topk_network_rows(TOPK_PARAMETERS, const u32 row_threads_log2) {
  constexpr u32 kPitch = SLOTS + 1;  // Odd, so that lanes fall on different banks.
  WS_SHARED_ARRAY Item sorted_lists[NETWORK_THREADS * kPitch];
  const u32 threads = 1 << row_threads_log2, warp_rows = kWarpSize >> row_threads_log2;
  const u64 first_row = (u64{block_x()} * (NETWORK_THREADS / kWarpSize) + warp_id()) * warp_rows;
  if (first_row >= layout.rows) return;
  const u32 rows = min(layout.rows - first_row, u64{warp_rows});
  const u32 own = lane_id() >> row_threads_log2;
  const Row first = ROW_OF_KERNEL(first_row);
  const Row row = row_after(&first, &layout, min(own, rows - 1));
  wait_for_earlier_kernels();
  let_later_kernels_start();

  const u32 length = row_length(&row, layout.n);
  Item best[SLOTS];
  find_best(row, {lane_id() % threads, threads, length}, layout.n, best);
#pragma unroll 1
  for (u32 distance = LANES; distance < threads; distance *= 2) {
    keep_better_half<LANES>(
        best, [&](u32 i) { return from_partner(best[SLOTS - 1 - i], distance + LANES - 1); });
  }

  // Neighbouring lanes are to write neighbouring results.
  Item* sorted = sorted_lists + warp_id() * kWarpSize * kPitch;
  WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) sorted[lane_id() * kPitch + i] = best[i];
  warp_barrier();
  const u32 written = layout.k - layout.first;
  const float rows_per_place = __frcp_rn(written);
#pragma unroll 2
  for (u32 place = lane_id(); place < rows * written; place += kWarpSize) {
    const u32 which = (static_cast<float>(place) + 0.5f) * rows_per_place;
    const u32 rank = place - which * written + static_cast<u32>(layout.first);
    const Row to = row_after(&first, &layout, which);
    write_rank(&to, rank, row_length(&to, layout.n),
               sorted[(which << row_threads_log2) * kPitch + rank + rank / SLOTS]);
  }
}

#endif
