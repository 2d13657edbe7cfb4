// CUDA arrays. Each is an allocation of packed rows, so the checks see it as they see any other.
#pragma once

#include <vector>

#include "compat/runtime/types.hpp"
#include "sim/ptx/texture.hpp"

namespace warpsmith::runtime {

inline constexpr unsigned kArrayLayered = 1;
inline constexpr unsigned kArrayCubemap = 4;
inline constexpr unsigned kArrayGather = 8;

// The bits of each channel, and a cudaChannelFormatKind.
struct ChannelFormat {
  int x, y, z, w, kind;
  bool operator==(const ChannelFormat&) const = default;
};
// Throws for a format that no array can have.
sim::ptx::TexelFormat texel_format(const ChannelFormat& format);
ChannelFormat channel_format(const sim::ptx::TexelFormat& format);

// The most that an array, or a texture of other memory, can measure.
struct TextureLimits {
  static constexpr int kWidth = 131072;
  static constexpr int kHeight = 65536;
  static constexpr int kSide = 32768;  // Of layers, faces, mipmaps and gathers.
  static constexpr int kVolumeSide = 16384;
  static constexpr int kLayers = 2048;
  static constexpr int kBufferWidth = 1 << 28;
  static constexpr int kPitchedHeight = 65000;
  static constexpr int kPitch = 2097120;
  static constexpr int kAlignment = 512;
  static constexpr int kPitchAlignment = 32;
};

struct Array {
  Handle handle{};
  ChannelFormat format{};
  Size3
      size{};  // In texels, with 0 for a dimension that it lacks. Layers and faces count as depth.
  unsigned flags = 0;
  bool is_level = false;
  void* data = nullptr;

  sim::ptx::TextureLevel level() const;
};

struct MipmappedArray {
  Handle handle{};
  std::vector<Handle> levels;
};

Array& find_array(Handle array);
Handle create_array(const ChannelFormat& format, Size3 size, unsigned flags);
Handle create_mipmapped_array(const ChannelFormat& format, Size3 size, unsigned levels,
                              unsigned flags);
// Null is allowed.
void destroy_array(Handle array);
void destroy_mipmapped_array(Handle array);

// The array's side of a copy of `extent` from `position`, whose x are in bytes.
CopySide side_in_array(Handle array, Size3 position, Size3 extent);
// Where a copy of `bytes` begins that runs on from row to row.
void* place_in_array(Handle array, std::size_t x_bytes, std::size_t y, std::size_t bytes);
// The same copy, with memory in place of its arrays and bytes in place of their texels.
CopyParameters without_arrays(CopyParameters copy);

}  // namespace warpsmith::runtime
