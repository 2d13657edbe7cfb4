#pragma once

#include <array>
#include <memory>
#include <vector>

#include "device/cuda/driver.hpp"
#include "device/device.hpp"

namespace warpsmith::cuda {

using OwnedHandle = std::unique_ptr<void, Result (*)(Handle)>;
using ArgumentValues = std::array<void*, kMaxKernelArguments>;

inline ArgumentValues values_of(std::span<const KernelArgument> arguments) {
  ArgumentValues values;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    values.at(i) = const_cast<void*>(arguments[i].data);
  }
  return values;
}

// A stream that does not wait for the default one. It is destroyed only once its work has ended.
inline OwnedHandle make_stream(const Driver& api) {
  Handle stream = nullptr;
  api.check(api.cuStreamCreate(&stream, kNonBlockingStream), "make a stream");
  return {stream, api.cuStreamDestroy_v2};
}

// A graph of kernels that run one after another. It is built node by node, because while any stream
// is being captured, a device-wide synchronize fails in every thread of the program.
// The caller keeps the kernels' context current.
class KernelChain {
 public:
  explicit KernelChain(const Driver& api);

  // Without it, a kernel that starts early waits for the one before it like any other.
  static bool has_early_starts(const Driver& api) {
    return api.cuGraphAddDependencies_v2 != nullptr;
  }

  void append(Handle function, const LaunchShape& shape, std::span<const KernelArgument> arguments);
  // Ends the appending, and sends the graph to the GPU through `stream`.
  void instantiate(Stream stream);

  std::size_t size() const { return nodes_.size(); }
  void set_arguments(std::size_t node, std::span<const KernelArgument> arguments);
  void launch(Stream stream);
  // For a graph that a reset of the device has destroyed.
  void abandon();

 private:
  struct Node {
    Handle handle;
    KernelNodeParams params;
  };

  const Driver& api_;
  OwnedHandle graph_;  // It names the nodes, so it must live as long as the executable.
  OwnedHandle executable_;
  std::vector<Node> nodes_;
};

}  // namespace warpsmith::cuda
