// How a block ends its part of a weight gradient: its workers' sums lie in shared memory as copies
// of that part, which are added in a fixed order.
#pragma once

#include "ops/conv/solvers/grouped/direct_sums.cuh"

namespace warpsmith::conv::grouped {

constexpr u32 kFilterElements = kShape.source.width * kFilterTaps;
constexpr u32 kSourceStep = kShape.channels_last ? 1 : kFilterTaps;
constexpr u32 kTapStep = kShape.channels_last ? kFilterElements / kFilterTaps : 1;
constexpr u32 kGroupElements = kShape.result.width * kFilterElements;

// A copy of the block's part of dw is in KCRS order, or KRSC. A float is left out after every
// second filter, so that the quads of a warp write to different banks.
WS_FUNCTION u32 place_in_copy(u32 element) { return element + element / (2 * kFilterElements); }

WS_FUNCTION u32 block_elements(const Params& p, const Position& place) {
  return min(p.filter.block_groups, p.filter.groups - place.channel * p.filter.block_groups) *
         kGroupElements;
}

// Sums are added for this many elements at once, to hide the latency of shared memory.
constexpr int kSumsAtOnce = 4;

// Leaves the sum of all the copies in the first. A team of lanes shares each element.
WS_FUNCTION void add_copies(const Params& p, u32 elements, float* copies) {
  const u32 team = 1u << p.team_bits, member = thread_id() & (team - 1);
  const u32 teams = blockDim.x >> p.team_bits;
#pragma unroll 1
  for (u32 start = 0; start < elements; start += kSumsAtOnce * teams) {
    const u32 first = start + (thread_id() >> p.team_bits);
    float sums[kSumsAtOnce] = {};
#pragma unroll 2
    for (u32 copy = member; copy < p.copies; copy += team) {
      WS_UNROLL for (int i = 0; i < kSumsAtOnce; ++i) {
        const u32 element = first + i * teams;
        if (element < elements) sums[i] += copies[copy * p.copy_floats + place_in_copy(element)];
      }
    }
#pragma unroll 1
    for (u32 apart = team / 2; apart > 0; apart /= 2) {
      WS_UNROLL for (float& sum : sums) sum += __shfl_xor_sync(~0u, sum, apart);
    }
    WS_UNROLL for (int i = 0; i < kSumsAtOnce; ++i) {
      const u32 element = first + i * teams;
      if (element < elements && member == 0) copies[place_in_copy(element)] = sums[i];
    }
  }
}

// The same, with each NaN redone. The copies need no barrier first.
template <class ReadResult>
WS_FUNCTION void total_copies(const Params& p, const Position& place, const SourceTensor& x,
                              const ReadResult& dy, float* copies) {
  const u32 first_group = place.channel * p.filter.block_groups,
            elements = block_elements(p, place);
  if (p.copies > 1) {
    block_barrier();
    add_copies(p, elements, copies);
  }
  block_barrier();
  float total = 0;
#pragma unroll 4
  for (u32 i = thread_id(); i < elements; i += blockDim.x) total += copies[place_in_copy(i)];
#pragma unroll 1
  for (u32 i = thread_id(); total != total && i < elements; i += blockDim.x) {
    float& sum = copies[place_in_copy(i)];
    if (sum == sum) continue;
    const u32 result = first_group * kShape.result.width + i / kFilterElements;
    const u32 source =
        result / kShape.result.width * kShape.source.width + i / kSourceStep % kShape.source.width;
    sum = direct_gradient(p, place, x, dy, source, result, i / kTapStep % kFilterTaps);
  }
}

// With `flips`, a depthwise filter's taps are in reverse, as the data gradient meets them.
WS_FUNCTION void write_partials(const Params& p, const Position& place, const float* copies,
                                float* partials, bool flips = false) {
  const u64 split = divide(block_x(), p.walk.channel_blocks);
  float* own =
      partials + (split * p.filter.groups + place.channel * p.filter.block_groups) * kGroupElements;
#pragma unroll 4
  for (u32 i = thread_id(); i < block_elements(p, place); i += blockDim.x) {
    own[flips ? i + kFilterTaps - 1 - 2 * (i % kFilterTaps) : i] = copies[place_in_copy(i)];
  }
}

}  // namespace warpsmith::conv::grouped
