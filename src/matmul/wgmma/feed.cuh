#pragma once

#include "matmul/wgmma/block.cuh"

// One thread's TMA loads into the stages of a ring, which lie kBytes apart.
template <int kBytes, bool kInCluster = false>
struct Feed {
  Ring<kInCluster> ring;
  u16 receivers = 0;  // As tma_load() takes them.

  // Exactly one of a stage's loaders announces its bytes.
  __device__ void begin_step(u32 announced_bytes = 0) const {
    ring.wait_until_empty();
    if (announced_bytes != 0) ring.full().arrive_expecting(announced_bytes);
  }
  __device__ void end_step() { ring.advance(); }

  __device__ void box(u32 offset, const TensorMap& map, i32 x, i32 y, i32 z) const {
    tma_load(stage() + offset, map, ring.full(), x, y, z, receivers);
  }
  template <int kSpatial>
  __device__ void im2col(u32 offset, const TensorMap& map, i32 channel, const i32 (&base)[3],
                         i32 image, const i32 (&tap)[3]) const {
    tma_load_im2col<kSpatial>(stage() + offset, map, ring.full(), channel, base, image, tap,
                              receivers);
  }

  __device__ u32 stage() const { return stages_address() + ring.stage * kBytes; }
};
