// What a texture object or a surface object stands for. A surface is a texture whose sampler is
// never used.
#pragma once

#include <array>
#include <vector>

#include "sim/core/integers.hpp"

namespace warpsmith::sim::ptx {

struct TexelFormat {
  enum class Kind : u8 { kSigned, kUnsigned, kFloat };

  Kind kind = Kind::kUnsigned;
  u32 channel_bytes = 1;
  u32 channels = 1;
  bool is_normalized = false;  // Integers of 8 or 16 bits are read as fractions of their largest.

  u32 bytes() const { return channel_bytes * channels; }
  bool reads_as_float() const { return kind == Kind::kFloat || is_normalized; }
};

// One level of detail, whose rows and planes follow each other in global memory.
struct TextureLevel {
  u64 address = 0;
  u64 pitch = 0;
  std::array<s32, 3> size{1, 1, 1};  // The last counts the planes of a volume, layers or faces.

  u64 row(s32 y, s32 z) const { return address + (u64{1} * z * size[1] + y) * pitch; }
};

// These two have CUDA's numbers.
enum class AddressMode : int { kWrap, kClamp, kMirror, kBorder };
enum class FilterMode : int { kPoint, kLinear };

struct Sampler {
  std::array<AddressMode, 3> address_modes{};
  FilterMode filter = FilterMode::kPoint;
  FilterMode level_filter = FilterMode::kPoint;
  bool normalized_coordinates = false;
  bool is_srgb = false;
  bool is_seamless = false;
  bool is_anisotropic = false;
  float level_bias = 0;
  float least_level = 0;
  float most_level = 0;
  std::array<u32, 4> border{};  // Floats, or integers for a texture that reads as such.
};

struct Texture {
  TexelFormat format;
  int dimensions = 1;  // Of one layer or face.
  bool is_layered = false;
  bool is_cubemap = false;
  bool is_buffer = false;  // Linear memory, which has no sampler.
  bool is_surface = false;
  std::vector<TextureLevel> levels;
  Sampler sampler;
};

// The live objects, whose numbers are never used twice. They may change only between launches.
u64 add_texture(Texture texture);
void remove_texture(u64 object);
// Null if there is none of that number.
const Texture* find_texture(u64 object);

}  // namespace warpsmith::sim::ptx
