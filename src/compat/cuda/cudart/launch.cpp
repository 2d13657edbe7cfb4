// Launching kernels, and their attributes and occupancy.
#include <algorithm>
#include <span>
#include <vector>

#include "compat/cuda/cudart/export.hpp"
#include "compat/runtime/code.hpp"
#include "compat/runtime/device.hpp"

namespace warpsmith::cudart {
namespace {

// PTX does not say how many a kernel needs. This many never limit occupancy.
constexpr int kAssumedRegisters = 32;

void set_attribute(Function& function, FunctionAttribute attribute, int value) {
  Function::Settings& settings = function.settings;
  const sim::Kernel& kernel = function.kernel();
  require(value >= 0 || attribute == FunctionAttribute::kPreferredSharedMemoryCarveout);
  switch (attribute) {
    case FunctionAttribute::kMaxDynamicSharedMemorySize:
      require(std::int64_t{value} + kernel.static_shared_bytes <=
              sim::machine().gpu().shared_bytes_per_block);
      settings.max_dynamic_shared_bytes = value;
      break;
    case FunctionAttribute::kPreferredSharedMemoryCarveout:
      require(value >= -1 && value <= 100);
      settings.shared_carveout = value;
      break;
    case FunctionAttribute::kRequiredClusterWidth: settings.cluster.x = value; break;
    case FunctionAttribute::kRequiredClusterHeight: settings.cluster.y = value; break;
    case FunctionAttribute::kRequiredClusterDepth: settings.cluster.z = value; break;
    case FunctionAttribute::kNonPortableClusterSizeAllowed:
      settings.large_clusters_allowed = value != 0;
      break;
    case FunctionAttribute::kClusterSchedulingPolicyPreference:
      settings.cluster_policy = value;
      break;
    default: require(false);
  }
}

}  // namespace

void launch(const void* function, const LaunchConfig& config, void** arguments) {
  try {
    submit(config.stream, kernel_work(function, config, arguments));
  } catch (Failure& failure) {
    // Version 13 no longer tells a bad grid or block from other bad values.
    if (failure.status == Status::kInvalidConfiguration && runtime_major_version() >= 13) {
      failure.status = Status::kInvalidValue;
    }
    throw;
  }
  for (const LaunchAttribute& attribute : std::span(config.attributes, config.attribute_count)) {
    if (attribute.id == LaunchAttributeId::kProgrammaticEvent ||
        attribute.id == LaunchAttributeId::kLaunchCompletionEvent) {
      record_event(attribute.value.event, config.stream);
    }
  }
}

CUDART_EXPORT unsigned __cudaPushCallConfiguration(Dim3 grid, Dim3 block, std::size_t shared_bytes,
                                                   Handle stream) {
  push_configuration({grid, block, shared_bytes, stream});
  return 0;
}

CUDART_EXPORT Status __cudaPopCallConfiguration(Dim3* grid, Dim3* block, std::size_t* shared_bytes,
                                                Handle* stream) {
  return pop_configuration(grid, block, shared_bytes, stream);
}

CUDART_EXPORT Status cudaLaunchKernel(const void* function, Dim3 grid, Dim3 block, void** arguments,
                                      std::size_t shared_bytes, Handle stream) {
  return api_call([&] { launch(function, {grid, block, shared_bytes, stream}, arguments); });
}
PER_THREAD_TWIN(cudaLaunchKernel, _ptsz)

CUDART_EXPORT Status __cudaLaunchKernel(const void* kernel, Dim3 grid, Dim3 block, void** arguments,
                                        std::size_t shared_bytes, Handle stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}
PER_THREAD_TWIN(__cudaLaunchKernel, _ptsz)

CUDART_EXPORT Status cudaLaunchKernelExC(const LaunchConfig* config, const void* function,
                                         void** arguments) {
  return api_call([&] { launch(function, at(config), arguments); });
}
PER_THREAD_TWIN(cudaLaunchKernelExC, _ptsz)

CUDART_EXPORT Status cudaLaunchCooperativeKernel(const void* function, Dim3 grid, Dim3 block,
                                                 void** arguments, std::size_t shared_bytes,
                                                 Handle stream) {
  const LaunchAttribute cooperative{LaunchAttributeId::kCooperative, {.number = 1}};
  return api_call(
      [&] { launch(function, {grid, block, shared_bytes, stream, &cooperative, 1}, arguments); });
}
PER_THREAD_TWIN(cudaLaunchCooperativeKernel, _ptsz)

CUDART_EXPORT Status cudaGetKernel(void** kernel, const void* function) {
  return api_call([&] { at(kernel) = &find_function(function); });
}

// The caller keeps the answer for good, and may outlive a library that registered the same
// template. So the handle is the host function, which is looked up at each launch.
CUDART_EXPORT Status __cudaGetKernel(const void** kernel, const void* function) {
  *kernel = function;
  return Status::kSuccess;
}

FunctionAttributes attributes_of(const Function& function) {
  const sim::Kernel& kernel = function.kernel();
  return {.shared_bytes = kernel.static_shared_bytes,
          .local_bytes = kernel.local_bytes,
          .max_threads = function.max_threads(),
          .registers = function.registers() > 0 ? function.registers() : kAssumedRegisters,
          .ptx_version = kernel.target,
          .binary_version = sim::machine().gpu().compute_capability,
          .max_dynamic_shared_bytes = function.max_dynamic_shared_bytes(),
          .shared_carveout = function.settings.shared_carveout,
          .cluster_must_be_set = kernel.required_cluster ? 1 : 0,
          .cluster = kernel.required_cluster.value_or(function.settings.cluster),
          .cluster_policy = function.settings.cluster_policy,
          .large_clusters_allowed = function.settings.large_clusters_allowed ? 1 : 0};
}

CUDART_EXPORT Status cudaFuncGetAttributes(FunctionAttributes* attributes, const void* address) {
  return api_call([&] { at(attributes) = attributes_of(find_function(address)); });
}

CUDART_EXPORT Status cudaFuncSetAttribute(const void* function, FunctionAttribute attribute,
                                          int value) {
  return api_call([&] { set_attribute(find_function(function), attribute, value); });
}

CUDART_EXPORT Status cudaKernelSetAttributeForDevice(const void* kernel,
                                                     FunctionAttribute attribute, int value,
                                                     int device) {
  return api_call([&] {
    require_device(device);
    set_attribute(find_function(kernel), attribute, value);
  });
}

CUDART_EXPORT Status cudaFuncSetCacheConfig(const void* function, int /*config*/) {
  return api_call([&] { find_function(function); });
}

CUDART_EXPORT Status cudaFuncSetSharedMemConfig(const void* function, int /*config*/) {
  return api_call([&] { find_function(function); });
}

CUDART_EXPORT Status cudaFuncGetName(const char** name, const void* function) {
  return api_call([&] { at(name) = find_function(function).name.c_str(); });
}

CUDART_EXPORT Status cudaFuncGetParamInfo(const void* function, std::size_t index,
                                          std::size_t* offset, std::size_t* bytes) {
  return api_call([&] {
    const std::vector<sim::Parameter>& parameters = find_function(function).kernel().parameters;
    require(index < parameters.size());
    at(offset) = parameters[index].offset;
    set_if_wanted(bytes, parameters[index].bytes);
  });
}

CUDART_EXPORT Status cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks,
                                                                   const void* function,
                                                                   int threads,
                                                                   std::size_t shared_bytes) {
  return api_call([&] {
    require(threads > 0);
    at(blocks) = resident_blocks_per_sm(find_function(function), threads, shared_bytes);
  });
}

CUDART_EXPORT Status cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, const void* function, int threads, std::size_t shared_bytes, unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
}

CUDART_EXPORT Status cudaOccupancyAvailableDynamicSMemPerBlock(std::size_t* shared_bytes,
                                                               const void* address, int blocks,
                                                               int threads) {
  return api_call([&] {
    const Function& function = find_function(address);
    require(blocks > 0 && threads > 0 && resident_blocks_per_sm(function, threads, 0) >= blocks);
    std::size_t fits = 0;
    for (std::size_t step = 1 << 18; step > 0; step /= 2) {
      if (resident_blocks_per_sm(function, threads, fits + step) >= blocks) fits += step;
    }
    at(shared_bytes) = fits;
  });
}

CUDART_EXPORT Status cudaOccupancyMaxPotentialClusterSize(int* blocks, const void* function,
                                                          const LaunchConfig* /*config*/) {
  return api_call([&] { at(blocks) = max_cluster_blocks(find_function(function)); });
}

CUDART_EXPORT Status cudaOccupancyMaxActiveClusters(int* clusters, const void* address,
                                                    const LaunchConfig* config) {
  return api_call([&] {
    const Function& function = find_function(address);
    const std::uint64_t size = cluster_of(function, at(config)).count();
    require(size > 0 && size <= static_cast<unsigned>(max_cluster_blocks(function)),
            Status::kInvalidClusterSize);
    const auto threads = static_cast<std::int64_t>(config->block.count());
    at(clusters) = resident_blocks_per_sm(function, threads, config->shared_bytes) *
                   sim::machine().gpu().sm_count / static_cast<int>(size);
  });
}

}  // namespace warpsmith::cudart
