#include "device/cuda/kernel_chain.hpp"

#include <tuple>

namespace warpsmith::cuda {
namespace {

constexpr std::string_view kAction = "join launches in a graph";

}  // namespace

KernelChain::KernelChain(const Driver& api)
    : api_(api), graph_(nullptr, api.cuGraphDestroy), executable_(nullptr, api.cuGraphExecDestroy) {
  Handle graph = nullptr;
  api_.check(api_.cuGraphCreate(&graph, 0), kAction);
  graph_.reset(graph);
}

void KernelChain::append(Handle function, const LaunchShape& shape,
                         std::span<const KernelArgument> arguments) {
  ArgumentValues values = values_of(arguments);
  Node node{.params = {.function = function,
                       .grid = {shape.grid.x, shape.grid.y, shape.grid.z},
                       .block = {shape.block.x, shape.block.y, shape.block.z},
                       .shared_bytes = shape.shared_bytes,
                       .arguments = values.data()}};
  const Handle* previous = nodes_.empty() ? nullptr : &nodes_.back().handle;
  const bool overlaps = previous != nullptr && shape.starts_early && has_early_starts(api_);
  const std::size_t plain_edges = previous != nullptr && !overlaps ? 1 : 0;
  api_.check(
      api_.cuGraphAddKernelNode_v2(&node.handle, graph_.get(), previous, plain_edges, &node.params),
      kAction);
  if (shape.cluster > 1) {
    const LaunchAttribute cluster{kClusterShape, {shape.cluster, 1, 1}};
    api_.check(api_.cuGraphKernelNodeSetAttribute(node.handle, cluster.id, cluster.value), kAction);
  }
  if (shape.is_cooperative) {
    const LaunchAttribute cooperative{kCooperative, {1}};
    api_.check(api_.cuGraphKernelNodeSetAttribute(node.handle, cooperative.id, cooperative.value),
               kAction);
  }
  if (overlaps) {
    const EdgeData edge{.from_port = kProgrammaticPort, .type = kProgrammaticEdge};
    api_.check(api_.cuGraphAddDependencies_v2(graph_.get(), previous, &node.handle, &edge, 1),
               kAction);
  }
  node.params.arguments = nullptr;
  nodes_.push_back(node);
}

void KernelChain::instantiate(Stream stream) {
  Handle executable = nullptr;
  api_.check(api_.cuGraphInstantiateWithFlags(&executable, graph_.get(), 0), kAction);
  executable_.reset(executable);
  api_.check(api_.cuGraphUpload(executable, stream), kAction);
}

void KernelChain::set_arguments(std::size_t node, std::span<const KernelArgument> arguments) {
  ArgumentValues values = values_of(arguments);
  KernelNodeParams params = nodes_[node].params;
  params.arguments = values.data();
  api_.check(
      api_.cuGraphExecKernelNodeSetParams_v2(executable_.get(), nodes_[node].handle, &params),
      "set the arguments of a graph's kernel");
}

void KernelChain::launch(Stream stream) {
  api_.check(api_.cuGraphLaunch(executable_.get(), stream), "launch a graph");
}

void KernelChain::abandon() {
  std::ignore = executable_.release();
  std::ignore = graph_.release();
}

}  // namespace warpsmith::cuda
