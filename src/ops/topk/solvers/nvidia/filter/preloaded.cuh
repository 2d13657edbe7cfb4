#pragma once

#include "ops/topk/solvers/nvidia/segment.cuh"

// The batches that a thread loads before the threshold is known: all HELD of them or, if that is 0
// because the segment is too long for registers, the first.
struct Preloaded {
  static constexpr u32 kBatches = HELD > 0 ? HELD : 1;
  Batch batches[kBatches]{};

  __device__ __forceinline__ explicit Preloaded(const Segment& segment, bool loads = true) {
    if (!loads) return;
    WS_UNROLL for (u32 i = 0; i < kBatches; ++i) batches[i] = segment.load(i * Segment::kStride);
  }

  __device__ __forceinline__ Score best() const {
    Score best = kWorstScore;
    WS_UNROLL for (const Batch& batch : batches) best = higher(best, batch.best());
    return best;
  }
};
