#include "device/hip/compiler.hpp"

#include <dlfcn.h>

#include <mutex>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/text.hpp"
#include "device/hip/runtime.hpp"
#include "device/kernel_cache.hpp"

namespace warpsmith::hip {
namespace {

// HIP takes CUDA's blocks per SM for waves per SIMD, and would spill registers to fit that many.
constexpr const char* kPreamble =
    "#undef __launch_bounds__\n"
    "#define __launch_bounds__(threads, blocks_per_sm) "
    "__attribute__((amdgpu_flat_work_group_size(1, threads)))\n";

struct Hiprtc {
  RuntimeCompiler compiler;
  RuntimeCompiler::Output code;
  int version = 0;  // The runtime's, such as 50221153: hiprtcVersion() does not follow releases.
};

Hiprtc load() {
  void* runtime = open_rocm_library("amdhip64");
  const auto get_version = reinterpret_cast<Result (*)(int*)>(
      runtime != nullptr ? dlsym(runtime, "hipRuntimeGetVersion") : nullptr);
  if (get_version == nullptr) throw unavailable("found no HIP; install ROCm, or set ROCM_PATH");
  // Older releases keep the compiler in the runtime's library.
  void* library =
      dlsym(runtime, "hiprtcCreateProgram") != nullptr ? runtime : open_rocm_library("hiprtc");
  if (library == nullptr) throw unavailable("found the HIP runtime, but no libhiprtc.so");
  Hiprtc api{.compiler = {library, "hiprtc"}};
  api.code = api.compiler.output("Code", false);
  get_version(&api.version);
  return api;
}

const Hiprtc& hiprtc() {
  static const auto* const api = new Hiprtc(load());
  return *api;
}

std::vector<std::string> options_for(const KernelSpec& spec, const std::string& target) {
  std::vector<std::string> options = macro_options(spec);
  options.insert(options.end(), {"--gpu-architecture=" + target, "-std=c++17", "-O3"});
  return options;
}

}  // namespace

std::string compiler_name() {
  const int version = hiprtc().version;
  return fmt::format("hiprtc {}.{}.{}", version / 10'000'000, version / 100'000 % 100,
                     version % 100'000);
}

std::string kernel_fingerprint(const KernelSpec& spec, const std::string& target) {
  return hash_hex(fmt::format("{}\n{}{}\n{}", compiler_name(), kPreamble, source_of(spec).code_hash,
                              join(options_for(spec, target), "\n")));
}

std::string compile_kernel(const KernelSpec& spec, const std::string& target) {
  return compile_through_cache(spec, kernel_fingerprint(spec, target), [&] {
    // hiprtc writes files under the names that it is given, so it gets one with no folders.
    const std::string text = kPreamble + with_headers_inlined(spec);
    // ROCm 5.2's crashes if two threads compile at once.
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    return hiprtc().compiler.compile({"kernel.cu", text.c_str()}, {}, options_for(spec, target),
                                     hiprtc().code);
  });
}

}  // namespace warpsmith::hip
