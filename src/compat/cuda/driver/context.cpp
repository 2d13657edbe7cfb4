// Starting the driver, its errors, the device and contexts.
#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstring>
#include <map>
#include <vector>

#include "compat/cuda/driver/export.hpp"
#include "compat/runtime/code.hpp"
#include "compat/runtime/device.hpp"
#include "compat/runtime/findings.hpp"
#include "core/error.hpp"

namespace warpsmith::cudart {

CUDART_EXPORT const char* cudaGetErrorString(Status status);

namespace {

constexpr int kDriverVersion = 13000;
constexpr auto kInvalidContext = static_cast<Status>(201);

struct ContextStack {
  int depth = 0;
  bool is_unbound = false;  // The program has made no context current, on purpose.
};
thread_local ContextStack contexts;

// "cudaErrorInvalidPtx" gives "CUDA_ERROR_INVALID_PTX".
std::string driver_name(int number, std::string_view name) {
  static const std::map<int, const char*> kOwnNames{
      {2, "OUT_OF_MEMORY"},    {3, "NOT_INITIALIZED"},   {4, "DEINITIALIZED"},
      {200, "INVALID_IMAGE"},  {201, "INVALID_CONTEXT"}, {209, "NO_BINARY_FOR_GPU"},
      {400, "INVALID_HANDLE"}, {500, "NOT_FOUND"},       {719, "LAUNCH_FAILED"}};
  if (const auto own = kOwnNames.find(number); own != kOwnNames.end()) {
    return fmt::format("CUDA_ERROR_{}", own->second);
  }
  std::string words;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && std::isupper(name[i]) != 0 && std::islower(name[i - 1]) != 0) words += '_';
    words += static_cast<char>(std::toupper(name[i]));
  }
  return words;
}

Status on_device(int device) {
  return driver_call([&] { require_device(device); });
}

Status create_context(Handle* context, int device) {
  return driver_call(
      [&] {
        require_device(device);
        at(context) = kContext;
        contexts = {contexts.depth + 1};
      },
      "cuCtxCreate");
}

}  // namespace

// By this Warpsmith's own library knows that there is no GPU behind it.
DRIVER_EXPORT void warpsmith_simulated_driver() {}

// The next five take no lock: NVRTC calls them, and may be compiling for a call that holds it.
DRIVER_EXPORT Status cuInit(unsigned flags) {
  return flags == 0 ? Status::kSuccess : Status::kInvalidValue;
}

DRIVER_EXPORT Status cuDriverGetVersion(int* version) {
  set_if_wanted(version, kDriverVersion);
  return version != nullptr ? Status::kSuccess : Status::kInvalidValue;
}

DRIVER_EXPORT Status cuGetProcAddress_v2(const char* name, void** function, int version,
                                         std::uint64_t flags, int* outcome) {
  constexpr std::uint64_t kPerThreadStreams = 2;
  if (name == nullptr || function == nullptr) return Status::kInvalidValue;
  *function = find_driver_function(name, version, flags == kPerThreadStreams);
  set_if_wanted(outcome, *function != nullptr ? 0 : 1);
  return Status::kSuccess;
}

DRIVER_EXPORT Status cuGetProcAddress(const char* name, void** function, int version,
                                      std::uint64_t flags) {
  const Status status = cuGetProcAddress_v2(name, function, version, flags, nullptr);
  return status == Status::kSuccess && *function == nullptr ? Status::kSymbolNotFound : status;
}

// The private tables are not served. Only NVIDIA's runtime cannot do without one, so to be asked
// for that shows a copy of it that was not redirected.
DRIVER_EXPORT Status cuGetExportTable(const void** table, const void* id) {
  constexpr unsigned char kRuntimesTable[] = {0x6B, 0xD5, 0xFB, 0x6C};
  set_if_wanted(table, nullptr);
  const std::string caller = object_holding(__builtin_return_address(0));
  const bool is_runtimes =
      id != nullptr && std::memcmp(id, kRuntimesTable, sizeof kRuntimesTable) == 0;
  // NVIDIA's cuFFT gives up at an earlier table.
  if (!is_runtimes && !caller.starts_with("libcufft")) return Status::kNotSupported;
  const bool is_nvidias =
      caller.starts_with("libcu") || caller.starts_with("libnccl") || caller.starts_with("libnpp");
  with_lock([&] {
    refuse(is_nvidias
               ? fmt::format("{} has no stand-in, and works only with NVIDIA's driver", caller)
               : fmt::format("{} has a static CUDA runtime that cannot be replaced, being stripped "
                             "or older than 12; do not strip it, or link it with `nvcc -cudart "
                             "shared` (in CMake, -DCMAKE_CUDA_RUNTIME_LIBRARY=Shared)",
                             caller));
  });
  return Status::kNotSupported;
}

DRIVER_EXPORT Status cuGetErrorName(Status status, const char** text) {
  return driver_call([&] {
    const char* name = status_name(status);
    at(text) = nullptr;
    require(name != nullptr);
    const auto number = static_cast<int>(status);
    auto& names = lasting<std::map<int, std::string>>();
    *text = names.try_emplace(number, driver_name(number, name)).first->second.c_str();
  });
}

DRIVER_EXPORT Status cuGetErrorString(Status status, const char** text) {
  return driver_call([&] {
    at(text) = status_name(status) != nullptr ? cudaGetErrorString(status) : nullptr;
    require(*text != nullptr);
  });
}

DRIVER_EXPORT Status cuDeviceGet(int* device, int ordinal) {
  return driver_call([&] {
    require_device(ordinal);
    at(device) = 0;
  });
}

DRIVER_EXPORT Status cuDeviceGetAttribute(int* value, int attribute, int device) {
  constexpr int kManagesVirtualMemory = 102;  // The runtime has no such attribute.
  return driver_call([&] {
    require_device(device);
    at(value) =
        attribute == kManagesVirtualMemory ? 1 : static_cast<int>(device_attribute(attribute));
  });
}

DRIVER_EXPORT Status cuDeviceGetName(char* name, int room, int device) {
  return driver_call([&] {
    require_device(device);
    require(name != nullptr && room > 0);
    std::snprintf(name, room, "%s", sim::machine().gpu().name.c_str());
  });
}

DRIVER_EXPORT Status cuDeviceGetUuid_v2(char* uuid, int device) {
  return driver_call([&] {
    require_device(device);
    std::memcpy(&at(uuid), kDeviceUuid, sizeof kDeviceUuid);
  });
}

DRIVER_EXPORT Status cuDeviceGetUuid(char* uuid, int device) {
  return cuDeviceGetUuid_v2(uuid, device);
}

DRIVER_EXPORT Status cuDeviceTotalMem_v2(std::size_t* bytes, int device) {
  return driver_call([&] {
    require_device(device);
    at(bytes) = sim::machine().gpu().memory_bytes;
  });
}

DRIVER_EXPORT Status cuDeviceComputeCapability(int* major, int* minor, int device) {
  return driver_call([&] {
    require_device(device);
    at(major) = sim::machine().gpu().compute_capability / 10;
    at(minor) = sim::machine().gpu().compute_capability % 10;
  });
}

DRIVER_EXPORT Status cuDevicePrimaryCtxRetain(Handle* context, int device) {
  return driver_call([&] {
    require_device(device);
    at(context) = kContext;
  });
}

DRIVER_EXPORT Status cuDevicePrimaryCtxRelease(int device) { return on_device(device); }
DRIVER_EXPORT Status cuDevicePrimaryCtxRelease_v2(int device) { return on_device(device); }

DRIVER_EXPORT Status cuDevicePrimaryCtxReset_v2(int device) {
  return driver_call([&] {
    require_device(device);
    reset_device();
  });
}

DRIVER_EXPORT Status cuDevicePrimaryCtxSetFlags_v2(int device, unsigned flags) {
  return driver_call([&] {
    require_device(device);
    device_settings().flags = flags;
  });
}

DRIVER_EXPORT Status cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* is_active) {
  return driver_call([&] {
    require_device(device);
    at(flags) = device_settings().flags;
    at(is_active) = 1;
  });
}

DRIVER_EXPORT Status cuCtxCreate_v2(Handle* context, unsigned /*flags*/, int device) {
  return create_context(context, device);
}

DRIVER_EXPORT Status cuCtxCreate_v3(Handle* context, void* /*affinities*/, int /*count*/,
                                    unsigned /*flags*/, int device) {
  return create_context(context, device);
}

DRIVER_EXPORT Status cuCtxCreate_v4(Handle* context, void* /*parameters*/, unsigned /*flags*/,
                                    int device) {
  return create_context(context, device);
}

DRIVER_EXPORT Status cuCtxDestroy_v2(Handle context) {
  return driver_call([&] {
    require(context == kContext, kInvalidContext);
    contexts.depth = std::max(contexts.depth - 1, 0);
    sim::machine().synchronize();
  });
}

DRIVER_EXPORT Status cuCtxGetCurrent(Handle* context) {
  return driver_call(
      [&] { at(context) = contexts.is_unbound && contexts.depth == 0 ? Handle::kNull : kContext; });
}

DRIVER_EXPORT Status cuCtxSetCurrent(Handle context) {
  return driver_call([&] {
    require(context == kContext || context == Handle::kNull, kInvalidContext);
    contexts.is_unbound = context == Handle::kNull;
    if (contexts.is_unbound) contexts.depth = std::max(contexts.depth - 1, 0);
  });
}

DRIVER_EXPORT Status cuCtxPushCurrent_v2(Handle context) {
  return driver_call([&] {
    require(context == kContext, kInvalidContext);
    ++contexts.depth;
  });
}

DRIVER_EXPORT Status cuCtxPopCurrent_v2(Handle* context) {
  set_if_wanted(context, kContext);
  contexts.depth = std::max(contexts.depth - 1, 0);
  return Status::kSuccess;
}

DRIVER_EXPORT Status cuCtxGetApiVersion(Handle /*context*/, unsigned* version) {
  return driver_call([&] { at(version) = 3020; });
}

DRIVER_EXPORT Status cuCtxGetId(Handle /*context*/, unsigned long long* id) {
  return driver_call([&] { at(id) = 1; });
}

DRIVER_EXPORT Status cuStreamGetCtx(Handle stream, Handle* context) {
  return driver_call([&] {
    find_stream(stream);
    at(context) = kContext;
  });
}

DRIVER_EXPORT Status cuStreamGetCtx_v2(Handle stream, Handle* context, Handle* green_context) {
  set_if_wanted(green_context, Handle::kNull);
  return cuStreamGetCtx(stream, context);
}

}  // namespace warpsmith::cudart
