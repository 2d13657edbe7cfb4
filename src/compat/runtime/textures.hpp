// Texture objects and surface objects. The descriptions have the runtime's layouts, without the
// reserved fields that version 13 appends.
#pragma once

#include <optional>

#include "compat/runtime/arrays.hpp"

namespace warpsmith::runtime {

enum class ResourceType : int { kArray, kMipmappedArray, kLinear, kPitched };

struct Resource {
  ResourceType type;
  void* source;  // The handle of an array, or else memory.
  ChannelFormat format;
  std::size_t width;  // In bytes for linear memory, in texels for pitched.
  std::size_t height;
  std::size_t pitch;
};

struct Sampling {
  std::array<sim::ptx::AddressMode, 3> address_modes;
  sim::ptx::FilterMode filter;
  int normalizes_texels;
  int is_srgb;
  std::array<std::uint32_t, 4> border;
  int normalized_coordinates;
  unsigned max_anisotropy;
  sim::ptx::FilterMode level_filter;
  float level_bias;
  float least_level;
  float most_level;
  int blends_levels_fully;
  int is_seamless;
};

struct ResourceView {
  int format;
  Size3 size;
  unsigned first_level, last_level;
  unsigned first_layer, last_layer;
};

// A surface has no sampling.
struct TextureObject {
  Resource resource{};
  std::optional<Sampling> sampling;
  std::optional<ResourceView> view;
};

// What a kernel would read: the resource's format, or the view's.
sim::ptx::TexelFormat format_seen(const TextureObject& object);
std::uint64_t create_object(const TextureObject& object);
const TextureObject& find_object(std::uint64_t object, bool is_surface);
// 0 is allowed.
void destroy_object(std::uint64_t object, bool is_surface);
// Forgets every array and object.
void reset_textures();

}  // namespace warpsmith::runtime
