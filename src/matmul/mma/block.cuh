// A block of an mma.sync kernel: each warp's part of the tile, and the way of its results out.
#pragma once

#include "matmul/mma/accumulators.cuh"
#include "matmul/mma/block_shape.h"
#include "matmul/mma/tile_loader.cuh"
#include "matmul/result_tile.cuh"

namespace warpsmith::mm {

#if WIDE
using TableEntry = WideMaskedOffset;
#else
using TableEntry = MaskedOffset;
#endif

WS_FUNCTION TableEntry entry_of(Offset offset, u32 mask) {
  return {static_cast<decltype(TableEntry::offset)>(offset), mask};
}
WS_FUNCTION TableEntry entry_of(const RowPlace& row) {
  return entry_of(row.offset, row.is_inside ? row.mask : kOutside);
}

template <BlockShape kShape>
struct MmaBlock {
  static constexpr int kSliceThreads = kMmaThreads / kShape.slices();
  static constexpr int kPitch = kShape.result_pitch();

  using Places = ResultTile<kShape.m, kShape.n, kPitch, kMmaThreads>;
  using Warp = Accumulators<kShape.warp_rows / 8, 4>;
  static_assert(sizeof(Places) == kShape.places_bytes(WIDE) && kInsideRow == PAST_K_BIT);

  static __device__ u32 slice() { return thread_id() / kSliceThreads; }
  static __device__ u32 warp_m() {
    return thread_id() % kSliceThreads / kShape.n * kShape.warp_rows;
  }
  static __device__ u32 warp_n() { return thread_id() % kShape.n / 32 * 32; }

  // Adds the slices and the cluster, and writes the result. `scratch` may be what the warps have
  // been reading. Left::row and Right::row say which results a lane holds.
  template <class Left, class Right>
  static __device__ __forceinline__ void finish(Warp& warp, float* scratch, const Places& places,
                                                const ContractionParams& p, Output* result,
                                                Epilogue epilogue) {
    block_barrier();
    add_slices(warp, shared_address(scratch + kShape.m * kPitch), kShape.slices(), kSliceThreads);
    if (slice() == 0) {
      store_accumulators<Left, Right, kPitch>(
          warp, shared_address(scratch + warp_m() * kPitch + warp_n()));
    }
    places.write(scratch, p, result, epilogue);
  }
};

}  // namespace warpsmith::mm
