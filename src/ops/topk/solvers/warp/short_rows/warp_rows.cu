// Top-k of short rows, each in the registers of one warp: it bisects for a threshold that k to
// kCapacity elements reach, and sorts those with a bitonic network. With -DONLY_BEST=1, k is 1, and
// two reductions take the place of both.
// Example options: -DELEMENT=bf16 -DLARGEST=1 -DITEM_BITS=32 -DCELLS=32 -DVECTOR=8 -DSLOTS=4
// Example options: -DELEMENT=int64 -DLARGEST=0 -DITEM_BITS=128 -DCELLS=2 -DVECTOR=1 -DSLOTS=1
// -DONLY_BEST=1
#define SHORT_ROWS 1
#include "ops/topk/solvers/row.h"
#include "ops/topk/solvers/warp/bisect.cuh"
#include "ops/topk/solvers/warp/short_rows/network.cuh"
#include "ops/topk/solvers/warp/short_rows/params.h"
#include "ops/topk/solvers/warp/tile.cuh"

#ifndef ONLY_BEST
#define ONLY_BEST 0
#endif

using Share = Tile<CELLS>;
constexpr u32 kCapacity = kWarpSize * SLOTS;

// Lanes take turns along the row, VECTOR elements at a time.
WS_FUNCTION u32 index_of(u32 cell) {
  return (cell / VECTOR * kWarpSize + lane_id()) * VECTOR + cell % VECTOR;
}

// Returns the mask of the cells that the row has.
WS_FUNCTION u32 load_share(Share& share, const Row& row, u32 n) {
  WS_UNROLL for (int i = 0; i < CELLS; i += VECTOR) {
    if (index_of(i) < n) {
      share.load<VECTOR>(i, row.x + (VECTOR > 1 ? 1 : row.step.x) * index_of(i));
    } else {
      share.set_worst<VECTOR>(i);
    }
  }
  return Share::mask_of_runs_where<VECTOR>([&](u32 run) { return index_of(run * VECTOR) < n; });
}

// Of the cells in `ties`, the earliest in the row, as many as `window` asks for.
WS_FUNCTION u32 earliest(u32 ties, u32 count, u32 n, Window window) {
  const auto before = [&](u32 dropped) {
    return ties & Share::mask_where([&](int i) { return index_of(i) < n - dropped; });
  };
  const Cut<u32> cut = bisect<u32>({0, count}, n, n - window.most, window,
                                   [&](u32 dropped) { return warp_sum(__popc(before(dropped))); });
  return before(cut.threshold);
}

// The mask of at most kCapacity cells among which are the k best.
WS_FUNCTION u32 choose(const Share& share, u32 present, u32 n, u32 k) {
  // The lanes' bests are far cheaper to count than the row, and about as many reach a high
  // threshold.
  const Key best = share.best();
  const Key top = warp_max(best);
  Key guess = warp_min(present != 0 ? best : top);
  if (k < kWarpSize) {
    guess =
        bisect<Key>({guess, kWarpSize}, top, top - (top - guess) / 2, {k, k + (kCapacity - k) / 3},
                    [&](Key key) -> u32 { return warp_count(best >= key); })
            .threshold;
  }

  u32 reaching = present, beyond = 0;
  const Cut<Key> cut = bisect<Key>({WORST_KEY, n}, top, guess, {k, kCapacity}, [&](Key key) {
    const u32 mask = share.passing(Threshold::at_least(key));
    const u32 count = warp_sum(__popc(mask));
    (count >= k ? reaching : beyond) = mask;
    return count;
  });
  if (cut.reaching <= kCapacity) return reaching;
  return beyond | earliest(reaching & ~beyond, cut.reaching - cut.beyond, n,
                           {k - cut.beyond, kCapacity - cut.beyond});
}

WS_FUNCTION Item best_item(const Share& share, u32 present) {
  const Key top = warp_max(share.best());
  u32 first = ~0u;
#pragma unroll 1
  for (u32 ties = share.passing(Threshold::at_least(top)) & present; ties != 0;) {
    const u32 bit = bit_width(ties) - 1;
    ties ^= 1u << bit;
    first = min(first, index_of(Share::cell_at_bit(bit)));
  }
  return make_item(top, warp_min(first), SHORT_ROW_INDEX_BITS);
}

WS_KERNEL(kWarpSize* WARP_ROWS_PER_BLOCK, KEY_BITS == 64 || SLOTS > 4 ? 4 : 8)
topk_warp_rows(TOPK_PARAMETERS) {
  WS_SHARED_ARRAY Item sorted_lists[WARP_ROWS_PER_BLOCK][kCapacity];
  WS_SHARED_ARRAY u32 chosen_lists[WARP_ROWS_PER_BLOCK][kCapacity];
  const u64 number = u64{block_x()} * WARP_ROWS_PER_BLOCK + warp_id();
  if (number >= layout.rows) return;
  const Row row = ROW_OF_KERNEL(number);
  const u32 n = layout.n, k = layout.k;
  wait_for_earlier_kernels();
  let_later_kernels_start();

  Share share;
  u32 mask = load_share(share, row, n);
  if constexpr (ONLY_BEST) {
    const Item best = best_item(share, mask);
    if (lane_id() == 0) write_item(&row, 0, best);
    return;
  }
  if (n > kCapacity) mask = choose(share, mask, n, k);

  // Only indices are listed. The L1 cache gives an element back sooner than registers are indexed.
  u32* chosen = chosen_lists[warp_id()];
  u32 slot = warp_running_sum(__popc(mask));
  const u32 count = from_lane(slot, kWarpSize - 1);
  while (mask != 0) {
    const u32 bit = bit_width(mask) - 1;
    mask ^= 1u << bit;
    chosen[--slot] = index_of(Share::cell_at_bit(bit));
  }
  warp_barrier();

  Item items[SLOTS];
  WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) {
    const u32 place = i * kWarpSize + lane_id();
    items[i] = place < count ? read_item(&row, chosen[place]) : LOWEST_ITEM;
  }
  sort_items<kWarpSize>(items);

  // Neighbouring lanes are to write neighbouring results.
  if constexpr (SLOTS > 1) {
    Item* sorted = sorted_lists[warp_id()];
    WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) sorted[lane_id() * SLOTS + i] = items[i];
    warp_barrier();
    WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) items[i] = sorted[i * kWarpSize + lane_id()];
  }
  WS_UNROLL for (u32 i = 0; i < SLOTS; ++i) {
    if (i * kWarpSize + lane_id() < k) write_item(&row, i * kWarpSize + lane_id(), items[i]);
  }
}
