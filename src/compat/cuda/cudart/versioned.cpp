// The functions that differ between the libraries. Version 13 gave version 12's longest forms the
// plain names, and dropped the others.
#include "compat/cuda/cudart/export.hpp"

// The name of a function's longest form.
#if CUDART_MAJOR_VERSION == 12
#define LATEST(name, suffix) name##suffix
#else
#define LATEST(name, suffix) name
#endif
#define EXPANDED_TWIN(name) PER_THREAD_TWIN(name, _ptsz)

namespace warpsmith::cudart {

int runtime_major_version() { return CUDART_MAJOR_VERSION; }

CUDART_EXPORT Status LATEST(cudaMemAdvise, _v2)(const void* pointer, std::size_t bytes,
                                                int /*advice*/, MemoryLocation /*location*/) {
  return hint_on_managed_memory(pointer, bytes);
}

CUDART_EXPORT Status LATEST(cudaMemPrefetchAsync, _v2)(const void* pointer, std::size_t bytes,
                                                       MemoryLocation /*location*/,
                                                       unsigned /*flags*/, Handle /*stream*/) {
  return hint_on_managed_memory(pointer, bytes);
}
EXPANDED_TWIN(LATEST(cudaMemPrefetchAsync, _v2))

CUDART_EXPORT Status LATEST(cudaStreamGetCaptureInfo,
                            _v3)(Handle stream, CaptureStatus* status, unsigned long long* id,
                                 Handle* graph, const Handle** nodes, const EdgeData** edges,
                                 std::size_t* count) {
  return get_capture_info(stream, status, id, graph, nodes, edges, count);
}
EXPANDED_TWIN(LATEST(cudaStreamGetCaptureInfo, _v3))

CUDART_EXPORT Status LATEST(cudaStreamUpdateCaptureDependencies,
                            _v2)(Handle stream, Handle* nodes, const EdgeData* /*edges*/,
                                 std::size_t count, unsigned flags) {
  return update_capture_dependencies(stream, nodes, count, flags);
}
EXPANDED_TWIN(LATEST(cudaStreamUpdateCaptureDependencies, _v2))

CUDART_EXPORT Status LATEST(cudaGraphGetEdges, _v2)(Handle graph, Handle* from, Handle* to,
                                                    EdgeData* edges, std::size_t* count) {
  return get_edges(graph, from, to, edges, count);
}

CUDART_EXPORT Status LATEST(cudaGraphNodeGetDependencies,
                            _v2)(Handle node, Handle* nodes, EdgeData* edges, std::size_t* count) {
  return get_dependencies(node, nodes, edges, count);
}

CUDART_EXPORT Status LATEST(cudaGraphNodeGetDependentNodes,
                            _v2)(Handle node, Handle* nodes, EdgeData* edges, std::size_t* count) {
  return get_dependents(node, nodes, edges, count);
}

CUDART_EXPORT Status LATEST(cudaGraphAddDependencies,
                            _v2)(Handle graph, const Handle* from, const Handle* to,
                                 const EdgeData* /*edges*/, std::size_t count) {
  return add_dependencies(graph, from, to, count);
}

CUDART_EXPORT Status LATEST(cudaGraphRemoveDependencies,
                            _v2)(Handle graph, const Handle* from, const Handle* to,
                                 const EdgeData* /*edges*/, std::size_t count) {
  return remove_dependencies(graph, from, to, count);
}

CUDART_EXPORT Status LATEST(cudaGraphAddNode, _v2)(Handle* node, Handle graph, const Handle* before,
                                                   const EdgeData* /*edges*/, std::size_t count,
                                                   NodeParameters* parameters) {
  return add_any_node(node, graph, before, count, parameters);
}

#if CUDART_MAJOR_VERSION == 12

CUDART_EXPORT Status cudaGraphAddNode(Handle* node, Handle graph, const Handle* before,
                                      std::size_t count, NodeParameters* parameters) {
  return add_any_node(node, graph, before, count, parameters);
}

// Exports as `name` a function of another file that has the same parameters.
#define ALSO_NAMED(function, name, parameters, arguments) \
  CUDART_EXPORT Status function parameters;               \
  CUDART_EXPORT Status name parameters { return function arguments; }

// NOLINTBEGIN(bugprone-macro-parentheses)
ALSO_NAMED(cudaGetDeviceProperties, cudaGetDeviceProperties_v2, (void* properties, int device),
           (properties, device))
ALSO_NAMED(cudaEventElapsedTime, cudaEventElapsedTime_v2, (float* time, Handle start, Handle end),
           (time, start, end))
ALSO_NAMED(cudaDeviceReset, cudaThreadExit, (), ())
ALSO_NAMED(cudaDeviceSynchronize, cudaThreadSynchronize, (), ())
ALSO_NAMED(cudaDeviceSetLimit, cudaThreadSetLimit, (int limit, std::size_t value), (limit, value))
ALSO_NAMED(cudaDeviceGetLimit, cudaThreadGetLimit, (std::size_t* value, int limit), (value, limit))
ALSO_NAMED(cudaDeviceSetCacheConfig, cudaThreadSetCacheConfig, (int config), (config))
ALSO_NAMED(cudaDeviceGetCacheConfig, cudaThreadGetCacheConfig, (int* config), (config))
// NOLINTEND(bugprone-macro-parentheses)

CUDART_EXPORT Status cudaMemAdvise(const void* pointer, std::size_t bytes, int /*advice*/,
                                   int /*device*/) {
  return hint_on_managed_memory(pointer, bytes);
}

CUDART_EXPORT Status cudaMemPrefetchAsync(const void* pointer, std::size_t bytes, int /*device*/,
                                          Handle /*stream*/) {
  return hint_on_managed_memory(pointer, bytes);
}
PER_THREAD_TWIN(cudaMemPrefetchAsync, _ptsz)

CUDART_EXPORT Status cudaStreamGetCaptureInfo_v2(Handle stream, CaptureStatus* status,
                                                 unsigned long long* id, Handle* graph,
                                                 const Handle** nodes, std::size_t* count) {
  return get_capture_info(stream, status, id, graph, nodes, nullptr, count);
}
PER_THREAD_TWIN(cudaStreamGetCaptureInfo_v2, _ptsz)

CUDART_EXPORT Status cudaStreamUpdateCaptureDependencies(Handle stream, Handle* nodes,
                                                         std::size_t count, unsigned flags) {
  return update_capture_dependencies(stream, nodes, count, flags);
}
PER_THREAD_TWIN(cudaStreamUpdateCaptureDependencies, _ptsz)

CUDART_EXPORT Status cudaGraphGetEdges(Handle graph, Handle* from, Handle* to, std::size_t* count) {
  return get_edges(graph, from, to, nullptr, count);
}

CUDART_EXPORT Status cudaGraphNodeGetDependencies(Handle node, Handle* nodes, std::size_t* count) {
  return get_dependencies(node, nodes, nullptr, count);
}

CUDART_EXPORT Status cudaGraphNodeGetDependentNodes(Handle node, Handle* nodes,
                                                    std::size_t* count) {
  return get_dependents(node, nodes, nullptr, count);
}

CUDART_EXPORT Status cudaGraphAddDependencies(Handle graph, const Handle* from, const Handle* to,
                                              std::size_t count) {
  return add_dependencies(graph, from, to, count);
}

CUDART_EXPORT Status cudaGraphRemoveDependencies(Handle graph, const Handle* from, const Handle* to,
                                                 std::size_t count) {
  return remove_dependencies(graph, from, to, count);
}

#endif

}  // namespace warpsmith::cudart
