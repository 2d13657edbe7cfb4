#include "tune/warm_start.hpp"

#include <map>
#include <mutex>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "core/settings.hpp"
#include "device/absent_gpu.hpp"
#include "device/kernel_cache.hpp"

namespace warpsmith {
namespace {

WarmStart warm(Device& device, std::string name,
               std::span<const std::shared_ptr<const Problem>> problems,
               const SearchOptions& options) {
  WarmStart result{std::move(name)};
  std::map<std::string, KernelSpec> distinct;
  for (const auto& problem : problems) {
    try {
      std::vector<Candidate> candidates;
      if (options.top > 0) candidates = search_order(device, *problem, options, nullptr);
      candidates.push_back(list_solutions(device, *problem, {.plan = options.plan})[0].candidate);
      for (KernelSpec& spec :
           kernels_to_search(*problem, device.info(), candidates, {.verify = VerifyScope::kAll})) {
        distinct.try_emplace(module_key(spec), std::move(spec));
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadInput) throw;
      result.failures.push_back(error);
    }
  }
  std::vector<KernelSpec> kernels;
  kernels.reserve(distinct.size());
  for (auto& [key, spec] : distinct) kernels.push_back(std::move(spec));

  std::mutex mutex;
  const auto compile = [&](std::int64_t i) {
    try {
      device.precompile(kernels[i]);
      if (!load_cached(cache_key(kernels[i], device.fingerprint(kernels[i])))) {
        throw unavailable("{} was compiled, but is not in the cache", kernels[i].file);
      }
      const std::lock_guard lock(mutex);
      ++result.kernels;
    } catch (const Error& error) {
      const std::lock_guard lock(mutex);
      result.failures.push_back(error);
    }
  };
  parallel_for(std::ssize(kernels), compile, settings().compile_threads);
  return result;
}

}  // namespace

std::vector<WarmStart> warm_kernel_cache(Device& device,
                                         std::span<const std::shared_ptr<const Problem>> problems,
                                         const SearchOptions& options) {
  if (settings().cache_disabled || settings().cache_dir.empty()) {
    throw bad_input("there is no kernel cache to fill: it is disabled, or it has no folder");
  }
  std::vector<WarmStart> results{warm(device, describe(device.info()), problems, options)};
  if (device.info().simulated()) {
    AbsentGpu gpu(device.info());
    results.push_back(warm(gpu, "a real " + gpu.info().model, problems, options));
  }
  return results;
}

}  // namespace warpsmith
