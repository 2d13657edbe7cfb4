#pragma once

#include "device/cuda/primary_context.hpp"
#include "device/device.hpp"

namespace warpsmith::cuda {

struct GraphStep {
  Handle function;
  LaunchShape shape;
};

// The launches as one graph, whose arguments are replaced before each use. Null if they are too few
// to gain from that, or if the driver cannot make it. `device` has `context`.
std::unique_ptr<LaunchSeries> make_launch_graph(Device& device, const Driver& api,
                                                PrimaryContext& context,
                                                std::span<const GraphStep> steps);

}  // namespace warpsmith::cuda
