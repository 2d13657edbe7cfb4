#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>

#include "device/cuda/driver.hpp"

namespace warpsmith::cuda {

// A GPU's primary context, which we share with the program's runtime. cudaDeviceReset() destroys
// all that is in it, so whoever keeps a module or a graph must keep the generation with it.
class PrimaryContext {
 public:
  struct State {
    Handle handle;
    std::uint64_t generation;
  };

  // `on_reset` is called once for each reset, before any caller sees the new generation.
  PrimaryContext(const Driver& api, int index, std::function<void()> on_reset);

  // Starts the context again if it was reset. A failure to do so shows in the call that follows.
  State current() noexcept;

 private:
  std::uint64_t driver_id() const;

  const Driver& api_;
  std::function<void()> on_reset_;
  int device_ = 0;
  std::mutex mutex_;
  std::atomic<Handle> handle_;
  std::atomic<std::uint64_t> id_;
};

}  // namespace warpsmith::cuda
