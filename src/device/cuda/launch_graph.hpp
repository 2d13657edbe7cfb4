#pragma once

#include "device/cuda/driver.hpp"
#include "device/device.hpp"

namespace warpsmith::cuda {

// The launches as one graph, whose arguments are replaced before each use. Null if they are too few
// to gain from that, or if the driver cannot make it. `device` has `context`.
std::unique_ptr<LaunchSeries> make_launch_graph(Device& device, const Driver& api, Handle context,
                                                std::span<const LaunchSeries::Step> steps);

}  // namespace warpsmith::cuda
