// What plain launches and graphs share.
#pragma once

#include <array>
#include <exception>
#include <memory>

#include "device/cuda/driver.hpp"
#include "device/device.hpp"

namespace warpsmith::cuda {

struct CudaKernel final : Kernel {
  Handle function = nullptr;
  std::string name;
};

using OwnedHandle = std::unique_ptr<void, Result (*)(Handle)>;
using ArgumentValues = std::array<void*, kMaxKernelArguments>;

inline ArgumentValues values_of(std::span<const KernelArgument> arguments) {
  ArgumentValues values;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    values.at(i) = const_cast<void*>(arguments[i].data);
  }
  return values;
}

// The graph of what `enqueue` puts on the stream, whose capture ends even if that throws.
inline OwnedHandle capture(const Driver& api, Handle stream, const std::function<void()>& enqueue) {
  constexpr std::string_view kAction = "capture a graph";
  api.check(api.cuStreamBeginCapture_v2(stream, kRelaxedCapture), kAction);
  std::exception_ptr failure;
  try {
    enqueue();
  } catch (...) {
    failure = std::current_exception();
  }
  Handle captured = nullptr;
  const Result ended = api.cuStreamEndCapture(stream, &captured);
  OwnedHandle graph(captured, api.cuGraphDestroy);
  if (failure) std::rethrow_exception(failure);
  api.check(ended, kAction);
  return graph;
}

}  // namespace warpsmith::cuda
