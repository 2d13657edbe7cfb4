// One warp's share of a tensor-core instruction: 16 rows of D = A B + C, with fp32 sums.
#pragma once

#include "sim/ptx/exec/code.hpp"

namespace warpsmith::sim::ptx {

constexpr int kTileRows = 16;
constexpr int kMaxTileDepth = 16;

struct TileProduct {
  Type input;  // kF16, kBf16 or kTf32
  int depth;
  int columns;     // A multiple of 8.
  const float* a;  // [depth][kTileRows]
  const float* b;  // At column * column_stride + k * depth_stride.
  int column_stride;
  int depth_stride;
  // Registers in the layout of mma's and wgmma's accumulators, four for each 8 columns.
  const Operand* c;  // Null for zeros.
  const Operand* d;
};

// Stops the kernel if some lanes have exited or never existed.
void require_whole_warp(Warp& warp, const Instruction& instruction);

// In the host's arithmetic or, with Options::exact_tensor_cores, in an H100's.
void multiply_tile(const Warp& warp, const TileProduct& product);

// mma.sync's 16 by 8 product, from registers. A has two for each chunk of 16 bytes of k, and B one.
struct FragmentProduct {
  Type input;
  int chunks;  // 1 or 2
  const Operand* a;
  const Operand* b;
  const Operand* c;
  const Operand* d;
};
void multiply_fragments(const Warp& warp, const FragmentProduct& product);

// `count` is a multiple of 16. A tf32 loses its 13 low bits.
void widen_elements(Type input, const void* from, float* to, int count);
// From [kTileRows][depth] to [depth][kTileRows], in place.
void transpose_tile(float* tile, int depth);
// From the registers of an A fragment to its rows, of `chunks` times 16 bytes each.
void gather_a_fragment(const Warp& warp, int chunks, const Operand* registers, std::byte* rows);

}  // namespace warpsmith::sim::ptx
