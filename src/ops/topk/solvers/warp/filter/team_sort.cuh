// The k best of a pool, in order. Each block of the team finds a share of the result, and
// emit(rank, item) is called once for each rank.
#pragma once

#include "ops/topk/solvers/warp/count_rank.cuh"
#include "ops/topk/solvers/warp/filter/candidates.cuh"

// Ranks the items at `places` of a list by counting, with as many lanes to each as the block can
// spare. It needs no barrier, which makes it the quickest way for a short list.
template <class Emit>
WS_FUNCTION void sort_by_counting(const Item* list, u32 count, Range<u32> places, Emit emit) {
  const i32 spare_bits = bit_width(THREADS - 1u) - bit_width(places.high - places.low - 1);
  const u32 spread = min(max(spare_bits, 0), kWarpSizeLog2);
  const u32 lanes = 1u << spread;
#pragma unroll 1
  for (u32 first = places.low + (warp_id() * kWarpSize >> spread); first < places.high;
       first += THREADS >> spread) {
    const u32 place = first + (lane_id() >> spread);
    const Item item = list[min(place, places.high - 1)];
    const u32 rank = count_rank(item, list, count, lanes);
    if (place < places.high && (lane_id() & (lanes - 1)) == 0) emit(rank, item);
  }
}

// Buckets of equal width, the highest first, for items that are spread over their range.
struct EvenBuckets {
  Item high;
  u32 shift, scale;

  // The range holds two items or more.
  __device__ explicit EvenBuckets(Range<Item> range)
      : high(range.high), shift(ITEM_BITS - bit_width<Item>(range.high - range.low)) {
    scale = __fdividef((kBins - 1) * 0x1p32f, depth(range.low));
  }
  __device__ u32 depth(Item item) const { return ((high - item) << shift) >> (ITEM_BITS - 32); }
  __device__ u32 operator()(Item item) const { return multiply_high(depth(item), scale); }
};

// Buckets between some of the items themselves, for items that are bunched, as ties are.
struct SampledBuckets {
  static constexpr u32 kSplitters = FILTER_BUCKET_LIMIT - 1;
  const Item* splitters;

  // The pool has more than kSplitters items. `room` and `scratch` each hold that many.
  __device__ SampledBuckets(const Pool& pool, Item* room, Item* scratch) : splitters(room) {
    for (u32 i = thread_id(); i < kSplitters; i += THREADS) {
      scratch[i] = pool.items[i * pool.count / kSplitters];
    }
    block_barrier();
    sort_by_counting(scratch, kSplitters, {0, kSplitters},
                     [&](u32 rank, Item item) { room[rank] = item; });
    block_barrier();
  }
  __device__ u32 operator()(Item item) const {
    u32 bucket = 0;
    WS_UNROLL for (u32 step = (kSplitters + 1) / 2; step > 0; step /= 2) {
      if (splitters[bucket + step - 1] > item) bucket += step;
    }
    return bucket;
  }
};

// A counting sort into buckets, after which an item is compared only with those in its own. That is
// a tenth of a sorting network's work. The block takes the buckets that start in `share`. Returns
// false, with the histogram clear again, if any that matters is crowded.
template <class Buckets, class Emit>
WS_FUNCTION bool sort_by_buckets(const Pool& pool, const Buckets& bucket_of, u32 k,
                                 Range<u32> share, Item* scratch, SharedState& shared, Emit emit) {
  const auto for_each_item = [&](auto visit) {
#pragma unroll 2
    for (u32 i = thread_id(); i < pool.count; i += THREADS) {
      if (const Item item = pool.items[i]; item >= pool.floor) visit(item);
    }
    block_barrier();
  };
  u32* bins = shared.histogram.bins;
  for_each_item([&](Item item) { atomicAdd(&bins[bucket_of(item)], 1); });

  Histogram::Part part = shared.histogram.sum();
  if (BLOCKS > 1 && share.low > 0) part.find(share.low - 1, shared.found[0]);
  part.find(share.high - 1, shared.found[1]);
  // A bin now holds its bucket's start, and in the low half the place of its next item.
  u32 start = part.start, largest = 0;
  WS_UNROLL for (u32& count : part.own.counts) {
    largest = max(largest, count);
    start += count;
    count = (start - count) * 0x10001;
  }
  shared.histogram.own() = part.own;
  if (block_any(part.start < k && largest > FILTER_BUCKET_LIMIT)) [[unlikely]] {
    shared.histogram.clear();
    return false;
  }
  const u32 begin = share.low > 0 ? shared.found[0].end : 0, size = shared.found[1].end - begin;

  for_each_item([&](Item item) {
    const u32 place = (atomicAdd(&bins[bucket_of(item)], 1) & 0xFFFF) - begin;
    if (place < size) scratch[place] = item;
  });

#pragma unroll 1
  for (u32 i = thread_id(); i < size; i += THREADS) {
    const Item item = scratch[i];
    const u32 bucket = bins[bucket_of(item)];
    u32 rank = bucket >> 16;
    const u32 end = (bucket & 0xFFFF) - begin;
#pragma unroll 1
    for (u32 other = rank - begin; other < end; other += 2) {
      rank += scratch[other] > item;
      rank += other + 1 < end && scratch[other + 1] > item;
    }
    if (rank < k) emit(rank, item);
  }
  return true;
}

// Sorts in place, highest first, in the same time on any data. Every exchange is in one direction,
// so places past the end can be left out.
WS_FUNCTION void bitonic_sort(Item* list, u32 count) {
  for (u32 half = 1; half < count; half *= 2) {
    for (u32 distance = half; distance > 0; distance /= 2) {
      const u32 flip = distance == half ? 2 * half - 1 : distance;
#pragma unroll 1
      for (u32 pair = thread_id();; pair += THREADS) {
        const u32 early = 2 * pair - (pair & (distance - 1));
        if (early >= count) break;
        if ((early ^ flip) >= count) continue;
        const Item a = list[early], b = list[early ^ flip];
        if (b > a) list[early] = b, list[early ^ flip] = a;
      }
      block_barrier();
    }
  }
}

// This block's part of `count` things. It is rounded up, so that none ends at 0.
template <u32 kSharers>
WS_FUNCTION Range<u32> share_of(u32 count) {
  const u32 scaled = count * (team_rank() % kSharers) + kSharers - 1;
  return {scaled / kSharers, (scaled + count) / kSharers};
}

// The histogram is clear, and the range of the pool's scores is on offer. `scratch` has room for
// FILTER_SCRATCH_EXTRA items beside the block's share of k. With one sharer, every block finds
// the whole result.
template <u32 kSharers = BLOCKS, class Emit>
WS_FUNCTION void team_sort(const Pool& pool, u32 k, u32 index_bits, Item* scratch,
                           SharedState& shared, Emit emit) {
  constexpr u32 kMostComparisons = 48;  // For each thread.
  if (pool.count * pool.count <= kMostComparisons * THREADS * kSharers || pool.reaching == 1) {
    sort_by_counting(pool.items, pool.count, share_of<kSharers>(pool.count),
                     [&](u32 rank, Item item) {
                       if (rank < k) emit(rank, item);
                     });
    return;
  }
  const Range<Score> scores = shared.scores.offered();
  const EvenBuckets even({higher(pool.floor, lowest_item_scoring(scores.low, index_bits)),
                          item_of(scores.high, 0, index_bits)});
  const Range<u32> share = share_of<kSharers>(k);
  if (sort_by_buckets(pool, even, k, share, scratch, shared, emit)) [[likely]]
    return;

  const SampledBuckets sampled(pool, scratch, scratch + FILTER_BUCKET_LIMIT);
  if (sort_by_buckets(pool, sampled, k, share, scratch + FILTER_BUCKET_LIMIT, shared, emit)) return;

  bitonic_sort(pool.items, pool.count);
#pragma unroll 1
  for (u32 rank = share.low + thread_id(); rank < share.high; rank += THREADS) {
    emit(rank, pool.items[rank]);
  }
}
