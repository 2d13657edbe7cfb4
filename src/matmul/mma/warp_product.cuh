// A warp's product of two tiles in shared memory: on tensor cores, or with -DSTRICT=1 in IEEE fp32.
//
// Either way the accumulators lie as mma.sync leaves them (kernel/nvidia/mma.cuh). A slot is eight
// rows of an operand, one for each value of g; a step is 32 bytes of K.
#pragma once

#include "kernel/element.h"
#include "kernel/nvidia/mma.cuh"
#include "kernel/nvidia/opaque.cuh"
#include "kernel/nvidia/shared.cuh"
#include "matmul/mma/tile_address.cuh"

namespace warpsmith::mm {

constexpr bool kStrict = STRICT;
constexpr int kStepK = 32 / ELEMENT_BYTES;

// g and q. A 16-byte shared load takes half the time if lanes i and i ^ 1, or i and i ^ 2, read the
// same address. FFMA may number its lanes freely, and so gives that to both operands.
WS_FUNCTION u32 lane_group() {
  return kStrict ? thread_id() % 32 / 8 * 2 + thread_id() / 2 % 2 : thread_id() % 32 / 4;
}
WS_FUNCTION u32 lane_in_group() {
  return kStrict ? thread_id() / 4 % 2 * 2 + thread_id() % 2 : thread_id() % 4;
}

// An element, or a pair of them, as the multiplier should see it.
WS_FUNCTION u32 as_operand(u32 bits) {
  return ELEMENT_IS_FP32 && !kStrict ? round_to_tf32(bits) : bits;
}

enum class Side { kLeft, kRight };

// Reads kSlots slots of a tile, from a row that is a multiple of 32, as one side of a product.
template <TileShape kShape, int kSlots, Side kSide>
class TileReader {
 public:
  // FFMA takes any rows, so a lane reads four adjacent ones as a vector, and calls them four slots.
  static constexpr bool kInterleaved = kStrict && !kShape.k_major();
  static_assert(!kInterleaved || kSlots % 4 == 0);

  static __device__ u32 row(int slot, u32 g) {
    return kInterleaved ? slot / 4 * 32 + 4 * g + slot % 4 : 8 * slot + g;
  }

  __device__ __forceinline__ TileReader(u32 tile, u32 first_row, u32 first_step = 0)
      : from_(opaque(step_on(lane_address(tile), first_row, first_step * kStepK))) {}

  // The same rows of a tile that lies this much further on.
  __device__ TileReader moved(u32 bytes) const {
    TileReader reader = *this;
    reader.from_ += bytes;
    return reader;
  }
  __device__ TileReader advanced(u32 k) const {
    TileReader reader = *this;
    reader.from_ = step_on(from_, 0, k);
    return reader;
  }

  // words[s][h] is word q + 4 h of the first step, in row(s, g).
  __device__ __forceinline__ void load_words(u32 (&words)[kSlots][2]) const {
    if constexpr (kSingleWords) {
      WS_UNROLL for (int s = 0; s < kSlots; ++s) {
        WS_UNROLL for (int h = 0; h < 2; ++h) {
          u32 one[1];
          load_shared(one, step_on(from_, 8 * s, 4 * h));
          words[s][h] = as_operand(one[0]);
        }
      }
    } else {
      WS_UNROLL for (int s = 0; s + 1 < kSlots; s += 2) {
        u32 four[4];
        load_matrices<!kKMajor>(four, step_on(from_, 8 * s, 0));
        WS_UNROLL for (int j = 0; j < 4; ++j) words[s + slot_of(j)][half_of(j)] =
            as_operand(four[j]);
      }
      if constexpr (kSlots % 2 == 1) {
        static_assert(kSide == Side::kRight);
        u32 two[2];
        load_matrices<!kKMajor>(two, step_on(from_, 8 * (kSlots - 1), 0));
        WS_UNROLL for (int h = 0; h < 2; ++h) words[kSlots - 1][h] = as_operand(two[h]);
      }
    }
  }

  // The first four k of row(s, g) on the left, and of row(s, 2 q + i) on the right.
  __device__ __forceinline__ void load_floats(float (&values)[kSlots][4], int i = 0) const {
    WS_UNROLL for (int s = 0; s < kSlots; ++s) {
      u32 four[4];
      load_shared(four, kInterleaved ? step_on(from_, row(s / 4 * 4, i), s % 4)
                                     : step_on(from_, row(s, i), 0));
      WS_UNROLL for (int j = 0; j < 4; ++j) {
        (kInterleaved ? values[s / 4 * 4 + j][s % 4] : values[s][j]) = bits_float(four[j]);
      }
    }
  }

 private:
  static constexpr bool kKMajor = kShape.k_major();
  // ldmatrix cannot transpose 32-bit elements.
  static constexpr bool kSingleWords = ELEMENT_IS_FP32 && !kKMajor;

  static __device__ u32 step_on(u32 address, u32 rows, u32 k) {
    return tile_address<kShape>(address, kKMajor ? rows : k, (kKMajor ? k : rows) * ELEMENT_BYTES);
  }

  // The four matrices of an ldmatrix, in the order of mma.sync's registers.
  static __device__ u32 slot_of(u32 matrix) {
    return kSide == Side::kLeft ? matrix % 2 : matrix / 2;
  }
  static __device__ u32 half_of(u32 matrix) {
    return kSide == Side::kLeft ? matrix / 2 : matrix % 2;
  }

  static __device__ u32 lane_address(u32 tile) {
    const u32 g = lane_group(), q = lane_in_group();
    if (kStrict) return step_on(tile, row(0, kSide == Side::kLeft ? g : 2 * q), 0);
    if (kSingleWords) return step_on(tile, g, q);
    const u32 matrix = thread_id() % 32 / 8;
    return tile_address<kShape>(step_on(tile, 8 * slot_of(matrix), half_of(matrix) * kStepK / 2),
                                thread_id() % 8, 0);
  }

  u32 from_;
};

template <int kLeftSlots, int kRightSlots>
struct Accumulators {
  float values[kLeftSlots / 2][kRightSlots][4] = {};

  // The accumulator for the left operand's row(m, g) and the right one's row(n, 2 q + i).
  __device__ __forceinline__ float& at(int m, int n, int i) {
    return values[m / 2][n][m % 2 * 2 + i];
  }

  __device__ __forceinline__ void add_words(const u32 (&left)[kLeftSlots][2],
                                            const u32 (&right)[kRightSlots][2]) {
    WS_UNROLL for (int m = 0; m < kLeftSlots; m += 2) {
      const u32 a[4] = {left[m][0], left[m + 1][0], left[m][1], left[m + 1][1]};
      WS_UNROLL for (int n = 0; n < kRightSlots; ++n) {
        mma<MmaInput::ELEMENT>(values[m / 2][n], a, right[n][0], right[n][1]);
      }
    }
  }

  // Four values of k, for the right operand's rows 2 q + i.
  __device__ __forceinline__ void add_floats(const float (&left)[kLeftSlots][4],
                                             const float (&right)[kRightSlots][4], int i) {
    WS_UNROLL for (int n = 0; n < kRightSlots; ++n) {
      WS_UNROLL for (int k = 0; k < 4; ++k) {
        WS_UNROLL for (int m = 0; m < kLeftSlots; ++m) {
          at(m, n, i) = multiply_add(left[m][k], right[n][k], at(m, n, i));
        }
      }
    }
  }

  template <int kSteps, class Left, class Right>
  __device__ __forceinline__ void add_product(const Left& left, const Right& right) {
    if constexpr (kStrict) {
#pragma unroll 2
      for (int k = 0; k < kSteps * kStepK; k += 4) {
        float a[kLeftSlots][4], b[kRightSlots][4];
        left.advanced(k).load_floats(a);
        WS_UNROLL for (int i = 0; i < 2; ++i) {
          right.advanced(k).load_floats(b, i);
          add_floats(a, b, i);
        }
      }
    } else {
      WS_UNROLL for (int step = 0; step < kSteps; ++step) {
        u32 a[kLeftSlots][2], b[kRightSlots][2];
        left.advanced(step * kStepK).load_words(a);
        right.advanced(step * kStepK).load_words(b);
        add_words(a, b);
      }
    }
  }
};

}  // namespace warpsmith::mm
