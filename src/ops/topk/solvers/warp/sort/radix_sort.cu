// A stable radix sort of long rows, the lowest digit first. A block takes one tile of a row, so
// that blocks which run together write next to one another. Each
// digit costs three launches, so that no block waits for another: they count each tile's digits,
// sum the counts, and move the elements. Between passes, elements and indices lie in the workspace.
// Example options: -DELEMENT=bf16 -DLARGEST=0 -DITEM_BITS=64 -DSLOTS=32
#include "ops/topk/solvers/warp/sort/params.h"

#define THREADS RADIX_SORT_DIGITS
#include "ops/topk/solvers/row.h"
#include "ops/topk/solvers/warp/team.cuh"

constexpr u32 kDigits = RADIX_SORT_DIGITS, kDigitBits = log2_of(kDigits);
constexpr u32 kSlots = SLOTS, kTile = THREADS * kSlots;

#define RADIX_SORT_PARAMETERS TOPK_PARAMETERS, const sorting::RadixPass pass, u32 *counts

// The best elements have the lowest digits.
WS_FUNCTION u32 digit_of(Bits bits, u32 shift) {
  return static_cast<u32>(~key_of(bits) >> shift) % kDigits;
}

// A block's part of its row, as the pass finds it.
struct RowTile {
  u64 row_number;
  u32 number, first, length;
  const Bits* elements;
  i64 step;

  __device__ RowTile(const Row& row, i64 n, const sorting::RadixPass& pass, const Bits* from)
      : row_number(block_x() / pass.tiles), number(block_x() % pass.tiles), first(number * kTile) {
    length = lower<i64>(higher<i64>(row_length(&row, n) - first, 0), kTile);
    step = pass.shift == 0 ? row.step.x : 1;
    elements = (pass.shift == 0 ? row.x : from + row_number * n) + first * step;
  }

  // Each warp takes a run of the tile, along which its lanes take turns.
  static __device__ u32 place_of(u32 slot) {
    return (warp_id() * kSlots + slot) * kWarpSize + lane_id();
  }

  __device__ __forceinline__ void load(Bits (&own)[kSlots]) const {
    if (length == kTile && step == 1) [[likely]] {
      WS_UNROLL for (u32 i = 0; i < kSlots; ++i) own[i] = elements[place_of(i)];
    } else {
      WS_UNROLL for (u32 i = 0; i < kSlots; ++i) own[i] =
          place_of(i) < length ? elements[place_of(i) * step] : 0;
    }
  }

  // A row's counts lie by tile, and then by digit. The digits' totals follow.
  __device__ u64 counter(const sorting::RadixPass& pass, u32 tile) const {
    return (row_number * (pass.tiles + 1) + tile) * kDigits + thread_id();
  }
};

WS_KERNEL(THREADS, kSlots > 16 ? 4 : 8) topk_count_tiles(RADIX_SORT_PARAMETERS, const Bits* from) {
  WS_SHARED_ARRAY u32 bins[kDigits];
  const Row row = ROW_OF_KERNEL(block_x() / pass.tiles);
  bins[thread_id()] = 0;
  wait_for_earlier_kernels();
  let_later_kernels_start();
  const RowTile tile(row, layout.n, pass, from);
  Bits elements[kSlots];
  tile.load(elements);
  block_barrier();
  WS_UNROLL for (u32 i = 0; i < kSlots; ++i) {
    if (tile.length == kTile || RowTile::place_of(i) < tile.length)
      atomicAdd(&bins[digit_of(elements[i], pass.shift)], 1);
  }
  block_barrier();
  counts[tile.counter(pass, tile.number)] = bins[thread_id()];
}

// Turns counts into the sums before each tile, and their total. A block takes a few digits of a
// row, and each of its threads a run of tiles.
WS_KERNEL(1024, 1) topk_sum_counts(const sorting::RadixPass pass, u32* counts) {
  constexpr u32 kOwnDigits = RADIX_SORT_SUMMED_DIGITS, kRowBlocks = kDigits / kOwnDigits;
  WS_SHARED_ARRAY u32 sums[1024];
  const u32 runs = blockDim.x / kOwnDigits, run = thread_id() / kOwnDigits;
  const u32 run_length = (pass.tiles + runs - 1) / runs;
  const u32 first = min(run * run_length, pass.tiles), end = min(first + run_length, pass.tiles);
  u32* own = counts + u64{block_x() / kRowBlocks} * (pass.tiles + 1) * kDigits +
             block_x() % kRowBlocks * kOwnDigits + thread_id() % kOwnDigits;
  wait_for_earlier_kernels();
  let_later_kernels_start();

  constexpr u32 kAtOnce = 16;
  const auto for_each_count = [&](auto visit) {
#pragma unroll 1
    for (u32 tile = first; tile < end; tile += kAtOnce) {
      u32 held[kAtOnce];
      WS_UNROLL for (u32 i = 0; i < kAtOnce; ++i) held[i] =
          tile + i < end ? own[(tile + i) * kDigits] : 0;
      WS_UNROLL for (u32 i = 0; i < kAtOnce; ++i) visit(tile + i, held[i]);
    }
  };
  u32 sum = 0;
  for_each_count([&](u32 /*tile*/, u32 count) { sum += count; });
  sums[thread_id()] = sum;
  block_barrier();
  sum = 0;
#pragma unroll 8
  for (u32 i = thread_id() % kOwnDigits; i < thread_id(); i += kOwnDigits) sum += sums[i];
  for_each_count([&](u32 tile, u32 count) {
    if (tile < end) own[tile * kDigits] = sum;
    sum += count;
  });
  if (run == runs - 1) own[pass.tiles * kDigits] = sum;
}

struct TileMemory {
  u32 indices[kTile];
  Bits elements[kTile];
  alignas(16) u16 warp_counts[kWarps][kDigits];  // And then each warp's start for the digit.
  u32 shifts[kDigits];                           // From a place in the tile to one in the row.
  BlockScan row_scan, tile_scan;
};
static_assert(sizeof(TileMemory) <= RADIX_SORT_SHARED_BYTES(kSlots, sizeof(Bits)));

// An element with a place in the tile. A narrow one shares its register with it.
struct Placed {
#if KEY_BITS <= 16
  u32 word;

  __device__ static Placed of(Bits bits, u32 place) { return {opaque(place << 16 | bits)}; }
  __device__ Bits bits() const { return word; }
  __device__ u32 place() const { return word >> 16; }
#else
  Bits element;
  u32 number;

  __device__ static Placed of(Bits bits, u32 place) { return {bits, place}; }
  __device__ Bits bits() const { return element; }
  __device__ u32 place() const { return number; }
#endif
};

// Leaves the tile in shared memory in the order of its digits, of which this thread's has `total`
// elements in the row and `earlier` before the tile.
WS_FUNCTION void sort_tile(const RowTile& tile, u32 shift, const u32* indices, u32 total,
                           u32 earlier, TileMemory& memory) {
  Bits elements[kSlots];
  tile.load(elements);
  u16* counts = memory.warp_counts[warp_id()];
  struct alignas(2 * kDigits / kWarpSize) LaneCounts {
    u32 pairs[kDigits / kWarpSize / 2];
  };
  reinterpret_cast<LaneCounts*>(counts)[lane_id()] = {};
  const i32 left = tile.length - RowTile::place_of(0);
  const auto exists = [&](u32 i) { return static_cast<i32>(i * kWarpSize) < left; };
  // Absent elements come last of all.
  const auto digit_in = [&](u32 i, Bits bits) {
    return exists(i) ? digit_of(bits, shift) : kDigits - 1;
  };
  Placed own[kSlots];  // At first, among the warp's elements with the same digit.
  WS_UNROLL for (u32 i = 0; i < kSlots; ++i) {
    const u32 digit = digit_in(i, elements[i]);
    const LaneMask peers = lanes_with_same<kDigitBits>(digit);
    warp_barrier();
    const u32 place = counts[digit] + votes_before(peers);
    warp_barrier();
    if (is_last_of(peers)) counts[digit] = place + 1;
    own[i] = Placed::of(elements[i], place);
  }
  const u32 in_row = memory.row_scan.running_sum(total) - total + earlier;

  u32 in_tile = 0;
  WS_UNROLL for (const auto& of_warp : memory.warp_counts) in_tile += of_warp[thread_id()];
  u32 place = memory.tile_scan.running_sum(in_tile) - in_tile;
  memory.shifts[thread_id()] = in_row - place;
  WS_UNROLL for (auto& of_warp : memory.warp_counts) {
    const u32 count = of_warp[thread_id()];
    of_warp[thread_id()] = place;
    place += count;
  }
  block_barrier();

  constexpr u32 kAtOnce = kSlots > 16 ? 16 : kSlots;
  WS_UNROLL for (u32 first = 0; first < kSlots; first += kAtOnce) {
    u32 own_indices[kAtOnce], places[kAtOnce];
    WS_UNROLL for (u32 j = 0, i = first; j < kAtOnce; ++j, ++i) {
      own_indices[j] = tile.first + RowTile::place_of(i);
      if (shift > 0 && exists(i)) own_indices[j] = (indices + tile.first)[RowTile::place_of(i)];
    }
    WS_UNROLL for (u32 j = 0, i = first; j < kAtOnce; ++j, ++i) {
      places[j] = counts[digit_in(i, own[i].bits())] + own[i].place();
      memory.elements[places[j]] = own[i].bits();
    }
    WS_UNROLL for (u32 j = 0; j < kAtOnce; ++j) memory.indices[places[j]] = own_indices[j];
  }
  block_barrier();
}

WS_KERNEL(THREADS, kSlots > 16 ? 3 : 4)
topk_move_tiles(RADIX_SORT_PARAMETERS, const Bits* from, const u32* from_indices, Bits* to,
                u32* to_indices) {
  extern __shared__ __align__(16) u8 bytes[];
  TileMemory& memory = *reinterpret_cast<TileMemory*>(bytes);
  const Row row = ROW_OF_KERNEL(block_x() / pass.tiles);
  wait_for_earlier_kernels();
  let_later_kernels_start();
  const RowTile tile(row, layout.n, pass, from);
  const u64 row_start = tile.row_number * layout.n;
  sort_tile(tile, pass.shift, from_indices + row_start, counts[tile.counter(pass, pass.tiles)],
            counts[tile.counter(pass, tile.number)], memory);

  const auto for_each_sorted = [&](auto write) {
#pragma unroll 4
    for (u32 place = thread_id(); place < tile.length; place += THREADS) {
      const Bits bits = memory.elements[place];
      write(memory.shifts[digit_of(bits, pass.shift)] + place, bits, memory.indices[place]);
    }
  };
  if (pass.shift + kDigitBits < KEY_BITS) {
    to += row_start, to_indices += row_start;
    for_each_sorted(
        [&](u32 rank, Bits bits, u32 index) { to[rank] = bits, to_indices[rank] = index; });
    return;
  }
  const u32 last = layout.k - 1;
  for_each_sorted([&](u32 rank, Bits bits, u32 index) {
    if (rank <= last) write_result(&row, rank, bits, index);
  });
  write_missing(&row, row_length(&row, layout.n) + tile.number * THREADS + thread_id(), layout.k,
                pass.tiles * THREADS);
}
