// Modules, kernels and launches.
#include <cstring>
#include <vector>

#include "compat/cuda/driver/export.hpp"
#include "compat/runtime/code.hpp"
#include "core/error.hpp"

namespace warpsmith::cudart {

CUDART_EXPORT {
  Status cudaLibraryLoadData(Handle*, const void*, void*, void**, unsigned, void*, void**,
                             unsigned);
  Status cudaLibraryLoadFromFile(Handle*, const char*, void*, void**, unsigned, void*, void**,
                                 unsigned);
  Status cudaFuncGetAttributes(FunctionAttributes*, const void*);
  Status cudaKernelSetAttributeForDevice(const void*, FunctionAttribute, int, int);
  Status cudaOccupancyMaxActiveClusters(int*, const void*, const LaunchConfig*);
  Status cudaOccupancyMaxPotentialClusterSize(int*, const void*, const LaunchConfig*);
  Status cudaGraphAddKernelNode(Handle*, Handle, const Handle*, std::size_t,
                                const KernelParameters*);
  Status cudaGraphKernelNodeSetParams(Handle, const KernelParameters*);
  Status cudaGraphExecKernelNodeSetParams(Handle, Handle, const KernelParameters*);
}

// The runtime's has a wider count of bytes.
struct DriverLaunchConfig {
  Dim3 grid;
  Dim3 block;
  unsigned shared_bytes;
  Handle stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;

  LaunchConfig widened() const {
    return {grid, block, shared_bytes, stream, attributes, attribute_count};
  }
};

// It begins as the runtime's does.
struct DriverKernelParameters {
  KernelParameters common;
  const void* kernel;  // If there is no function.

  KernelParameters resolved() const {
    KernelParameters parameters = common;
    if (parameters.function == nullptr) parameters.function = kernel;
    return parameters;
  }
};

namespace {

// Arguments may also come packed in one buffer, which the list `extra` names.
void launch_packed(const void* function, const LaunchConfig& config, void** arguments,
                   void** extra) {
  if (extra == nullptr) return launch(function, config, arguments);
  require(arguments == nullptr);
  std::byte* buffer = nullptr;
  std::size_t bytes = 0;
  for (; extra[0] != nullptr; extra += 2) {
    const auto key = reinterpret_cast<std::uintptr_t>(extra[0]);
    require((key == 1 || key == 2) && extra[1] != nullptr);
    if (key == 1) buffer = static_cast<std::byte*>(extra[1]);
    if (key == 2) bytes = *static_cast<std::size_t*>(extra[1]);
  }
  std::vector<void*> places;
  for (const sim::Parameter& parameter : find_function(function).kernel().parameters) {
    if (buffer == nullptr || parameter.offset + parameter.bytes > bytes) {
      throw Failure{Status::kInvalidValue,
                    fmt::format("the buffer of arguments has {} bytes, which lack argument {}",
                                bytes, places.size())};
    }
    places.push_back(buffer + parameter.offset);
  }
  launch(function, config, places.data());
}

template <class Call>
Status with_parameters(const DriverKernelParameters* given, const Call& call,
                       const char* name = __builtin_FUNCTION()) {
  const KernelParameters parameters = given != nullptr ? given->resolved() : KernelParameters{};
  return as_driver([&] { return call(given != nullptr ? &parameters : nullptr); }, name);
}

}  // namespace

DRIVER_EXPORT Status cuModuleLoadData(Handle* module, const void* code) {
  return as_driver(
      [&] { return cudaLibraryLoadData(module, code, nullptr, nullptr, 0, nullptr, nullptr, 0); });
}

DRIVER_EXPORT Status cuModuleLoadDataEx(Handle* module, const void* code, unsigned /*count*/,
                                        void* /*options*/, void** /*values*/) {
  return cuModuleLoadData(module, code);
}

DRIVER_EXPORT Status cuModuleLoadFatBinary(Handle* module, const void* code) {
  return cuModuleLoadData(module, code);
}

DRIVER_EXPORT Status cuModuleLoad(Handle* module, const char* path) {
  return as_driver([&] {
    return cudaLibraryLoadFromFile(module, path, nullptr, nullptr, 0, nullptr, nullptr, 0);
  });
}

DRIVER_EXPORT Status cuModuleGetLoadingMode(int* mode) {
  constexpr int kLazy = 2;
  return driver_call([&] { at(mode) = kLazy; });
}

DRIVER_EXPORT Status cuLibraryGetModule(Handle* module, Handle library) {
  return driver_call([&] { at(module) = all<Library>().at(library).handle; });
}

DRIVER_EXPORT Status cuKernelGetFunction(const void** function, const void* kernel) {
  return driver_call([&] { at(function) = &find_function(kernel); });
}

DRIVER_EXPORT Status cuFuncGetAttribute(int* value, int attribute, const void* function) {
  FunctionAttributes known{};
  const Status status = as_driver([&] { return cudaFuncGetAttributes(&known, function); });
  if (status != Status::kSuccess) return status;
  // By CUfunction_attribute.
  const std::int64_t values[] = {known.max_threads,
                                 static_cast<std::int64_t>(known.shared_bytes),
                                 static_cast<std::int64_t>(known.constant_bytes),
                                 static_cast<std::int64_t>(known.local_bytes),
                                 known.registers,
                                 known.ptx_version,
                                 known.binary_version,
                                 known.cache_mode,
                                 known.max_dynamic_shared_bytes,
                                 known.shared_carveout,
                                 known.cluster_must_be_set,
                                 known.cluster.x,
                                 known.cluster.y,
                                 known.cluster.z,
                                 known.large_clusters_allowed,
                                 known.cluster_policy};
  return driver_call([&] {
    require(attribute >= 0 && attribute < std::ssize(values));
    at(value) = static_cast<int>(values[attribute]);
  });
}

DRIVER_EXPORT Status cuKernelGetAttribute(int* value, int attribute, const void* kernel,
                                          int /*device*/) {
  return cuFuncGetAttribute(value, attribute, kernel);
}

DRIVER_EXPORT Status cuKernelSetAttribute(FunctionAttribute attribute, int value,
                                          const void* kernel, int device) {
  return as_driver(
      [&] { return cudaKernelSetAttributeForDevice(kernel, attribute, value, device); });
}

DRIVER_EXPORT Status cuLaunchKernel(const void* function, unsigned grid_x, unsigned grid_y,
                                    unsigned grid_z, unsigned block_x, unsigned block_y,
                                    unsigned block_z, unsigned shared_bytes, Handle stream,
                                    void** arguments, void** extra) {
  const LaunchConfig config{
      {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream};
  return driver_call([&] { launch_packed(function, config, arguments, extra); });
}

DRIVER_EXPORT Status cuLaunchCooperativeKernel(const void* function, unsigned grid_x,
                                               unsigned grid_y, unsigned grid_z, unsigned block_x,
                                               unsigned block_y, unsigned block_z,
                                               unsigned shared_bytes, Handle stream,
                                               void** arguments) {
  const LaunchAttribute cooperative{LaunchAttributeId::kCooperative, {.number = 1}};
  const LaunchConfig config{
      {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream, &cooperative, 1};
  return driver_call([&] { launch(function, config, arguments); });
}

DRIVER_EXPORT Status cuLaunchKernelEx(const DriverLaunchConfig* config, const void* function,
                                      void** arguments, void** extra) {
  return driver_call([&] { launch_packed(function, at(config).widened(), arguments, extra); });
}

DRIVER_EXPORT Status cuOccupancyMaxActiveClusters(int* clusters, const void* function,
                                                  const DriverLaunchConfig* config) {
  if (config == nullptr) return Status::kInvalidValue;
  const LaunchConfig wide = config->widened();
  return as_driver([&] { return cudaOccupancyMaxActiveClusters(clusters, function, &wide); });
}

DRIVER_EXPORT Status cuOccupancyMaxPotentialClusterSize(int* blocks, const void* function,
                                                        const DriverLaunchConfig* /*config*/) {
  return as_driver([&] { return cudaOccupancyMaxPotentialClusterSize(blocks, function, nullptr); });
}

DRIVER_EXPORT Status cuOccupancyMaxPotentialBlockSize(int* grid, int* block, const void* address,
                                                      std::size_t (*bytes_for)(int),
                                                      std::size_t shared_bytes, int limit) {
  return driver_call([&] {
    constexpr int kWarp = 32;
    const Function& function = find_function(address);
    const int most = limit > 0 ? std::min(limit, function.max_threads()) : function.max_threads();
    int best = 0;
    at(grid) = at(block) = 0;
    for (int threads = most; threads > 0; threads = (threads - 1) / kWarp * kWarp) {
      const int blocks = resident_blocks_per_sm(
          function, threads, bytes_for != nullptr ? bytes_for(threads) : shared_bytes);
      if (blocks * threads <= best) continue;
      best = blocks * threads;
      *grid = blocks * sim::machine().gpu().sm_count;
      *block = threads;
    }
  });
}

DRIVER_EXPORT Status cuGraphAddKernelNode_v2(Handle* node, Handle graph, const Handle* dependencies,
                                             std::size_t count,
                                             const DriverKernelParameters* given) {
  return with_parameters(given, [&](const KernelParameters* parameters) {
    return cudaGraphAddKernelNode(node, graph, dependencies, count, parameters);
  });
}

DRIVER_EXPORT Status cuGraphKernelNodeSetParams_v2(Handle node,
                                                   const DriverKernelParameters* given) {
  return with_parameters(given, [&](const KernelParameters* parameters) {
    return cudaGraphKernelNodeSetParams(node, parameters);
  });
}

DRIVER_EXPORT Status cuGraphExecKernelNodeSetParams_v2(Handle exec, Handle node,
                                                       const DriverKernelParameters* given) {
  return with_parameters(given, [&](const KernelParameters* parameters) {
    return cudaGraphExecKernelNodeSetParams(exec, node, parameters);
  });
}

DRIVER_EXPORT Status cuStreamGetCaptureInfo_v2(Handle stream, CaptureStatus* status,
                                               unsigned long long* id, Handle* graph,
                                               const Handle** nodes, std::size_t* count) {
  return as_driver(
      [&] { return get_capture_info(stream, status, id, graph, nodes, nullptr, count); });
}

}  // namespace warpsmith::cudart
