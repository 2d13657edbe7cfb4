// Texture objects and surface objects.
#include "compat/cuda/cudart/export.hpp"
#include "compat/runtime/device.hpp"
#include "compat/runtime/textures.hpp"

namespace warpsmith::cudart {
namespace {

// The driver takes these as they come, and ignores what does not apply.
void check_read_mode(const TextureObject& object, const Sampling& sampling) {
  using Kind = sim::ptx::TexelFormat::Kind;
  const sim::ptx::TexelFormat format = format_seen(object);
  if (sampling.normalizes_texels != 0) {
    if (format.kind != Kind::kFloat && format.channel_bytes < 4) return;
    throw Failure{Status::kInvalidNormSetting, "only integers of 8 or 16 bits can be normalized"};
  }
  if (!format.reads_as_float() && sampling.filter == sim::ptx::FilterMode::kLinear &&
      object.resource.type != ResourceType::kLinear) {
    throw Failure{Status::kInvalidFilterSetting,
                  "texels that are read as integers cannot be filtered"};
  }
}

}  // namespace

CUDART_EXPORT Status cudaCreateTextureObject(std::uint64_t* object, const Resource* resource,
                                             const Sampling* sampling, const ResourceView* view) {
  return api_call([&] {
    require(object != nullptr);
    TextureObject texture{at(resource), at(sampling)};
    if (view != nullptr) texture.view = *view;
    check_read_mode(texture, *sampling);
    *object = create_object(texture);
  });
}

CUDART_EXPORT Status cudaCreateSurfaceObject(std::uint64_t* object, const Resource* resource) {
  return api_call([&] {
    require(object != nullptr);
    *object = create_object({at(resource)});
  });
}

CUDART_EXPORT Status cudaDestroyTextureObject(std::uint64_t object) {
  return api_call([&] { destroy_object(object, false); });
}

CUDART_EXPORT Status cudaDestroySurfaceObject(std::uint64_t object) {
  return api_call([&] { destroy_object(object, true); });
}

CUDART_EXPORT Status cudaGetTextureObjectResourceDesc(Resource* resource, std::uint64_t object) {
  return api_call([&] { at(resource) = find_object(object, false).resource; });
}

CUDART_EXPORT Status cudaGetSurfaceObjectResourceDesc(Resource* resource, std::uint64_t object) {
  return api_call([&] { at(resource) = find_object(object, true).resource; });
}

CUDART_EXPORT Status cudaGetTextureObjectTextureDesc(Sampling* sampling, std::uint64_t object) {
  return api_call([&] { at(sampling) = find_object(object, false).sampling.value_or(Sampling{}); });
}

CUDART_EXPORT Status cudaGetTextureObjectResourceViewDesc(ResourceView* view,
                                                          std::uint64_t object) {
  return api_call([&] {
    const std::optional<ResourceView>& known = find_object(object, false).view;
    if (!known) throw Failure{Status::kInvalidValue};
    at(view) = *known;
  });
}

CUDART_EXPORT Status cudaDeviceGetTexture1DLinearMaxWidth(std::size_t* width,
                                                          const ChannelFormat* format, int device) {
  return api_call([&] {
    require_device(device);
    texel_format(at(format));
    at(width) = TextureLimits::kBufferWidth;
  });
}

}  // namespace warpsmith::cudart
