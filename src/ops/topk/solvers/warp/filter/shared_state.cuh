// What a block of a filter keeps in shared memory.
#pragma once

#include "ops/topk/solvers/warp/filter/params.h"
#include "ops/topk/solvers/warp/team.cuh"

constexpr u32 kBins = FILTER_BINS(THREADS);

// Counters, of which each thread sums kOwn neighbours.
struct Histogram {
  static constexpr u32 kOwn = kBins / THREADS;
  struct alignas(16) Own {
    u32 counts[kOwn];
  };
  struct Bin {
    u32 number, start, end;  // It has the things from `start` up to `end`.
  };

  // One thread's bins, and the sums of all that come before and up to their end.
  struct Part {
    Own own;
    u32 start, end;

    // Tells `found` which bin has thing number `place`, if one of these does.
    __device__ __forceinline__ void find(u32 place, Bin& found) const {
      if (place - start >= end - start) return;
      Bin bin{thread_id() * kOwn, start, start + own.counts[0]};
      WS_UNROLL for (u32 i = 1; i < kOwn; ++i) {
        if (bin.end <= place) bin = {bin.number + 1, bin.end, bin.end + own.counts[i]};
      }
      found = bin;
    }
  };

  alignas(16) u32 bins[kBins];
  BlockScan scan;

  __device__ Own& own() { return reinterpret_cast<Own*>(bins)[thread_id()]; }
  __device__ void clear() { own() = {}; }

  // Has one barrier.
  __device__ __forceinline__ Part sum() {
    const Own mine = own();
    u32 total = 0;
    WS_UNROLL for (const u32 count : mine.counts) total += count;
    const u32 end = scan.running_sum(total);
    return {mine, end - total, end};
  }
};

// A block's shared memory, but for its lists of items.
struct SharedState {
  Histogram histogram;
  Histogram::Bin found[2];
  u32 listed;    // The length of the block's list. If it is past the capacity, items were lost.
  Item floor;    // The list has all the block's items that reach this.
  u32 reaching;  // How many of the team's reach every block's floor.
  Range<Score> seen;
  BlockRange<Score> scores;
};
static_assert(sizeof(SharedState) <= FILTER_COMMON_BYTES(THREADS));
