// Where a thread of rows.cu keeps its HELD vectors of each of STAGES tiles.
#pragma once

#include "ops/nn/norm/kernels/formulas.h"

#if RING

#include "ops/nn/norm/kernels/input_ring.cuh"

struct RowStages : InputRing {
  static __device__ void commit() { commit_copies(); }
  static __device__ void wait_for_oldest() { wait_for_copies<STAGES - 1>(); }
  // Reading the ring again is cheaper than the registers that would keep what a pass unpacked.
  static __device__ void forget_reads() { asm volatile("" ::: "memory"); }
};

#else

// Without asynchronous copies there is one stage, in registers, and other blocks hide its latency.
class RowStages {
 public:
  static_assert(STAGES == 1);

  __device__ void fetch(const Norm& norm, u32 /*stage*/, int k, Offsets at, bool is_there) {
    vectors_[k] = {};
    if (is_there) vectors_[k] = load_inputs(&norm, at, 1, true);
  }
  __device__ Inputs read(u32 /*stage*/, int k) const { return vectors_[k]; }

  static __device__ void commit() {}
  static __device__ void wait_for_oldest() {}
  static __device__ void forget_reads() {}

 private:
  Inputs vectors_[HELD];
};

#endif
