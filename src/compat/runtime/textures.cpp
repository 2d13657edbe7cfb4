#include "compat/runtime/textures.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "compat/runtime/call.hpp"
#include "core/error.hpp"
#include "sim/machine.hpp"

namespace warpsmith::runtime {
namespace {

using sim::ptx::AddressMode;
using sim::ptx::FilterMode;
using sim::ptx::TexelFormat;
using sim::ptx::Texture;

using Objects = std::map<std::uint64_t, TextureObject>;

template <class... Values>
void must(bool holds, fmt::format_string<Values...> complaint, Values&&... values) {
  if (holds) return;
  throw Failure{Status::kInvalidValue, fmt::format(complaint, std::forward<Values>(values)...)};
}

std::vector<Handle> arrays_of(const Resource& resource) {
  const auto handle = std::bit_cast<Handle>(resource.source);
  return resource.type == ResourceType::kArray ? std::vector{handle}
                                               : all<MipmappedArray>().at(handle).levels;
}

bool is_array(const Resource& resource) { return resource.type <= ResourceType::kMipmappedArray; }

Texture texture_of_arrays(const Resource& resource) {
  const std::vector<Handle> levels = arrays_of(resource);
  const Array& base = find_array(levels[0]);
  Texture texture{.format = texel_format(base.format),
                  .is_layered = (base.flags & kArrayLayered) != 0,
                  .is_cubemap = (base.flags & kArrayCubemap) != 0};
  const bool is_volume = base.size.z > 0 && !texture.is_layered && !texture.is_cubemap;
  texture.dimensions = is_volume ? 3 : base.size.y > 0 ? 2 : 1;
  for (const Handle level : levels) texture.levels.push_back(find_array(level).level());
  return texture;
}

// It may claim more memory than there is: a fetch from there is reported as any other overrun.
Texture texture_of_memory(const Resource& resource) {
  using Most = TextureLimits;
  const bool is_buffer = resource.type == ResourceType::kLinear;
  Texture texture{.format = texel_format(resource.format),
                  .dimensions = is_buffer ? 1 : 2,
                  .is_buffer = is_buffer};
  const auto address = reinterpret_cast<std::uint64_t>(resource.source);
  must(sim::machine().memory().find(resource.source) != nullptr, "{:#x} is in no allocation",
       address);
  must(address % Most::kAlignment == 0, "{:#x} is not a multiple of {}", address,
       int{Most::kAlignment});
  const std::size_t bytes = texture.format.bytes();
  const std::size_t width = is_buffer ? resource.width / bytes : resource.width;
  const std::size_t height = is_buffer ? 1 : resource.height;
  const std::size_t widest = is_buffer ? Most::kBufferWidth : Most::kWidth;
  must(width - 1 < widest && height - 1 < Most::kPitchedHeight,
       "the texture is {}x{}; it must be from 1x1 to {}x{}", width, height, widest,
       int{Most::kPitchedHeight});
  const std::size_t pitch = is_buffer ? width * bytes : resource.pitch;
  must(is_buffer || (pitch % Most::kPitchAlignment == 0 && pitch <= Most::kPitch),
       "the pitch is {}; it must be a multiple of {} up to {}", pitch, int{Most::kPitchAlignment},
       int{Most::kPitch});
  texture.levels = {{address, pitch, {static_cast<int>(width), static_cast<int>(height), 1}}};
  return texture;
}

// The plain formats come in threes, of 1, 2 and 4 channels. Compressed ones follow.
TexelFormat format_of_view(int format) {
  constexpr unsigned kPlainFormats = 24;
  const unsigned number = format - 1;
  if (number >= kPlainFormats) {
    throw Failure{Status::kNotSupported, "packed and compressed texels are not implemented"};
  }
  const unsigned group = number / 3;
  using enum TexelFormat::Kind;
  if (group >= 6) return {kFloat, 2U << (group - 6), 1U << number % 3};
  return {group % 2 == 0 ? kUnsigned : kSigned, 1U << group / 2, 1U << number % 3};
}

void narrow_to_view(Texture& texture, const ResourceView& view, const TexelFormat& format) {
  must(format.bytes() == texture.format.bytes(), "the view's texels have {} bytes, and not {}",
       format.bytes(), texture.format.bytes());
  texture.format = format;
  auto& levels = texture.levels;
  must(view.first_level <= view.last_level && view.last_level < levels.size(),
       "the view has levels {} to {} of {}", view.first_level, view.last_level, levels.size());
  levels = {levels.begin() + view.first_level, levels.begin() + view.last_level + 1};
  if (!texture.is_layered) return;
  must(view.first_layer <= view.last_layer && std::cmp_less(view.last_layer, levels[0].size[2]),
       "the view has layers {} to {} of {}", view.first_layer, view.last_layer, levels[0].size[2]);
  for (sim::ptx::TextureLevel& level : levels) {
    level.address = level.row(0, static_cast<int>(view.first_layer));
    level.size[2] = static_cast<int>(view.last_layer - view.first_layer + 1);
  }
}

void apply_sampling(Texture& texture, const Sampling& sampling) {
  for (const AddressMode mode : sampling.address_modes) {
    require(mode >= AddressMode::kWrap && mode <= AddressMode::kBorder);
  }
  must(sampling.is_seamless == 0 || texture.is_cubemap, "only a cubemap can be seamless");
  TexelFormat& format = texture.format;
  format.is_normalized |= sampling.normalizes_texels != 0 && format.channel_bytes < 4 &&
                          format.kind != TexelFormat::Kind::kFloat;
  texture.sampler = {.address_modes = sampling.address_modes,
                     .filter = sampling.filter,
                     .level_filter = sampling.level_filter,
                     .normalized_coordinates = sampling.normalized_coordinates != 0,
                     .is_srgb = sampling.is_srgb != 0,
                     .is_seamless = sampling.is_seamless != 0,
                     .is_anisotropic = sampling.max_anisotropy > 1,
                     .level_bias = sampling.level_bias,
                     .least_level = sampling.least_level,
                     .most_level = sampling.most_level,
                     .border = sampling.border};
}

}  // namespace

TexelFormat format_seen(const TextureObject& object) {
  const Resource& resource = object.resource;
  require(resource.type >= ResourceType::kArray && resource.type <= ResourceType::kPitched);
  if (object.view && object.view->format != 0) return format_of_view(object.view->format);
  return texel_format(is_array(resource) ? find_array(arrays_of(resource)[0]).format
                                         : resource.format);
}

std::uint64_t create_object(const TextureObject& object) {
  const Resource& resource = object.resource;
  const TexelFormat format = format_seen(object);
  must(object.sampling || resource.type == ResourceType::kArray, "a surface must be of an array");
  must(!object.view || is_array(resource), "a view must be of an array");
  Texture texture = is_array(resource) ? texture_of_arrays(resource) : texture_of_memory(resource);
  if (object.view) narrow_to_view(texture, *object.view, format);
  if (object.sampling) apply_sampling(texture, *object.sampling);
  texture.is_surface = !object.sampling;
  const std::uint64_t number = sim::ptx::add_texture(std::move(texture));
  lasting<Objects>()[number] = object;
  return number;
}

const TextureObject& find_object(std::uint64_t object, bool is_surface) {
  const auto found = lasting<Objects>().find(object);
  must(found != lasting<Objects>().end() && found->second.sampling.has_value() != is_surface,
       "{:#x} is no {} object", object, is_surface ? "surface" : "texture");
  return found->second;
}

void destroy_object(std::uint64_t object, bool is_surface) {
  if (object == 0) return;
  find_object(object, is_surface);
  sim::ptx::remove_texture(object);
  lasting<Objects>().erase(object);
}

void reset_textures() {
  for (const auto& [number, object] : std::exchange(lasting<Objects>(), {})) {
    sim::ptx::remove_texture(number);
  }
  all<Array>().clear();
  all<MipmappedArray>().clear();
}

}  // namespace warpsmith::runtime
