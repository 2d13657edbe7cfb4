// A thread's vectors of x and dy on their way from global memory, in stages of HELD each. They lie
// in shared memory that no other thread touches, so they take no registers and need no barrier.
#pragma once

#include "kernel/nvidia/async_copy.cuh"
#include "kernel/nvidia/l2.cuh"
#include "kernel/nvidia/shared.cuh"
#include "ops/nn/norm/kernels/formulas.h"

class InputRing {
 public:
  // Without `is_there`, the vectors are zeros. The copies belong to the thread's next group.
  static __device__ void fetch(const Norm& norm, u32 stage, int k, Offsets at, bool is_there,
                               bool is_last_use = true) {
    X::fetch(slot<X>(stage, k, 0), norm.x, at.of[kFirst], is_there, is_last_use);
    if (BACKWARD)
      Dy::fetch(slot<Dy>(stage, k, X::kStageBytes), norm.dy, at.of[kSecond], is_there, is_last_use);
  }

  static __device__ void prefetch(const Norm& norm, Offsets at) {
    prefetch_sector(X::address(norm.x, at.of[kFirst]));
    if (BACKWARD) prefetch_sector(Dy::address(norm.dy, at.of[kSecond]));
  }

  static __device__ Inputs read(u32 stage, int k) {
    Inputs in{X::read(slot<X>(stage, k, 0))};
    if (BACKWARD) in.dy = Dy::read(slot<Dy>(stage, k, X::kStageBytes));
    return in;
  }

 private:
  template <int kElementBytes>
  struct Tensor {
    static constexpr int kBytes = VECTOR * kElementBytes, kWords = (kBytes + 3) / 4;
    static constexpr int kStageBytes = HELD * kLayerThreads * kWords * 4;

    static __device__ const u8* address(const u8* tensor, Offset at) {
      return tensor + static_cast<i64>(at) * kElementBytes;
    }

    static __device__ void fetch(float* to, const u8* tensor, Offset at, bool is_there,
                                 bool is_last_use) {
      const u8* from = address(tensor, at);
      if constexpr (kBytes == 16 && EVICTS_INPUTS) {
        copy_async_with_policy(shared_address(to), from, is_there,
                               is_last_use ? evict_first() : evict_normally());
      } else if constexpr (kBytes >= 4) {
        copy_async<4 * kWords>(shared_address(to), from, is_there);
      } else {  // cp.async has no 2-byte form.
        *to = bits_float(is_there ? *reinterpret_cast<const u16*>(from) : 0);
      }
    }

    static __device__ Vector read(const float* from) {
      Vector vector;
      load_floats(from, vector.words, kWords);
      return vector;
    }
  };
  using X = Tensor<X_IS_FP32 ? 4 : 2>;
  using Dy = Tensor<Y_IS_FP32 ? 4 : 2>;

  template <class T>
  static __device__ float* slot(u32 stage, int k, int start) {
    // A warp's copies are much slower if they straddle the lines of shared memory.
    extern __shared__ __align__(128) float ring[];
    constexpr int kStageBytes = X::kStageBytes + (BACKWARD ? Dy::kStageBytes : 0);
    return ring + stage * (kStageBytes / 4) + start / 4 +
           (k * kLayerThreads + thread_id()) * T::kWords;
  }
};
