// A small tensor is asked of L2 at once, a piece by each block, while the earlier kernel ends.
#ifndef WARPSMITH_MATMUL_L2_PREFETCH_H
#define WARPSMITH_MATMUL_L2_PREFETCH_H

#include "kernel/scalars.h"
#ifdef __CUDA_ARCH__
#include "kernel/nvidia/async_copy.cuh"
#endif

namespace warpsmith::mm {

// Both are multiples of 16, and 0 for no prefetch.
struct L2Prefetch {
  u32 bytes;
  u32 piece;
};

#ifdef __CUDA_ARCH__
WS_FUNCTION void prefetch_piece(const void* tensor, L2Prefetch prefetch) {
  const u64 first = u64{block_x()} * prefetch.piece;
  if (first >= prefetch.bytes) return;
  prefetch_to_l2(static_cast<const char*>(tensor) + first,
                 min(prefetch.piece, prefetch.bytes - static_cast<u32>(first)));
}
#endif

}  // namespace warpsmith::mm

#endif
