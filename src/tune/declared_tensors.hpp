#pragma once

#include "device/device.hpp"

namespace warpsmith {

// Device::declare_tensors(), for the length of a scope.
class DeclaredTensors {
 public:
  DeclaredTensors(Device& device, std::span<const Extent> tensors) : device_(device) {
    device_.declare_tensors(tensors);
  }
  ~DeclaredTensors() { device_.declare_tensors({}); }

 private:
  Device& device_;
};

}  // namespace warpsmith
