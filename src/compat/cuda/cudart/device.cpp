// Errors, device queries and device settings.
#include "compat/runtime/device.hpp"

#include <array>
#include <cctype>
#include <cstdio>
#include <string>
#include <utility>

#include "compat/cuda/cudart/export.hpp"
#include "compat/runtime/findings.hpp"
#include "sim/ptx/exec/device_heap.hpp"

namespace warpsmith::cudart {
namespace {

constexpr const char* kUnknownStatus = "unrecognized error code";

struct StatusWords {
  Status status;
  const char* name;
  const char* text;
};

constexpr StatusWords kStatusWords[] = {
    {Status::kSuccess, "cudaSuccess", "no error"},
#define STATUS(name, value, text) {Status::k##name, "cudaError" #name, text},
#include "compat/runtime/status.def"
#undef STATUS
};

const StatusWords* words_of(Status status) {
  for (const StatusWords& words : kStatusWords) {
    if (words.status == status) return &words;
  }
  return nullptr;
}

// "cudaErrorInvalidPtx" gives "invalid ptx".
std::string name_in_words(std::string_view name) {
  name.remove_prefix(std::string_view("cudaError").size());
  std::string words;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && std::isupper(name[i]) != 0 && std::islower(name[i - 1]) != 0) words += ' ';
    words += static_cast<char>(std::tolower(name[i]));
  }
  return words;
}

}  // namespace

std::uint64_t& limit_of(int limit) {
  auto& limits = device_settings().limits;
  require(limit >= 0 && limit < std::ssize(limits), Status::kUnsupportedLimit);
  return limits[limit];
}

int runtime_version() { return runtime_major_version() == 12 ? 12090 : 13000; }

CUDART_EXPORT Status cudaPeekAtLastError() {
  return last_error() != Status::kSuccess ? last_error() : api_call([] { is_device_stopped(); });
}

CUDART_EXPORT Status cudaGetLastError() {
  const Status status = cudaPeekAtLastError();
  last_error() = Status::kSuccess;
  return status;
}

CUDART_EXPORT const char* cudaGetErrorName(Status status) {
  const char* name = status_name(status);
  return name != nullptr ? name : kUnknownStatus;
}

CUDART_EXPORT const char* cudaGetErrorString(Status status) {
  static const auto* const kTexts = [] {
    auto* texts = new std::array<std::string, std::size(kStatusWords)>;
    for (std::size_t i = 0; i < texts->size(); ++i) {
      const StatusWords& words = kStatusWords[i];
      (*texts)[i] = *words.text != '\0' ? words.text : name_in_words(words.name);
    }
    return texts;
  }();
  const StatusWords* words = words_of(status);
  return words != nullptr ? (*kTexts)[words - kStatusWords].c_str() : kUnknownStatus;
}

CUDART_EXPORT Status cudaRuntimeGetVersion(int* version) {
  return api_call([&] { at(version) = runtime_version(); });
}

CUDART_EXPORT Status cudaDriverGetVersion(int* version) {
  return api_call([&] { at(version) = 13000; });
}

CUDART_EXPORT Status cudaGetDeviceCount(int* count) {
  return api_call([&] { at(count) = 1; });
}

CUDART_EXPORT Status cudaGetDevice(int* device) {
  return api_call([&] { at(device) = 0; });
}

CUDART_EXPORT Status cudaSetDevice(int device) {
  return api_call([&] { require_device(device); });
}

CUDART_EXPORT Status cudaInitDevice(int device, unsigned /*device_flags*/, unsigned /*flags*/) {
  return cudaSetDevice(device);
}

CUDART_EXPORT Status cudaChooseDevice(int* device, const void* /*properties*/) {
  return cudaGetDevice(device);
}

CUDART_EXPORT Status cudaSetValidDevices(int* devices, int count) {
  return api_call([&] {
    for (int i = 0; i < count; ++i) require_device(at(devices + i));
  });
}

CUDART_EXPORT Status cudaGetDeviceProperties(void* properties, int device) {
  return api_call([&] {
    require(properties != nullptr);
    require_device(device);
    write_device_properties(properties, runtime_major_version());
  });
}

CUDART_EXPORT Status cudaDeviceGetAttribute(int* value, int attribute, int device) {
  return api_call([&] {
    require_device(device);
    at(value) = static_cast<int>(device_attribute(attribute));
  });
}

CUDART_EXPORT Status cudaDeviceGetPCIBusId(char* text, int size, int device) {
  return api_call([&] {
    require_device(device);
    require(text != nullptr && size > 0);
    std::snprintf(text, size, "0000:00:00.0");
  });
}

CUDART_EXPORT Status cudaDeviceGetByPCIBusId(int* device, const char* text) {
  return api_call([&] {
    const std::string_view id = &at(text);
    require(!id.empty() && id.find_first_not_of("0:.") == id.npos, Status::kInvalidDevice);
    at(device) = 0;
  });
}

CUDART_EXPORT Status cudaDeviceSynchronize() { return api_call(synchronize_device); }

CUDART_EXPORT Status cudaDeviceReset() {
  last_error() = Status::kSuccess;
  return api_call(reset_device);
}

CUDART_EXPORT Status cudaSetDeviceFlags(unsigned flags) {
  return api_call([&] {
    require(flags <= 0xFF);
    device_settings().flags = flags;
  });
}

CUDART_EXPORT Status cudaGetDeviceFlags(unsigned* flags) {
  constexpr unsigned kMapHost = 8;
  return api_call([&] { at(flags) = device_settings().flags | kMapHost; });
}

CUDART_EXPORT Status cudaDeviceSetLimit(int limit, std::size_t value) {
  constexpr int kHeapLimit = 2;
  return api_call([&] {
    limit_of(limit) = value;
    if (limit == kHeapLimit) sim::ptx::set_heap_limit(value);
  });
}

CUDART_EXPORT Status cudaDeviceGetLimit(std::size_t* value, int limit) {
  return api_call([&] { at(value) = limit_of(limit); });
}

CUDART_EXPORT Status cudaDeviceSetCacheConfig(int config) {
  return api_call([&] { device_settings().cache_config = config; });
}

CUDART_EXPORT Status cudaDeviceGetCacheConfig(int* config) {
  return api_call([&] { at(config) = device_settings().cache_config; });
}

CUDART_EXPORT Status cudaDeviceSetSharedMemConfig(int config) {
  return api_call([&] { require(config >= 0 && config <= 2); });
}

CUDART_EXPORT Status cudaDeviceGetSharedMemConfig(int* config) {
  constexpr int kFourByteBanks = 1;
  return api_call([&] { at(config) = kFourByteBanks; });
}

CUDART_EXPORT Status cudaDeviceGetStreamPriorityRange(int* lowest, int* highest) {
  set_if_wanted(lowest, 0);
  set_if_wanted(highest, kHighestStreamPriority);
  return Status::kSuccess;
}

CUDART_EXPORT Status cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return api_call([&] {
    require_device(device);
    require_device(peer);
    at(can) = 0;
  });
}

CUDART_EXPORT Status cudaDeviceEnablePeerAccess(int /*peer*/, unsigned /*flags*/) {
  return api_call([] { throw Failure{Status::kInvalidDevice, "there is only one device"}; });
}

CUDART_EXPORT Status cudaDeviceDisablePeerAccess(int peer) {
  return cudaDeviceEnablePeerAccess(peer, 0);
}

// There is no cache and no profiler for these to act on.
CUDART_EXPORT Status cudaCtxResetPersistingL2Cache() { return Status::kSuccess; }
CUDART_EXPORT Status cudaProfilerStart() { return Status::kSuccess; }
CUDART_EXPORT Status cudaProfilerStop() { return Status::kSuccess; }

}  // namespace warpsmith::cudart
