// The part of a row that one team scans: whole vectors, which are aligned to 16 bytes if the row is
// CONTIGUOUS, between a few loose cells at each end. A thread loads LOADS vectors at a time.
#pragma once

#include "ops/topk/solvers/warp/team.cuh"
#include "ops/topk/solvers/warp/tile.cuh"

constexpr u32 kVector = 16 / sizeof(Cell);
using Batch = Tile<LOADS * kVector>;

// Places count cells from the start of the segment. Every thread has its own view.
struct Segment {
  // The vectors in one batch of every thread. A batch is named by the first of them, its `start`.
  static constexpr u32 kStride = LOADS * kTeamThreads;

  const Cell* cells;
  const Cell* own;    // This thread's first vector.
  Index first_index;  // In the row.
  i64 step;
  u32 head, vectors, loose;  // `loose` counts the head and the tail.
  u32 index_bits;
  u32 thread = opaque_to_ptxas(team_thread());

  __device__ Segment(const Cell* row, i64 row_step, Index first, u32 length, u32 index_bits)
      : first_index(first), step(CONTIGUOUS ? 1 : row_step), index_bits(index_bits) {
    cells = row + first * step;
    const u32 gap = -static_cast<u32>(reinterpret_cast<u64>(cells)) % 16 / sizeof(Cell);
    head = CONTIGUOUS ? min(gap, length) : 0;
    vectors = (length - head) / kVector;
    loose = length - vectors * kVector;
    TO_VECTOR_REGISTERS(cells);
    TO_VECTOR_REGISTERS(head);
    own = cells + (head + thread * kVector) * step;
  }

  __device__ u32 length() const { return vectors * kVector + loose; }
  __device__ Cell cell(u32 place) const { return cells[place * step]; }
  __device__ Item item(Cell cell, u32 place) const {
    return item_of(score_of(cell), first_index + place, index_bits);
  }

  // The team's first threads have a loose cell each.
  __device__ bool has_loose() const { return afresh(thread) < loose; }
  __device__ u32 loose_place() const {
    return afresh(thread) < head ? thread : thread + vectors * kVector;
  }

  __device__ u32 place_in_batch(u32 start, u32 i) const {
    return head + (start + thread) * kVector + i / kVector * kTeamThreads * kVector + i % kVector;
  }

  // Calls visit(cell, place) on the cells of a batch that are in `mask`.
  template <class Cells, class Visit>
  __device__ __forceinline__ void for_each_cell(const Cells& batch, u32 start, u32 mask,
                                                Visit visit) const {
#pragma unroll 1
    while (mask != 0) {
      const u32 bit = bit_width(mask) - 1;
      mask ^= 1u << bit;
      visit(batch.at_bit(bit), place_in_batch(start, Cells::cell_at_bit(bit)));
    }
  }

  // The cells of a batch in vectors before `end`.
  __device__ u32 before(u32 start, u32 end) const {
    const u32 first = afresh(start + thread);
    return Batch::mask_of_runs_where<kVector>(
        [&](u32 i) { return first + i * kTeamThreads < end; });
  }

  // Loads this thread's vector of those from `start` on, and `ahead` rounds further, if it
  // `exists`. If not, the slot gets the worst score.
  template <int kCells>
  __device__ __forceinline__ void load_vector(Tile<kCells>& batch, u32 slot, u32 start, u32 ahead,
                                              bool exists) const {
    // The compiler would keep a pointer for each `ahead` throughout a scan, and spill in its loop.
    const Cell* from =
        opaque(own + u64{start} * kVector * step) + ahead * kTeamThreads * kVector * step;
    batch.template set_worst<kVector>(slot * kVector);
    if (!exists) return;
    if constexpr (CONTIGUOUS) {
      batch.stream(slot * kVector, from);
    } else {
      WS_UNROLL for (u32 i = 0; i < kVector; ++i)
          batch.template load<1>(slot * kVector + i, from + i * step);
    }
  }

  __device__ __forceinline__ Batch load(u32 start) const {
    Batch batch;
    const u32 first = afresh(start + thread);
    WS_UNROLL for (u32 i = 0; i < LOADS; ++i) {
      load_vector(batch, i, start, i, first + i * kTeamThreads < vectors);
    }
    return batch;
  }

  // Asks the L2 cache for what follows the first batches, `count` vectors for each warp.
  __device__ void prefetch(u32 count) const {
    const u32 first = kStride + thread / kWarpSize * count;
    if (!CONTIGUOUS || lane_id() != 0 || count == 0 || first >= vectors) return;
    prefetch_to_l2(cells + head + first * kVector, 16 * min(count, vectors - first));
  }

  // The same for one of so many parts of the whole, by a block.
  __device__ void prefetch_share(u32 part, u32 parts) const {
    const u32 count = vectors / (parts * kWarps), first = (part * kWarps + warp_id()) * count;
    if (CONTIGUOUS && lane_id() == 0 && count > 0)
      prefetch_to_l2(cells + head + first * kVector, 16 * count);
  }

  // Calls visit(batch, start, the mask of the cells that exist) on this thread's batches until it
  // returns false, each time with the next on its way. `batch` is load(0).
  template <class Visit>
  __device__ __forceinline__ void scan(Batch batch, Visit visit) const {
#pragma unroll 1
    for (u32 start = 0;; start += kStride) {
      const bool is_last = start + kStride >= vectors;
      Batch next;
      if (start + 2 * kStride <= vectors) {
        WS_UNROLL for (u32 i = 0; i < LOADS; ++i) load_vector(next, i, start + kStride, i, true);
      } else {
        next = load(start + kStride);
      }
      if (!visit(batch, start, is_last ? before(start, vectors) : ~0u) || is_last) return;
      batch = next;
    }
  }
};

// A listed cell, before it becomes an item. Few lanes list a cell at a time, so what can wait is
// left for a pass in which every lane has work.
struct RawCandidate {
  static constexpr u32 kPlaceBits = ITEM_BITS == 32 ? 32 - KEY_BITS : ITEM_BITS / 2;

  static __device__ Item of(Cell cell, u32 place) {
    return READS_ITEMS ? Item{cell} : Item{cell} << kPlaceBits | place;
  }
  static __device__ Item item(Item raw, const Segment& segment) {
    if (READS_ITEMS) return raw;
    return segment.item(static_cast<Cell>(raw >> kPlaceBits), raw & ((Item{1} << kPlaceBits) - 1));
  }
};
