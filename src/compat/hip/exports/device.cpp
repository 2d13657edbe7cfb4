// Errors, versions and the device's properties.
#include "compat/runtime/device.hpp"

#include <cstring>
#include <string_view>

#include "compat/hip/code_image.hpp"
#include "compat/hip/exports/export.hpp"
#include "core/error.hpp"
#include "sim/machine.hpp"
#include "sim/machines/description.hpp"

extern "C" const char* cudaGetErrorString(warpsmith::runtime::Status status);

namespace warpsmith::hip_runtime {
namespace {

struct Property {
  int attribute;
  int bytes;
  int old_offset;
  int offset;
  std::int64_t value;
};

sim::GpuModel amd_gpu() {
  choose_gpu_for({});  // A program may ask before it has registered any code.
  sim::GpuModel gpu = sim::machine().gpu();
  if (!gpu.is_amd())
    throw bad_input("the simulated {} does not run HIP; use --gpu mi100, mi200 or mi300", gpu.name);
  return gpu;
}

std::vector<Property> properties_of(const sim::GpuModel& gpu) {
  const sim::timing::Hardware& hardware = gpu.description->hardware;
  const bool is_mi300 = gpu.amd_target == "gfx942";
  const auto kilohertz = static_cast<std::int64_t>(1000 * hardware.clock_mhz);
  const int bus_bits = is_mi300 ? 8192 : 4096;
  // Two transfers a clock.
  const auto memory_kilohertz =
      static_cast<std::int64_t>(hardware.dram_gigabytes_per_second * 4e6 / bus_bits);
  return {
#define PROPERTY(name, attribute, bytes, old_offset, offset, value) \
  {attribute, bytes, old_offset, offset, (value)},
#include "compat/hip/properties.def"
#undef PROPERTY
  };
}

// Where the two forms of hipDeviceProp_t have what is no attribute.
struct PropertyLayout {
  bool is_old;
  int bytes;
  int features;
  int target;
};
constexpr PropertyLayout kOldLayout{true, 792, 356, 396};
constexpr PropertyLayout kLayout{false, 1472, 1428, 1160};

void write_properties(void* properties, int device, const PropertyLayout& layout) {
  require(properties != nullptr);
  require_device(device);
  const sim::GpuModel gpu = amd_gpu();
  char* bytes = static_cast<char*>(std::memset(properties, 0, layout.bytes));
  gpu.name.copy(bytes, 255);
  (gpu.amd_target + ":sramecc+:xnack-").copy(bytes + layout.target, 255);
  // Every kind of atomic, doubles, votes, shuffles, system fences and grids of three dimensions.
  constexpr std::uint32_t kFeatures = 0b0'1011'0111'1111'1111;
  std::memcpy(bytes + layout.features, &kFeatures, sizeof kFeatures);
  if (layout.is_old) {
    const int number = gpu.amd_target == "gfx90a" ? 910 : std::stoi(gpu.amd_target.substr(3));
    std::memcpy(bytes + layout.target - sizeof number, &number, sizeof number);
  }
  for (const Property& property : properties_of(gpu)) {
    const int offset = layout.is_old ? property.old_offset : property.offset;
    if (offset != 0) std::memcpy(bytes + offset, &property.value, property.bytes);
  }
}

}  // namespace

HIP_EXPORT const char* hipGetErrorName(Status status) {
  switch (static_cast<int>(status)) {
    case 0: return "hipSuccess";
#define ERROR(name, value) \
  case value: return "hipError" #name;
#include "compat/hip/errors.def"
#undef ERROR
    default: return "hipErrorUnknown";
  }
}

// Before version 6, the text is the name.
HIP_EXPORT const char* hipGetErrorString(Status status) {
  return major_version() < 6 ? hipGetErrorName(status) : cudaGetErrorString(status);
}

HIP_EXPORT Status hipDrvGetErrorName(Status status, const char** name) {
  return api_call([&] { at(name) = hipGetErrorName(status); });
}

HIP_EXPORT Status hipDrvGetErrorString(Status status, const char** text) {
  return api_call([&] { at(text) = hipGetErrorString(status); });
}

HIP_EXPORT Status hipInit(unsigned flags) {
  return api_call([&] { require(flags == 0); });
}

HIP_EXPORT Status hipRuntimeGetVersion(int* version) {
  constexpr int kVersions[] = {50'731'921, 60'443'482, 70'125'424};
  return api_call([&] { at(version) = kVersions[major_version() - 5]; });
}

HIP_EXPORT Status hipDriverGetVersion(int* version) { return hipRuntimeGetVersion(version); }

HIP_EXPORT Status hipGetDeviceProperties(void* properties, int device) {
  return api_call([&] { write_properties(properties, device, kOldLayout); });
}

HIP_EXPORT Status hipGetDevicePropertiesR0000(void* properties, int device) {
  return hipGetDeviceProperties(properties, device);
}

HIP_EXPORT Status hipGetDevicePropertiesR0600(void* properties, int device) {
  return api_call([&] { write_properties(properties, device, kLayout); }, "hipGetDeviceProperties");
}

HIP_EXPORT Status hipDeviceGetAttribute(int* value, int attribute, int device) {
  return api_call([&] {
    require_device(device);
    require(attribute >= 0);
    at(value) = 0;
    for (const Property& property : properties_of(amd_gpu())) {
      if (property.attribute == attribute)
        *value = static_cast<int>(std::min<std::int64_t>(property.value, 0x7FFFFFFF));
    }
  });
}

HIP_EXPORT Status hipDeviceGet(int* device, int ordinal) {
  return api_call([&] {
    require_device(ordinal);
    at(device) = ordinal;
  });
}

HIP_EXPORT Status hipDeviceGetName(char* name, int size, int device) {
  return api_call([&] {
    require_device(device);
    require(name != nullptr && size > 0);
    name[amd_gpu().name.copy(name, size - 1)] = '\0';
  });
}

HIP_EXPORT Status hipDeviceTotalMem(std::size_t* bytes, int device) {
  return api_call([&] {
    require_device(device);
    at(bytes) = amd_gpu().memory_bytes;
  });
}

HIP_EXPORT Status hipDeviceComputeCapability(int* major, int* minor, int device) {
  constexpr int kMajor = 23;
  constexpr int kMinor = 61;
  const Status status = hipDeviceGetAttribute(major, kMajor, device);
  return status != Status::kSuccess ? status : hipDeviceGetAttribute(minor, kMinor, device);
}

HIP_EXPORT int hipGetStreamDeviceId(Handle /*stream*/) { return 0; }

}  // namespace warpsmith::hip_runtime
