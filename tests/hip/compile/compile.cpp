// Compiles, for AMD GPUs, the kernels of each solver's default config for every problem of
// the self-test, and the verifier's. Fails if one does not compile or spills a register.
#include <fmt/core.h>

#include <cstdio>
#include <map>
#include <set>
#include <span>

#include "core/error.hpp"
#include "device/device.hpp"
#include "device/hip/compiler.hpp"
#include "device/kernel_source.hpp"
#include "ops/selftest_lines.hpp"
#include "tune/choose.hpp"
#include "tune/solver_filter.hpp"

namespace warpsmith {
namespace {

// The model with this target, or else an MI100 without its matrix cores.
DeviceInfo gpu_of(const std::string& target) {
  DeviceInfo info = open_device(target == "gfx942"   ? "sim:mi300"
                                : target == "gfx90a" ? "sim:mi200"
                                                     : "sim:mi100")
                        .info();
  info.amd_target = target;
  return info;
}

std::vector<KernelSpec> default_kernels(const DeviceInfo& gpu, bool only_quick) {
  Problems problems = selftest_problems(only_quick);
  // Only large problems get the largest tiles.
  for (const char* type : {"conv", "convfp16", "convbfp16"}) {
    problems.push_back(
        parse_problems(fmt::format("{} -n 64 -c 256 -H 56 -W 56 -k 256 -y 3 -x 3 -F 1", type))[0]);
  }
  std::map<std::string, KernelSpec> by_module;
  for (const auto& problem : problems) {
    std::set<const Solver*> seen;
    for (const Candidate& candidate : list_candidates(*problem, gpu, {.solver = every_solver()})) {
      if (!seen.insert(candidate.solver).second) continue;
      for (const Launch& launch :
           candidate.solver->recipe(*problem, gpu, candidate.config).launches) {
        by_module.emplace(module_key(launch.kernel), launch.kernel);
      }
    }
  }
  std::vector<KernelSpec> kernels{{"tune/scan.cu", "", {{"UNROLL", 4}}},
                                  {"ops/topk/check/check.cu"},
                                  {"tune/numeric/numeric.cu"},
                                  {"matmul/check/product.cu"}};
  for (const auto& [key, kernel] : by_module) kernels.push_back(kernel);
  return kernels;
}

// The largest value of a key among a code object's kernels. Its notes are MessagePack, in which a
// number is one byte below 128, or else a marker and big-endian bytes.
int largest_note(std::string_view code, std::string_view key) {
  int largest = -1;
  for (std::size_t at = code.find(key); at != std::string_view::npos; at = code.find(key, at + 1)) {
    const auto byte = [&](std::size_t i) {
      return static_cast<unsigned char>(code.at(at + key.size() + i));
    };
    largest = std::max(largest, byte(0) < 0x80    ? byte(0)
                                : byte(0) == 0xCC ? byte(1)
                                                  : byte(1) << 8 | byte(2));
  }
  if (largest < 0) throw check_failed("the code object has no note {}", key);
  return largest;
}

bool passes(const KernelSpec& kernel, const std::string& target) {
  try {
    const std::string code = hip::compile_kernel(kernel, hip::usual_target(target));
    const int spills = largest_note(code, ".vgpr_spill_count");
    const int scalar_spills = largest_note(code, ".sgpr_spill_count");
    // Small arrays may stay in scratch memory, but not a copy of large parameters.
    const int scratch = largest_note(code, ".private_segment_fixed_size");
    const bool passed = scratch < 512 && spills == 0 && scalar_spills == 0 &&
                        code.find("amdgcn-amd-amdhsa--" + target) != std::string::npos;
    fmt::print("{:<6} {:>7} {:>5} {:>7} {:>11} {:>7}  {}\n", passed ? "ok" : "FAILED", target,
               largest_note(code, ".vgpr_count"), spills, scalar_spills, scratch,
               module_key(kernel));
    return passed;
  } catch (const Error& error) {
    fmt::print("FAILED {}: {}\n", target, error.what());
    return false;
  }
}

}  // namespace
}  // namespace warpsmith

// Takes targets, such as gfx906. With --quick, only the quick problems; with another word, only
// kernels whose path has it.
int main(int count, char** words) try {
  using namespace warpsmith;
  std::string word;
  std::vector<std::string> targets;
  for (const std::string_view given : std::span(words, count).subspan(1)) {
    (given.starts_with("gfx") ? targets.emplace_back() : word) = given;
  }
  if (targets.empty()) throw bad_input("usage: hip_compile [--quick | WORD] TARGET...");
  fmt::print("{}\n        target VGPRs spilled SGPRs moved scratch\n", hip::compiler_name());
  int failures = 0, total = 0;
  for (const std::string& target : targets) {
    for (const KernelSpec& kernel : default_kernels(gpu_of(target), word == "--quick")) {
      if (word != "--quick" && kernel.file.find(word) == std::string::npos) continue;
      failures += !passes(kernel, target);
      ++total;
      std::fflush(stdout);
    }
  }
  if (total == 0) throw bad_input("no kernel's path has '{}'", word);
  fmt::print("{} of {} failed\n", failures, total);
  return failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 3;
}
