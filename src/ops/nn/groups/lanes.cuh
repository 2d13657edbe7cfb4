// Merging within a warp, in runs of `lanes` lanes, a power of two. Every lane takes part.
#pragma once

#include "ops/nn/groups/params.h"

// The result is right in the first lane of each run.
WS_FUNCTION Summary merge_lanes(Summary own, u32 lanes) {
  _Pragma("unroll 1") for (u32 gap = lanes / 2; gap > 0; gap /= 2) {
    own = merge(own, {__shfl_xor_sync(~0u, own.a, gap), __shfl_xor_sync(~0u, own.b, gap)});
  }
  return own;
}

WS_FUNCTION Summary from_first_lane(Summary own, u32 lanes) {
  const u32 lane = thread_id() % 32 & ~(lanes - 1);
  return {__shfl_sync(~0u, own.a, lane), __shfl_sync(~0u, own.b, lane)};
}
