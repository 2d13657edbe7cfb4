#include "device/hip/hip_device.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "device/cuda/cuda_device.hpp"
#include "device/hip/compiler.hpp"
#include "device/hip/runtime.hpp"

namespace warpsmith::hip {
namespace {

constexpr std::string_view kAction = "ask about the GPU";

// Such as "gfx90a:sramecc+:xnack-". Only hipDeviceProp_t has it, at a place that moves between
// releases, so it is found by its start, somewhere after the device's name.
std::string target_of(int index) {
  constexpr std::size_t kNameBytes = 256;
  alignas(16) std::array<char, 8192> properties{};
  driver().check(driver().hipGetDeviceProperties(properties.data(), index), kAction);
  const std::size_t start =
      std::string_view(properties.data(), properties.size()).find("gfx", kNameBytes);
  if (start == std::string_view::npos) {
    throw unavailable("cannot use hip:{}: the runtime does not name its architecture", index);
  }
  return &properties.at(start);
}

}  // namespace

DeviceInfo query_device(int index) {
  const Runtime& api = driver();
  if (!api.absence.empty()) throw unavailable("there is no device hip:{}: {}", index, api.absence);
  if (index >= api.device_count) {
    throw unavailable("there is no device hip:{}: the last is hip:{}", index, api.device_count - 1);
  }
  const auto attribute = [&](DeviceAttribute which) {
    int value = 0;
    api.check(api.hipDeviceGetAttribute(&value, which, index), kAction);
    return value;
  };
  std::array<char, 256> name{};
  api.check(api.cuDeviceGetName(name.data(), name.size(), index), kAction);
  std::size_t memory_bytes = 0;
  api.check(api.cuDeviceTotalMem_v2(&memory_bytes, index), kAction);
  const std::string target = target_of(index);
  const std::string processor = target.substr(0, target.find(':'));

  // Different chips may share a name such as "AMD Radeon Graphics".
  DeviceInfo info{.backend = Backend::kHip,
                  .index = index,
                  .model = fmt::format("{} {}", name[0] != '\0' ? name.data() : "AMD", processor),
                  .amd_target = processor,
                  .sm_count = attribute(kSmCount),
                  .max_threads_per_block = attribute(kMaxThreadsPerBlock),
                  .max_threads_per_sm = attribute(kMaxThreadsPerSm),
                  .shared_bytes_per_block = attribute(kSharedBytesPerBlock),
                  .shared_bytes_per_sm = attribute(kSharedBytesPerBlock),
                  .l2_bytes = attribute(kL2Bytes),
                  .memory_bytes = static_cast<std::int64_t>(memory_bytes)};
  // Guesses at 80% of the peak rates, with 64 lanes to a compute unit. A GPU that shares the host's
  // memory may report no clock for it.
  const double transfers_per_us = 2 * (attribute(kMemoryClockKilohertz) / 1000.0);
  info.memory_bytes_per_us = std::max(0.8 * transfers_per_us * attribute(kMemoryBusBits) / 8, 2e4);
  info.fp32_flops_per_us =
      0.8 * info.sm_count * 128 * std::max(attribute(kClockKilohertz) / 1000.0, 500.0);
  info.tensor_flops_per_us = info.fp32_flops_per_us;
  return info;
}

std::unique_ptr<Device> open_hip_device(int index) {
  const DeviceInfo info = query_device(index);
  const std::string target = target_of(index);
  return cuda::open_driver_device(
      driver(), info,
      {[target](const KernelSpec& spec) { return kernel_fingerprint(spec, target); },
       [target](const KernelSpec& spec) { return compile_kernel(spec, target); }});
}

}  // namespace warpsmith::hip
