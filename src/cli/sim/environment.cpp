#include "cli/sim/environment.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/settings.hpp"
#include "core/text_file.hpp"
#include "sim/amdgpu/counts/counts.hpp"
#include "sim/core/options.hpp"
#include "sim/journal_format.hpp"
#include "sim/selection.hpp"
#include "sim/suppressions.hpp"

namespace warpsmith::cli {
namespace {

std::string value_of(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

void set_timing_environment(const SimRequest& request) {
  if (!request.times) return;
  setenv("WARPSMITH_SIM_TIMING", "1", 1);
  setenv("WARPSMITH_SIM_STATISTICS", request.omits_statistics ? "0" : "1",
         request.omits_statistics ? 1 : 0);
  if (request.cold_caches) setenv("WARPSMITH_SIM_COLD_CACHES", "1", 1);
  if (request.sample) setenv("WARPSMITH_SIM_SAMPLE", std::to_string(*request.sample).c_str(), 1);
  if (request.timeline.empty()) return;
  setenv("WARPSMITH_SIM_TIMELINE", request.timeline.c_str(), 1);
  // A long run must not end by finding that it cannot be saved.
  const std::filesystem::path folder = std::filesystem::absolute(request.timeline).parent_path();
  if (access(folder.c_str(), W_OK) != 0 || std::filesystem::is_directory(request.timeline)) {
    throw bad_input("the timeline '{}' cannot be written", request.timeline);
  }
}

void set_checks(const SimRequest& request) {
  if (!request.checks.empty()) {
    sim::parse_checks(request.checks);
    setenv("WARPSMITH_SIM_CHECK", request.checks.c_str(), 1);
  }
  sim::options_from_environment();
  if (!request.kernel.empty()) {
    sim::require_kernel_pattern(request.kernel);
    setenv(sim::kKernelVariable, request.kernel.c_str(), 1);
  }
  if (request.max_launches) {
    setenv(sim::kMaxLaunchesVariable, std::to_string(*request.max_launches).c_str(), 1);
  }
  if (const std::string& file = request.suppressions; !file.empty()) {
    const std::string text = decode_text(read_file(file, sim::kMaxSuppressionBytes), file);
    sim::parse_suppressions(text, file);
    setenv(sim::kSuppressionsVariable, text.c_str(), 1);
  }
}

void set_loader(const std::string& folder) {
  std::string audit = folder + "/libwarpsmith_audit.so";
  if (access(audit.c_str(), R_OK) != 0) throw unavailable("{} is not installed", audit);
  if (audit.find(':') != std::string::npos) {
    throw unavailable("the dynamic loader cannot be given {}, which has a colon in it", audit);
  }
  if (const char* others = std::getenv("LD_AUDIT")) audit += fmt::format(":{}", others);
  setenv("LD_AUDIT", audit.c_str(), 1);
  // Under an audit library glibc puts thread-local storage where LeakSanitizer, if the program has
  // it, can misread its header and crash.
  setenv("ASAN_OPTIONS", ("intercept_tls_get_addr=0:" + value_of("ASAN_OPTIONS")).c_str(), 1);
  setenv(sim::kStandInsVariable, folder.c_str(), 1);
  setenv("NVTX_INJECTION64_PATH", (folder + "/libwarpsmith_runtime.so").c_str(), 0);
}

// Each tensor is then an allocation of its own, so an overrun lands in nothing.
void turn_off_pytorchs_pool() {
  // This serves a script that configures the allocator itself.
  setenv("PYTORCH_NO_CUDA_MEMORY_CACHING", "1", 0);
  const std::string given = value_of("PYTORCH_CUDA_ALLOC_CONF") + value_of("PYTORCH_ALLOC_CONF");
  if (value_of("PYTORCH_NO_CUDA_MEMORY_CACHING") != "1" || given.find("backend") != given.npos)
    return;
  // Unlike cudaFree, its frees wait for nothing, so they hide no race and can be captured.
  setenv("PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync", 1);
}

// Code that a framework compiles here is no use on a GPU, and what it compiled for a GPU may hold
// no PTX. So each gets a cache of its own, whatever the user has set.
void set_frameworks(const std::string& folder) {
  setenv("TRITON_LIBCUDA_PATH", folder.c_str(), 1);
  for (const char* variable : {"TRITON_PTXAS_PATH", "TRITON_PTXAS_BLACKWELL_PATH"}) {
    setenv(variable, (folder + "/triton_ptxas.sh").c_str(), 1);
  }
  const std::filesystem::path caches =
      !settings().cache_dir.empty()
          ? std::filesystem::path(settings().cache_dir) / "programs"
          : std::filesystem::temp_directory_path() / fmt::format("warpsmith-{}", getuid());
  for (const auto& [variable, name] :
       {std::pair("TRITON_CACHE_DIR", "triton"), std::pair("TORCHINDUCTOR_CACHE_DIR", "inductor"),
        std::pair("PYTORCH_KERNEL_CACHE_PATH", "jiterator"), std::pair("CUPY_CACHE_DIR", "cupy"),
        std::pair("NUMBA_CACHE_DIR", "numba")}) {
    setenv(variable, std::filesystem::absolute(caches / name).c_str(), 1);
  }
  // Its prebuilt reductions have PTX only for newer GPUs, so it must compile its own.
  setenv("CUPY_ACCELERATORS", "", 0);
  turn_off_pytorchs_pool();
  std::string modules = folder + "/python";  // Its sitecustomize does the same for CuPy.
  if (const std::string others = value_of("PYTHONPATH"); !others.empty()) modules += ':' + others;
  setenv("PYTHONPATH", modules.c_str(), 1);
}

}  // namespace

void set_environment(const SimRequest& request) {
  set_timing_environment(request);
  if (request.counts) setenv(sim::amdgpu::kCountsVariable, "1", 1);
  set_checks(request);
  const std::string folder = library_dir() + "/warpsmith";
  set_loader(folder);
  set_frameworks(folder);
}

}  // namespace warpsmith::cli
