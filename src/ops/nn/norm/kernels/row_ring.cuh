// A thread's vectors on their way from global memory: STAGES tiles of HELD each, in shared memory
// that no other thread touches. They stay there for all passes, and take no registers between.
#pragma once

#include "kernel/nvidia/async_copy.cuh"
#include "kernel/nvidia/shared.cuh"
#include "ops/nn/norm/kernels/operands.h"

template <bool kIsFp32>
struct RowRing {
  static constexpr int kElementBytes = kIsFp32 ? 4 : 2, kBytes = VECTOR * kElementBytes;
  static constexpr int kSlotBytes = kBytes < 4 ? 4 : kBytes;
  static constexpr int kSize = STAGES * HELD * kLayerThreads * kSlotBytes;

  __device__ RowRing(u32 start, const u8* tensor)
      : own_(start + thread_id() * kSlotBytes), tensor_(tensor) {}

  // The first `count` vectors from `first` on.
  __device__ void fetch(u32 stage, Offset first, Offset step, u32 count) const {
    u32 narrow[HELD];
    WS_UNROLL for (u32 k = 0; k < HELD; ++k) {
      const u8* from =
          tensor_ + static_cast<i64>(first + static_cast<Offset>(k) * step) * kElementBytes;
      if constexpr (kBytes >= 4) {
        if (k < count) copy_async<kSlotBytes>(slot(stage, k), from);
      } else {
        narrow[k] = k < count ? *reinterpret_cast<const u16*>(from) : 0;
      }
    }
    // cp.async has no 2-byte form.
    WS_UNROLL for (u32 k = 0; kBytes < 4 && k < HELD; ++k) store_shared(slot(stage, k), narrow[k]);
  }

  __device__ Vector read(u32 stage, u32 k) const {
    u32 words[kSlotBytes / 4];
    load_shared(words, slot(stage, k));
    Vector vector;
    WS_UNROLL for (int i = 0; i < kSlotBytes / 4; ++i) vector.words[i] = bits_float(words[i]);
    return vector;
  }

 private:
  __device__ u32 slot(u32 stage, u32 k) const {
    return own_ + (stage * HELD + k) * (kLayerThreads * kSlotBytes);
  }

  u32 own_;
  const u8* tensor_;
};
