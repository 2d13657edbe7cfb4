// The one simulated device, and its settings.
#pragma once

#include <cstdint>

#include "compat/runtime/types.hpp"

namespace warpsmith::runtime {

inline constexpr int kHighestStreamPriority = -5;

// There is one device.
void require_device(int device);
Dim3 largest_grid();
Dim3 largest_block();

// What the program has set, until the device is reset. None of it changes a result.
struct DeviceSettings {
  unsigned flags = 0;
  int cache_config = 0;
  // By cudaLimit.
  std::uint64_t limits[7] = {1024, 8650752, 8 << 20, 2, 2048, 64, 0};
  Handle default_pool{};
  Handle current_pool{};
};
DeviceSettings& device_settings();

// Frees every allocation, stream and event, and gives variables their first values again.
void reset_device();

}  // namespace warpsmith::runtime
