// The pass of a sample sort that reads x: each block takes a chunk of a row, and appends its items
// to the buckets between the row's edges, in no particular order. It only counts those above the
// first edge, and drops those below the last. A bucket's count goes on past its capacity.
//
// With -DFILTERS=1 most elements are expected to lie outside, so they are tested as they stream by,
// and the rest wait in a list until there are enough to move.
// Example options: -DELEMENT=bf16 -DLARGEST=1 -DITEM_BITS=64 -DTHREADS=256 -DLOADS=4 -DCONTIGUOUS=1
// -DFILTERS=1
//
// Example options: -DELEMENT=fp64 -DLARGEST=0 -DITEM_BITS=128 -DTHREADS=512 -DLOADS=4
// -DCONTIGUOUS=0 -DFILTERS=0
#include "ops/topk/solvers/row.h"
#include "ops/topk/solvers/warp/segment.cuh"
#include "ops/topk/solvers/warp/sort/params.h"

constexpr u32 kSlots = PARTITION_SLOTS(sizeof(Item), FILTERS);
constexpr u32 kTile = THREADS * kSlots;

// A row's edges, highest first, from its ranked sample.
struct Edges {
  sorting::Buckets buckets;
  const Bits* values;
  const i64* numbers;  // Among the samples.
  u32 index_bits;

  __device__ Item operator[](u32 edge) const {
    if (edge >= buckets.count + buckets.has_floor) return LOWEST_ITEM;
    if (edge == 0 && !buckets.has_ceiling) return ~Item{0};
    const u32 rank = sorting::edge_rank(buckets, edge);
    return make_item(key_of(values[rank]), sorting::sample_place(numbers[rank], buckets.spacing),
                     index_bits);
  }
};

// An item's bin is the number of edges above it: 0 is above the ceiling, and 1 the first bucket.
class Scatter {
 public:
  // `memory` has room for a tile of items and of their bins, and three numbers for each bin.
  __device__ Scatter(u8* memory, const Edges& edges, u32* row_counts, Item* row_buckets)
      : list(reinterpret_cast<Item*>(memory)),
        buckets_(edges.buckets),
        levels_(bit_width(buckets_.count + buckets_.has_floor - !buckets_.has_ceiling)),
        tags_(reinterpret_cast<u16*>(list + kTile)),
        tree_(reinterpret_cast<Item*>(tags_ + kTile)),
        counts_(reinterpret_cast<u32*>(tree_ + (1 << levels_))),
        shifts_(counts_ + buckets_.count + 1),
        cursor_(shifts_ + buckets_.count + 1),
        row_counts_(row_counts),
        row_buckets_(row_buckets) {
    // The search tree is in breadth-first order, so that each level is spread over the banks.
#pragma unroll 2
    for (u32 node = 1 + thread_id(); node < 1 << levels_; node += THREADS) {
      const u32 below = levels_ - bit_width(node);
      tree_[node] = edges[((2 * node + 1) << below) - (1 << levels_) - buckets_.has_ceiling];
    }
    clear();
  }

  // Moves `count` items, which read(items) gives to the threads in turn. It may read the list,
  // which is free again at the end. A barrier must come before it.
  template <class Read>
  __device__ __forceinline__ void move(u32 count, Read read) {
    Item items[kSlots];
    u32 spots[kSlots];  // A node of the tree, and then a bin above the item's place in it.
    read(items);
    WS_UNROLL for (u32& node : spots) node = 1;
#pragma unroll 1
    for (u32 level = 0; level < levels_; ++level) {
      WS_UNROLL for (u32 i = 0; i < kSlots; ++i) {
        spots[i] = 2 * spots[i] + (tree_[spots[i]] > items[i]);
      }
    }
    WS_UNROLL for (u32 i = 0; i < kSlots; ++i) {
      const u32 bin = spots[i] - (1 << levels_) + !buckets_.has_ceiling;
      const bool stays = i * THREADS + thread_id() < count && bin <= buckets_.count;
      spots[i] = stays ? bin << 16 | atomicAdd(&counts_[bin], 1) : kDropped;
    }
    block_barrier();
    reserve();
    block_barrier();

    // Through the list, so that neighbouring threads write neighbouring places.
    WS_UNROLL for (u32 i = 0; i < kSlots; ++i) {
      if (spots[i] == kDropped) continue;
      const u32 place = counts_[spots[i] >> 16] + (spots[i] & 0xFFFF);
      list[place] = items[i];
      tags_[place] = spots[i] >> 16;
    }
    const u32 listed = *cursor_;
    block_barrier();
    clear();
#pragma unroll 4
    for (u32 place = thread_id(); place < listed; place += THREADS) {
      const u32 bin = tags_[place], to = shifts_[bin] + place;
      if (bin > 0 && to < buckets_.capacity) {
        row_buckets_[(bin - 1) * buckets_.capacity + to] = list[place];
      }
    }
    block_barrier();
  }

  Item* const list;

 private:
  static constexpr u32 kDropped = ~0u;

  __device__ void clear() {
    for (u32 bin = thread_id(); bin <= buckets_.count; bin += THREADS) counts_[bin] = 0;
    if (thread_id() == 0) *cursor_ = 0;
  }

  // Turns each bin's count into its start in the list, and finds it room in its bucket.
  __device__ __forceinline__ void reserve() {
#pragma unroll 2
    for (u32 bin = thread_id(); bin - lane_id() <= buckets_.count; bin += THREADS) {
      const u32 count = bin <= buckets_.count ? counts_[bin] : 0;
      const u32 in_bucket = count > 0 ? atomicAdd(&row_counts_[bin], count) : 0;
      const u32 end = warp_running_sum(count);
      const u32 first = lane_id() == kWarpSize - 1 ? atomicAdd(cursor_, end) : 0;
      const u32 start = from_lane(first, kWarpSize - 1) + end - count;
      if (count > 0) counts_[bin] = start, shifts_[bin] = in_bucket - start;
    }
  }

  sorting::Buckets buckets_;
  u32 levels_;
  u16* tags_;
  Item* tree_;
  u32 *counts_, *shifts_, *cursor_;
  u32* row_counts_;
  Item* row_buckets_;
};

#if FILTERS

WS_FUNCTION void partition(const Segment& segment, const Edges& edges, Scatter& scatter,
                           u32* row_counts) {
  WS_SHARED_ARRAY u32 listed;
  if (thread_id() == 0) listed = segment.loose;
  Batch batch = segment.load(0);
  if (segment.has_loose()) {
    scatter.list[thread_id()] =
        RawCandidate::of(segment.cell(segment.loose_place()), segment.loose_place());
  }
  const Key floor = item_key(edges[edges.buckets.count], segment.index_bits);
  const Threshold reaching = Threshold::at_least(higher<Key>(floor, WORST_KEY));
  const Threshold beyond =
      Threshold::above(lower<Key>(item_key(edges[0], segment.index_bits), BEST_KEY));
  block_barrier();

  u32 above = 0;
  Batch next = segment.load(Segment::kStride);
#pragma unroll 1
  for (u32 start = 0;; start += Segment::kStride) {
    const bool is_last = start + Segment::kStride >= segment.vectors;
    u32 mask = batch.passing(reaching);
    if (is_last) mask &= segment.before(start, segment.vectors);
    if (WINDOWED) {
      const u32 higher_ones = mask & batch.passing(beyond);
      above += __popc(higher_ones);
      mask ^= higher_ones;
    }
    // What the list has no room for waits until it has been emptied.
    u32 place = mask != 0 ? atomicAdd(&listed, __popc(mask)) : 0;
#pragma unroll 1
    for (bool is_full = true; is_full;) {
      u32 to = place;
      segment.for_each_cell(batch, start, mask, [&](Cell cell, u32 from) {
        if (to < kTile) scatter.list[to] = RawCandidate::of(cell, from);
        ++to;
      });
      if (to <= kTile) mask = 0;
      is_full = block_any(mask != 0);
      if (!is_full && !is_last) break;
      const u32 total = listed;
      scatter.move(min(total, kTile), [&](Item(&items)[kSlots]) {
        WS_UNROLL for (u32 i = 0; i < kSlots; ++i) {
          const u32 from = i * THREADS + thread_id();
          items[i] = from < total ? RawCandidate::item(scatter.list[from], segment) : 0;
        }
      });
      if (thread_id() == 0) listed = total - kTile;
      place -= kTile;
    }
    if (is_last) break;
    batch = next;
    next = segment.load(start + 2 * Segment::kStride);
  }
  above = warp_sum(above);
  if (lane_id() == 0 && above > 0) atomicAdd(row_counts, above);
}

#endif

WS_KERNEL(THREADS, PARTITION_THREADS_PER_SM(FILTERS) / THREADS)
topk_partition(TOPK_PARAMETERS, const sorting::Buckets buckets, u32* counts, Item* items,
               const Bits* sample_values, const i64* sample_numbers, const u32 chunk_length) {
  extern __shared__ __align__(16) u8 memory[];
  const u32 chunks = (static_cast<u32>(layout.n) + chunk_length - 1) / chunk_length;
  const u64 number = block_x() / chunks;
  const u32 first = block_x() % chunks * chunk_length;
  const Row row = ROW_OF_KERNEL(number);
  const Edges edges{buckets, sample_values + number * buckets.ranked,
                    sample_numbers + number * buckets.ranked, row.index_bits};
  u32* row_counts = counts + number * (buckets.count + 1);
  wait_for_earlier_kernels();
  let_later_kernels_start();

  const u32 end = min(static_cast<u32>(row_length(&row, layout.n)), first + chunk_length);
  if (first >= end) return;
  Scatter scatter(memory, edges, row_counts, items + number * buckets.count * buckets.capacity);
#if FILTERS
  partition(Segment(row.x, row.step.x, first, end - first, row.index_bits), edges, scatter,
            row_counts);
#else
  const auto load = [&](u32 start, Bits(&bits)[kSlots]) {
    WS_UNROLL for (u32 i = 0; i < kSlots; ++i) {
      const u32 index = start + i * THREADS + thread_id();
      bits[i] = index < end ? row.x[index * (CONTIGUOUS ? 1 : row.step.x)] : 0;
    }
  };
  Bits bits[kSlots];
  load(first, bits);
  block_barrier();
#pragma unroll 1
  for (u32 start = first; start < end; start += kTile) {
    scatter.move(end - start, [&](Item(&tile)[kSlots]) {
      WS_UNROLL for (u32 i = 0; i < kSlots; ++i) {
        tile[i] = make_item(key_of(bits[i]), start + i * THREADS + thread_id(), row.index_bits);
      }
      load(start + kTile, bits);
    });
  }
#endif
}
