#include "device/cuda/driver.hpp"

#include <dlfcn.h>

#include "core/error.hpp"

namespace warpsmith::cuda {
namespace {

Driver load() {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY);
  if (library == nullptr) return {.absence = "the NVIDIA driver (libcuda.so.1) is not installed"};
  if (dlsym(library, "warpsmith_simulated_driver") != nullptr) {
    return {.absence = "under `warpsmith sim` there is only the simulator"};
  }
  Driver api;
  const char* missing = nullptr;
#define WARPSMITH_BIND(name, ...)                                         \
  api.name = reinterpret_cast<decltype(api.name)>(dlsym(library, #name)); \
  if (api.name == nullptr) missing = #name;
  WARPSMITH_NEWER_CUDA_FUNCTIONS(WARPSMITH_BIND)
  missing = nullptr;
  WARPSMITH_CUDA_FUNCTIONS(WARPSMITH_BIND)
#undef WARPSMITH_BIND
  if (missing != nullptr) {
    return {.absence = fmt::format("the NVIDIA driver lacks {}; it must support CUDA 12", missing),
            .is_broken = true};
  }
  if (const Result result = api.cuInit(0)) {
    return {.absence = "the NVIDIA driver did not start: " + api.error_text(result),
            .is_broken = result != kNoDevice && result != kStubLibrary};
  }
  api.cuDriverGetVersion(&api.version);
  api.cuDeviceGetCount(&api.device_count);
  if (api.device_count == 0) api.absence = "the NVIDIA driver sees no GPU";
  return api;
}

}  // namespace

const Driver& driver() {
  static const auto* const api = new Driver(load());
  return *api;
}

bool is_fault(Result result) {
  // An illegal address, the watchdog, an assertion, and the other exceptions of a running kernel.
  return result == 700 || result == 702 || result == 710 || (result >= 714 && result <= 719);
}

std::string Driver::error_text(Result result) const {
  const char* text = nullptr;
  cuGetErrorString(result, &text);
  return fmt::format("{} ({} error {})", text != nullptr ? text : "unknown error", family, result);
}

void Driver::fail(Result result, std::string_view action) const {
  if (is_fault(result)) throw check_failed("a kernel faulted: {}", error_text(result));
  throw unavailable("cannot {}: {}", action, error_text(result));
}

}  // namespace warpsmith::cuda
