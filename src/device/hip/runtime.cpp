#include "device/hip/runtime.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <limits>
#include <vector>

#include "core/error.hpp"
#include "core/files.hpp"

namespace warpsmith::hip {
namespace {

// PyTorch's wheels have brought a copy with no version in its name.
void* open_any_version(const std::string& stem, int flags) {
  for (const char* version : {".7", ".6", ".5", ""}) {
    if (void* library = dlopen(fmt::format("{}.so{}", stem, version).c_str(), RTLD_LAZY | flags)) {
      // Under `warpsmith sim` it is our own stand-in, which must not be taken for a GPU's runtime.
      return dlsym(library, "warpsmith_declare_extent") == nullptr ? library : nullptr;
    }
  }
  return nullptr;
}

// HIP has a current device for each thread where CUDA has a stack of contexts. A context is here a
// device's number plus one.
thread_local std::vector<int> earlier_devices;

Handle context_of(int device) { return reinterpret_cast<Handle>(std::intptr_t{device} + 1); }

void adapt_contexts(Runtime& api) {
  api.cuDevicePrimaryCtxRetain = [](Handle* context, int device) {
    *context = context_of(device);
    return 0;
  };
  api.cuCtxGetCurrent = [](Handle* context) {
    int device = -1;
    const Result result = driver().hipGetDevice(&device);
    *context = context_of(device);
    return result;
  };
  api.cuCtxPushCurrent_v2 = [](Handle context) {
    int earlier = 0;
    driver().hipGetDevice(&earlier);
    const Result result =
        driver().hipSetDevice(static_cast<int>(reinterpret_cast<std::intptr_t>(context) - 1));
    if (result == 0) earlier_devices.push_back(earlier);
    return result;
  };
  api.cuCtxPopCurrent_v2 = [](Handle* /*popped*/) {
    const int earlier = earlier_devices.back();
    earlier_devices.pop_back();
    return driver().hipSetDevice(earlier);
  };
}

// The program shares HIP's last error with us, and would take a failure that we survive for its
// own.
Result clearing_last_error(Result result) {
  if (result != 0) driver().hipGetLastError();
  return result;
}

Result allocate(void** pointer, std::size_t bytes) {
  return clearing_last_error(driver().hipMalloc(pointer, bytes));
}

Result get_range(void* value, cuda::PointerAttribute attribute, const void* pointer) {
  void* start = nullptr;
  std::size_t bytes = 0;
  const Result result = driver().hipMemGetAddressRange(&start, &bytes, pointer);
  if (attribute == cuda::kRangeStart) std::memcpy(value, &start, sizeof start);
  if (attribute == cuda::kRangeBytes) std::memcpy(value, &bytes, sizeof bytes);
  return clearing_last_error(result);
}

Result launch(const cuda::LaunchConfig* config, Handle function, void** arguments, void** extra) {
  const auto& [grid, block, shared_bytes, stream, attributes, attribute_count] = *config;
  // There are no clusters, and a dimension's threads are counted in 32 bits.
  if (attribute_count > 0) return kInvalidConfiguration;
  for (int axis = 0; axis < 3; ++axis) {
    if (std::uint64_t{grid[axis]} * block[axis] > std::numeric_limits<std::uint32_t>::max()) {
      return kInvalidConfiguration;
    }
  }
  return driver().hipModuleLaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1],
                                        block[2], shared_bytes, stream, arguments, extra);
}

Runtime absent(std::string reason, bool is_broken = false) {
  return {{.absence = std::move(reason), .is_broken = is_broken}};
}

Runtime load() {
  // The runtime brings a whole compiler with it, which is slow to load for nothing.
  const bool has_driver = access("/dev/kfd", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
  if (!has_driver && open_any_version("libamdhip64", RTLD_NOLOAD) == nullptr) {
    return absent("the AMD driver (/dev/kfd) is not loaded");
  }
  void* library = open_rocm_library("amdhip64");
  if (library == nullptr) return absent("the HIP runtime (libamdhip64.so) is not installed");

  Runtime api{{.family = "HIP"}};
  const char* missing = nullptr;
#define WARPSMITH_MIRROR(member, name)                                        \
  api.member = reinterpret_cast<decltype(api.member)>(dlsym(library, #name)); \
  if (api.member == nullptr) missing = #name;
#define WARPSMITH_BIND(name, ...) WARPSMITH_MIRROR(name, name)
  WARPSMITH_HIP_MIRRORS(WARPSMITH_MIRROR)
  WARPSMITH_HIP_FUNCTIONS(WARPSMITH_BIND)
#undef WARPSMITH_BIND
#undef WARPSMITH_MIRROR
  if (missing != nullptr) {
    return absent(fmt::format("the HIP runtime lacks {}; it must be ROCm 5.2 or later", missing),
                  true);
  }
  adapt_contexts(api);
  api.cuMemAlloc_v2 = allocate;
  api.cuPointerGetAttribute = get_range;
  api.cuLaunchKernelEx = launch;
  api.cuGetErrorString = [](Result result, const char** text) {
    *text = driver().hipGetErrorString(result);
    return 0;
  };

  const Result result = api.cuInit(0);
  if (result != 0 && result != cuda::kNoDevice && result != kInvalidDevice) {
    return absent(fmt::format("the HIP runtime did not start: {}", api.hipGetErrorString(result)),
                  true);
  }
  if (result != 0 || api.cuDeviceGetCount(&api.device_count) != 0 || api.device_count == 0) {
    return absent("the HIP runtime sees no GPU");
  }
  api.cuDriverGetVersion(&api.version);
  return api;
}

}  // namespace

const Runtime& driver() {
  static const auto* const api = new Runtime(load());
  return *api;
}

void* open_rocm_library(const std::string& name) {
  if (void* loaded = open_any_version("lib" + name, RTLD_NOLOAD)) return loaded;
  std::vector<std::string> folders{library_dir() + "/../rocm/lib/", "", "/opt/rocm/lib/"};
  if (const char* root = std::getenv("ROCM_PATH")) {
    folders.insert(folders.begin(), fmt::format("{}/lib/", root));
  }
  for (const std::string& folder : folders) {
    if (void* library = open_any_version(fmt::format("{}lib{}", folder, name), 0)) return library;
  }
  return nullptr;
}

}  // namespace warpsmith::hip
