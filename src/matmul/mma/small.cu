// A plain product so small that its time is one wait for memory, and the fetching of the kernel's
// own code. A block has one tile, whose k its warps share; lanes load their operands straight into
// registers.
// Example options: -DELEMENT=bf16 -DSTRICT=0 -DEPILOGUE=5 -DSHAPE=.tile=16,.steps=2
// Example options: -DELEMENT=fp32 -DSTRICT=1 -DSHAPE=.tile=32,.steps=1
#include "matmul/mma/small_params.h"
#include "matmul/mma/tile_loader.cuh"
#include "matmul/mma/warp_product.cuh"

namespace warpsmith::mm {

constexpr SmallShape kShape{SHAPE};
constexpr int kTile = kShape.tile, kSlots = kTile / 8;
constexpr int kK = STRICT ? 4 : kStepK;

// One step of a factor, in the form that Accumulators take. Rows past the last repeat it.
struct Fragment {
  __device__ __forceinline__ void load(const Element* matrix, const SmallSide& side, u32 first_row,
                                       u32 first_k, u32 end_k) {
    WS_UNROLL for (int slot = 0; slot < kSlots; ++slot) {
      const u32 row = min(first_row + 8 * slot, side.rows - 1) * side.row_stride;
      WS_UNROLL for (int i = 0; i < kEach; ++i) {
        const u32 k =
            first_k + (STRICT ? i : (lane_in_group() + i / kPerWord * 4) * kPerWord + i % kPerWord);
        bits[slot][i] = load_unless(matrix + (row + k * side.k_stride), k >= end_k);
      }
    }
  }

  __device__ __forceinline__ void get(u32 (&words)[kSlots][2]) const {
    WS_UNROLL for (int i = 0; i < 2 * kSlots; ++i) {
      const u32* own = bits[i / 2] + i % 2 * kPerWord;
      words[i / 2][i % 2] =
          ELEMENT_IS_FP32 ? as_operand(own[0]) : __byte_perm(own[0], own[kPerWord - 1], 0x5410);
    }
  }
  __device__ __forceinline__ void get(float (&values)[kSlots][4]) const {
    WS_UNROLL for (int i = 0; i < kEach * kSlots; ++i) values[i / kEach][i % kEach] =
        bits_float(bits[i / kEach][i % kEach]);
  }

  static constexpr int kPerWord = 4 / ELEMENT_BYTES, kEach = STRICT ? 4 : 2 * kPerWord;
  u32 bits[kSlots][kEach];
};

WS_KERNEL(32 * kSmallMostWarps, 1)
small_gemm(const Element* a, const Element* b, Output* result, const SmallParams p,
           EPILOGUE_PARAMETERS) {
  extern __shared__ __align__(16) float sums[][kTile][kTile + 8];
  const u32 warp = thread_id() / 32, g = lane_group(), q = lane_in_group();
  const u32 first_m = block_y() * kTile, first_n = block_x() * kTile;
  wait_for_earlier_kernels();
  let_later_kernels_start();
  if (warp < p.parts) {
    Accumulators<kSlots, kSlots> accumulators;
#pragma unroll 1
    for (u32 k = warp * kShape.steps * kK; k < p.k; k += p.parts * kShape.steps * kK) {
      Fragment left[kShape.steps], right[kShape.steps][1 + STRICT];
      WS_UNROLL for (int step = 0; step < kShape.steps; ++step) {
        left[step].load(a, p.a, first_m + g, k + step * kK, p.k);
        WS_UNROLL for (int i = 0; i <= STRICT; ++i) {
          right[step][i].load(b, p.b, first_n + (STRICT ? 2 * q + i : g), k + step * kK, p.k);
        }
      }
      WS_UNROLL for (int step = 0; step < kShape.steps; ++step) {
        WS_UNROLL for (int i = 0; i <= STRICT; ++i) {
#if STRICT
          float rows[kSlots][4], columns[kSlots][4];
          left[step].get(rows), right[step][i].get(columns);
          accumulators.add_floats(rows, columns, i);
#else
          u32 rows[kSlots][2], columns[kSlots][2];
          left[step].get(rows), right[step][i].get(columns);
          accumulators.add_words(rows, columns);
#endif
        }
      }
    }
    WS_UNROLL for (int i = 0; i < kSlots * kSlots; ++i) {
      const int m = i / kSlots, n = i % kSlots;
      *reinterpret_cast<float2*>(&sums[warp][8 * m + g][8 * n + 2 * q]) = {
          accumulators.at(m, n, 0), accumulators.at(m, n, 1)};
    }
  }
  block_barrier();
#pragma unroll 1
  for (u32 i = thread_id(); i < kTile * kTile; i += blockDim.x) {
    const u32 m = first_m + i / kTile, n = first_n + i % kTile;
    if (m >= p.a.rows || n >= p.b.rows) continue;
    float sum = 0;
#pragma unroll 4
    for (u32 part = 0; part < p.parts; ++part) sum += sums[part][i / kTile][i % kTile];
    finish_element(EPILOGUE_OF_KERNEL, result, m * p.a.result_stride + n * p.b.result_stride,
                   m * p.a.channel_step + n * p.b.channel_step, sum);
  }
}

}  // namespace warpsmith::mm
