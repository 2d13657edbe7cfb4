#include "device/hip/compiler.hpp"

#include <dlfcn.h>

#include <filesystem>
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
  std::string version;  // Such as "5.2.21153". hiprtcVersion() does not follow releases.
};

// The runtime says. The simulator needs only the compiler, whose file's name does.
std::string version_of(void* runtime, void* compiler) {
  if (runtime != nullptr) {
    int version = 0;
    const auto get = reinterpret_cast<Result (*)(int*)>(dlsym(runtime, "hipRuntimeGetVersion"));
    if (get != nullptr) get(&version);
    return fmt::format("{}.{}.{}", version / 10'000'000, version / 100'000 % 100,
                       version % 100'000);
  }
  Dl_info file{};
  dladdr(dlsym(compiler, "hiprtcCreateProgram"), &file);
  const std::string name = std::filesystem::canonical(file.dli_fname).filename();
  return name.substr(std::min(name.size(), std::string_view("libhiprtc.so.").size()));
}

Hiprtc load() {
  void* runtime = open_rocm_library("amdhip64");
  // Older releases keep the compiler in the runtime's library.
  const bool is_within = runtime != nullptr && dlsym(runtime, "hiprtcCreateProgram") != nullptr;
  void* library = is_within ? runtime : open_rocm_library("hiprtc");
  if (library == nullptr) throw unavailable("found no hiprtc; install ROCm, or set ROCM_PATH");
  Hiprtc api{.compiler = {library, "hiprtc"}};
  api.code = api.compiler.output("Code", false);
  api.version = version_of(runtime, library);
  return api;
}

const Hiprtc& hiprtc() {
  static const auto* const api = new Hiprtc(load());
  return *api;
}

std::vector<std::string> options_for(const KernelSpec& spec, const std::string& target) {
  std::vector<std::string> options = macro_options(spec);
  options.insert(options.end(), {"--gpu-architecture=" + target, "-std=c++17", "-O3"});
  // Source lines change no instruction, and let a card and the simulator share one code object.
  options.emplace_back("-gline-tables-only");
  return options;
}

}  // namespace

std::string compiler_name() { return "hiprtc " + hiprtc().version; }

std::string usual_target(const std::string& architecture) {
  return architecture.starts_with("gfx9") ? architecture + ":sramecc+:xnack-" : architecture;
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
