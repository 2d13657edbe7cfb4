// The parameters of igemm.cu: result[m, n] = sum over k of a[m, k] * b[n, k], where m, n and k each
// have four digits, and a tensor has a stride for every digit. Offsets are in elements.
#ifndef WARPSMITH_OPS_CONV_SOLVERS_MMA_IGEMM_PARAMS_H
#define WARPSMITH_OPS_CONV_SOLVERS_MMA_IGEMM_PARAMS_H

#include "kernel/scalars.h"
#include "matmul/l2_prefetch.h"
#include "matmul/mma/tile_shape.h"

using namespace warpsmith::matmul;

constexpr int kIgemmThreads = 256;
constexpr int kIgemmMaxCluster = 8;
constexpr int kIgemmMaxCell = 8;
// Each tap of a padded axis has a bit in the masks of tile_loader.cuh.
constexpr int kIgemmTapBits = 30;

struct IgemmIndex {
  u32 size;
  Divisor extent[3];  // The fastest digit first. The fourth takes what is left.
};

// Which taps of one axis fall outside the image: those t for which
// position * step + origin + t * tap_step is not in [0, size).
struct IgemmWindow {
  i32 step;
  i32 origin;
  i32 size;
  Divisor tap_step;
  u32 taps;  // 0 where none can.
  u32 first_bit;
};

struct IgemmView {
  i32 stride[4];
  u32 tap_bit[4];   // The first bit of the axis whose taps this digit counts, or 0.
  u32 has_windows;  // The first three digits are the positions of `windows`.
};

struct IgemmOperand {
  IgemmView row, depth;
  i32 origin;
  i32 group_stride;
  L2Prefetch prefetch;
};

struct IgemmResultView {
  i32 stride[4];
  u32 channel[4];
};

enum IgemmStore : u32 {
  kStoreSingles,
  kStoreFours,     // Four adjacent values of n are an aligned vector.
  kStoreWithZero,  // Each sum and the zero that follows it are an aligned pair.
};

struct IgemmResult {
  IgemmResultView m, n;
  i32 origin;
  i32 group_stride;
  u32 group_channels;
  u32 store;
  // Where a stride passes over inputs, their gradients are zero: at these offsets from each sum.
  u32 zero_count;
  i32 zero_offset[kIgemmMaxCell - 1];
  u32 partial_elements;  // If not 0, splits are written to the workspace, this far apart.
};

struct IgemmParams {
  IgemmIndex m, n, k;
  IgemmOperand a, b;
  IgemmWindow windows[3];
  IgemmResult result;
  // A block's number has the digits: rank in the cluster, the two tiles, split, group.
  Divisor cluster, inner_tiles, outer_tiles, splits;
  u32 m_is_inner;
  u32 depth_per_block;
};

// How a block's warps share its tile.
struct BlockShape {
  int m, n;
  int warp_rows;  // A warp has 32 columns.
  constexpr int slice_warps() const { return m / warp_rows * (n / 32); }
  // Warps that a small tile has no room for split each stage's depth.
  constexpr int slices() const { return kIgemmThreads / 32 / slice_warps(); }
  // In floats, padded against bank conflicts.
  constexpr int sums_pitch() const { return n + 8; }
  // The sums take the stages' place.
  constexpr int scratch_bytes(int stages_bytes) const {
    const int sums_bytes = 4 * m * (sums_pitch() + (slices() - 1) * n);
    return stages_bytes > sums_bytes ? stages_bytes : sums_bytes;
  }
};

// The compile-time choices of igemm.cu, and the layout of shared memory that follows from them.
struct IgemmShape {
  BlockShape block;
  TileShape a, b;
  int stages;

  // What comes through registers has its own place to wait.
  constexpr int stages_of(TileShape tile) const { return tile.through_registers() ? 2 : stages; }
  constexpr int ring_terms() const { return stages * a.k + kIgemmThreads <= 512 ? 512 : 1024; }
  constexpr int table_bytes() const { return 16 * (a.rows + b.rows + ring_terms()); }
  constexpr int a_bytes() const { return stages_of(a) * a.bytes(); }
  constexpr int shared_bytes() const {
    return table_bytes() + block.scratch_bytes(a_bytes() + stages_of(b) * b.bytes());
  }
};

#endif
