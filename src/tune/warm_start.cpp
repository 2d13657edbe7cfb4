#include "tune/warm_start.hpp"

#include <map>
#include <mutex>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "core/settings.hpp"
#include "device/compiler.hpp"
#include "device/kernel_cache.hpp"

namespace warpsmith {
namespace {

// A GPU that is not here: enough of one to choose for, and to compile for.
class AbsentGpu final : public Device {
 public:
  explicit AbsentGpu(DeviceInfo model) : info_(std::move(model)) { info_.backend = Backend::kCuda; }

  const DeviceInfo& info() const override { return info_; }
  void precompile(const KernelSpec& spec) override { compile_kernel(spec, target()); }
  std::string fingerprint(const KernelSpec& spec) override {
    return kernel_fingerprint(spec, target());
  }

  void* allocate(std::int64_t, std::string_view) override { refuse(); }
  void release(void*) noexcept override {}
  std::int64_t free_bytes() override { refuse(); }
  void copy_to_device(void*, const void*, std::int64_t) override { refuse(); }
  void copy_to_host(void*, const void*, std::int64_t) override { refuse(); }
  void copy_on_device(void*, const void*, std::int64_t, Stream) override { refuse(); }
  void fill(void*, std::uint8_t, std::int64_t, Stream) override { refuse(); }
  const Kernel& kernel(const KernelSpec&) override { refuse(); }
  TensorMap encode(const TensorMapDesc&, const void*) override { refuse(); }
  void launch(const Kernel&, const LaunchShape&, std::span<const KernelArgument>, Stream) override {
    refuse();
  }
  void synchronize(Stream) override { refuse(); }
  double time_us(const std::function<void(Stream)>&, int) override { refuse(); }

 private:
  Target target() const { return {info_.compute_capability, CodeKind::kCubin}; }
  [[noreturn]] void refuse() const { throw unavailable("there is no {} here", info_.model); }

  DeviceInfo info_;
};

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
