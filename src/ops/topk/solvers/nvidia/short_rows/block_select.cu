// An unsorted top-k or a k-th value of rows that one block's registers can hold: a radix select,
// and then a compaction that keeps the order of the indices. Each thread has SLOTS neighbours.
// Example options: -DELEMENT=bf16 -DLARGEST=1 -DITEM_BITS=32 -DTHREADS=256 -DSLOTS=32 -DVECTOR=8
// -DLENGTH_BITS=32
//
// Example options: -DELEMENT=fp64 -DLARGEST=0 -DITEM_BITS=128 -DTHREADS=64 -DSLOTS=8 -DVECTOR=1
// -DWINDOWED=1
#include "ops/topk/solvers/nvidia/filter/shared_state.cuh"
#include "ops/topk/solvers/nvidia/tile.cuh"
#include "ops/topk/solvers/row.h"

// The best element has the least depth. Those past the row's end have the most, and lose every tie.
WS_FUNCTION void load_depths(const Row& row, u32 first, u32 length, Key (&depths)[SLOTS]) {
  Tile<SLOTS> cells;
  WS_UNROLL for (u32 i = 0; i < SLOTS; i += VECTOR) {
    if (first + i < length) {
      cells.load<VECTOR>(i, row.x + (first + i) * (VECTOR > 1 ? 1 : row.step.x));
    } else {
      cells.set_worst<VECTOR>(i);
    }
  }
  WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) depths[i] = KEY_MASK - key_of(cells[i]);
  if (LENGTH_BITS && length - first < SLOTS) {  // A ragged row may end within a vector.
    WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) depths[i] = first + i < length ? depths[i] : KEY_MASK;
  }
}

// The result has every depth below `least`, and the first `wanted` of the 2^shift from there on.
struct Boundary {
  Key least;
  u32 shift, wanted;
};

WS_FUNCTION Boundary find_boundary(const Key (&depths)[SLOTS], bool has_any, u32 k,
                                   Histogram& histogram, Histogram::Bin& found) {
  Boundary boundary{0, KEY_BITS, k};
#pragma unroll 1
  for (;;) {
    const u32 digit_bits = min(boundary.shift, log2_of(kBins));
    boundary.shift -= digit_bits;
    if (has_any) {
      WS_UNROLL for (const Key depth : depths) {
        const Key bin = (depth - boundary.least) >> boundary.shift;
        if (bin < 1u << digit_bits) atomicAdd(&histogram.bins[bin], 1);
      }
    }
    block_barrier();
    histogram.sum().find(boundary.wanted - 1, found);
    histogram.clear();
    block_barrier();
    const Histogram::Bin bin = found;
    boundary.least += Key{bin.number} << boundary.shift;
    boundary.wanted -= bin.start;
    // A bin that is taken whole need not be split, unless its last is what is wanted.
    if (boundary.shift == 0 || bin.end - bin.start == (WINDOWED ? 1 : boundary.wanted))
      return boundary;
  }
}

WS_KERNEL(THREADS, THREADS < 64 ? 32 : 1024 / THREADS) topk_block_select(TOPK_PARAMETERS) {
  extern __shared__ __align__(16) u8 memory[];
  SharedState& shared = *reinterpret_cast<SharedState*>(memory);
  u16* chosen = reinterpret_cast<u16*>(memory + FILTER_COMMON_BYTES(THREADS));
  shared.histogram.clear();
  const Row row = ROW_OF_KERNEL(block_x());
  wait_for_earlier_kernels();
  let_later_kernels_start();

  const u32 length = row_length(&row, layout.n), k = min(length, static_cast<u32>(layout.k));
  const u32 first = thread_id() * SLOTS;
  write_missing(&row, k + thread_id(), layout.k, THREADS);
  if (!WINDOWED && k == length) {
    for (u32 i = thread_id(); i < k; i += THREADS) write_result(&row, i, read_bits(&row, i), i);
    return;
  }
  const bool has_any = first < length;
  Key depths[SLOTS];
  if (has_any) load_depths(row, first, length, depths);
  block_barrier();
  const Boundary boundary = find_boundary(depths, has_any, k, shared.histogram, shared.found[0]);

  u32 above = 0, reaching = 0;
  if (has_any) {
    const Key most = boundary.least + ((Key{1} << boundary.shift) - 1);
    WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) {
      above |= depths[i] < boundary.least ? 1u << i : 0;
      reaching |= depths[i] <= most ? 1u << i : 0;
    }
  }
  u32 ties = reaching ^ above;
  const u32 counts = __popc(ties) << 16 | __popc(above);
  const u32 before = shared.histogram.scan.running_sum(counts) - counts;
  const i32 room = boundary.wanted - (before >> 16);
  if (room <= 0) ties = 0;
  while (ties != 0 && __popc(ties) > room) ties ^= 1u << (bit_width(ties) - 1);
  if (WINDOWED) {
    const u32 index = first + bit_width(ties) - 1;
    if (ties != 0 && __popc(ties) == room)
      write_result(&row, row.first, read_bits(&row, index), index);
    return;
  }

  // Through shared memory, so that neighbouring threads write neighbouring results.
  u32 mask = above | ties;
  u16* to = chosen + (before & 0xFFFF) + min(before >> 16, boundary.wanted) + __popc(mask);
  while (mask != 0) {
    const u32 bit = bit_width(mask) - 1;
    mask ^= 1u << bit;
    *--to = first + bit;
  }
  block_barrier();
#pragma unroll 4
  for (u32 i = thread_id(); i < k; i += THREADS)
    write_result(&row, i, read_bits(&row, chosen[i]), chosen[i]);
}
