#include "cuda/fake_driver/fake_driver.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "device/cuda/driver.hpp"
#include "tune/scan.h"

using namespace warpsmith::cuda;
using namespace warpsmith::testing;

namespace {

constexpr Result kInvalidValue = 1;
constexpr Result kNoContext = 201;
constexpr Result kIllegalAddress = 700;
constexpr Result kSpoilsCapture = 900;
constexpr std::size_t kMemoryBytes = std::size_t{1} << 30;

using Graph = std::vector<std::function<void()>>;

// Its address is a handle that a reset of the device makes void.
struct Function {
  bool is_copy;
  unsigned long long context;
};

thread_local std::vector<Handle> contexts;
thread_local int capture_mode = 0;
std::map<Handle, Graph> captures;
std::map<const char*, std::size_t> allocations;
Result sticky_error = 0;
double clock_us = 0;
char any_handle;
unsigned long long context_id = 1;
bool is_context_live = true;
std::deque<Function> functions;

const Function* live_function(Handle handle) {
  const auto* function = static_cast<const Function*>(handle);
  return function->context == context_id ? function : nullptr;
}

Result usable() { return contexts.empty() || !is_context_live ? kNoContext : sticky_error; }
Result usable_beside_capture() {
  return !captures.empty() && capture_mode != kRelaxedCapture ? kSpoilsCapture : usable();
}

template <class T, class U>
Result give(T* out, U value, Result status = 0) {
  if (status == 0) *out = value;
  return status;
}

Result enqueue(Handle stream, const std::function<void()>& work) {
  if (const Result status = usable()) return status;
  captures.contains(stream) ? captures[stream].push_back(work) : work();
  return 0;
}

void run_copy(const int* in, int* out, const CopyParams& params) {
  ++fake_driver_state().copies_run;
  clock_us += params.microseconds;
  std::memcpy(out, in, params.count * sizeof(int));
  if (params.behaviour == kWrong) ++out[params.count / 2];
  if (params.behaviour == kFaults) sticky_error = kIllegalAddress;
  if (params.behaviour == kCrashes) raise(SIGKILL);
  while (params.behaviour == kHangs) pause();
}

std::function<void()> bound_copy(void** arguments) {
  return [in = *static_cast<int**>(arguments[0]), out = *static_cast<int**>(arguments[1]),
          params = *static_cast<CopyParams*>(arguments[2])] { run_copy(in, out, params); };
}

void run_scan(const u64* words, const ScanParams& params, ScanResult* results, unsigned blocks) {
  std::fill_n(results, blocks, ScanResult{0, SCAN_INTACT});
  for (i64 i = 0; i < params.words; ++i) scan_word(&params, i, words[i], results);
}

}  // namespace

FakeDriverState& warpsmith::testing::fake_driver_state() {
  static FakeDriverState state;
  return state;
}

void warpsmith::testing::reset_fake_device() {
  is_context_live = false;
  ++context_id;
}

void warpsmith::testing::begin_fake_capture(void* stream) { captures[stream] = {}; }

std::function<void()> warpsmith::testing::end_fake_capture(void* stream) {
  return [graph = std::move(captures.extract(stream).mapped())] {
    for (const auto& work : graph) work();
  };
}

extern "C" {

#define DECLARE(name, ...) Result name(__VA_ARGS__);
WARPSMITH_CUDA_FUNCTIONS(DECLARE)
WARPSMITH_NEWER_CUDA_FUNCTIONS(DECLARE)

Result cuInit(unsigned) { return 0; }
Result cuDriverGetVersion(int* version) { return give(version, 13000); }
Result cuGetErrorString(Result error, const char** text) {
  return give(text, error == kIllegalAddress ? "an illegal memory access" : "refused");
}
Result cuDeviceGetCount(int* count) { return give(count, 3); }
Result cuDeviceGet(int* device, int index) { return give(device, index); }
Result cuDeviceGetName(char* name, int size, int device) {
  std::snprintf(name, size, "Fake %s", device < 2 ? "A" : "B");
  return 0;
}
Result cuDeviceGetAttribute(int* value, DeviceAttribute attribute, int) {
  return give(value, attribute == kCapabilityMajor   ? fake_driver_state().capability_major
                     : attribute == kCapabilityMinor ? 0
                     : attribute == kSmCount         ? 2
                                                     : 1024);
}
Result cuDeviceTotalMem_v2(std::size_t* bytes, int) { return give(bytes, kMemoryBytes); }

Result cuDevicePrimaryCtxRetain(Handle* context, int) {
  is_context_live = true;
  return give(context, &any_handle);
}
Result cuCtxGetId(Handle, unsigned long long* id) {
  return give(id, context_id, is_context_live ? 0 : kNoContext);
}
Result cuCtxGetCurrent(Handle* context) {
  return give(context, contexts.empty() ? nullptr : contexts.back());
}
Result cuCtxPushCurrent_v2(Handle context) { return give(&contexts.emplace_back(), context); }
Result cuCtxPopCurrent_v2(Handle* context) {
  *context = contexts.back();
  contexts.pop_back();
  return 0;
}

Result cuMemAlloc_v2(Address* pointer, std::size_t bytes) {
  if (const Result status = usable_beside_capture()) return status;
  if (bytes > kMemoryBytes || posix_memalign(pointer, 256, bytes) != 0) return kOutOfMemory;
  allocations[static_cast<char*>(*pointer)] = bytes;
  ++fake_driver_state().allocations;
  ++fake_driver_state().live_allocations;
  return 0;
}
Result cuMemFree_v2(Address pointer) {
  if (const Result status = usable_beside_capture()) return status;
  allocations.erase(static_cast<char*>(pointer));
  --fake_driver_state().live_allocations;
  std::free(pointer);
  return 0;
}
Result cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  return give(free, *total = kMemoryBytes, usable());
}
Result cuMemcpyHtoD_v2(Address to, const void* from, std::size_t bytes) {
  return cuMemcpyDtoDAsync_v2(to, from, bytes, nullptr);
}
Result cuMemcpyDtoH_v2(void* to, const void* from, std::size_t bytes) {
  return cuMemcpyDtoDAsync_v2(to, from, bytes, nullptr);
}
Result cuMemcpyDtoDAsync_v2(Address to, const void* from, std::size_t bytes, Handle stream) {
  return enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}
Result cuMemsetD8Async(Address to, unsigned char byte, std::size_t bytes, Handle stream) {
  return enqueue(stream, [=] { std::memset(to, byte, bytes); });
}
Result cuPointerGetAttribute(void* value, PointerAttribute attribute, const void* pointer) {
  for (const auto& [start, bytes] : allocations) {
    if (pointer < start || pointer >= start + bytes) continue;
    return attribute == kRangeStart ? give(static_cast<const void**>(value), start)
                                    : give(static_cast<std::size_t*>(value), bytes);
  }
  return kInvalidValue;
}

Result cuModuleLoadData(Handle* module, const void* image) {
  fake_driver_state().loaded_ptx =
      std::strstr(static_cast<const char*>(image), ".target sm_") != nullptr;
  const bool is_code = fake_driver_state().loaded_ptx || std::memcmp(image, "\177ELF", 4) == 0;
  return give(module, &any_handle, is_code ? usable_beside_capture() : kInvalidValue);
}
Result cuModuleGetFunction(Handle* function, Handle, const char* name) {
  functions.push_back({std::string_view(name) == "copy", context_id});
  return give(function, &functions.back(), usable());
}
Result cuFuncGetAttribute(int* value, FunctionAttribute attribute, Handle) {
  return give(value, attribute == kFunctionMaxThreads ? 1024 : 0, usable());
}
Result cuFuncSetAttribute(Handle, FunctionAttribute, int) { return usable(); }
Result cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Handle, int, std::size_t) {
  *blocks = 2;
  return 0;
}
Result cuOccupancyMaxActiveClusters(int* clusters, Handle, const LaunchConfig* config) {
  return give(clusters, kLargestFakeCluster / config->attributes[0].value[0], usable());
}
Result cuLaunchKernelEx(const LaunchConfig* config, Handle function, void** arguments, void**) {
  if (live_function(function) == nullptr) return kInvalidValue;
  if (!live_function(function)->is_copy) {
    return enqueue(config->stream, [&] {
      run_scan(*static_cast<u64**>(arguments[0]), *static_cast<ScanParams*>(arguments[1]),
               *static_cast<ScanResult**>(arguments[2]), config->grid[0]);
    });
  }
  for (unsigned i = 0; i < config->attribute_count; ++i) {
    const auto& [id, value] = config->attributes[i];
    if (id == kClusterShape) fake_driver_state().last_cluster = value[0] * value[1] * value[2];
    if (id == kStartsEarly) fake_driver_state().last_started_early = value[0] != 0;
  }
  return enqueue(config->stream, bound_copy(arguments));
}

Result cuStreamCreate(Handle* stream, unsigned) { return give(stream, new char, usable()); }
Result cuStreamDestroy_v2(Handle stream) {
  delete static_cast<char*>(stream);
  return 0;
}
Result cuStreamSynchronize(Handle stream) {
  return captures.contains(stream) ? kSpoilsCapture : usable_beside_capture();
}
Result cuStreamIsCapturing(Handle stream, int* status) {
  return give(status, captures.contains(stream));
}
Result cuThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return 0;
}

Result cuEventCreate(Handle* event, unsigned) { return give(event, new double); }
Result cuEventDestroy_v2(Handle event) {
  delete static_cast<double*>(event);
  return 0;
}
Result cuEventRecord(Handle event, Handle) {
  return give(static_cast<double*>(event), clock_us, usable());
}
Result cuEventElapsedTime(float* milliseconds, Handle start, Handle end) {
  return give(milliseconds, (*static_cast<double*>(end) - *static_cast<double*>(start)) / 1000);
}

Result cuGraphCreate(Handle* graph, unsigned) { return give(graph, new Graph); }
// A node's handle is its place in the graph.
Result cuGraphAddKernelNode_v2(Handle* node, Handle graph, const Handle*, std::size_t edges,
                               const KernelNodeParams* params) {
  if (live_function(params->function) == nullptr) return kInvalidValue;
  Graph& nodes = *static_cast<Graph*>(graph);
  nodes.push_back(bound_copy(params->arguments));
  fake_driver_state().plain_edges += static_cast<std::int64_t>(edges);
  return give(node, reinterpret_cast<Handle>(nodes.size() - 1), usable());
}
Result cuGraphKernelNodeSetAttribute(Handle, LaunchAttributeId id, const void* value) {
  if (id != kClusterShape) return kInvalidValue;
  return give(&fake_driver_state().last_cluster, *static_cast<const unsigned*>(value));
}
Result cuGraphAddDependencies_v2(Handle, const Handle*, const Handle*, const EdgeData* edge,
                                 std::size_t) {
  if (edge->type != kProgrammaticEdge || edge->from_port != kProgrammaticPort) return kInvalidValue;
  ++fake_driver_state().programmatic_edges;
  return 0;
}
Result cuGraphInstantiateWithFlags(Handle* executable, Handle graph, unsigned long long) {
  if (fake_driver_state().refuses_graphs) return kOutOfMemory;
  if (const Result status = usable_beside_capture()) return status;
  ++fake_driver_state().live_graphs;
  return give(executable, new Graph(*static_cast<Graph*>(graph)));
}
Result cuGraphUpload(Handle, Handle) { return usable(); }
Result cuGraphExecKernelNodeSetParams_v2(Handle executable, Handle node,
                                         const KernelNodeParams* params) {
  if (live_function(params->function) == nullptr) return kInvalidValue;
  return give(&static_cast<Graph*>(executable)->at(reinterpret_cast<std::size_t>(node)),
              bound_copy(params->arguments), usable());
}
Result cuGraphLaunch(Handle executable, Handle stream) {
  if (captures.contains(stream)) return kSpoilsCapture;
  ++fake_driver_state().graphs_run;
  for (const auto& work : *static_cast<Graph*>(executable)) enqueue(stream, work);
  return 0;
}
Result cuGraphExecDestroy(Handle executable) {
  --fake_driver_state().live_graphs;
  return cuGraphDestroy(executable);
}
Result cuGraphDestroy(Handle graph) {
  delete static_cast<Graph*>(graph);
  return 0;
}

Result cuTensorMapEncodeTiled(void*, MapElement, std::uint32_t, const void*, const std::uint64_t*,
                              const std::uint64_t*, const std::uint32_t*, const std::uint32_t*, int,
                              int, int, int) {
  return kInvalidValue;
}
Result cuTensorMapEncodeIm2col(void*, MapElement, std::uint32_t, const void*, const std::uint64_t*,
                               const std::uint64_t*, const int*, const int*, std::uint32_t,
                               std::uint32_t, const std::uint32_t*, int, int, int, int) {
  return kInvalidValue;
}

}  // extern "C"
