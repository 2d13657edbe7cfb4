// Top-k or sort of short rows by sorting networks, in the same time on any data. LANES lanes keep a
// sorted list of SLOTS items each, which is at least k long. They sort the next as many elements,
// and keep the better half. A row may be shared among several such lists, which merge at the end.
//
// With -DSIDE_BY_SIDE=1 neighbouring threads take neighbouring rows, whose elements lie together,
// and a row's lists merge through shared memory. If a list has several lanes, neighbouring groups
// of lanes take them, and the whole block writes the results so that those of one rank go together.
//
// With -DTRUNCATES=1 a warp first sorts 32-bit words, in which the index takes the place of a key's
// lowest bits. That is a third of the work, and is enough unless two of the best agree in the rest.
// Example options: -DELEMENT=fp32 -DLARGEST=1 -DITEM_BITS=64 -DSLOTS=8 -DLANES=4 -DVECTOR=4
// -DSIDE_BY_SIDE=0 -DTRUNCATES=1
//
// Example options: -DELEMENT=fp32 -DLARGEST=0 -DITEM_BITS=64 -DSLOTS=4 -DLANES=1 -DVECTOR=1
// -DSIDE_BY_SIDE=1 -DTRUNCATES=0 -DLENGTH_BITS=32
//
// Example options: -DELEMENT=bf16 -DLARGEST=1 -DITEM_BITS=32 -DSLOTS=16 -DLANES=4 -DVECTOR=1
// -DSIDE_BY_SIDE=1 -DTRUNCATES=0
#define SHORT_ROWS 1
#include "ops/topk/solvers/row.h"
#include "ops/topk/solvers/warp/short_rows/network.cuh"
#include "ops/topk/solvers/warp/short_rows/params.h"
#include "ops/topk/solvers/warp/tile.cuh"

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
};

// Leaves in `best` the sorted list of the best of this thread's list's part, as make(key, index)
// gives them, and returns the best that the thread dropped. Every lane takes `n` elements' steps.
template <class T, class Make>
WS_FUNCTION T find_best(const Row& row, RowShare share, u32 n, T (&best)[SLOTS], Make make) {
  const u32 stride = share.threads * SLOTS;
  Cells cells = share.load(row, 0);
  T dropped = 0;
#pragma unroll 1
  for (u32 start = 0; start < n; start += stride) {
    T items[SLOTS];
    WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) {
      const u32 index = share.index_of(start, i);
      const bool exists = (LENGTH_BITS ? index : index - i % VECTOR) < share.length;
      const T item = make(key_of(cells[i]), index);
      items[i] = exists ? item : 0;
    }
    if (start + stride < n) cells = share.load(row, start + stride);
    sort_items<LANES>(items);
    if (start == 0) {
      WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) best[i] = items[i];
      continue;
    }
    dropped = higher(dropped, keep_better_half<LANES>(best, [&](u32 i) {
                       return LANES > 1 ? from_partner(items[SLOTS - 1 - i], LANES - 1)
                                        : items[SLOTS - 1 - i];
                     }));
  }
  return dropped;
}

WS_FUNCTION Item whole_item(Key key, u32 index) {
  return make_item(key, index, SHORT_ROW_INDEX_BITS);
}

#if SIDE_BY_SIDE

// Threads are numbered by lane, then by row, then by list.
WS_KERNEL(COLUMNS_THREADS, 1)
topk_network_rows(TOPK_PARAMETERS, const u32 rows_log2) {
  extern __shared__ __align__(16) Item lists[];  // By slot, then by thread.
  const u32 threads = blockDim.x, rows = 1 << rows_log2, keepers = rows * LANES;
  const u64 first_row = u64{block_x()} << rows_log2,
            number = first_row + thread_id() / LANES % rows;
  const bool exists = number < layout.rows;
  const Row row = ROW_OF_KERNEL(exists ? number : 0);
  wait_for_earlier_kernels();
  let_later_kernels_start();

  const u32 length = exists ? row_length(&row, layout.n) : 0;
  const u32 list = thread_id() / LANES >> rows_log2;
  Item best[SLOTS];
  find_best(row, {list * LANES + thread_id() % LANES, threads >> rows_log2, length}, layout.n, best,
            whole_item);
#pragma unroll 1
  for (u32 half = threads / 2; half >= keepers; half /= 2) {
    if (thread_id() - half < half) {
      WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) lists[i * half + thread_id() - half] = best[i];
    }
    block_barrier();
    if (thread_id() < half) {
      keep_better_half<LANES>(
          best, [&](u32 i) { return lists[(SLOTS - 1 - i) * half + (thread_id() ^ (LANES - 1))]; });
    }
    block_barrier();
  }
  if constexpr (LANES == 1) {
    if (!exists || thread_id() >= rows) return;
    WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) {
      if (i < layout.k) write_rank(&row, i, length, best[i]);
    }
  } else {
    const u32 pitch = keepers + 1;  // Odd, so that neighbouring ranks fall on different banks.
    if (thread_id() < keepers) {
      WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) lists[i * pitch + thread_id()] = best[i];
    }
    block_barrier();
    const u32 own = thread_id() % rows;
    if (first_row + own >= layout.rows) return;
    const Row to = ROW_OF_KERNEL(first_row + own);
    const u32 to_length = row_length(&to, layout.n), k = layout.k;
#pragma unroll 4
    for (u32 rank = to.first + (thread_id() >> rows_log2); rank < k; rank += threads >> rows_log2) {
      write_rank(&to, rank, to_length, lists[rank % SLOTS * pitch + own * LANES + rank / SLOTS]);
    }
  }
}

#else

// The same, for the whole row in each of its threads' lists.
template <class T, class Make>
WS_FUNCTION T find_best_of_row(const Row& row, RowShare share, u32 n, T (&best)[SLOTS], Make make) {
  T dropped = find_best(row, share, n, best, make);
#pragma unroll 1
  for (u32 distance = LANES; distance < share.threads; distance *= 2) {
    dropped = higher(dropped, keep_better_half<LANES>(best, [&](u32 i) {
                       return from_partner(best[SLOTS - 1 - i], distance + LANES - 1);
                     }));
  }
  return dropped;
}

// Finds the indices of the best from truncated keys, and says whether the whole warp's are sure.
WS_FUNCTION bool find_by_truncated_keys(const Row& row, RowShare share, const Layout& layout,
                                        u32 (&indices)[SLOTS]) {
  const u32 low_bits = (1u << layout.index_bits) - 1;
  u32 lost = 0;
  const u32 dropped = find_best_of_row(row, share, layout.n, indices, [&](u32 key, u32 index) {
    lost |= key;
    return (key | low_bits) - index;
  });
  // The least difference between neighbours in rank, as the bits in which they differ.
  const u32 last = from_lane(indices[SLOTS - 1], lane_id() | (LANES - 1));
  const u32 next = from_lane(indices[0], (lane_id() + 1) % kWarpSize);
  u32 nearest = last ^ dropped;
  if (lane_id() % LANES < LANES - 1) nearest = min(nearest, indices[SLOTS - 1] ^ next);
  WS_UNROLL for (u32 i = 1; i < SLOTS; ++i) nearest = min(nearest, indices[i - 1] ^ indices[i]);
  WS_UNROLL for (u32& word : indices) word = ~word & low_bits;
  return warp_count(nearest <= low_bits) == 0 || warp_count((lost & low_bits) != 0) == 0;
}

// The rows follow one another at one stride.
WS_KERNEL(NETWORK_THREADS, SLOTS* ITEM_BITS > 512 ? 4 : 8)
topk_network_rows(TOPK_PARAMETERS, const u32 row_threads_log2) {
  constexpr u32 kPitch = SLOTS + 1;  // Odd, so that lanes fall on different banks.
  WS_SHARED_ARRAY Item sorted_lists[NETWORK_THREADS * kPitch];
  const u32 threads = 1 << row_threads_log2, warp_rows = kWarpSize >> row_threads_log2;
  const u64 first_row = (u64{block_x()} * (NETWORK_THREADS / kWarpSize) + warp_id()) * warp_rows;
  if (first_row >= layout.rows) return;
  const u32 rows = min(layout.rows - first_row, u64{warp_rows});
  const Row first = ROW_OF_KERNEL(first_row);
  const Row row = row_after(&first, &layout, min(lane_id() >> row_threads_log2, rows - 1));
  wait_for_earlier_kernels();
  let_later_kernels_start();
  const RowShare share{lane_id() % threads, threads, static_cast<u32>(row_length(&row, layout.n))};

  // Through shared memory, so that neighbouring lanes write neighbouring results.
  const auto write_lists = [&](const auto& best, auto write) {
    Item* sorted = sorted_lists + warp_id() * kWarpSize * kPitch;
    WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) sorted[lane_id() * kPitch + i] = best[i];
    warp_barrier();
    const u32 written = layout.k - layout.first;
    const float rows_per_place = __frcp_rn(written);
#pragma unroll 4
    for (u32 place = lane_id(); place < rows * written; place += kWarpSize) {
      const u32 which = (static_cast<float>(place) + 0.5f) * rows_per_place;
      const u32 rank = place - which * written + static_cast<u32>(first.first);
      write(row_after(&first, &layout, which), rank,
            sorted[(which << row_threads_log2) * kPitch + rank + rank / SLOTS]);
    }
  };

  if (u32 chosen[SLOTS]; TRUNCATES && find_by_truncated_keys(row, share, layout, chosen))
      [[likely]] {
    write_lists(chosen, [](const Row& to, u32 rank, u32 index) {
      write_result(&to, rank, read_bits(&to, index), index);
    });
    return;
  }
  Item best[SLOTS];
  find_best_of_row(row, share, layout.n, best, whole_item);
  write_lists(best, [&](const Row& to, u32 rank, Item item) {
    write_rank(&to, rank, row_length(&to, layout.n), item);
  });
}

#endif
