#include "device/cuda/primary_context.hpp"

namespace warpsmith::cuda {
namespace {

constexpr std::uint64_t kDestroyed = ~std::uint64_t{0};

}  // namespace

PrimaryContext::PrimaryContext(const Driver& api, int index, std::function<void()> on_reset)
    : api_(api), on_reset_(std::move(on_reset)) {
  Handle handle = nullptr;
  api_.check(api_.cuDeviceGet(&device_, index), "open the GPU");
  api_.check(api_.cuDevicePrimaryCtxRetain(&handle, device_), "open the GPU");
  handle_ = handle;
  id_ = driver_id();
}

// HIP's contexts have no id, and its modules outlive a reset.
std::uint64_t PrimaryContext::driver_id() const {
  unsigned long long id = 0;
  return api_.cuCtxGetId == nullptr || api_.cuCtxGetId(handle_, &id) == 0 ? id : kDestroyed;
}

PrimaryContext::State PrimaryContext::current() noexcept {
  if (driver_id() != id_) {
    const std::lock_guard lock(mutex_);
    Handle handle = nullptr;
    if (driver_id() != id_ && api_.cuDevicePrimaryCtxRetain(&handle, device_) == 0) {
      handle_ = handle;
      if (const std::uint64_t id = driver_id(); id != id_ && id != kDestroyed) {
        on_reset_();
        id_ = id;
      }
    }
  }
  return {handle_, id_};
}

}  // namespace warpsmith::cuda
