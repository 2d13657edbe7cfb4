// What a block does before and after its products: finds its share, and delivers its sums.
// The kernel is compiled with TILE_M, TILE_N and WARP_ROWS.
#pragma once

#include "matmul/epilogue.h"
#include "matmul/mma/accumulators.cuh"
#include "ops/conv/solvers/mma/igemm_terms.cuh"

constexpr BlockShape kBlock{TILE_M, TILE_N, WARP_ROWS};
constexpr int kSlices = kBlock.slices();
constexpr int kSliceThreads = kIgemmThreads / kSlices;

WS_FUNCTION u32 warp_slice() { return thread_id() / kSliceThreads; }
WS_FUNCTION u32 warp_m() { return thread_id() % kSliceThreads / TILE_N * WARP_ROWS; }
WS_FUNCTION u32 warp_n() { return thread_id() % TILE_N / 32 * 32; }

struct Share {
  __device__ __forceinline__ explicit Share(const IgemmParams& p) : group(block_x()) {
    rank = peel(&group, p.cluster);
    const u32 inner = peel(&group, p.inner_tiles), outer = peel(&group, p.outer_tiles);
    split = peel(&group, p.splits);
    first_m = (p.m_is_inner ? inner : outer) * TILE_M;
    first_n = (p.m_is_inner ? outer : inner) * TILE_N;
    first_k = min((split * p.cluster.value + rank) * p.depth_per_block, p.k.size);
    depth = min(p.depth_per_block, p.k.size - first_k);
  }

  u32 group, rank, split;
  u32 first_m, first_n, first_k, depth;
};

struct __align__(16) Places {
  Place rows[TILE_M], columns[TILE_N];
};

// Calls on_row(i, digits) for each row of the tile, and on_column likewise, each in some thread.
template <class OnRow, class OnColumn>
WS_FUNCTION void find_places(Places& places, const IgemmParams& p, const Share& share, OnRow on_row,
                             OnColumn on_column) {
  if (const u32 row = thread_id(); row < TILE_M) {
    const Digits m(p.m, share.first_m + row, p.m.size);
    places.rows[row] =
        result_place(m, p.result.m, p.result.origin + share.group * p.result.group_stride,
                     share.group * p.result.group_channels);
    on_row(row, m);
  } else if (const u32 column = row - TILE_M; column < TILE_N) {
    const Digits n(p.n, share.first_n + column, p.n.size);
    places.columns[column] = result_place(n, p.result.n, 0, 0);
    on_column(column, n);
  }
}

constexpr int kSumsPitch = kBlock.sums_pitch(), kSumsBytes = 4 * TILE_M * kSumsPitch;

// Calls store(offset, channel, sums) for each kCount adjacent sums of the given rows.
template <int kCount, class Store>
WS_FUNCTION void for_each_vector(const Places& places, u32 sums, RowRange rows, Store store) {
  constexpr int kLanes = TILE_N / kCount;
  const u32 column = thread_id() % kLanes * kCount;
  const Place across = places.columns[column];
  if (across.channel == kOutside) return;
#pragma unroll 4
  for (u32 row = rows.first + thread_id() / kLanes; row < rows.end; row += kIgemmThreads / kLanes) {
    const Place down = places.rows[row];
    float values[kCount];
    const float* from = static_cast<const float*>(__cvta_shared_to_generic(sums));
    load_floats(from + row * kSumsPitch + column, values, kCount);
    store(down.offset + across.offset, down.channel + across.channel, values);
  }
}

// kCount sums at a time, as vectors of kWidth elements whose rest is zero.
template <int kCount, int kWidth = kCount>
WS_FUNCTION void store_result(const Places& places, u32 sums, RowRange rows, const IgemmResult& to,
                              Element* result, Epilogue epilogue) {
  const u32 step = kCount > 1 ? places.columns[1].channel - places.columns[0].channel : 0;
  for_each_vector<kCount>(places, sums, rows, [&](i32 offset, u32 channel, const float* values) {
    float vector[kWidth] = {};
    WS_UNROLL for (int i = 0; i < kCount; ++i) vector[i] = values[i];
    finish_vector(epilogue, result, offset, channel, step, vector, kWidth);
  });
#pragma unroll 1
  for (u32 z = 0; z < to.zero_count; ++z) {
    const i32 shift = to.zero_offset[z];
    for_each_vector<kCount>(places, sums, rows, [&](i32 offset, u32 channel, const float*) {
      float zeros[kWidth] = {};
      finish_vector(epilogue, result, offset + shift, channel, step, zeros, kWidth);
    });
  }
}

template <int kCount>
WS_FUNCTION void store_partial(const Places& places, u32 sums, RowRange rows, float* partial) {
  for_each_vector<kCount>(places, sums, rows, [&](i32 offset, u32, const float* values) {
    store_floats(partial + offset, values, kCount);
  });
}

// Adds the slices and the cluster, and writes the result. `scratch` may be what the warps have been
// reading. Left::row and Right::row say which sums a lane holds.
template <class Left, class Right>
WS_FUNCTION void deliver(Accumulators<WARP_ROWS / 8, 4>& sums, u32 scratch, const Places& places,
                         const IgemmParams& p, const Share& share, Element* result, float* partials,
                         Epilogue epilogue) {
  block_barrier();
  add_slices(sums, scratch + kSumsBytes, kSlices, kSliceThreads);
  if (warp_slice() == 0) {
    store_accumulators<Left, Right, kSumsPitch>(sums,
                                                scratch + 4 * (warp_m() * kSumsPitch + warp_n()));
  }
  const RowRange rows = add_cluster<TILE_N, kSumsPitch, kIgemmThreads, kIgemmMaxCluster>(
      scratch, min(p.m.size - share.first_m, u32{TILE_M}), share.rank, p.cluster);

  const IgemmResult& to = p.result;
  if (to.partial_elements != 0) {
    float* partial = partials + u64{share.split} * to.partial_elements;
    if (to.store == kStoreFours) {
      store_partial<4>(places, scratch, rows, partial);
    } else {
      store_partial<1>(places, scratch, rows, partial);
    }
  } else if (to.store == kStoreFours) {
    store_result<4>(places, scratch, rows, to, result, epilogue);
  } else if (to.store == kStoreWithZero) {
    store_result<1, 2>(places, scratch, rows, to, result, epilogue);
  } else {
    store_result<1>(places, scratch, rows, to, result, epilogue);
  }
#if __CUDA_ARCH__ >= 900
  if (p.cluster.value > 1) cluster_wait();
#endif
}
