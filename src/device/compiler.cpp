#include "device/compiler.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/hash.hpp"
#include "core/text.hpp"
#include "device/kernel_cache.hpp"
#include "device/nvrtc.hpp"

namespace warpsmith {
namespace {

// A GPU that the compiler does not know gets PTX for the newest one before it.
Target within_reach(Target target) {
  const std::vector<int>& known = nvrtc_architectures(target);
  const auto after = std::ranges::upper_bound(known, target.compute_capability);
  if (after == known.begin() || after[-1] == target.compute_capability) return target;
  target.compute_capability = after[-1];
  if (target.kind == CodeKind::kCubin) target.kind = CodeKind::kPtxForDriver;
  return target;
}

std::vector<std::string> options_for(const KernelSpec& spec, const Target& wanted) {
  const Target target = within_reach(wanted);
  // Code for sm_90a runs on no later GPU.
  std::vector<std::string> options{
      fmt::format("--gpu-architecture={}_{}{}", target.kind == CodeKind::kCubin ? "sm" : "compute",
                  target.compute_capability, wanted.compute_capability == 90 ? "a" : ""),
      "--std=c++20", "--device-as-default-execution-space", "--device-int128"};
  if (target.kind == CodeKind::kPtx) options.emplace_back("--generate-line-info");
  if (target.kind == CodeKind::kCubin) options.emplace_back("--ptxas-options=--verbose");
  for (std::string& macro : macro_options(spec)) options.push_back(std::move(macro));
  return options;
}

}  // namespace

std::string kernel_fingerprint(const KernelSpec& spec, const Target& target) {
  return hash_hex(fmt::format("nvrtc {}\n{}\n{}", nvrtc_version(target), source_of(spec).code_hash,
                              join(options_for(spec, target), "\n")));
}

std::string compile_kernel(const KernelSpec& spec, const Target& target) {
  return compile_through_cache(spec, kernel_fingerprint(spec, target), [&] {
    const KernelSource& source = source_of(spec);
    return nvrtc_compile(within_reach(target), {spec.file.c_str(), source.text.c_str()},
                         source.headers, options_for(spec, target));
  });
}

}  // namespace warpsmith
