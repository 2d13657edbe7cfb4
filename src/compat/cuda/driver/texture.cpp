// Arrays, texture objects and surface objects, whose descriptions differ from the runtime's.
#include <algorithm>
#include <bit>

#include "compat/cuda/driver/export.hpp"
#include "compat/runtime/device.hpp"
#include "compat/runtime/textures.hpp"
#include "core/error.hpp"

namespace warpsmith::cudart {

using sim::ptx::TexelFormat;

struct FormatCode {
  int code;
  TexelFormat::Kind kind;
  unsigned channel_bytes;
  bool is_normalized = false;  // Then the next two codes are for two channels and for four.

  int code_for(unsigned count) const {
    return code + (is_normalized ? std::countr_zero(count) : 0);
  }
};
using enum TexelFormat::Kind;
constexpr FormatCode kFormatCodes[] = {
    {0x01, kUnsigned, 1},       {0x02, kUnsigned, 2},     {0x03, kUnsigned, 4},
    {0x08, kSigned, 1},         {0x09, kSigned, 2},       {0x0A, kSigned, 4},
    {0x10, kFloat, 2},          {0x20, kFloat, 4},        {0xC0, kUnsigned, 1, true},
    {0xC3, kUnsigned, 2, true}, {0xC6, kSigned, 1, true}, {0xC9, kSigned, 2, true}};

// A CUarray_format, and the number of channels.
struct ArrayFormat {
  int code;
  unsigned channels;

  static ArrayFormat of(const ChannelFormat& format) {
    const TexelFormat texel = texel_format(format);
    const FormatCode* known = std::ranges::find_if(kFormatCodes, [&](const FormatCode& one) {
      return one.kind == texel.kind && one.channel_bytes == texel.channel_bytes &&
             one.is_normalized == texel.is_normalized;
    });
    return {known->code_for(texel.channels), texel.channels};
  }

  ChannelFormat for_runtime() const {
    constexpr int kFirstPacked = 0x50;
    constexpr int kLastPacked = 0xB5;
    if (code >= kFirstPacked && code <= kLastPacked) {
      throw Failure{Status::kNotSupported, "packed and compressed texels are not implemented"};
    }
    const FormatCode* known = std::ranges::find_if(
        kFormatCodes, [&](const FormatCode& one) { return one.code_for(channels) == code; });
    if (known == std::end(kFormatCodes) || channels > 4 || !std::has_single_bit(channels)) {
      throw Failure{Status::kInvalidValue,
                    fmt::format("no texel has format {:#x} and {} channels", code, channels)};
    }
    return channel_format({known->kind, known->channel_bytes, channels, known->is_normalized});
  }
};

// CUDA_ARRAY_DESCRIPTOR
struct FlatArrayShape {
  std::size_t width, height;
  ArrayFormat format;
};

// CUDA_ARRAY3D_DESCRIPTOR
struct ArrayShape {
  Size3 size;
  ArrayFormat format;
  unsigned flags;
};

// CUDA_RESOURCE_DESC
struct DriverResource {
  ResourceType type;
  void* source;
  ArrayFormat format;
  std::size_t width, height, pitch;
  int reserved[23];

  static DriverResource of(const Resource& resource) {
    if (resource.type < ResourceType::kLinear) return {resource.type, resource.source};
    return {resource.type,  resource.source, ArrayFormat::of(resource.format),
            resource.width, resource.height, resource.pitch};
  }

  Resource for_runtime() const {
    if (type < ResourceType::kLinear) return {type, source};
    return {type, source, format.for_runtime(), width, height, pitch};
  }
};

// CUDA_TEXTURE_DESC
struct DriverSampling {
  enum Flag : unsigned {
    kReadAsInteger = 1,
    kNormalizedCoordinates = 2,
    kSrgb = 0x10,
    kFullLevelBlend = 0x20,
    kSeamless = 0x40,
  };

  std::array<sim::ptx::AddressMode, 3> address_modes;
  sim::ptx::FilterMode filter;
  unsigned flags;
  unsigned max_anisotropy;
  sim::ptx::FilterMode level_filter;
  float level_bias, least_level, most_level;
  std::array<std::uint32_t, 4> border;
  int reserved[12];

  static DriverSampling of(const Sampling& s) {
    const auto flag = [](bool is_set, unsigned bit) { return is_set ? bit : 0; };
    const unsigned flags =
        flag(s.normalizes_texels == 0, kReadAsInteger) |
        flag(s.normalized_coordinates != 0, kNormalizedCoordinates) | flag(s.is_srgb != 0, kSrgb) |
        flag(s.blends_levels_fully != 0, kFullLevelBlend) | flag(s.is_seamless != 0, kSeamless);
    return {s.address_modes, s.filter,      flags,        s.max_anisotropy, s.level_filter,
            s.level_bias,    s.least_level, s.most_level, s.border};
  }

  Sampling for_runtime() const {
    const auto has = [&](Flag flag) { return (flags & flag) != 0 ? 1 : 0; };
    return {.address_modes = address_modes,
            .filter = filter,
            .normalizes_texels = 1 - has(kReadAsInteger),
            .is_srgb = has(kSrgb),
            .border = border,
            .normalized_coordinates = has(kNormalizedCoordinates),
            .max_anisotropy = max_anisotropy,
            .level_filter = level_filter,
            .level_bias = level_bias,
            .least_level = least_level,
            .most_level = most_level,
            .blends_levels_fully = has(kFullLevelBlend),
            .is_seamless = has(kSeamless)};
  }
};

DRIVER_EXPORT Status cuArrayCreate_v2(Handle* array, const FlatArrayShape* shape) {
  return driver_call([&] {
    require(array != nullptr && shape != nullptr);
    *array = create_array(shape->format.for_runtime(), {shape->width, shape->height, 0}, 0);
  });
}

DRIVER_EXPORT Status cuArray3DCreate_v2(Handle* array, const ArrayShape* shape) {
  return driver_call([&] {
    require(array != nullptr && shape != nullptr);
    *array = create_array(shape->format.for_runtime(), shape->size, shape->flags);
  });
}

DRIVER_EXPORT Status cuMipmappedArrayCreate(Handle* array, const ArrayShape* shape,
                                            unsigned levels) {
  return driver_call([&] {
    require(array != nullptr && shape != nullptr);
    *array = create_mipmapped_array(shape->format.for_runtime(), shape->size, levels, shape->flags);
  });
}

DRIVER_EXPORT Status cuArrayGetDescriptor_v2(FlatArrayShape* shape, Handle handle) {
  return driver_call([&] {
    const Array& array = find_array(handle);
    require(array.size.z == 0);
    at(shape) = {array.size.x, array.size.y, ArrayFormat::of(array.format)};
  });
}

DRIVER_EXPORT Status cuArray3DGetDescriptor_v2(ArrayShape* shape, Handle handle) {
  return driver_call([&] {
    const Array& array = find_array(handle);
    at(shape) = {array.size, ArrayFormat::of(array.format), array.flags};
  });
}

DRIVER_EXPORT Status cuTexObjectCreate(std::uint64_t* object, const DriverResource* resource,
                                       const DriverSampling* sampling, const ResourceView* view) {
  return driver_call([&] {
    require(object != nullptr);
    TextureObject texture{at(resource).for_runtime(), at(sampling).for_runtime()};
    if (view != nullptr) texture.view = *view;
    *object = create_object(texture);
  });
}

DRIVER_EXPORT Status cuSurfObjectCreate(std::uint64_t* object, const DriverResource* resource) {
  return driver_call([&] {
    require(object != nullptr);
    *object = create_object({at(resource).for_runtime()});
  });
}

DRIVER_EXPORT Status cuTexObjectGetResourceDesc(DriverResource* resource, std::uint64_t object) {
  return driver_call(
      [&] { at(resource) = DriverResource::of(find_object(object, false).resource); });
}

DRIVER_EXPORT Status cuSurfObjectGetResourceDesc(DriverResource* resource, std::uint64_t object) {
  return driver_call(
      [&] { at(resource) = DriverResource::of(find_object(object, true).resource); });
}

DRIVER_EXPORT Status cuTexObjectGetTextureDesc(DriverSampling* sampling, std::uint64_t object) {
  return driver_call([&] {
    at(sampling) = DriverSampling::of(find_object(object, false).sampling.value_or(Sampling{}));
  });
}

DRIVER_EXPORT Status cuDeviceGetTexture1DLinearMaxWidth(std::size_t* width, int format,
                                                        unsigned channels, int device) {
  return driver_call([&] {
    require_device(device);
    ArrayFormat{format, channels}.for_runtime();
    at(width) = TextureLimits::kBufferWidth;
  });
}

}  // namespace warpsmith::cudart
