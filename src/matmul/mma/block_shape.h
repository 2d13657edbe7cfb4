// The compile-time choices of the mma.sync kernels, and the layout of shared memory that follows.
#ifndef WARPSMITH_MATMUL_MMA_BLOCK_SHAPE_H
#define WARPSMITH_MATMUL_MMA_BLOCK_SHAPE_H

#include "matmul/mma/tile_shape.h"

namespace warpsmith::mm {

constexpr int kMmaThreads = 256;
// The masks of tile_loader.cuh keep two bits for themselves.
constexpr int kMmaMaskBits = 30;

// How a block's warps share its tile.
struct BlockShape {
  int m, n;
  int warp_rows;  // A warp has 32 columns.

  constexpr int slice_warps() const { return m / warp_rows * (n / 32); }
  // Warps that a small tile has no room for split each stage's k.
  constexpr int slices() const { return kMmaThreads / 32 / slice_warps(); }
  // In floats, padded against bank conflicts.
  constexpr int result_pitch() const { return n + 8; }
  constexpr int places_bytes(bool wide) const { return (8 << wide) * (m + n) + 16; }
  // The results take the stages' place.
  constexpr int scratch_bytes(int stages_bytes) const {
    const int result_bytes = 4 * m * (result_pitch() + (slices() - 1) * n);
    return stages_bytes > result_bytes ? stages_bytes : result_bytes;
  }
};

// Of gemm.cu.
struct MmaShape {
  BlockShape block;
  TileShape a, b;
  int stages;
  bool wide;  // Offsets have 64 bits.

  // What comes through registers has its own place to wait.
  constexpr int stages_of(TileShape tile) const { return tile.through_registers() ? 2 : stages; }
  constexpr int ring_size() const { return stages * a.k + kMmaThreads <= 512 ? 512 : 1024; }
  constexpr int table_bytes() const {
    const int offsets = (8 << wide) * (a.rows + b.rows + 2 * ring_size());
    return (block.places_bytes(wide) + offsets + 127) / 128 * 128;
  }
  constexpr int a_bytes() const { return stages_of(a) * a.bytes(); }
  constexpr int shared_bytes() const {
    return table_bytes() + block.scratch_bytes(a_bytes() + stages_of(b) * b.bytes());
  }
};

}  // namespace warpsmith::mm

#endif
