// An epilogue's moments or sums, in parts. -DSTATISTICS=1 says moments, and 2 sums. A kernel that
// finds them writes one Partial for each image, part and channel; see statistics.hpp.
#ifndef WARPSMITH_MATMUL_STATISTICS_H
#define WARPSMITH_MATMUL_STATISTICS_H

#include "kernel/math.h"

#ifndef STATISTICS
#define STATISTICS 0
#endif
#define STATISTICS_ARE_MOMENTS (STATISTICS == 1)

// Of moments, the mean of `count` values and the sum of their squared distances from it. Of sums,
// the sums of g and of g * (x - mean), with no count. All zeros stand for no elements.
typedef struct {
  float first, second, count;
} Partial;

// Chan's formula, in which a large mean does not cancel.
WS_FUNCTION Partial merged(Partial a, Partial b) {
  Partial both = {a.first + b.first, a.second + b.second, a.count + b.count};
  if (STATISTICS_ARE_MOMENTS) {
    const float distance = b.first - a.first;
    const float share = a.count == 0.0f ? 1.0f : b.count * fast_reciprocal(both.count);
    both.first = multiply_add(distance, share, a.first);
    both.second = multiply_add(distance * a.count, distance * share, both.second);
  }
  return both;
}

// The partials are [images * parts][3][channels]; `part` counts over all images.
WS_FUNCTION void store_partial(WS_GLOBAL float* partials, u64 part, u32 channels, u32 channel,
                               Partial partial) {
  WS_GLOBAL float* own = partials + 3 * part * channels + channel;
  own[0] = partial.first;
  own[channels] = partial.second;
  if (STATISTICS_ARE_MOMENTS) own[2 * (u64)channels] = partial.count;
}

WS_FUNCTION Partial load_partial(const WS_GLOBAL float* partials, u64 part, u32 channels,
                                 u32 channel) {
  const WS_GLOBAL float* own = partials + 3 * part * channels + channel;
  const Partial partial = {own[0], own[channels],
                           STATISTICS_ARE_MOMENTS ? own[2 * (u64)channels] : 0.0f};
  return partial;
}

// Into [2][images][channels]. The moments of nothing are zeros.
WS_FUNCTION void store_total(WS_GLOBAL float* statistics, u32 images, u32 channels, u32 image,
                             u32 channel, Partial total) {
  WS_GLOBAL float* own = statistics + (u64)image * channels + channel;
  own[0] = total.first;
  own[(u64)images * channels] =
      STATISTICS_ARE_MOMENTS ? total.second / fmaxf(total.count, 1.0f) : total.second;
}

// Merges the partials of the threads whose ids are equal modulo `columns`, in a fixed order. Every
// thread calls it, and the first `columns` get the totals. Both counts are powers of two.
WS_FUNCTION Partial merge_in_block(Partial own, WS_SHARED Partial* scratch, u32 threads,
                                   u32 columns) {
  const u32 thread = thread_id();
  for (u32 step = threads / 2; step >= columns; step /= 2) {
    if (thread >= step && thread < 2 * step) scratch[thread] = own;
    block_barrier();
    if (thread < step) own = merged(own, scratch[thread + step]);
  }
  return own;
}

#endif
