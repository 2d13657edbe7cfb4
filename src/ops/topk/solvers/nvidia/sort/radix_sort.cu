// A stable radix sort of long rows, the lowest digit first. A block takes one chunk of a row. Each
// digit costs three launches, so that no block waits for another: they count each chunk's digits,
// sum the counts, and move the elements. Between passes, elements and indices lie in the workspace.
// Example options: -DELEMENT=bf16 -DLARGEST=0 -DITEM_BITS=64
#include "ops/topk/solvers/nvidia/sort/params.h"

#define THREADS RADIX_SORT_DIGITS
#include "ops/topk/solvers/nvidia/team.cuh"
#include "ops/topk/solvers/row.h"

constexpr u32 kDigits = RADIX_SORT_DIGITS, kDigitBits = log2_of(kDigits);
constexpr u32 kSlots = RADIX_SORT_SLOTS(sizeof(Bits)), kTile = THREADS * kSlots;

#define RADIX_SORT_PARAMETERS TOPK_PARAMETERS, const sorting::RadixPass pass, u32 *counts

// The best elements have the lowest digits.
WS_FUNCTION u32 digit_of(Bits bits, u32 shift) {
  return static_cast<u32>(~key_of(bits) >> shift) % kDigits;
}

// A block's part of its row, as the pass finds it.
struct Chunk {
  u64 row_number;
  u32 number;
  i64 first;
  u32 length;
  const Bits* elements;
  i64 step;

  __device__ Chunk(const Row& row, i64 n, const sorting::RadixPass& pass, const Bits* from)
      : row_number(block_x() / pass.chunks),
        number(block_x() % pass.chunks),
        first(i64{number} * pass.chunk_length) {
    length = lower<i64>(higher<i64>(row_length(&row, n) - first, 0), pass.chunk_length);
    step = pass.shift == 0 ? row.step.x : 1;
    elements = (pass.shift == 0 ? row.x : from + row_number * n) + first * step;
  }

  // A row's counts lie by digit, and then by chunk. The digits' totals follow.
  __device__ u64 counter(const sorting::RadixPass& pass, u32 chunk) const {
    return (row_number * kDigits + thread_id()) * (pass.chunks + 1) + chunk;
  }
};

WS_KERNEL(THREADS, 8) topk_count_chunks(RADIX_SORT_PARAMETERS, const Bits* from) {
  WS_SHARED_ARRAY u32 bins[kDigits];
  const Row row = ROW_OF_KERNEL(block_x() / pass.chunks);
  bins[thread_id()] = 0;
  wait_for_earlier_kernels();
  let_later_kernels_start();
  const Chunk chunk(row, layout.n, pass, from);
  block_barrier();
  const auto count = [&](Bits bits) { atomicAdd(&bins[digit_of(bits, pass.shift)], 1); };

  constexpr u32 kVector = 16 / sizeof(Bits);
  struct alignas(16) Vector {
    Bits elements[kVector];
  };
  const u32 gap = -static_cast<u32>(reinterpret_cast<u64>(chunk.elements)) % 16 / sizeof(Bits);
  const u32 head = min(gap, chunk.length),
            vectors = chunk.step == 1 ? (chunk.length - head) / kVector : 0;
#pragma unroll 4
  for (u32 i = thread_id(); i < vectors; i += THREADS) {
    const Vector vector = reinterpret_cast<const Vector*>(chunk.elements + head)[i];
    WS_UNROLL for (const Bits bits : vector.elements) count(bits);
  }
#pragma unroll 4
  for (u32 i = thread_id(); i < chunk.length - vectors * kVector; i += THREADS) {
    count(chunk.elements[(i < head ? i : i + vectors * kVector) * chunk.step]);
  }
  block_barrier();
  counts[chunk.counter(pass, chunk.number)] = bins[thread_id()];
}

// A warp turns one digit's counts into the sums before each chunk, and their total.
WS_KERNEL(THREADS, 8) topk_sum_counts(RADIX_SORT_PARAMETERS) {
  u32* own = counts + (u64{block_x()} * kWarps + warp_id()) * (pass.chunks + 1);
  wait_for_earlier_kernels();
  let_later_kernels_start();
  constexpr u32 kAtOnce = 8;
  u32 sum = 0;
  for (u32 first = lane_id(); first - lane_id() < pass.chunks; first += kAtOnce * kWarpSize) {
    u32 held[kAtOnce];
    WS_UNROLL for (u32 i = 0; i < kAtOnce; ++i) {
      held[i] = first + i * kWarpSize < pass.chunks ? own[first + i * kWarpSize] : 0;
    }
    WS_UNROLL for (u32 i = 0; i < kAtOnce; ++i) {
      const u32 end = sum + warp_running_sum(held[i]);
      if (first + i * kWarpSize < pass.chunks) own[first + i * kWarpSize] = end - held[i];
      sum = from_lane(end, kWarpSize - 1);
    }
  }
  if (lane_id() == 0) own[pass.chunks] = sum;
}

struct TileMemory {
  u32 indices[kTile];
  Bits elements[kTile];
  u16 warp_counts[kWarps][kDigits];  // And then each warp's start for the digit, within the tile.
  u32 shifts[kDigits];               // From a place in the tile to one in the row.
  BlockScan scan;
};

// Leaves up to a tile of the chunk, from `start` on, in shared memory in the order of its digits.
// `next` is where this thread's digit goes on in the row.
template <bool kIsFull>
WS_FUNCTION void sort_tile(const Chunk& chunk, u32 start, u32 shift, const u32* indices, u32& next,
                           TileMemory& memory) {
  const u32 own = start + warp_id() * kWarpSize * kSlots + lane_id();
  const auto exists = [&](u32 i) { return kIsFull || own + i * kWarpSize < chunk.length; };
  Bits elements[kSlots];
  const Bits* from = chunk.elements + own * chunk.step;
  WS_UNROLL for (u32 i = 0; i < kSlots; ++i) elements[i] =
      exists(i) ? from[i * kWarpSize * chunk.step] : 0;

  u16* counts = memory.warp_counts[warp_id()];
  static_assert(sizeof(memory.warp_counts) == THREADS * sizeof(uint4));
  reinterpret_cast<uint4*>(counts)[lane_id()] = {};
  u32 spots[kSlots];  // A digit above the element's place among its warp's with that digit.
  WS_UNROLL for (u32 i = 0; i < kSlots; ++i) {
    // Absent elements come last of all.
    const u32 digit = exists(i) ? digit_of(elements[i], shift) : kDigits - 1;
    const LaneMask peers = lanes_with_same<kDigitBits>(digit);
    warp_barrier();
    const u32 place = counts[digit] + votes_before(peers);
    warp_barrier();
    if (is_last_of(peers)) counts[digit] = place + 1;
    spots[i] = digit << 16 | place;
  }
  block_barrier();

  u32 total = 0;
  WS_UNROLL for (u32 warp = 0; warp < kWarps; ++warp) total +=
      memory.warp_counts[warp][thread_id()];
  u32 place = memory.scan.running_sum(total) - total;
  memory.shifts[thread_id()] = next - place;
  next += total;
  WS_UNROLL for (u32 warp = 0; warp < kWarps; ++warp) {
    const u32 count = memory.warp_counts[warp][thread_id()];
    memory.warp_counts[warp][thread_id()] = place;
    place += count;
  }
  u32 own_indices[kSlots];
  WS_UNROLL for (u32 i = 0; i < kSlots; ++i) {
    const u32 at = own + i * kWarpSize;
    own_indices[i] = shift > 0 && exists(i) ? indices[at] : static_cast<u32>(chunk.first) + at;
  }
  block_barrier();

  WS_UNROLL for (u32 i = 0; i < kSlots; ++i) {
    const u32 to = counts[spots[i] >> 16] + (spots[i] & 0xFFFF);
    memory.elements[to] = elements[i];
    memory.indices[to] = own_indices[i];
  }
  block_barrier();
}

WS_KERNEL(THREADS, 3)
topk_move_chunks(RADIX_SORT_PARAMETERS, const Bits* from, const u32* from_indices, Bits* to,
                 u32* to_indices) {
  WS_SHARED_ARRAY TileMemory memory;
  const Row row = ROW_OF_KERNEL(block_x() / pass.chunks);
  wait_for_earlier_kernels();
  let_later_kernels_start();
  const Chunk chunk(row, layout.n, pass, from);
  const bool is_last = pass.shift + kDigitBits == KEY_BITS;
  if (is_last) {
    write_missing(&row, row_length(&row, layout.n) + chunk.number * THREADS + thread_id(), layout.k,
                  pass.chunks * THREADS);
  }
  const u32 total = counts[chunk.counter(pass, pass.chunks)];
  u32 next = counts[chunk.counter(pass, chunk.number)] + memory.scan.running_sum(total) - total;
  const u64 row_start = chunk.row_number * layout.n;
  from_indices += row_start + chunk.first, to += row_start, to_indices += row_start;

#pragma unroll 1
  for (u32 start = 0; start < chunk.length; start += kTile) {
    const u32 count = min(chunk.length - start, kTile);
    if (count == kTile && chunk.step == 1) [[likely]] {
      Chunk dense = chunk;
      dense.step = 1;
      sort_tile<true>(dense, start, pass.shift, from_indices, next, memory);
    } else {
      sort_tile<false>(chunk, start, pass.shift, from_indices, next, memory);
    }
    const auto for_each_sorted = [&](auto write) {
#pragma unroll 4
      for (u32 place = thread_id(); place < count; place += THREADS) {
        const Bits bits = memory.elements[place];
        write(memory.shifts[digit_of(bits, pass.shift)] + place, bits, memory.indices[place]);
      }
    };
    if (is_last) {
      for_each_sorted([&](u32 rank, Bits bits, u32 index) {
        if (rank < layout.k) write_result(&row, rank, bits, index);
      });
    } else {
      for_each_sorted(
          [&](u32 rank, Bits bits, u32 index) { to[rank] = bits, to_indices[rank] = index; });
    }
  }
}
