// A lane's share of one channel's moments or sums, for a kernel whose lanes keep their channels
// from tile to tile.
#ifndef WARPSMITH_MATMUL_RUNNING_STATISTICS_H
#define WARPSMITH_MATMUL_RUNNING_STATISTICS_H

#include "kernel/element.h"
#include "matmul/statistics.h"

// Moments are summed as distances from `origin`, so that a large mean does not cancel. The kernel
// sets that to one of the elements before it adds the first.
struct RunningStatistics {
  float origin, first, second;
};

// `centred` is the saved element less its channel's mean, which only sums use.
WS_FUNCTION void add_element(RunningStatistics* statistics, float value, float centred) {
  if (STATISTICS_ARE_MOMENTS) centred = value -= statistics->origin;
  statistics->first += value;
  statistics->second = multiply_add(value, centred, statistics->second);
}

WS_FUNCTION Partial partial_of(RunningStatistics statistics, u32 count) {
  if (!STATISTICS_ARE_MOMENTS || count == 0) return {statistics.first, statistics.second, 0};
  const float distance = statistics.first / static_cast<float>(count);
  return {statistics.origin + distance,
          larger(multiply_add(-distance, statistics.first, statistics.second), 0.0f),
          static_cast<float>(count)};
}

// With that of the lane whose number differs by the bit `apart`. The whole warp calls it.
WS_FUNCTION Partial merged_with_lane(Partial own, u32 apart) {
  return merged(own,
                {__shfl_xor_sync(~0u, own.first, apart), __shfl_xor_sync(~0u, own.second, apart),
                 STATISTICS_ARE_MOMENTS ? __shfl_xor_sync(~0u, own.count, apart) : 0});
}

// To what store_elements() writes.
WS_FUNCTION void round_elements(float* values, int count) {
#if !ELEMENT_IS_FP32
  if (count == 1) values[0] = element_to_float(float_to_element(values[0]));
  WS_UNROLL for (int i = 0; i + 2 <= count; i += 2) {
    const u32 pair = pack_pair(values[i], values[i + 1]);
    values[i] = pair_low(pair);
    values[i + 1] = pair_high(pair);
  }
#endif
}

#endif
