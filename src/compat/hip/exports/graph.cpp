// The functions of graphs whose structs HIP lays out in its own way.
#include "compat/cuda/cudart/export.hpp"
#include "compat/hip/exports/export.hpp"

namespace warpsmith::hip_runtime {

extern "C" {
Status cudaGraphAddKernelNode(Handle*, Handle, const Handle*, std::size_t,
                              const cudart::KernelParameters*);
Status cudaGraphKernelNodeSetParams(Handle, const cudart::KernelParameters*);
Status cudaGraphExecKernelNodeSetParams(Handle, Handle, const cudart::KernelParameters*);
Status cudaGraphAddMemsetNode(Handle*, Handle, const Handle*, std::size_t, const FillParameters*);
Status cudaGraphInstantiateWithFlags(Handle*, Handle, unsigned long long);
Status cudaGraphExecUpdate(Handle, Handle, cudart::UpdateInfo*);
}

struct KernelNode {
  Dim3 block;
  void** extra;
  const void* function;
  Dim3 grid;
  void** arguments;
  unsigned shared_bytes;

  cudart::KernelParameters for_cuda() const {
    return {function, grid, block, shared_bytes, arguments, extra};
  }
};

struct FillNode {
  void* to;
  unsigned element_bytes;
  std::size_t height;
  std::size_t pitch;
  unsigned value;
  std::size_t width;

  FillParameters for_cuda() const { return {to, pitch, value, element_bytes, width, height}; }
};

namespace {

template <class Node, class Call>
Status converted(const Node* node, const Call& call) {
  if (node == nullptr) return call(nullptr);
  const auto parameters = node->for_cuda();
  return call(&parameters);
}

}  // namespace

HIP_EXPORT Status hipGraphAddKernelNode(Handle* node, Handle graph, const Handle* after,
                                        std::size_t count, const KernelNode* kernel) {
  return converted(kernel, [&](auto parameters) {
    return cudaGraphAddKernelNode(node, graph, after, count, parameters);
  });
}

HIP_EXPORT Status hipGraphKernelNodeSetParams(Handle node, const KernelNode* kernel) {
  return converted(kernel,
                   [&](auto parameters) { return cudaGraphKernelNodeSetParams(node, parameters); });
}

HIP_EXPORT Status hipGraphExecKernelNodeSetParams(Handle exec, Handle node,
                                                  const KernelNode* kernel) {
  return converted(kernel, [&](auto parameters) {
    return cudaGraphExecKernelNodeSetParams(exec, node, parameters);
  });
}

HIP_EXPORT Status hipGraphAddMemsetNode(Handle* node, Handle graph, const Handle* after,
                                        std::size_t count, const FillNode* fill) {
  return converted(fill, [&](auto parameters) {
    return cudaGraphAddMemsetNode(node, graph, after, count, parameters);
  });
}

HIP_EXPORT Status hipGraphInstantiate(Handle* exec, Handle graph, Handle* /*error_node*/,
                                      char* /*log*/, std::size_t /*log_bytes*/) {
  return as_own_call([&] { return cudaGraphInstantiateWithFlags(exec, graph, 0); });
}

HIP_EXPORT Status hipGraphExecUpdate(Handle exec, Handle graph, Handle* error_node,
                                     cudart::UpdateResult* result) {
  cudart::UpdateInfo info{};
  const Status status = cudaGraphExecUpdate(exec, graph, &info);
  set_if_wanted(error_node, info.error_node);
  set_if_wanted(result, info.result);
  return status;
}

HIP_EXPORT Status hipGraphAddDependencies(Handle graph, const Handle* from, const Handle* to,
                                          std::size_t count) {
  return as_own_call([&] { return cudart::add_dependencies(graph, from, to, count); });
}

HIP_EXPORT Status hipGraphRemoveDependencies(Handle graph, const Handle* from, const Handle* to,
                                             std::size_t count) {
  return as_own_call([&] { return cudart::remove_dependencies(graph, from, to, count); });
}

HIP_EXPORT Status hipGraphGetEdges(Handle graph, Handle* from, Handle* to, std::size_t* count) {
  return as_own_call([&] { return cudart::get_edges(graph, from, to, nullptr, count); });
}

HIP_EXPORT Status hipStreamGetCaptureInfo_v2(Handle stream, CaptureStatus* status,
                                             unsigned long long* id, Handle* graph,
                                             const Handle** nodes, std::size_t* count) {
  return as_own_call(
      [&] { return cudart::get_capture_info(stream, status, id, graph, nodes, nullptr, count); });
}

HIP_EXPORT Status hipStreamGetCaptureInfo(Handle stream, CaptureStatus* status,
                                          unsigned long long* id) {
  return hipStreamGetCaptureInfo_v2(stream, status, id, nullptr, nullptr, nullptr);
}

}  // namespace warpsmith::hip_runtime
