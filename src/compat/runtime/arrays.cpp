#include "compat/runtime/arrays.hpp"

#include <algorithm>
#include <bit>

#include "compat/runtime/allocations.hpp"
#include "compat/runtime/call.hpp"
#include "core/error.hpp"

namespace warpsmith::runtime {
namespace {

using sim::ptx::TexelFormat;

// After the three plain kinds come two others, then one for each normalized format, and then those
// that pack or compress their channels.
constexpr int kNoKind = 3;
constexpr int kFirstNormalizedKind = 5;
constexpr int kNormalizedKinds = 12;
constexpr int kLastKind = 31;

constexpr unsigned kArraySparse = 0x40;
constexpr unsigned kArrayDeferredMapping = 0x80;
constexpr std::size_t kFaces = 6;

std::string text_of(Size3 size) { return fmt::format("{}x{}x{}", size.x, size.y, size.z); }

Size3 largest_array(Size3 size, unsigned flags, bool is_mipmapped) {
  using Most = TextureLimits;
  if ((flags & (kArrayLayered | kArrayCubemap)) != 0)
    return {Most::kSide, Most::kSide, Most::kLayers};
  if ((flags & kArrayGather) != 0) return {Most::kSide, Most::kSide, 0};
  if (size.z > Most::kVolumeSide)
    return {Most::kVolumeSide / 2, Most::kVolumeSide / 2, Most::kSide};
  if (size.z > 0) return {Most::kVolumeSide, Most::kVolumeSide, Most::kVolumeSide};
  return is_mipmapped ? Size3{Most::kSide, Most::kSide, 0} : Size3{Most::kWidth, Most::kHeight, 0};
}

void check_shape(Size3 size, unsigned flags, bool is_mipmapped) {
  if ((flags & (kArraySparse | kArrayDeferredMapping)) != 0) {
    throw Failure{Status::kNotSupported, "arrays whose memory is mapped later are not implemented"};
  }
  const auto must = [&](bool holds, std::string_view rule) {
    if (holds) return;
    throw Failure{Status::kInvalidValue,
                  fmt::format("the array is {}; it must {}", text_of(size), rule)};
  };
  const bool is_layered = (flags & kArrayLayered) != 0;
  const Size3 most = largest_array(size, flags, is_mipmapped);
  must(size.x <= most.x && size.y <= most.y && size.z <= most.z, "be within " + text_of(most));
  must(size.x > 0, "have a width");
  must(is_layered ? size.z > 0 : size.y > 0 || size.z == 0,
       is_layered ? "have a layer" : "have a height, since it has a depth");
  must((flags & kArrayCubemap) == 0 ||
           (size.x == size.y && (is_layered ? size.z % kFaces == 0 : size.z == kFaces)),
       "have six square faces for each cube");
}

Handle add_array(Array array) {
  const sim::ptx::TextureLevel level = array.level();
  array.data = allocate(level.row(0, level.size[2]), sim::MemoryKind::kDevice);
  return all<Array>().add(array)->handle;
}

void remove_array(Handle array) {
  release(find_array(array).data, false);
  all<Array>().remove(array);
}

}  // namespace

TexelFormat texel_format(const ChannelFormat& format) {
  const int normalized = format.kind - kFirstNormalizedKind;
  TexelFormat texel{.channel_bytes = static_cast<unsigned>(format.x) / 8,
                    .channels = format.z != 0   ? 4U
                                : format.y != 0 ? 2U
                                                : 1U};
  if (normalized >= 0 && normalized < kNormalizedKinds) {
    texel.kind = normalized < 6 ? TexelFormat::Kind::kUnsigned : TexelFormat::Kind::kSigned;
    texel.is_normalized = true;
  } else if (format.kind > kNoKind && format.kind <= kLastKind) {
    throw Failure{Status::kNotSupported, "packed and compressed texels are not implemented"};
  } else if (format.kind >= 0 && format.kind < kNoKind) {
    texel.kind = static_cast<TexelFormat::Kind>(format.kind);
  }
  const bool has_size = format.x == 16 || (format.x == 32 && !texel.is_normalized) ||
                        (format.x == 8 && texel.kind != TexelFormat::Kind::kFloat);
  if (!has_size || channel_format(texel) != format) {
    throw Failure{Status::kInvalidChannelDescriptor,
                  fmt::format("the channels have {}, {}, {} and {} bits of kind {}; there must be "
                              "1, 2 or 4 alike, of 8, 16 or 32 bits",
                              format.x, format.y, format.z, format.w, format.kind)};
  }
  return texel;
}

ChannelFormat channel_format(const TexelFormat& format) {
  const auto bits = [&](unsigned channel) {
    return channel < format.channels ? static_cast<int>(8 * format.channel_bytes) : 0;
  };
  const int normalized = kFirstNormalizedKind +
                         (format.kind == TexelFormat::Kind::kSigned ? 6 : 0) +
                         (format.channel_bytes == 2 ? 3 : 0) + std::countr_zero(format.channels);
  return {bits(0), bits(1), bits(2), bits(3),
          format.is_normalized ? normalized : static_cast<int>(format.kind)};
}

sim::ptx::TextureLevel Array::level() const {
  const auto whole = [](std::size_t length) { return std::max(static_cast<int>(length), 1); };
  return {reinterpret_cast<std::uint64_t>(data),
          size.x * texel_format(format).bytes(),
          {whole(size.x), whole(size.y), whole(size.z)}};
}

Array& find_array(Handle array) {
  const std::shared_ptr<Array> found = all<Array>().find(array);
  if (!found) throw Failure{Status::kInvalidResourceHandle, "the array is freed, or never was"};
  return *found;
}

Handle create_array(const ChannelFormat& format, Size3 size, unsigned flags) {
  check_shape(size, flags, false);
  return add_array({.format = format, .size = size, .flags = flags});
}

Handle create_mipmapped_array(const ChannelFormat& format, Size3 size, unsigned levels,
                              unsigned flags) {
  check_shape(size, flags, true);
  const bool depth_shrinks = (flags & (kArrayLayered | kArrayCubemap)) == 0;
  const std::size_t longest = std::max({size.x, size.y, depth_shrinks ? size.z : 0});
  const auto halved = [](std::size_t length) { return length > 1 ? length / 2 : length; };
  MipmappedArray pyramid;
  while (pyramid.levels.size() < std::clamp<std::size_t>(levels, 1, std::bit_width(longest))) {
    pyramid.levels.push_back(
        add_array({.format = format, .size = size, .flags = flags, .is_level = true}));
    size = {halved(size.x), halved(size.y), depth_shrinks ? halved(size.z) : size.z};
  }
  return all<MipmappedArray>().add(std::move(pyramid))->handle;
}

void destroy_array(Handle array) {
  // A level lasts as long as its mipmapped array.
  if (array != Handle::kNull && !find_array(array).is_level) remove_array(array);
}

void destroy_mipmapped_array(Handle array) {
  if (array == Handle::kNull) return;
  for (const Handle level : all<MipmappedArray>().at(array).levels) remove_array(level);
  all<MipmappedArray>().remove(array);
}

CopySide side_in_array(Handle handle, Size3 position, Size3 extent) {
  const Array& array = find_array(handle);
  const sim::ptx::TextureLevel level = array.level();
  const Size3 size{level.pitch, static_cast<std::size_t>(level.size[1]),
                   static_cast<std::size_t>(level.size[2])};
  for (const auto axis : {&Size3::x, &Size3::y, &Size3::z}) {
    if (extent.*axis <= size.*axis && position.*axis <= size.*axis - extent.*axis) continue;
    throw Failure{Status::kInvalidValue,
                  fmt::format("{} bytes from ({},{},{}) do not lie within the array's {}",
                              text_of(extent), position.x, position.y, position.z, text_of(size))};
  }
  return {nullptr, position, {array.data, size.x, size.x, size.y}};
}

void* place_in_array(Handle array, std::size_t x_bytes, std::size_t y, std::size_t bytes) {
  const PitchedPointer rows = side_in_array(array, {x_bytes, y, 0}, {0, 1, 1}).memory;
  const std::size_t offset = y * rows.pitch + x_bytes;
  if (bytes > rows.height * rows.pitch - offset) {
    throw Failure{Status::kInvalidValue,
                  fmt::format("{} bytes from byte {} do not lie within the array's {}", bytes,
                              offset, rows.height * rows.pitch)};
  }
  return static_cast<std::byte*>(rows.data) + offset;
}

CopyParameters without_arrays(CopyParameters copy) {
  const std::size_t width = copy.extent.x;
  std::size_t texel_bytes = 0;
  for (CopySide* side : {&copy.from, &copy.to}) {
    if (side->array == nullptr) continue;
    const auto array = std::bit_cast<Handle>(side->array);
    const std::size_t bytes = texel_format(find_array(array).format).bytes();
    require(side->memory.data == nullptr && (texel_bytes == 0 || texel_bytes == bytes) &&
            std::max(width, side->position.x) <= TextureLimits::kWidth);
    texel_bytes = bytes;
    copy.extent.x = width * bytes;
    side->position.x *= bytes;
    *side = side_in_array(array, side->position, copy.extent);
  }
  return copy;
}

}  // namespace warpsmith::runtime
