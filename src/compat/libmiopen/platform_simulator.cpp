// Under `warpsmith sim`, streams and graphs are those of the stand-in for HIP's runtime, and a bad
// call is a finding.
#include <mutex>

#include "compat/libmiopen/platform.hpp"
#include "compat/stand_in/call.hpp"
#include "compat/stand_in/queue.hpp"
#include "core/settings.hpp"

namespace warpsmith::libmiopen {

miopenStatus_t api_call(const std::function<void()>& body, const char* name) {
  const auto heeding = [&] {
    static std::once_flag once;
    std::call_once(once, heed_miopen_variables, true);
    body();
  };
  return static_cast<miopenStatus_t>(stand_in::library_call(
      {miopenStatusNotImplemented, miopenStatusInternalError}, heeding, name));
}

dnn::Plans& plans_of_current_device() { return stand_in::plans(); }

void submit(miopenHandle& handle, std::function<void(dnn::Queue&)> body) {
  stand_in::enqueue(handle.stream, std::move(body));
}

float scalar(const void* pointer, const char* name, DataType type) {
  return stand_in::host_scalar(pointer, type, name, miopenStatusBadParm);
}

}  // namespace warpsmith::libmiopen
