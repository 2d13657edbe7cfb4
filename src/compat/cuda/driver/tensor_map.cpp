// Tensor maps.
#include <algorithm>
#include <cstring>

#include "compat/cuda/driver/export.hpp"
#include "core/error.hpp"
#include "sim/ptx/tensor_map.hpp"

namespace warpsmith::cudart {
namespace {

// The parameters that the two kinds of tensor map share.
struct MapParameters {
  int element;
  unsigned rank;
  const void* base;
  const std::uint64_t* extents;
  const std::uint64_t* strides;
  const std::uint32_t* steps;
  int interleave;
  int swizzle;
  int fill;
};

sim::ptx::Type type_of_element(int element) {
  if (const auto type = sim::ptx::tensor_map_element(element)) return *type;
  throw Failure{Status::kNotSupported, fmt::format("data type {} is not implemented", element)};
}

TensorMapDesc describe(const MapParameters& given) {
  require(given.rank >= 1 && given.rank <= 5 && given.extents != nullptr &&
          given.steps != nullptr && (given.strides != nullptr || given.rank == 1));
  if (given.interleave != 0 || given.fill != 0 || given.swizzle < 0 || given.swizzle > 3) {
    throw Failure{Status::kNotSupported,
                  "interleaving, filling with NaN and swizzles of atoms are not implemented"};
  }
  TensorMapDesc desc{.rank = static_cast<int>(given.rank),
                     .swizzle_bytes = given.swizzle == 0 ? 0 : 16 << given.swizzle};
  std::copy_n(given.extents, given.rank, desc.extents.begin());
  std::copy_n(given.strides, given.rank - 1, desc.byte_strides.begin() + 1);
  std::copy_n(given.steps, given.rank, desc.traversal_strides.begin());
  return desc;
}

void encode(void* map, const TensorMapDesc& desc, const MapParameters& given) {
  require(map != nullptr);
  try {
    const TensorMap encoded =
        sim::ptx::encode_tensor_map(desc, type_of_element(given.element), given.base);
    std::memcpy(map, &encoded, sizeof encoded);
  } catch (const Error& error) {
    throw Failure{Status::kInvalidValue, error.what()};
  }
}

}  // namespace

DRIVER_EXPORT Status cuTensorMapEncodeTiled(void* map, int element, unsigned rank, void* base,
                                            const std::uint64_t* extents,
                                            const std::uint64_t* strides, const std::uint32_t* box,
                                            const std::uint32_t* steps, int interleave, int swizzle,
                                            int /*promotion*/, int fill) {
  const MapParameters given{element, rank,       base,    extents, strides,
                            steps,   interleave, swizzle, fill};
  return driver_call([&] {
    TensorMapDesc desc = describe(given);
    std::copy_n(&at(box), rank, desc.box.begin());
    encode(map, desc, given);
  });
}

DRIVER_EXPORT Status cuTensorMapEncodeIm2col(void* map, int element, unsigned rank, void* base,
                                             const std::uint64_t* extents,
                                             const std::uint64_t* strides, const int* lower,
                                             const int* upper, unsigned channels, unsigned pixels,
                                             const std::uint32_t* steps, int interleave,
                                             int swizzle, int /*promotion*/, int fill) {
  const MapParameters given{element, rank,       base,    extents, strides,
                            steps,   interleave, swizzle, fill};
  return driver_call([&] {
    TensorMapDesc desc = describe(given);
    require(rank >= 3);
    desc.mode = TensorMapDesc::Mode::kIm2col;
    std::copy_n(&at(lower), rank - 2, desc.lower_corner.begin());
    std::copy_n(&at(upper), rank - 2, desc.upper_corner.begin());
    desc.channels_per_pixel = channels;
    desc.pixels_per_column = pixels;
    encode(map, desc, given);
  });
}

DRIVER_EXPORT Status cuTensorMapReplaceAddress(void* map, void* base) {
  return driver_call([&] {
    require(map != nullptr && reinterpret_cast<std::uintptr_t>(base) % 16 == 0);
    std::optional<sim::ptx::TensorMapFields> fields = sim::ptx::decode_tensor_map(map);
    if (!fields) throw Failure{Status::kInvalidValue, "it is not a tensor map"};
    fields->base = reinterpret_cast<std::uintptr_t>(base);
    sim::ptx::store_tensor_map(*fields, map);
  });
}

}  // namespace warpsmith::cudart
