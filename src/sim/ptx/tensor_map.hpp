// Tensor maps in the simulator's own encoding.
#pragma once

#include <array>
#include <optional>

#include "core/tensor_map.hpp"
#include "sim/ptx/types.hpp"

namespace warpsmith::sim::ptx {

struct TensorMapFields {
  u64 base;
  u64 magic;                   // CuTe clears a bit of this word, which a GPU does not mind.
  std::array<u64, 5> strides;  // In bytes.
  std::array<u32, 5> last;     // The extents, less one.
  std::array<u16, 5> box;      // For im2col: the channels, then the pixels.
  std::array<s16, 3> lower_corner;
  std::array<s16, 3> upper_corner;
  std::array<u8, 5> steps;
  u8 rank;
  u8 swizzle_bytes;
  Type element;
  bool is_im2col;

  s64 extent(int dimension) const { return s64{last[dimension]} + 1; }
};

// Throws kBadInput for what the CUDA driver refuses.
TensorMap encode_tensor_map(const TensorMapDesc& desc, const void* base);
// With any element that the driver has, in place of the description's.
TensorMap encode_tensor_map(const TensorMapDesc& desc, Type element, const void* base);
// By CUtensorMapDataType; nothing for a type that is not implemented.
std::optional<Type> tensor_map_element(int number);
// Stores fields that a kernel has changed. They count as a map only once they keep the rules.
void store_tensor_map(TensorMapFields fields, void* bytes);
// Nothing if the bytes are not a map.
std::optional<TensorMapFields> decode_tensor_map(const void* bytes);

// Where TMA and wgmma keep the 16 bytes at a shared address, in a pattern `span` bytes wide.
constexpr u32 swizzled(u32 address, u32 span) {
  return span <= 16 ? address : address ^ (address >> 7 & (span / 16 - 1)) << 4;
}

}  // namespace warpsmith::sim::ptx
