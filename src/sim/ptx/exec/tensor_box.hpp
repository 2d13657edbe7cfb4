// Which bytes of a tensor one TMA instruction moves.
#pragma once

#include <algorithm>
#include <vector>

#include "sim/ptx/exec/code.hpp"
#include "sim/ptx/tensor_map.hpp"

namespace warpsmith::sim::ptx {

// Rows in global memory, which follow each other in shared memory.
struct Box {
  std::vector<u64> rows;  // The address of each one's first byte in the tensor; 0 if it has none.
  u32 row_bytes = 0;
  u32 skipped = 0;  // The bytes of a row that come before the tensor,
  u32 inside = 0;   // and those within it.
  u32 swizzle_bytes = 0;
  Type element = Type::kB8;

  u32 bytes() const { return rows.size() * row_bytes; }
  // A swizzled row takes the pattern's whole width.
  u32 pitch() const { return std::max(row_bytes, swizzle_bytes); }
  u32 shared_bytes() const { return rows.size() * pitch(); }
};

struct BoxPlace {
  std::array<s32, 5> coordinates{};
  std::array<u16, 3> offsets{};  // For im2col.
};

// Stops the kernel where the GPU would raise an illegal instruction.
Box find_box(Warp& warp, const Instruction& instruction, int lane, const TensorMapFields& map,
             const BoxPlace& place, bool is_store);

}  // namespace warpsmith::sim::ptx
