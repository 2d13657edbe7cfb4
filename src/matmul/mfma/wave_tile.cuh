// A wave's sums: how it reads their factors from LDS, and how the results leave.
#pragma once

#include "kernel/amd/lds.cuh"
#include "kernel/amd/mfma.cuh"
#include "matmul/contraction.h"
#include "matmul/mfma/tile_loader.cuh"

namespace warpsmith::mm::mfma {

// Calls visit(Constant<i>()) for each i below kCount. An index into registers must be a constant
// from the start, or the compiler may make one dynamic index of several.
template <int kValue>
struct Constant {
  static constexpr int kIs = kValue;
};
template <int kCount, class Visit>
WS_FUNCTION void for_each_constant(Visit visit) {
  if constexpr (kCount > 0) {
    for_each_constant<kCount - 1>(visit);
    visit(Constant<kCount - 1>());
  }
}

template <const OperandShape& kA, const OperandShape& kB, int kRows, int kColumns>
class WaveTile {
 public:
  static constexpr int kDown = kRows / kSide, kAcross = kColumns / kSide;
  // A slice is two planes, one for each half of the wave.
  static constexpr int kSlices = kA.planes() / 2;

  struct Fragments {
    Words4 a[kDown], b[kAcross];
  };

  __device__ __forceinline__ void clear() {
    WS_UNROLL for (int i = 0; i < kDown * kAcross; ++i) sums_[i / kAcross][i % kAcross] = 0;
  }

  __device__ __forceinline__ Fragments read(const u8* stage, int slice) const {
    Fragments fragments;
    read_rows<kA>(stage, first_row(), slice, fragments.a);
    read_rows<kB>(stage + kA.bytes(), first_column(), slice, fragments.b);
    return fragments;
  }

  template <MfmaSums (*kProduct)(Words4, Words4, MfmaSums) = ::mfma>
  __device__ __forceinline__ void multiply(const Fragments& fragments) {
    WS_UNROLL for (int i = 0; i < kDown; ++i) {
      WS_UNROLL for (int j = 0; j < kAcross; ++j) {
        sums_[i][j] = kProduct(fragments.a[i], fragments.b[j], sums_[i][j]);
      }
    }
  }

  // Of this lane's sums.
  __device__ __forceinline__ bool are_finite() const {
    float zero = 0;
    WS_UNROLL for (int i = 0; i < kDown * kAcross; ++i) {
      const MfmaSums& sums = sums_[i / kAcross][i % kAcross];
      WS_UNROLL for (int r = 0; r < 16; ++r) zero = multiply_add(sums[r], 0.0f, zero);
    }
    return zero == 0;
  }

  // Calls store(row, column, sums) with a pointer to each kWidth neighbours in a row of the block's
  // tile, so that neighbouring lanes have neighbouring columns. Each wave has its own part of
  // `staging`. The caller loops over the rounds, so that the epilogue's code is there only once.
  static constexpr int kRounds = kRows / kRoundRows;

  __device__ __forceinline__ void stage_round(float* staging, int round) const {
    float* own = own_part(staging) + lane() % kSide;
    wave_lds_barrier();
    for_each_constant<kRounds>([&](auto each) {
      constexpr int kRound = decltype(each)::kIs;
      if (round != kRound) return;
      WS_UNROLL for (int j = 0; j < kAcross; ++j) {
        WS_UNROLL for (int r = 0; r < 8; ++r) {
          own[mfma_row(lane(), r) * kColumns + j * kSide] =
              sums_[kRound / 2][j][kRound % 2 * 8 + r];
        }
      }
      asm volatile("; round %0" ::"n"(kRound) : "memory");  // Keeps the branches apart.
    });
  }

  template <int kWidth, class Store>
  static __device__ __forceinline__ void store_round(float* staging, int round, Store store) {
    _Pragma("unroll 1") for (u32 first = 0; first < kRoundRows * kColumns;
                             first += kLanes * kWidth) {
      const u32 at = first + lane() * kWidth;
      float sums[4] = {};
      load_floats(own_part(staging) + at, sums, kWidth);
      store(first_row() + round * kRoundRows + at / kColumns, first_column() + at % kColumns, sums);
    }
  }

 private:
  static __device__ u32 lane() { return thread_id() % kLanes; }
  static __device__ u32 wave() { return thread_id() / kLanes; }
  static __device__ u32 first_row() { return wave() / (kB.rows / kColumns) * kRows; }
  static __device__ u32 first_column() { return wave() % (kB.rows / kColumns) * kColumns; }
  static __device__ float* own_part(float* staging) {
    return staging + wave() * kRoundRows * kColumns;
  }

  template <const OperandShape& kShape, int kCount>
  static __device__ __forceinline__ void read_rows(const u8* tile, u32 first, int slice,
                                                   Words4 (&to)[kCount]) {
    const u8* plane = tile + (2 * slice + lane() / kSide) * kShape.plane_bytes();
    WS_UNROLL for (int i = 0; i < kCount; ++i) {
      const u32 place = place_of_row<kShape>(first + lane() % kSide, i * kSide);
      to[i] = *reinterpret_cast<const Words4*>(plane + place);
    }
  }

  MfmaSums sums_[kDown][kAcross];
};

}  // namespace warpsmith::mm::mfma
