// An unsorted top-k or a k-th value of rows that the registers of a block or a cluster can hold: a
// radix select, and then a compaction that keeps the order of the indices. Each thread has SLOTS
// neighbours.
// With -DLOADS_AHEAD=1 a ragged row is read whole, while its length is on its way.
// Example options: -DELEMENT=bf16 -DLARGEST=1 -DITEM_BITS=32 -DTHREADS=256 -DSLOTS=32 -DVECTOR=8
// -DLENGTH_BITS=32 -DLOADS_AHEAD=1 -DBLOCKS=4
//
// Example options: -DELEMENT=fp64 -DLARGEST=0 -DITEM_BITS=128 -DTHREADS=64 -DSLOTS=8 -DVECTOR=1
// -DWINDOWED=1 -DLOADS_AHEAD=0
#include "ops/topk/solvers/row.h"
#include "ops/topk/solvers/warp/short_rows/params.h"
#include "ops/topk/solvers/warp/team.cuh"
#include "ops/topk/solvers/warp/tile.cuh"

constexpr u32 kDigits = BLOCK_SELECT_DIGITS, kDigitBits = log2_of(kDigits);
constexpr u32 kPasses = KEY_BITS / kDigitBits;

// A pass's counts. They are so few that each warp searches them itself, which saves two barriers.
struct DigitCounts {
  static constexpr u32 kOwn = kDigits / kWarpSize;
  struct Found {
    u32 digit, place;  // Among those with the digit.
  };

  alignas(16) u32 bins[kDigits + 4];  // As count_in_shared() needs, in whole vectors.

  __device__ __forceinline__ Found find(u32 place) const {
    struct alignas(16) Own {
      u32 counts[kOwn];
    };
    const Own own = reinterpret_cast<const Own*>(bins)[lane_id()];
    u32 total = 0;
    WS_UNROLL for (const u32 count : own.counts) total += count;
    // How far past each bin's start the place lies, above the complement of the bin's digit. That
    // wraps around for later bins, so the least is the answer.
    u32 past = (place + total - warp_running_sum(total)) * kDigits + kDigits - 1 - lane_id() * kOwn;
    u32 least = ~0u;
    WS_UNROLL for (u32 i = 0; i < kOwn; ++i) {
      least = lower(least, past - i);
      past -= own.counts[i] * kDigits;
    }
    least = warp_min(least);
    return {~least % kDigits, least / kDigits};
  }
};

struct SelectMemory {
  DigitCounts counts[kPasses];
#if BLOCKS > 1
  DigitCounts team_counts[kPasses];
  u32 total;  // Of the block's scan.
#endif
};

// Has a barrier, before which each thread has counted its own.
WS_FUNCTION const DigitCounts& counts_of_team(SelectMemory& memory, u32 pass) {
#if BLOCKS > 1
  cluster_barrier_for_shared();
  // Groups of threads take turns at the blocks, each starting from its own.
  constexpr u32 kGroups = THREADS / kDigits;
  static_assert(kGroups >= 1 && BLOCKS % kGroups == 0);
  const u32 digit = thread_id() % kDigits;
  u32 sum = 0;
  WS_UNROLL for (u32 i = 0; i < BLOCKS; i += kGroups) {
    sum += *in_block(&memory.counts[pass].bins[digit],
                     (team_rank() + i + thread_id() / kDigits) % BLOCKS);
  }
  atomicAdd(&memory.team_counts[pass].bins[digit], sum);
  block_barrier();
  return memory.team_counts[pass];
#else
  block_barrier();
  return memory.counts[pass];
#endif
}

// How many cells are above the boundary and how many tie with it.
struct Tally {
  u32 above, ties;

  static __device__ Tally of(u32 word) { return {word & 0xFFFF, word >> 16}; }
};

// Of the team's earlier blocks. It arrives at the cluster's last barrier.
WS_FUNCTION Tally tally_before_block([[maybe_unused]] u32 running_sum,
                                     [[maybe_unused]] SelectMemory& memory) {
#if BLOCKS > 1
  if (thread_id() == THREADS - 1) memory.total = running_sum;
  cluster_barrier_for_shared();
  const Tally one = Tally::of(lane_id() < team_rank() ? *in_block(&memory.total, lane_id()) : 0);
  const Tally all{warp_sum(one.above), warp_sum(one.ties)};
  done_reading_others();
  return all;
#else
  return {0, 0};
#endif
}

WS_FUNCTION Tile<SLOTS> load_cells(const Row& row, u32 first, u32 length) {
  Tile<SLOTS> cells;
  WS_UNROLL for (u32 i = 0; i < SLOTS; i += VECTOR) {
    if (first + i < length) {
      cells.load<VECTOR>(i, row.x + (first + i) * (VECTOR > 1 ? 1 : row.step.x));
    } else {
      cells.set_worst<VECTOR>(i);
    }
  }
  return cells;
}

// The result has every depth below `least`, and the first `wanted` of those from there to `most`.
struct Boundary {
  Key least, most;
  u32 wanted;
};

WS_FUNCTION Boundary find_boundary(const Key (&depths)[SLOTS], bool has_any, u32 k,
                                   SelectMemory& memory) {
  Boundary boundary{0, KEY_MASK, k};
  constexpr u32 kUnrolled = KEY_BITS > 32 ? 1 : kPasses;
#pragma unroll kUnrolled
  for (u32 pass = 0; pass < kPasses; ++pass) {
    const u32 shift = KEY_BITS - kDigitBits * (pass + 1);
    if (has_any) {
      WS_UNROLL for (const Key depth : depths) {
        const Key digit = (depth - boundary.least) >> shift;
        if (kUnrolled > 1 && pass == 0) {
          atomicAdd(&memory.counts[pass].bins[digit], 1);
        } else {
          count_in_shared<kDigits>(memory.counts[pass].bins, digit);
        }
      }
    }
    const DigitCounts& counts = counts_of_team(memory, pass);
    const DigitCounts::Found found = counts.find(boundary.wanted - 1);
    const Key least = boundary.least + (Key{found.digit} << shift);
    boundary = {least, least + ((Key{1} << shift) - 1), found.place + 1};
    // A bin that is taken whole need not be split, unless its last is what is wanted.
    if (KEY_BITS > 16 && counts.bins[found.digit] == (WINDOWED ? 1 : boundary.wanted)) break;
  }
  return boundary;
}

WS_FUNCTION u32 mask_below(const Key (&depths)[SLOTS], Key bound) {
  u32 mask = 0;
  WS_UNROLL for (i32 i = SLOTS - 1; i >= 0; --i) {
    // A narrow difference's sign is shifted in by one instruction.
    mask = KEY_BITS < 32 ? __funnelshift_l(depths[i] - bound, mask, 1)
                         : mask | (depths[i] < bound ? 1u << i : 0);
  }
  return mask;
}

WS_KERNEL(THREADS, THREADS < 64 ? 32 : 1024 / THREADS) topk_block_select(TOPK_PARAMETERS) {
  WS_SHARED_ARRAY SelectMemory memory;
  __shared__ BlockScan scan;
  extern __shared__ u16 chosen[];
  WS_UNROLL for (u32 first = 0; first < sizeof(memory) / 16; first += THREADS) {
    if (first + thread_id() < sizeof(memory) / 16)
      reinterpret_cast<uint4*>(&memory)[first + thread_id()] = make_uint4(0, 0, 0, 0);
  }
  const Row row = ROW_OF_KERNEL(block_x() / BLOCKS);
  const u32 thread = team_rank() * THREADS + thread_id(), first = thread * SLOTS;
  wait_for_earlier_kernels();
  let_later_kernels_start();

  const u32 length = row_length(&row, layout.n), k = min(length, static_cast<u32>(layout.k));
  const bool takes_all = !WINDOWED && k == length;
  const Tile<SLOTS> cells = load_cells(row, first, LOADS_AHEAD ? layout.n : takes_all ? 0 : length);
  block_barrier();
  if (takes_all) {
    write_missing(&row, k + thread, layout.k, kTeamThreads);
    for (u32 i = thread; i < k; i += kTeamThreads) write_result(&row, i, read_bits(&row, i), i);
    return;
  }

  // Cells past the row's end are as deep as any, and lose every tie by their index.
  const bool has_any = first < length;
  Key depths[SLOTS];
  if (has_any) cells.find_depths(depths);
  if (LENGTH_BITS && length - first < SLOTS) {
    WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) depths[i] = first + i < length ? depths[i] : KEY_MASK;
  }
  const Boundary boundary = find_boundary(depths, has_any, k, memory);

  u32 above = 0, ties = 0;
  if (has_any) {
    above = mask_below(depths, boundary.least);
    ties = above ^
           (boundary.most == ~Key{0} ? ~0u >> (32 - SLOTS) : mask_below(depths, boundary.most + 1));
  }
  const u32 own = __popc(ties) << 16 | __popc(above), running_sum = scan.running_sum(own);
  const Tally before = Tally::of(running_sum - own);
  const Tally earlier = tally_before_block(running_sum, memory);
  const u32 wanted = boundary.wanted - min(earlier.ties, boundary.wanted);  // Of this block's ties.
  const u32 room = wanted - min(before.ties, wanted);
  if (room == 0) ties = 0;
  while (__popc(ties) > room) ties ^= 1u << (bit_width(ties) - 1);

  if constexpr (WINDOWED) {
    const u32 index = first + bit_width(ties) - 1;
    if (ties != 0 && __popc(ties) == room)
      write_result(&row, row.first, read_bits(&row, index), index);
  } else {
    // Through shared memory, so that neighbouring threads write neighbouring results.
    u32 mask = above | ties;
    u16* to = chosen + before.above + (wanted - room) + __popc(mask);
    while (mask != 0) {
      const u32 bit = bit_width(mask) - 1;
      mask ^= 1u << bit;
      *--to = thread_id() * SLOTS + bit;
    }
    const Tally total = Tally::of(BLOCKS > 1 ? scan.total() : 0);
    const u32 count = BLOCKS > 1 ? total.above + min(total.ties, wanted) : k;
    const u32 first_rank = earlier.above + (boundary.wanted - wanted);
    block_barrier();
#pragma unroll 4
    for (u32 i = thread_id(); i < count; i += THREADS) {
      const u32 index = team_rank() * THREADS * SLOTS + chosen[i];
      write_result(&row, first_rank + i, read_bits(&row, index), index);
    }
  }
  wait_for_readers();
}
