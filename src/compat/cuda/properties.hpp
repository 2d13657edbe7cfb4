// The simulated GPU, as device queries describe it. It has no textures or surfaces, so their
// limits are zero.
#pragma once

#include <cstdint>

namespace warpsmith::cudart {

inline constexpr char kDeviceUuid[16] = "Warpsmith sim 0";

// `attribute` is a cudaDeviceAttr.
std::int64_t device_attribute(int attribute);
// Fills a cudaDeviceProp as version 12 or 13 lays it out.
void write_device_properties(void* properties, int major_version);

}  // namespace warpsmith::cudart
