// An unsorted top-k or a k-th value of rows that one block's registers can hold: a radix select,
// and then a compaction that keeps the order of the indices. Each thread has SLOTS neighbours.
// With -DLOADS_AHEAD=1 a ragged row is read whole, while its length is on its way.
// Example options: -DELEMENT=bf16 -DLARGEST=1 -DITEM_BITS=32 -DTHREADS=256 -DSLOTS=32 -DVECTOR=8
// -DLENGTH_BITS=32 -DLOADS_AHEAD=1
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
                                   DigitCounts (&counts)[kPasses]) {
  Boundary boundary{0, KEY_MASK, k};
  constexpr u32 kUnrolled = KEY_BITS > 32 ? 1 : kPasses;
#pragma unroll kUnrolled
  for (u32 pass = 0; pass < kPasses; ++pass) {
    const u32 shift = KEY_BITS - kDigitBits * (pass + 1);
    if (has_any) {
      WS_UNROLL for (const Key depth : depths) {
        const Key digit = (depth - boundary.least) >> shift;
        if (kUnrolled > 1 && pass == 0) {
          atomicAdd(&counts[pass].bins[digit], 1);
        } else {
          count_in_shared<kDigits>(counts[pass].bins, digit);
        }
      }
    }
    block_barrier();
    const DigitCounts::Found found = counts[pass].find(boundary.wanted - 1);
    const Key least = boundary.least + (Key{found.digit} << shift);
    boundary = {least, least + ((Key{1} << shift) - 1), found.place + 1};
    // A bin that is taken whole need not be split, unless its last is what is wanted.
    if (KEY_BITS > 16 && counts[pass].bins[found.digit] == (WINDOWED ? 1 : boundary.wanted)) break;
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
  WS_SHARED_ARRAY DigitCounts counts[kPasses];
  __shared__ BlockScan scan;
  extern __shared__ u16 chosen[];
  WS_UNROLL for (u32 first = 0; first < sizeof(counts) / 16; first += THREADS) {
    if (first + thread_id() < sizeof(counts) / 16)
      reinterpret_cast<uint4*>(counts)[first + thread_id()] = make_uint4(0, 0, 0, 0);
  }
  const Row row = ROW_OF_KERNEL(block_x());
  wait_for_earlier_kernels();
  let_later_kernels_start();

  const u32 first = thread_id() * SLOTS;
  const u32 length = row_length(&row, layout.n), k = min(length, static_cast<u32>(layout.k));
  const bool takes_all = !WINDOWED && k == length;
  const Tile<SLOTS> cells = load_cells(row, first, LOADS_AHEAD ? layout.n : takes_all ? 0 : length);
  block_barrier();
  if (takes_all) {
    write_missing(&row, k + thread_id(), layout.k, THREADS);
    for (u32 i = thread_id(); i < k; i += THREADS) write_result(&row, i, read_bits(&row, i), i);
    return;
  }

  // Cells past the row's end are as deep as any, and lose every tie by their index.
  const bool has_any = first < length;
  Key depths[SLOTS];
  if (has_any) cells.find_depths(depths);
  if (LENGTH_BITS && length - first < SLOTS) {
    WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) depths[i] = first + i < length ? depths[i] : KEY_MASK;
  }
  const Boundary boundary = find_boundary(depths, has_any, k, counts);

  u32 above = 0, reaching = 0;
  if (has_any) {
    above = mask_below(depths, boundary.least);
    reaching =
        boundary.most == ~Key{0} ? ~0u >> (32 - SLOTS) : mask_below(depths, boundary.most + 1);
  }
  u32 ties = reaching ^ above;
  const u32 own = __popc(ties) << 16 | __popc(above);
  const u32 before = scan.running_sum(own) - own;
  const i32 room = boundary.wanted - (before >> 16);
  if (room <= 0) ties = 0;
  while (ties != 0 && static_cast<i32>(__popc(ties)) > room) ties ^= 1u << (bit_width(ties) - 1);
  if (WINDOWED) {
    const u32 index = first + bit_width(ties) - 1;
    if (ties != 0 && static_cast<i32>(__popc(ties)) == room)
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
