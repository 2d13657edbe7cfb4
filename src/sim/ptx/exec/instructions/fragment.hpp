// How the matrices of wmma and mma are spread over a warp's registers.
#pragma once

#include <bit>
#include <vector>

#include "sim/ptx/decode/decoder.hpp"

namespace warpsmith::sim::ptx {

// Type has no integers smaller than a byte.
enum class MatrixElement : u32 {
  kF16,
  kBf16,
  kTf32,
  kF32,
  kF64,
  kS32,
  kS8,
  kU8,
  kS4,
  kU4,
  kB1,
  kE4m3,
  kE5m2,
};

// D (m by n) = A (m by k) B (k by n) + C. Each is stored as its base-2 logarithm.
struct MatrixShape {
  u32 log_m, log_n, log_k;
};

enum class MatrixRole : u32 { kA, kB, kAccumulator };

// A matrix is cut into tiles of 8 lines: rows of A, columns of B. Lane 4g + q holds a run of
// neighbours, the q-th of line g, from every tile. A run of A or B fills one register, and a run of
// an accumulator is two elements. PTX fixes this for mma, and leaves it open for wmma.
struct Fragment {
  struct Place {
    u32 line;
    u32 along;
  };

  Fragment(MatrixShape shape, MatrixRole role, MatrixElement element);

  Place place_of(int lane, u32 index) const;
  // The elements in a lane.
  u32 count() const { return lines * length / kLanes; }
  u32 registers() const { return count() >> std::countr_zero(per_register()); }
  u32 per_register() const { return bits >= 32 ? 1 : 32 >> std::countr_zero(bits); }
  Type register_type() const { return bits == 64 ? Type::kB64 : Type::kB32; }

  MatrixElement element;
  u32 bits;
  u32 lines;
  u32 length;
  u32 run;
  bool lines_are_rows;
  bool tiles_go_along;  // Else the tiles of the other lines come first.
};

// Take modifiers, or refuse the statement.
MatrixShape take_matrix_shape(Decoder& decoder);
std::vector<MatrixElement> take_matrix_elements(Decoder& decoder);

// The operands are D, A, B and C. A wmma fragment of fp16 has room for more than it holds.
void decode_matrix_product(Decoder& decoder, bool is_wmma);

}  // namespace warpsmith::sim::ptx
