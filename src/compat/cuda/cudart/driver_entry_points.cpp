// The driver's functions, as programs reach them through the runtime.
#include <dlfcn.h>

#include "compat/cuda/cudart/export.hpp"
#include "core/error.hpp"

namespace warpsmith::cudart {

Status driver_call(const std::function<void()>& body, const char* name) {
  const Status before = last_error();
  const Status status = api_call(body, name);
  last_error() = before;
  return status;
}

CUDART_EXPORT Status cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                                      unsigned version, unsigned long long flags,
                                                      int* outcome) {
  constexpr unsigned long long kPerThreadStreams = 2;
  using LookUp = Status (*)(const char*, void**, int, std::uint64_t, int*);
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  const auto look_up =
      reinterpret_cast<LookUp>(driver != nullptr ? dlsym(driver, "cuGetProcAddress_v2") : nullptr);
  return api_call([&] {
    if (look_up == nullptr) throw unavailable("the stand-in for libcuda.so.1 is not installed");
    if (flags == 0 && null_stream_is_per_thread()) flags = kPerThreadStreams;
    const Status status = look_up(name, function, static_cast<int>(version), flags, outcome);
    require(status == Status::kSuccess, status);
  });
}
PER_THREAD_TWIN(cudaGetDriverEntryPointByVersion, _ptsz)

CUDART_EXPORT Status cudaGetDriverEntryPoint(const char* name, void** function,
                                             unsigned long long flags, int* outcome) {
  const unsigned version = runtime_major_version() == 12 ? 12090 : 13000;
  return cudaGetDriverEntryPointByVersion(name, function, version, flags, outcome);
}
PER_THREAD_TWIN(cudaGetDriverEntryPoint, _ptsz)

}  // namespace warpsmith::cudart
