// The end of a block whose fp32 results lie in shared memory: it adds its cluster's tiles and
// writes them out.
#pragma once

#include "kernel/nvidia/cluster.cuh"
#include "matmul/contraction.h"

namespace warpsmith::mm {

// It lives in shared memory, so that no register holds any of this through the main loop.
// With kSwapsColumns, each even column of the tile has changed places with the next.
template <int kM, int kN, int kPitch, int kThreads, bool kSwapsColumns = false>
class alignas(16) ResultTile {
 public:
  // Calls on_row(side, row, place) for each row of both operands' tiles, each in some thread.
  template <class OnRow>
  __device__ __forceinline__ void locate(const ContractionParams& p, const Task& task,
                                         bool a_is_padded, bool b_is_padded, OnRow on_row) {
    for (u32 i = thread_id(); i < kM + kN; i += kThreads) {
      if (i < kM) {
        const RowPlace place = locate_row(&p, &task, kSideA, i, a_is_padded);
        rows_[i] = place.result;
        on_row(kSideA, i, place);
      } else {
        const RowPlace place = locate_row(&p, &task, kSideB, i - kM, b_is_padded);
        columns_[i - kM] = place.result;
        on_row(kSideB, i - kM, place);
      }
    }
    if (thread_id() != kThreads - 1) return;
    origin_ = task.origin[2];
    rank_ = task.rank;
    row_count_ = min(static_cast<Offset>(p.rows[kSideA].size) - task.first_row[kSideA], Offset{kM});
  }

  // The whole block calls it, with no barrier between its writes to `tile` and this.
  __device__ __forceinline__ void write(float* tile, const ContractionParams& p, Output* result,
                                        Epilogue epilogue) const {
    const Rows rows = add_cluster(shared_address(tile), p.cluster);
    if (p.store == kStoreVectors) {
      store<kStoreVectors>(tile, rows, p, result, epilogue);
    } else if (!SCATTERS || p.store == kStoreSingles) {
      store<kStoreSingles>(tile, rows, p, result, epilogue);
    } else {
      store<kStorePairs>(tile, rows, p, result, epilogue);
    }
#if __CUDA_ARCH__ >= 900
    if (p.cluster.value > 1) cluster_wait();
#endif
  }

 private:
  struct Rows {
    u32 first, end;
  };

  // Adds the blocks' tiles in the order of their ranks. Each gets the totals of some of the rows.
  __device__ __forceinline__ Rows add_cluster(u32 tile, Divisor blocks) const {
#if __CUDA_ARCH__ >= 900
    if (blocks.value > 1) {
      constexpr int kLanes = kN / 4;
      const Rows own{divide(row_count_ * rank_, blocks), divide(row_count_ * (rank_ + 1), blocks)};
      cluster_barrier_for_shared();
      for (u32 row = own.first + thread_id() / kLanes; row < own.end; row += kThreads / kLanes) {
        const u32 address = tile + 4 * row * kPitch + 16 * (thread_id() % kLanes);
        u32 parts[kMaxCluster][4] = {};
        WS_UNROLL for (u32 peer = 0; peer < kMaxCluster; ++peer) {
          if (peer < blocks.value) load_peer(parts[peer], peer_address(address, peer));
        }
        float sum[4] = {};
        WS_UNROLL for (const auto& part : parts) {
          WS_UNROLL for (int i = 0; i < 4; ++i) sum[i] += bits_float(part[i]);
        }
        store_shared(address, float_bits(sum[0]), float_bits(sum[1]), float_bits(sum[2]),
                     float_bits(sum[3]));
      }
      // Once the totals are stored the loads have returned, which is all that the peers wait for.
      block_barrier();
      cluster_arrive_relaxed();
      return own;
    }
#endif
    block_barrier();
    return {0, row_count_};
  }

  // Neighbouring threads take neighbouring columns. Rows are read in batches, to hide the latency.
  template <int kStore>
  __device__ __forceinline__ void store(const float* tile, Rows rows, const ContractionParams& p,
                                        Output* result, Epilogue epilogue) const {
    constexpr int kWidth = kStore == kStoreVectors ? 4 : 1, kBatch = 4;
    constexpr int kLanes = kN / kWidth < kThreads ? kN / kWidth : kThreads;
    constexpr int kStep = kThreads / kLanes;
    const i64 origin = origin_;
#pragma unroll 1
    for (u32 column = thread_id() % kLanes * kWidth; column < kN; column += kLanes * kWidth) {
      const OutputPlace across = columns_[column];
      if (across.channel < 0) continue;
#pragma unroll 1
      for (u32 top = rows.first + thread_id() / kLanes; top < rows.end; top += kBatch * kStep) {
        OutputPlace down[kBatch];
        float read[kBatch][4];
        WS_UNROLL for (int i = 0; i < kBatch; ++i) {
          const u32 row = top + i * kStep < rows.end ? top + i * kStep : top;
          down[i] = rows_[row];
          load_floats(tile + row * kPitch + (column ^ (kSwapsColumns && kWidth == 1)), read[i],
                      kWidth);
        }
        WS_UNROLL for (int i = 0; i < kBatch; ++i) {
          if (top + i * kStep >= rows.end) break;
          float values[4];
          WS_UNROLL for (int j = 0; j < kWidth; ++j) {
            values[j] = read[i][j ^ (kSwapsColumns && kWidth > 1)];
          }
          store_results_at(&p, epilogue, result, origin, down[i], across, values, kStore);
        }
      }
    }
  }

  OutputPlace rows_[kM], columns_[kN];
  i64 origin_;
  u32 rank_, row_count_;
};

}  // namespace warpsmith::mm
