#include "sim/ptx/tensor_map.hpp"

#include <cstring>

#include <cstddef>
#include "core/error.hpp"

namespace warpsmith::sim::ptx {
namespace {

static_assert(sizeof(TensorMapFields) <= sizeof(TensorMap));

constexpr s64 kLargestBox = 228 * 1024;

// The magic number also vouches for the other fields.
u64 checksum(const TensorMapFields& fields) {
  const auto* bytes = reinterpret_cast<const u8*>(&fields);
  constexpr u64 kIgnoredBit = 1 << 21;
  u64 sum = 0x70616D726F736E65;
  for (std::size_t i = 0; i < sizeof(fields); i += sizeof(u64)) {
    u64 word = 0;
    if (i != offsetof(TensorMapFields, magic)) std::memcpy(&word, bytes + i, sizeof(word));
    sum = (sum ^ word) * 0x9E3779B97F4A7C15;
  }
  return sum & ~kIgnoredBit;
}

void require_within(s64 value, s64 least, s64 most, std::string_view what, int dimension = -1) {
  if (value >= least && value <= most) return;
  throw bad_input("a tensor map's {}{} is {}; it must be from {} to {}", what,
                  dimension < 0 ? "" : fmt::format(" along dimension {}", dimension), value, least,
                  most);
}

void require_multiple_of_16(u64 value, std::string_view what) {
  if (value % 16 != 0)
    throw bad_input("a tensor map's {} is {}; it must be a multiple of 16 bytes", what, value);
}

void encode_im2col(const TensorMapDesc& desc, TensorMapFields& fields) {
  require_within(desc.channels_per_pixel, 1, 256, "number of channels per pixel");
  require_within(desc.pixels_per_column, 1, 1024, "number of pixels per column");
  fields.box = {static_cast<u16>(desc.channels_per_pixel),
                static_cast<u16>(desc.pixels_per_column)};
  const int spatial = desc.rank - 2;
  const s64 reach = s64{1} << (16 / spatial - 1);
  for (int i = 0; i < spatial; ++i) {
    require_within(desc.lower_corner[i], -reach, reach - 1, "lower corner", i + 1);
    require_within(desc.upper_corner[i], -reach, reach - 1, "upper corner", i + 1);
    require_within(fields.extent(i + 1) + desc.upper_corner[i] - desc.lower_corner[i], 1,
                   s64{1} << 33, "bounding box", i + 1);
    fields.lower_corner[i] = static_cast<s16>(desc.lower_corner[i]);
    fields.upper_corner[i] = static_cast<s16>(desc.upper_corner[i]);
  }
}

}  // namespace

TensorMap encode_tensor_map(const TensorMapDesc& desc, const void* base) {
  constexpr Type kElements[] = {Type::kU8,  Type::kF16,  Type::kBf16,
                                Type::kF32, Type::kTf32, Type::kS64};
  return encode_tensor_map(desc, kElements[static_cast<int>(desc.element)], base);
}

TensorMap encode_tensor_map(const TensorMapDesc& desc, Type element, const void* base) {
  TensorMapFields fields;
  std::memset(&fields, 0, sizeof(fields));
  fields.base = reinterpret_cast<u64>(base);
  fields.element = element;
  fields.is_im2col = desc.mode == TensorMapDesc::Mode::kIm2col;
  require_within(desc.rank, fields.is_im2col ? 3 : 1, 5, "rank");
  fields.rank = desc.rank;
  require_multiple_of_16(fields.base, "address");
  const u32 element_bytes = size_of(fields.element);
  s64 rows = 1;
  for (int i = 0; i < desc.rank; ++i) {
    require_within(static_cast<s64>(desc.extents[i]), 1, s64{1} << 32, "extent", i);
    require_within(desc.traversal_strides[i], 1, 8, "traversal stride", i);
    fields.last[i] = desc.extents[i] - 1;
    fields.steps[i] = desc.traversal_strides[i];
    fields.strides[i] = i == 0 ? element_bytes : desc.byte_strides[i];
    require_within(static_cast<s64>(fields.strides[i]), 0, (s64{1} << 40) - 1, "stride", i);
    if (i > 0)
      require_multiple_of_16(fields.strides[i], fmt::format("stride along dimension {}", i));
    if (fields.is_im2col) continue;
    require_within(desc.box[i], 1, 256, "box", i);
    fields.box[i] = desc.box[i];
    if (i > 0) rows *= (desc.box[i] + fields.steps[i] - 1) / fields.steps[i];
  }
  if (fields.is_im2col) {
    encode_im2col(desc, fields);
    rows = fields.box[1];
  }
  const u32 row_bytes = fields.box[0] * element_bytes;
  require_multiple_of_16(row_bytes, "innermost box length");
  require_within(rows * row_bytes, 1, kLargestBox, "box, in bytes,");
  const int span = desc.swizzle_bytes;
  if (span != 0 && span != 32 && span != 64 && span != 128) {
    throw bad_input("a tensor map's swizzle is {} bytes; it must be 0, 32, 64 or 128", span);
  }
  if (span != 0) require_within(row_bytes, 16, span, "swizzled row, in bytes,");
  fields.swizzle_bytes = span;
  fields.magic = checksum(fields);
  TensorMap map{};
  std::memcpy(map.bytes.data(), &fields, sizeof(fields));
  return map;
}

std::optional<Type> tensor_map_element(int number) {
  using enum Type;
  constexpr Type kTypes[] = {kU8, kU16, kU32, kS32, kU64, kS64, kF16, kF32, kF64, kBf16};
  constexpr int kTf32Element = 11;
  if (number == kTf32Element) return kTf32;
  if (number >= 0 && number < std::ssize(kTypes)) return kTypes[number];
  return std::nullopt;
}

void store_tensor_map(TensorMapFields fields, void* bytes) {
  fields.magic = 0;
  std::memcpy(bytes, &fields, sizeof(fields));
  if (fields.rank == 0 || fields.rank > 5) return;
  TensorMapDesc desc{.rank = fields.rank, .swizzle_bytes = fields.swizzle_bytes};
  for (int i = 0; i < desc.rank; ++i) {
    desc.extents[i] = fields.extent(i);
    desc.byte_strides[i] = fields.strides[i];
    desc.box[i] = fields.box[i];
    desc.traversal_strides[i] = fields.steps[i];
  }
  try {
    // Only the address of an im2col map can change.
    if (!fields.is_im2col)
      encode_tensor_map(desc, fields.element, reinterpret_cast<const void*>(fields.base));
  } catch (const Error&) {
    return;
  }
  fields.strides[0] = size_of(fields.element);
  fields.magic = checksum(fields);
  std::memcpy(bytes, &fields, sizeof(fields));
}

std::optional<TensorMapFields> decode_tensor_map(const void* bytes) {
  TensorMapFields fields;
  std::memcpy(&fields, bytes, sizeof(fields));
  if (fields.magic != checksum(fields)) return std::nullopt;
  return fields;
}

}  // namespace warpsmith::sim::ptx
