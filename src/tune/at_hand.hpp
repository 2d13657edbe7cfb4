// The kernels that this process has loaded, and the solutions that need no other.
#pragma once

#include <cstddef>
#include <optional>

#include "device/device.hpp"
#include "tune/choose.hpp"

namespace warpsmith {

// Tells a kernel from every other.
std::string kernel_key(const KernelSpec& spec);
// Device::kernel(), after which the kernel is at hand.
const Kernel& load_kernel(Device& device, const KernelSpec& spec);
bool is_at_hand(const Device& device, const KernelSpec& spec);
bool is_at_hand(const Device& device, const Recipe& recipe);
// Of every device.
std::size_t kernels_at_hand();

struct Substitute {
  Choice choice;      // Incomplete.
  bool is_near_best;  // Whether a kernel of the problem's own would gain little.
};

// The best of the cost model's leading candidates whose kernels are all at hand. Empty too if the
// problem has a record to go by.
std::optional<Substitute> best_at_hand(Device& device, const Problem& problem);

}  // namespace warpsmith
