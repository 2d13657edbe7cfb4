// Addresses within a tile that starts on a multiple of 128 bytes.
#pragma once

#include "kernel/portable.h"
#include "matmul/mma/tile_shape.h"

namespace warpsmith::mm {

// The address that is `lines` and `bytes` further on. Where the tile is swizzled, these must not
// carry into the low three bits of the line, or the low seven of the byte, that `address` has.
template <TileShape kShape>
WS_FUNCTION u32 tile_address(u32 address, u32 lines, u32 bytes) {
  constexpr u32 kPitch = kShape.pitch();
  constexpr u32 kMixed = kShape.swizzled() ? (kPitch - 1) & 0x70 : 0;
  // Readers take 16 bytes from each of eight lines, or 32 from each of four.
  constexpr bool kFourLines = kShape.element_bytes == 4 && !kShape.k_major();
  const u32 twist = kFourLines ? 32 * lines : kPitch == 64 ? 8 * lines : 16 * lines;
  return (address ^ ((bytes ^ twist) & kMixed)) + lines * kPitch + (bytes & ~kMixed);
}

}  // namespace warpsmith::mm
