// How an operand's tile lies in shared memory. The host sizes launches with it.
#ifndef WARPSMITH_MATMUL_MMA_TILE_SHAPE_H
#define WARPSMITH_MATMUL_MMA_TILE_SHAPE_H

namespace warpsmith::mm {

// A `rows` x `k` piece of an operand.
struct TileShape {
  int rows;
  int k;
  int element_bytes;
  bool along_k;  // Neighbours in global memory differ in k, not in row.
  // 4, 8 or 16 by cp.async, 2 through registers, or 0 if the kernel fills the tile its own way.
  int copy_bytes;

  constexpr bool through_registers() const { return copy_bytes == 2; }
  // A thread packs the single elements that it gathers from several lines, which transposes the
  // tile.
  constexpr bool k_major() const { return along_k != through_registers(); }
  constexpr int line_bytes() const { return (k_major() ? k : rows) * element_bytes; }
  // Either a swizzle or padding spares the readers bank conflicts. Copies that bypass L1 get the
  // swizzle, which keeps the sectors of global memory whole.
  constexpr bool swizzled() const {
    return copy_bytes == 16 && (line_bytes() == 64 || line_bytes() % 128 == 0);
  }
  constexpr int pitch() const {
    return line_bytes() + (swizzled() ? 0 : k_major() ? 16 : 8 * element_bytes);
  }
  constexpr int bytes() const { return (k_major() ? rows : k) * pitch(); }
};

}  // namespace warpsmith::mm

#endif
