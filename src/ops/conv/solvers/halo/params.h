// The parameters of halo.cu, beside its contraction's. In that, k counts the channels alone, and
// the offset of a row of b is a pixel's place among the pixels of all the images.
#ifndef WARPSMITH_OPS_CONV_SOLVERS_HALO_PARAMS_H
#define WARPSMITH_OPS_CONV_SOLVERS_HALO_PARAMS_H

#include "kernel/scalars.h"
#include "matmul/mma/block_shape.h"

namespace warpsmith::conv::halo {

constexpr int kHaloMaxTaps = 9;
// Each patch starts with zeros, one row for each place in the banks.
constexpr int kHaloZeroBytes = 128;

struct HaloParams {
  i32 tap_offset[kHaloMaxTaps];  // In pixels, by the tap's place in the filter.
  u32 tap_mask[kHaloMaxTaps];
  i32 least_tap_offset;
  Divisor length;  // Of a patch, in pixels.
  Divisor image_pixels;
  u32 all_pixels;
  i32 image_stride, channel_stride, filter_stride;
};

struct HaloShape {
  mm::BlockShape block;
  int taps;
  int element_bytes;
  bool backward;  // The filter's rows are then k.

  constexpr int k() const { return block.slices() * 32 / element_bytes; }
  // An odd number of 32-byte sectors: whole ones, as cp.async brings them, in different banks.
  constexpr int filter_pitch() const {
    return (backward ? block.m : k()) * taps * element_bytes | 32;
  }
  constexpr int filter_bytes() const { return (backward ? k() : block.m) * filter_pitch(); }
  constexpr mm::TileShape patch(int length) const { return {length, k(), element_bytes, true, 0}; }
  constexpr int table_bytes() const { return block.places_bytes(false) + 8 * block.n + 16; }
  constexpr int stage_bytes(int length) const {
    return filter_bytes() + kHaloZeroBytes + patch(length + length % 2).bytes();
  }
  constexpr int shared_bytes(int length) const {
    return table_bytes() + block.scratch_bytes(2 * stage_bytes(length));
  }
};

}  // namespace warpsmith::conv::halo

#endif
