// The few functions of the driver that programs reach through the runtime: those that TMA needs.
#include <algorithm>
#include <cstring>
#include <string_view>

#include "compat/cuda/cudart/export.hpp"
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

// By CUtensorMapDataType.
sim::ptx::Type type_of_element(int element) {
  using enum sim::ptx::Type;
  constexpr sim::ptx::Type kTypes[] = {kU8, kU16, kU32, kS32, kU64, kS64, kF16, kF32, kF64, kBf16};
  constexpr int kTf32Element = 11;
  if (element == kTf32Element) return kTf32;
  if (element >= 0 && element < std::ssize(kTypes)) return kTypes[element];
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

// The driver numbers these errors as the runtime does, but leaves the runtime's last error alone.
Status driver_call(const char* name, const std::function<void()>& body) {
  const Status before = last_error();
  const Status status = api_call(body, name);
  last_error() = before;
  return status;
}

Status encode_tiled(void* map, int element, unsigned rank, void* base, const std::uint64_t* extents,
                    const std::uint64_t* strides, const std::uint32_t* box,
                    const std::uint32_t* steps, int interleave, int swizzle, int /*promotion*/,
                    int fill) {
  const MapParameters given{element, rank,       base,    extents, strides,
                            steps,   interleave, swizzle, fill};
  return driver_call("cuTensorMapEncodeTiled", [&] {
    TensorMapDesc desc = describe(given);
    std::copy_n(&at(box), rank, desc.box.begin());
    encode(map, desc, given);
  });
}

Status encode_im2col(void* map, int element, unsigned rank, void* base,
                     const std::uint64_t* extents, const std::uint64_t* strides, const int* lower,
                     const int* upper, unsigned channels, unsigned pixels,
                     const std::uint32_t* steps, int interleave, int swizzle, int /*promotion*/,
                     int fill) {
  const MapParameters given{element, rank,       base,    extents, strides,
                            steps,   interleave, swizzle, fill};
  return driver_call("cuTensorMapEncodeIm2col", [&] {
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

void* find_entry_point(std::string_view name) {
  if (name == "cuTensorMapEncodeTiled") return reinterpret_cast<void*>(encode_tiled);
  if (name == "cuTensorMapEncodeIm2col") return reinterpret_cast<void*>(encode_im2col);
  return nullptr;
}

}  // namespace

CUDART_EXPORT Status cudaGetDriverEntryPoint(const char* name, void** function,
                                             unsigned long long /*flags*/, int* outcome) {
  return api_call([&] {
    at(function) = find_entry_point(&at(name));
    set_if_wanted(outcome, *function != nullptr ? 0 : 1);
    if (*function != nullptr) return;
    throw Failure{Status::kNotSupported, fmt::format("the simulator does not implement {}", name)};
  });
}
PER_THREAD_TWIN(cudaGetDriverEntryPoint, _ptsz)

CUDART_EXPORT Status cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                                      unsigned /*version*/,
                                                      unsigned long long flags, int* outcome) {
  return cudaGetDriverEntryPoint(name, function, flags, outcome);
}
PER_THREAD_TWIN(cudaGetDriverEntryPointByVersion, _ptsz)

}  // namespace warpsmith::cudart
