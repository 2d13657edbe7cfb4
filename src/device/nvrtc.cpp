#include "device/nvrtc.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/log.hpp"
#include "core/once_map.hpp"

namespace warpsmith {
namespace {

constexpr int kNewestMajor = 13;
constexpr int kOldestMajor = 12;

struct Nvrtc {
  int version = 0;
  RuntimeCompiler compiler;
  RuntimeCompiler::Output ptx, cubin;
  std::vector<int> architectures;
};

// In order: a toolkit that the user named, our own folder, the library path, the usual toolkits,
// and NVIDIA's wheel, beside our own wheel or in a Python environment.
std::vector<std::string> places_for(int major) {
  const std::string file = fmt::format("libnvrtc.so.{}", major);
  const std::string in_wheel = major >= 13 ? fmt::format("nvidia/cu{}/lib/{}", major, file)
                                           : "nvidia/cuda_nvrtc/lib/" + file;
  std::vector<std::string> places;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* root = std::getenv(variable)) {
      places.push_back(fmt::format("{}/lib*/{}", literal_pattern(root), file));
    }
  }
  places.push_back(fmt::format("{}/{}", literal_pattern(library_dir()), file));
  places.push_back(file);
  places.push_back("/usr/local/cuda*/lib*/" + file);
  places.push_back("/opt/cuda/lib*/" + file);
  for (const char* relative : {"..", "../.."}) {
    places.push_back(fmt::format("{}/{}/{}", literal_pattern(library_dir()), relative, in_wheel));
  }
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (const char* root = std::getenv(variable)) {
      places.push_back(fmt::format("{}/lib/{}", literal_pattern(root), file));
      places.push_back(
          fmt::format("{}/lib/python*/site-packages/{}", literal_pattern(root), in_wheel));
    }
  }
  return places;
}

void* open_with_builtins(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_LAZY);
  if (library == nullptr) return nullptr;
  log(LogLevel::kInfo, "the compiler is {}", path);
  // NVRTC opens its builtins by bare name, which fails in a folder that the loader does not search.
  if (const std::size_t slash = path.rfind('/'); slash != std::string::npos) {
    const std::string folder = literal_pattern(path.substr(0, slash));
    for (const std::string& builtins : matching_paths(folder + "/libnvrtc-builtins.so.*")) {
      dlopen(builtins.c_str(), RTLD_LAZY);
    }
  }
  return library;
}

void* find_library(int newest_major) {
  if (const std::string& named = settings().nvrtc; !named.empty()) {
    if (void* library = open_with_builtins(named)) return library;
    throw unavailable("WARPSMITH_NVRTC is '{}', which cannot be opened: {}", named, dlerror());
  }
  for (int major = newest_major; major >= kOldestMajor; --major) {
    for (const std::string& place : places_for(major)) {
      const bool is_bare = place.find('/') == std::string::npos;
      for (const std::string& path : is_bare ? std::vector{place} : matching_paths(place)) {
        if (void* library = open_with_builtins(path)) return library;
      }
    }
  }
  throw unavailable(
      "found no NVRTC of CUDA {}; install a CUDA toolkit, run `pip install {}`, or set "
      "WARPSMITH_NVRTC to the path of libnvrtc.so",
      newest_major > kOldestMajor ? "12 or 13" : "12, the newest that this driver accepts",
      newest_major > kOldestMajor ? "nvidia-cuda-nvrtc" : "nvidia-cuda-nvrtc-cu12");
}

Nvrtc load(int newest_major) {
  void* library = find_library(newest_major);
  Nvrtc api{.compiler = {library, "nvrtc"}};
  api.ptx = api.compiler.output("PTX", true);
  api.cubin = api.compiler.output("CUBIN", false);
  int (*get_version)(int*, int*) = nullptr;
  api.compiler.bind("Version", get_version);
  int major = 0;
  int minor = 0;
  get_version(&major, &minor);
  api.version = major * 100 + minor;
  int (*count_architectures)(int*) = nullptr;
  int (*list_architectures)(int*) = nullptr;
  api.compiler.bind("GetNumSupportedArchs", count_architectures);
  api.compiler.bind("GetSupportedArchs", list_architectures);
  int count = 0;
  count_architectures(&count);
  api.architectures.resize(count);
  list_architectures(api.architectures.data());
  return api;
}

const Nvrtc& nvrtc(const Target& target) {
  static auto* const loaded = new OnceMap<Nvrtc>;
  const int newest = std::min(target.newest_cuda, kNewestMajor);
  return loaded->get(std::to_string(newest), [&] { return load(newest); });
}

}  // namespace

int nvrtc_version(const Target& target) { return nvrtc(target).version; }

const std::vector<int>& nvrtc_architectures(const Target& target) {
  return nvrtc(target).architectures;
}

Compilation nvrtc_compile(const Target& target, const EmbeddedFile& source,
                          std::span<const EmbeddedFile> headers,
                          std::span<const std::string> options) {
  const Nvrtc& api = nvrtc(target);
  std::vector<std::string> words(options.begin(), options.end());
  // From 12.9 NVRTC has a cache of its own, for which it would start the driver.
  if (api.version >= 1209) words.emplace_back("--no-cache");
  return api.compiler.compile(source, headers, words,
                              target.kind == CodeKind::kCubin ? api.cubin : api.ptx);
}

}  // namespace warpsmith
