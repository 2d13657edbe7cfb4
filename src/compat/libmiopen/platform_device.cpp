// As a real library, calls launch their kernels at once, and wait for nothing.
#include <mutex>

#include "api/access.hpp"
#include "compat/libmiopen/arguments.hpp"
#include "core/half.hpp"
#include "core/log.hpp"
#include "core/once_map.hpp"
#include "device/device.hpp"
#include "device/hip/runtime.hpp"

namespace warpsmith::libmiopen {
namespace {

class DeviceQueue final : public dnn::Queue {
 public:
  explicit DeviceQueue(miopenHandle& handle)
      : Queue(*handle.plans, handle.stream), scratch_(handle.scratch) {}

 private:
  void* allocate(std::int64_t bytes) override {
    if (bytes == 0) return nullptr;
    if (ApiAccess::device(context()).is_capturing(stream())) return scratch_.own_buffer(bytes);
    return scratch_.shared_buffer(stream(), buffers_++, bytes);
  }

  Scratch& scratch_;
  std::size_t buffers_ = 0;
};

// Empty for the default.
std::string current_device_name() {
  int index = 0;
  const bool is_hip = settings().device.empty() && hip::driver().device_count > 0 &&
                      hip::driver().hipGetDevice(&index) == 0;
  return is_hip ? fmt::format("hip:{}", index) : "";
}

miopenStatus_t status_of(const Error& error) {
  return error.kind() == ErrorKind::kBadInput      ? miopenStatusNotImplemented
         : error.kind() == ErrorKind::kUnavailable ? miopenStatusAllocFailed
                                                   : miopenStatusInternalError;
}

}  // namespace

miopenStatus_t api_call(const std::function<void()>& body, const char* name) {
  const auto fail = [&](int status, const std::exception& reason) {
    write_log(LogLevel::kError, fmt::format("{}: {}", name, reason.what()));
    return static_cast<miopenStatus_t>(status);
  };
  try {
    static std::once_flag once;
    std::call_once(once, heed_miopen_variables, true);
    body();
    return miopenStatusSuccess;
  } catch (const Rejection& rejection) {
    return fail(rejection.status, rejection);
  } catch (const Error& error) {
    return fail(status_of(error), error);
  } catch (const std::exception& error) {
    return fail(miopenStatusUnknownError, error);
  }
}

dnn::Plans& plans_of_current_device() {
  static auto* const kPlans = new OnceMap<std::unique_ptr<dnn::Plans>>;
  const std::string name = current_device_name();
  return *kPlans->get(name, [&] { return std::make_unique<dnn::Plans>(Context(name)); });
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the simulator keeps it.
void submit(miopenHandle& handle, std::function<void(dnn::Queue&)> body) {
  DeviceQueue queue(handle);
  body(queue);
}

float scalar(const void* pointer, const char* name, DataType type) {
  non_null(pointer, name);
  if (type == DataType::kFp32) return *static_cast<const float*>(pointer);
  const std::uint16_t bits = *static_cast<const std::uint16_t*>(pointer);
  return type == DataType::kFp16 ? fp16_to_float(bits) : bf16_to_float(bits);
}

}  // namespace warpsmith::libmiopen
