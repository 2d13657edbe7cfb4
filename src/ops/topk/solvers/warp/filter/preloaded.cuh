#pragma once

#include "ops/topk/solvers/warp/segment.cuh"

// The batches that a thread loads before the threshold is known: all HELD of them or, if that is 0
// because the segment is too long for registers, the first.
struct Preloaded {
  static constexpr u32 kBatches = HELD > 0 ? HELD : 1;
  Batch batches[kBatches]{};

  __device__ __forceinline__ explicit Preloaded(const Segment& segment, bool loads = true) {
    if (!loads) return;
    WS_UNROLL for (u32 i = 0; i < kBatches; ++i) batches[i] = segment.load(i * Segment::kStride);
  }

  // What would have been loaded for `part`, with which this one's segment starts.
  __device__ __forceinline__ Preloaded cut_to(const Segment& part) const {
    Preloaded cut = *this;
    WS_UNROLL for (u32 i = 0; i < kBatches * LOADS; ++i) {
      if (part.thread + i * kTeamThreads >= part.vectors)
        cut.batches[i / LOADS].set_worst<kVector>(i % LOADS * kVector);
    }
    return cut;
  }

  __device__ __forceinline__ Score best() const {
    Score best = kWorstScore;
    WS_UNROLL for (const Batch& batch : batches) best = higher(best, batch.best());
    return best;
  }
};
