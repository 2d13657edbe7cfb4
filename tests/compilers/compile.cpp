// nvidia_compile CAPABILITY...: compiles one config of every kernel to machine code for each of
// those GPUs, with the NVRTC that the settings name. Fails if one does not compile.
#include <fmt/core.h>

#include <atomic>
#include <map>
#include <regex>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "device/device.hpp"
#include "device/nvrtc.hpp"
#include "ops/selftest_lines.hpp"
#include "tune/choose.hpp"
#include "tune/solver_filter.hpp"

namespace warpsmith {
namespace {

using LaunchByFile = std::map<std::string, Launch>;

DeviceInfo gpu_of(int capability) {
  DeviceInfo gpu = open_device("sim:h100").info();
  gpu.backend = Backend::kCuda;
  gpu.compute_capability = capability;
  const int kilobytes = capability == 75       ? 64
                        : capability == 80     ? 163
                        : capability % 90 > 10 ? 99
                                               : 227;
  gpu.shared_bytes_per_block = gpu.shared_bytes_per_sm = kilobytes << 10;
  if (capability > 75) gpu.shared_bytes_per_sm += 1 << 10;
  return gpu;
}

// What the solvers offer that GPU on the self-test. A config with clusters has the most code.
LaunchByFile solvers_kernels(const DeviceInfo& gpu) {
  LaunchByFile launches;
  for (const auto& problem : selftest_problems(false)) {
    for (const Candidate& candidate : list_candidates(*problem, gpu, {.solver = every_solver()})) {
      for (const Launch& launch :
           candidate.solver->recipe(*problem, gpu, candidate.config).launches) {
        Launch& kept = launches.try_emplace(launch.kernel.file, launch).first->second;
        if (kept.shape.cluster == 1 && launch.shape.cluster > 1) kept = launch;
      }
    }
  }
  return launches;
}

// The verifier's and any others that no solver launches, with the options that their files suggest.
std::vector<KernelSpec> other_kernels() {
  const LaunchByFile reached = solvers_kernels(gpu_of(90));
  const std::regex example(R"(// Example options:(.*(\n//\s+-D.*)*))");
  const std::regex continued_value(R"(,\n//\s+(?=\.))");
  const std::regex macro(R"(-D(\w+)=(\S+))");
  std::vector<KernelSpec> kernels;
  for (const auto& [path, text] : embedded_files()) {
    if (!std::string_view(path).ends_with(".cu") || reached.contains(path)) continue;
    if (std::string_view(text).find("--offload-arch=gfx") != std::string_view::npos) continue;
    KernelSpec& kernel = kernels.emplace_back(KernelSpec{.file = path});
    const std::string joined = std::regex_replace(text, continued_value, ",");
    std::smatch options;
    if (!std::regex_search(joined, options, example)) continue;
    for (std::sregex_iterator each(options[1].first, options[1].second, macro), end; each != end;
         ++each) {
      kernel.defines.emplace_back(each->str(1), each->str(2));
    }
  }
  return kernels;
}

int failures_for(int capability, std::vector<KernelSpec> kernels) {
  for (const auto& [file, launch] : solvers_kernels(gpu_of(capability))) {
    kernels.push_back(launch.kernel);
  }
  const Target target{capability, CodeKind::kCubin};
  std::atomic<int> failures = 0;
  parallel_for(std::ssize(kernels), [&](std::int64_t i) {
    try {
      if (!compile_kernel(kernels[i], target).starts_with("\177ELF")) {
        throw check_failed("{} gave no machine code", kernels[i].file);
      }
    } catch (const Error& error) {
      fmt::print("FAILED for sm_{}: {}\n", capability, error.what());
      ++failures;
    }
  });
  const int version = nvrtc_version(target);
  fmt::print("NVRTC {}.{}, sm_{}: {} of {} kernels compile\n", version / 100, version % 100,
             capability, std::ssize(kernels) - failures, kernels.size());
  return failures;
}

}  // namespace
}  // namespace warpsmith

int main(int count, char** words) try {
  using namespace warpsmith;
  if (count < 2) throw bad_input("name at least one compute capability, such as 90");
  const std::vector<KernelSpec> others = other_kernels();
  int failures = 0;
  for (int i = 1; i < count; ++i) {
    failures += failures_for(static_cast<int>(parse_integer(words[i], "a capability")), others);
  }
  return failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 3;
}
