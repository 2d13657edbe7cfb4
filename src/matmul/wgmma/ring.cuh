#pragma once

#include "matmul/wgmma/block.cuh"

// The start of a kernel whose two operands both come by TMA. Every thread calls it, and may then
// use the ring, its multicast partner's barriers included.
WS_FUNCTION Ring<MULTICAST> open_ring(u32 warp, const TensorMap& rows, const TensorMap& columns,
                                      const TensorMap& result) {
  Ring<MULTICAST> ring{barriers_address(), STAGES};
  if (warp == 0) ring.init(1, kConsumerWarps);
  if (warp == kConsumerWarps && elect_one()) {
    prefetch_map(rows);
    prefetch_map(columns);
    if constexpr (STORE == STORE_TMA) prefetch_map(result);
  }
  if constexpr (MULTICAST > 1) {
    cluster_arrive_relaxed();
    cluster_wait();
  } else {
    block_barrier();
  }
  return ring;
}
