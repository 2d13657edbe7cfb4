// Sums over a set of threads, in a fixed order. All threads call them, and all get the same bits.
#pragma once

#include "kernel/warp.cuh"
#include "ops/nn/norm/kernels/operands.h"

#if CLUSTER
#include "kernel/nvidia/cluster.cuh"
#endif

template <int kCount>
WS_FUNCTION void sum_in_warp(float (&values)[kCount], ThreadSet set) {
  WS_UNROLL for (u32 gap = 1; gap < kWarpSize; gap *= 2) {
    if (gap < set.step || gap >= set.step * set.size) continue;
    WS_UNROLL for (float& value : values) value += from_partner(value, gap);
  }
}

// `scratch` has room for every thread's values.
template <int kCount>
WS_FUNCTION void sum_in_block(float (&values)[kCount], ThreadSet set, float* scratch) {
  sum_in_warp(values, set);
  const u32 step = max(set.step, kWarpSize), end = set.step * set.size;
  if (end <= step) return;
  block_barrier();
  WS_UNROLL for (int i = 0; i < kCount; ++i) {
    scratch[i * kLayerThreads + thread_id()] = values[i];
    values[i] = 0.0f;
  }
  block_barrier();
  const float* first = scratch + (thread_id() & ~(end - step));
  _Pragma("unroll 2") for (u32 partner = 0; partner < end; partner += step) {
    WS_UNROLL for (int i = 0; i < kCount; ++i) values[i] += first[i * kLayerThreads + partner];
  }
}

#if CLUSTER
// Of values that are the same throughout each block: each run of `blocks` lanes gets one block's
// each. Successive calls take turns with two `mailbox`es, so that one barrier does for each.
template <int kCount>
WS_FUNCTION void exchange_in_cluster(float (&values)[kCount], u32 blocks, float* mailbox) {
  WS_UNROLL for (int i = 0; i < kCount && thread_id() == 0; ++i) mailbox[i] = values[i];
  cluster_barrier_for_shared();
  u32 words[kCount];
  load_peer(words, peer_address(shared_address(mailbox), thread_id() & (blocks - 1)));
  WS_UNROLL for (int i = 0; i < kCount; ++i) values[i] = bits_float(words[i]);
}
#endif
