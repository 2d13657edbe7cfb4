// A slab's rows by some columns of finished elements in shared memory, as TMA reads and writes
// them.
#pragma once

#include "matmul/wgmma/store.cuh"

struct Chunk {
  static constexpr int kColumns = ELEMENT_BYTES == 2 && Block::kColumns % 64 == 0 ? 64 : 32;
  static constexpr int kInSlab = Block::kColumns / kColumns;
  static constexpr int kLineBytes = kColumns * ELEMENT_BYTES;
  static constexpr int kBytes = kSlabRows * kLineBytes;
  static constexpr int kValues = kColumns / 2;  // Of each thread, in the accumulators' layout.

  u32 address;

  // With the columns innermost.
  __device__ u32 at(u32 row, u32 byte) const {
    return address + swizzle<kLineBytes>(row * kLineBytes + byte);
  }

#if ELEMENT_IS_FP32
  __device__ void write(const float* values) const { stage_accumulators(address, values); }

  __device__ void read(float (&values)[kValues]) const {
    WS_UNROLL for (int i = 0; i < kValues; i += 2) {
      u32 pair[2];
      load_shared(pair, at(first_row_of_warp() + lane_id() / 4 + i / 2 % 2 * 8,
                           (i / 4 * 8 + lane_id() % 4 * 2) * 4));
      values[i] = bits_float(pair[0]), values[i + 1] = bits_float(pair[1]);
    }
  }
#else
  __device__ void write(const float* values) const {
    WS_UNROLL for (int i = 0; i < kValues; i += 8) {
      u32 pairs[4];
      WS_UNROLL for (int j = 0; j < 4; ++j) {
        pairs[j] = pack_pair(values[i + 2 * j], values[i + 2 * j + 1]);
      }
      store_matrices<Writes::kDown>(matrix_row(2 * i), pairs);
    }
  }

  __device__ void read(float (&values)[kValues]) const {
    WS_UNROLL for (int i = 0; i < kValues; i += 8) {
      u32 pairs[4];
      load_matrices<Writes::kDown>(pairs, matrix_row(2 * i));
      WS_UNROLL for (int j = 0; j < 4; ++j) {
        values[i + 2 * j] = pair_low(pairs[j]), values[i + 2 * j + 1] = pair_high(pairs[j]);
      }
    }
  }

  // A warp moves 16 rows by 16 columns as four 8x8 matrices, top to bottom, left to right.
  __device__ u32 matrix_row(u32 first_column) const {
    const u32 row = first_row_of_warp() + lane_id() / 8 % 2 * 8;
    const u32 column = first_column + lane_id() / 16 * 8;
    return Writes::kDown ? address + swizzle<128>((column + lane_id() % 8) * 128 + row * 2)
                         : at(row + lane_id() % 8, column * 2);
  }
#endif
};
