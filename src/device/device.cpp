#include "device/device.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/once_map.hpp"
#include "core/text.hpp"
#include "device/cuda/cuda_device.hpp"
#include "device/cuda/driver.hpp"
#include "device/hip/hip_device.hpp"
#include "device/hip/runtime.hpp"
#include "device/opencl/opencl_device.hpp"
#include "device/sim/sim_device.hpp"

namespace warpsmith {
namespace {

std::string default_device_name() {
  if (!settings().device.empty()) return settings().device;
  if (const std::vector<std::string> gpus = gpu_names(); !gpus.empty()) return gpus[0];
  for (const cuda::Driver* driver :
       std::array<const cuda::Driver*, 2>{&cuda::driver(), &hip::driver()}) {
    if (driver->is_broken) warn_once(driver->absence + "; using the simulator");
  }
  return "sim";
}

std::string name_of(const DeviceInfo& device) {
  const char* backend = device.backend == Backend::kCuda  ? "cuda"
                        : device.backend == Backend::kHip ? "hip"
                                                          : "opencl";
  return fmt::format("{}:{}", backend, device.index);
}

std::string describe(const Dim3& size) { return fmt::format("{}x{}x{}", size.x, size.y, size.z); }

}  // namespace

Device& open_device(std::string_view name) {
  static auto* const devices = new OnceMap<std::unique_ptr<Device>>;
  const std::string given = trim(name).empty() ? default_device_name() : std::string(trim(name));
  const std::string full = to_lower(given);
  const std::size_t colon = full.find(':');
  const std::string backend = full.substr(0, colon);
  const std::string which = colon == std::string::npos ? "" : full.substr(colon + 1);
  if (backend == "sim") {
    const std::string model = canonical_sim_model(given.substr(given.size() - which.size()));
    return *devices->get("sim:" + model, [&] { return open_sim_device(model); });
  }
  const auto open = backend == "cuda"     ? cuda::open_cuda_device
                    : backend == "hip"    ? hip::open_hip_device
                    : backend == "opencl" ? opencl::open_opencl_device
                                          : nullptr;
  if (open == nullptr) {
    throw bad_input(
        "the device is '{:.64}'; it must be cuda[:N], hip[:N], opencl[:N] or sim[:MODEL]", full);
  }
  const std::int64_t index = which.empty() ? 0 : parse_integer(which, "the N of " + backend + ":N");
  if (index < 0 || index > 1'000'000) {
    throw bad_input("the device is '{}'; N must be from 0 to 1000000", full);
  }
  return *devices->get(fmt::format("{}:{}", backend, index),
                       [&] { return open(static_cast<int>(index)); });
}

std::vector<std::string> gpu_names() {
  const bool is_cuda = cuda::driver().device_count > 0;
  std::vector<std::string> names((is_cuda ? cuda::driver() : hip::driver()).device_count);
  for (std::size_t i = 0; i < names.size(); ++i) {
    names[i] = fmt::format("{}:{}", is_cuda ? "cuda" : "hip", i);
  }
  return names;
}

std::string describe(const DeviceInfo& device) {
  return device.simulated() ? fmt::format("sim (simulated {})", device.model)
                            : fmt::format("{} ({})", name_of(device), device.model);
}

std::string describe(const LaunchShape& shape) {
  std::string text = fmt::format("grid {}, block {}", describe(shape.grid), describe(shape.block));
  if (shape.cluster > 1) text += fmt::format(", cluster {}", shape.cluster);
  if (shape.is_cooperative) text += ", cooperative";
  if (shape.shared_bytes > 0) text += fmt::format(", {} shared bytes", shape.shared_bytes);
  return text;
}

std::string describe(const TensorMapDesc& map) {
  const auto list = [](const auto& values, int first, int end) {
    const auto last = values.begin() + std::clamp<int>(end, first, values.size());
    return join(std::vector<std::int64_t>(values.begin() + first, last), ",");
  };
  const std::string box = map.mode == TensorMapDesc::Mode::kTiled
                              ? "box " + list(map.box, 0, map.rank)
                              : fmt::format("im2col of {} pixels by {} channels, corners {} and {}",
                                            map.pixels_per_column, map.channels_per_pixel,
                                            list(map.lower_corner, 0, map.rank - 2),
                                            list(map.upper_corner, 0, map.rank - 2));
  return fmt::format("tensor map (extents {}, byte strides {}, {}, steps {}, swizzle {})",
                     list(map.extents, 0, map.rank), list(map.byte_strides, 1, map.rank), box,
                     list(map.traversal_strides, 0, map.rank), map.swizzle_bytes);
}

}  // namespace warpsmith
