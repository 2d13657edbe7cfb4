// One block's sort of the items in its registers, SLOTS for each of its THREADS. It is a
// distribution sort: a coarse histogram estimates each item's rank, a counting sort by that
// estimate leaves about one item in each bin, and an item is compared only with those in its own.
// The work is the same for keys of any width, and about that of two passes of a radix sort.
#pragma once

#include "ops/topk/solvers/warp/sort/params.h"
#include "ops/topk/solvers/warp/team.cuh"

constexpr u32 kCapacity = THREADS * SLOTS;
constexpr u32 kCoarseBins = SORT_COARSE_BINS(THREADS);
constexpr u32 kSplitters = SORT_SPLITTERS(THREADS);

// An item is compared with so many without a test of where its bin ends.
constexpr u32 kCompared = 4;

struct SortMemory {
  alignas(16) Item list[kCapacity + kCompared];
  alignas(16) u16 fine[kCapacity + 8];  // Counts, and then starts; one more gives the last's end.
  alignas(16) u32 coarse[kCoarseBins];  // Counts, and then each with its start above it.
  Item edges[kSplitters + 2];
  BlockRange<Item> range;
  BlockScan scan;
  u32 first_rank;  // Of the list's first item.
};
static_assert(sizeof(SortMemory) <= SORT_SHARED_BYTES(THREADS, SLOTS, sizeof(Item)));

// The first `count` of the block's slots hold items, each as a T from which make(T, place) gives
// it. Threads take turns at the places.
template <class T, class Make>
struct HeldItems {
  // Within a group of slots nothing branches, so that their waits for shared memory overlap.
  static constexpr u32 kGroup = 4;

  T held[SLOTS];
  u32 count;
  Make make;

  static __device__ u32 place_of(u32 slot) { return slot * THREADS + thread_id(); }
  __device__ __forceinline__ Item item(u32 slot) const { return make(held[slot], place_of(slot)); }

  // Calls visit(slot, whether it holds an item). An empty slot holds a copy of the last T.
  template <class Visit>
  __device__ __forceinline__ void for_each_slot(Visit visit) const {
    const i32 left = afresh(count - thread_id());
    WS_UNROLL for (u32 first = 0; first < SLOTS; first += kGroup) {
      if (first * THREADS >= count) break;
      WS_UNROLL for (u32 i = first; i < first + kGroup; ++i)
          visit(i, static_cast<i32>(i * THREADS) < left);
    }
  }

  // All reads are under way before the first is used.
  template <class Read>
  __device__ __forceinline__ void load(Read read) {
    for_each_slot([&](u32 i, bool /*exists*/) { held[i] = read(min(place_of(i), count - 1)); });
  }

  __device__ __forceinline__ Range<T> range() const {
    auto range = Range<T>::empty();
    for_each_slot([&](u32 i, bool /*exists*/) { range.include(held[i]); });
    return range;
  }
};

// How far below the top of a range an item lies, as a fraction in 32 bits, of which the range's
// bottom has at least a half.
struct EvenDepth {
  Item high;
  u32 shift;

  __device__ explicit EvenDepth(Range<Item> range)
      : high(range.high), shift(ITEM_BITS - bit_width<Item>((range.high - range.low) | 1)) {}
  __device__ u32 operator()(Item item) const {
    return ((high - item) << shift) >> (ITEM_BITS - 32);
  }
};

// The same for items that are bunched, as ties are: each gap between some of the items themselves
// gets an equal share.
struct SampledDepth {
  const Item* edges;

  template <class Held>
  __device__ __forceinline__ SampledDepth(const Held& held, Range<Item> range, SortMemory& memory)
      : edges(memory.edges) {
    held.for_each_slot(
        [&](u32 i, bool /*exists*/) { memory.list[Held::place_of(i)] = held.item(i); });
    block_barrier();
    const u32 own = afresh(thread_id());
    const Item splitter =
        memory.list[sorting::sample_place(own, held.count) / kSplitters % held.count];
    block_barrier();
    if (own < kSplitters) memory.list[own] = splitter;
    block_barrier();
    if (own < kSplitters) {
      u32 rank = 0;
#pragma unroll 4
      for (u32 i = 0; i < kSplitters; ++i) {
        rank += i < own ? memory.list[i] >= splitter : memory.list[i] > splitter;
      }
      memory.edges[1 + rank] = splitter;
    }
    if (own == 0) memory.edges[0] = range.high, memory.edges[kSplitters + 1] = range.low;
    block_barrier();
  }

  __device__ u32 operator()(Item item) const {
    u32 gap = 0;
    WS_UNROLL for (u32 step = (kSplitters + 1) / 2; step > 0; step /= 2) {
      if (edges[gap + step] > item) gap += step;
    }
    const u32 within = EvenDepth({edges[gap + 1], edges[gap]})(item);
    return (u64{gap} << 32 | within) / (kSplitters + 1);
  }
};

// The steps of a sort that is to find the ranks from `wanted.low` up to `wanted.high`.
class BlockSort {
 public:
  __device__ BlockSort(SortMemory& memory, Range<u32> wanted) : memory_(memory), wanted_(wanted) {}

  // Calls emit(rank, item) once for each wanted rank. There is at least one, and `range` covers
  // this thread's items. A barrier must come between two sorts.
  template <class Held, class Emit>
  __device__ __forceinline__ void run(const Held& held, Range<Item> range, Emit emit) {
    clear();
    memory_.range.offer(range);
    block_barrier();
    range = memory_.range.offered();
    if (sort_by<true>(held, EvenDepth(range), emit)) [[likely]]
      return;
    clear();
    sort_by<false>(held, SampledDepth(held, range, memory_), emit);
  }

 private:
  static constexpr u32 kOwnCoarse = kCoarseBins / THREADS;
  // Comparing each of this many items with each costs about what the sampled depth does.
  static constexpr u32 kCrowd = 32 + kCapacity / kSplitters;

  template <u32 kWords>
  struct alignas(kWords >= 4 ? 16 : 4 * kWords) Words {
    u32 words[kWords];
  };
  using OwnCoarse = Words<kOwnCoarse>;
  using OwnFine = Words<SLOTS / 2>;  // Two bins in each word.

  __device__ OwnCoarse& own_coarse() const {
    return reinterpret_cast<OwnCoarse*>(memory_.coarse)[thread_id()];
  }
  __device__ OwnFine& own_fine() const {
    return reinterpret_cast<OwnFine*>(memory_.fine)[thread_id()];
  }
  __device__ void clear() const { own_coarse() = {}, own_fine() = {}; }

  static __device__ u32 coarse_bin(u32 depth) { return depth / ((u64{1} << 32) / kCoarseBins); }

  // A coarse bin's items are taken to be evenly spread over it.
  static __device__ u32 fine_bin(u32 depth, u32 coarse_entry) {
    return (coarse_entry >> 16) + multiply_high(depth * kCoarseBins, coarse_entry & 0xFFFF);
  }

  // Bins with no wanted rank become 0.
  __device__ __forceinline__ void sum_coarse() const {
    OwnCoarse own = own_coarse();
    u32 total = 0;
    WS_UNROLL for (const u32 count : own.words) total += count;
    u32 start = memory_.scan.running_sum(total) - total;
    WS_UNROLL for (u32& entry : own.words) {
      const u32 end = start + entry;
      if (wanted_.low - start < entry) memory_.first_rank = start;
      entry = start < wanted_.high && end > wanted_.low ? start << 16 | entry : 0;
      start = end;
    }
    own_coarse() = own;
  }

  // Returns the largest of this thread's bins.
  __device__ __forceinline__ u32 sum_fine() const {
    OwnFine own = own_fine();
    u32 pairs = 0, largest = 0;
    WS_UNROLL for (const u32 word : own.words) {
      pairs += word;
      largest = max(largest, max(word & 0xFFFF, word >> 16));
    }
    const u32 total = (pairs + (pairs >> 16)) & 0xFFFF;
    u32 start = memory_.scan.running_sum(total) - total;
    WS_UNROLL for (u32& word : own.words) {
      const u32 sums = word * 0x10001;
      word = start * 0x10001 + (word << 16);
      start += sums >> 16;
    }
    own_fine() = own;
    if (afresh(thread_id()) == THREADS - 1) {
      memory_.fine[kCapacity] = start;
      WS_UNROLL for (u32 i = 0; i < kCompared; ++i) memory_.list[start + i] = LOWEST_ITEM;
    }
    return largest;
  }

  // If it may give up, it does so when a bin is crowded, before it has emitted anything.
  template <bool kMayGiveUp, class Held, class Depth, class Emit>
  __device__ __forceinline__ bool sort_by(const Held& held, Depth depth_of, Emit emit) const {
    u32 spots[SLOTS];  // Each item's depth, and then its fine bin above its place in that.
    held.for_each_slot([&](u32 i, bool exists) {
      spots[i] = depth_of(held.item(i));
      if (exists) atomicAdd(&memory_.coarse[coarse_bin(spots[i])], 1);
    });
    block_barrier();
    sum_coarse();
    block_barrier();

    u32 kept = 0;
    held.for_each_slot([&](u32 i, bool exists) {
      const u32 entry = memory_.coarse[coarse_bin(spots[i])];
      const u32 bin = fine_bin(spots[i], entry), shift = bin % 2 * 16;
      const bool is_kept = exists && entry != 0;
      const u32 pair =
          add_shared_if(is_kept, reinterpret_cast<u32*>(memory_.fine) + bin / 2, 1u << shift);
      spots[i] = __byte_perm(pair >> shift, bin, 0x5410);
      kept |= is_kept ? 1u << i : 0;
    });
    block_barrier();
    const u32 largest = sum_fine();
    if (block_any(kMayGiveUp && largest > kCrowd)) return false;

    held.for_each_slot([&](u32 i, bool /*exists*/) {
      const u32 place = memory_.fine[spots[i] >> 16] + (spots[i] & 0xFFFF);
      if (kept >> i & 1) memory_.list[place] = held.item(i);
    });
    block_barrier();
    rank_list(depth_of, emit);
    return true;
  }

  // In the list's order, so that neighbouring threads read and write neighbouring places. Items
  // past the end of a bin are lower than all in it, and so do no harm.
  template <class Depth, class Emit>
  __device__ __forceinline__ void rank_list(Depth depth_of, Emit emit) const {
    constexpr u32 kAtOnce = 2;
    const Item* list = memory_.list;
    const u32 listed = memory_.fine[kCapacity], first_rank = memory_.first_rank;
    const auto count_above = [&](Item item, u32 start) {
      u32 count = 0;
      WS_UNROLL for (u32 i = 0; i < kCompared; ++i) count += list[start + i] > item;
      return count;
    };
#pragma unroll 1
    for (u32 first = thread_id(); first < listed; first += kAtOnce * THREADS) {
      Item items[kAtOnce];
      u32 starts[kAtOnce], ends[kAtOnce], ranks[kAtOnce];
      WS_UNROLL for (u32 i = 0; i < kAtOnce; ++i) {
        items[i] = list[min(first + i * THREADS, listed - 1)];
        const u32 depth = depth_of(items[i]),
                  bin = fine_bin(depth, memory_.coarse[coarse_bin(depth)]);
        starts[i] = memory_.fine[bin], ends[i] = memory_.fine[bin + 1];
        ranks[i] = first_rank + starts[i] + count_above(items[i], starts[i]);
      }
      WS_UNROLL for (u32 i = 0; i < kAtOnce; ++i) {
#pragma unroll 1
        for (u32 start = starts[i] + kCompared; start < ends[i]; start += kCompared) {
          ranks[i] += count_above(items[i], start);
        }
        if (first + i * THREADS < listed && ranks[i] - wanted_.low < wanted_.high - wanted_.low) {
          emit(ranks[i], items[i]);
        }
      }
    }
  }

  SortMemory& memory_;
  Range<u32> wanted_;
};
