// A block's tile of fp32 accumulators in shared memory, between the warps' registers and the
// result.
#pragma once

#include "matmul/mma/warp_product.cuh"

namespace warpsmith::mm {

WS_FUNCTION void store_four(u32 address, const float (&v)[4]) {
  store_shared(address, float_bits(v[0]), float_bits(v[1]), float_bits(v[2]), float_bits(v[3]));
}

// Warps of `slice_threads` threads each hold the same results over different parts of K. Leaves the
// total with the first slice, in a fixed order. The whole block calls it.
template <int kLeftSlots, int kRightSlots>
WS_FUNCTION void add_slices(Accumulators<kLeftSlots, kRightSlots>& warp, u32 scratch, u32 slices,
                            u32 slice_threads) {
  constexpr int kVectors = kLeftSlots / 2 * kRightSlots;
  if (slices == 1) return;
  const u32 slice = thread_id() / slice_threads;
  const auto address = [&](u32 from, int vector) {
    return scratch +
           16 * (((from - 1) * kVectors + vector) * slice_threads + thread_id() % slice_threads);
  };
  if (slice != 0) {
    WS_UNROLL for (int v = 0; v < kVectors; ++v) {
      store_four(address(slice, v), warp.values[v / kRightSlots][v % kRightSlots]);
    }
  }
  block_barrier();
  if (slice != 0) return;
  for (u32 from = 1; from < slices; ++from) {
    WS_UNROLL for (int v = 0; v < kVectors; ++v) {
      u32 four[4];
      load_shared(four, address(from, v));
      WS_UNROLL for (int i = 0; i < 4; ++i) {
        warp.values[v / kRightSlots][v % kRightSlots][i] += bits_float(four[i]);
      }
    }
  }
}

// Writes a warp's accumulators as rows of kPitch floats, from `corner` on.
template <class Left, class Right, int kPitch, int kLeftSlots, int kRightSlots>
WS_FUNCTION void store_accumulators(Accumulators<kLeftSlots, kRightSlots>& warp, u32 corner) {
  WS_UNROLL for (int m = 0; m < kLeftSlots; ++m) {
    const auto address = [&](int n, int i) {
      return corner +
             4 * (Left::row(m, lane_group()) * kPitch + Right::row(n, 2 * lane_in_group() + i));
    };
    if constexpr (Right::kInterleaved) {
      WS_UNROLL for (int n = 0; n < kRightSlots; n += 4) {
        WS_UNROLL for (int i = 0; i < 2; ++i) {
          store_four(address(n, i), {warp.at(m, n, i), warp.at(m, n + 1, i), warp.at(m, n + 2, i),
                                     warp.at(m, n + 3, i)});
        }
      }
    } else {
      WS_UNROLL for (int n = 0; n < kRightSlots; ++n) {
        store_shared(address(n, 0), float_bits(warp.at(m, n, 0)), float_bits(warp.at(m, n, 1)));
      }
    }
  }
}

}  // namespace warpsmith::mm
