// Adding each kind of node to a graph, and reading and changing its parameters.
#include "compat/cuda/cudart/export.hpp"
#include "compat/runtime/allocations.hpp"
#include "compat/runtime/code.hpp"
#include "compat/runtime/graph.hpp"

namespace warpsmith::cudart {
namespace {

void add_node(Handle* node, Handle graph, const Handle* before, std::size_t count, Work work) {
  require(node != nullptr && (before != nullptr || count == 0));
  *node = find_graph(graph).add(std::move(work), {before, count});
}

template <class Kind>
Kind& work_in(Graph& graph, Handle node) {
  return at(std::get_if<Kind>(&graph.node(node).work));
}

template <class Kind>
Kind& work_of(Handle node) {
  return work_in<Kind>(graph_of_node(node), node);
}

template <class Kind>
Kind& work_of(Handle exec, Handle node) {
  return work_in<Kind>(find_exec(exec).graph, node);
}

KernelWork kernel_node(const KernelParameters* parameters) {
  const KernelParameters& given = at(parameters);
  if (given.extra != nullptr && given.arguments == nullptr) {
    throw Failure{Status::kNotSupported, "arguments passed as `extra` are not implemented"};
  }
  return kernel_work(given.function, {given.grid, given.block, given.shared_bytes},
                     given.arguments);
}

// A node keeps its attributes when it gets new parameters.
void replace_kernel(KernelWork& work, const KernelParameters* parameters) {
  KernelWork updated = kernel_node(parameters);
  updated.launch.cooperative = work.launch.cooperative;
  if (updated.launch.cluster == Dim3{}) updated.launch.cluster = work.launch.cluster;
  work = std::move(updated);
}

HostWork host_node(const HostParameters* parameters) {
  require(at(parameters).function != nullptr);
  return {*parameters};
}

Handle live_event(Handle event) { return all<Event>().at(event, Status::kInvalidValue).handle; }

GraphAllocation allocation_node(AllocationParameters* parameters) {
  at(parameters).pointer =
      allocate(at(parameters).bytes, sim::MemoryKind::kDevice, {.belongs_to_graph = true});
  return {*parameters};
}

GraphFree free_node(void* pointer) {
  const sim::BufferPtr buffer = sim::machine().memory().find(pointer);
  require(buffer && traits_of(*buffer).belongs_to_graph);
  return {pointer};
}

Conditional conditional_node(const NodeParameters::Choice& given) {
  constexpr unsigned kMostBodies[] = {2, 1, 1 << 16};  // By kind.
  require(given.kind >= 0 && given.kind < std::ssize(kMostBodies) &&
          given.count - 1 < kMostBodies[given.kind]);
  Conditional conditional{all<Condition>().at(given.condition, Status::kInvalidValue).handle,
                          static_cast<Conditional::Kind>(given.kind)};
  while (conditional.bodies.size() < given.count) {
    conditional.body_handles.push_back(
        conditional.bodies.emplace_back(all<Graph>().add({}))->handle);
  }
  return conditional;
}

Work any_node(NodeParameters& given) {
  switch (given.type) {
    case NodeType::kKernel: return kernel_node(&given.kernel);
    case NodeType::kMemcpy: return copy_work(given.copy.parameters);
    case NodeType::kMemset: return fill_work(given.fill);
    case NodeType::kHost: return host_node(&given.host);
    case NodeType::kGraph: return ChildGraph{clone(find_graph(given.graph_or_event))};
    case NodeType::kEmpty: return NoWork{};
    case NodeType::kWaitEvent: return EventWait{live_event(given.graph_or_event)};
    case NodeType::kEventRecord: return EventRecord{live_event(given.graph_or_event)};
    case NodeType::kMemAlloc: return allocation_node(&given.allocation);
    case NodeType::kMemFree: return free_node(given.freed);
    case NodeType::kConditional: return conditional_node(given.conditional);
  }
  throw Failure{Status::kNotSupported, "this kind of node is not implemented"};
}

// Nodes that own memory or graphs keep them.
void replace_work(Node& node, NodeParameters& given) {
  require(type_of(node.work) == given.type && given.type < NodeType::kMemAlloc);
  if (auto* kernel = std::get_if<KernelWork>(&node.work))
    return replace_kernel(*kernel, &given.kernel);
  node.work = any_node(given);
}

}  // namespace

Status add_any_node(Handle* node, Handle graph, const Handle* before, std::size_t count,
                    NodeParameters* parameters) {
  return api_call(
      [&] {
        add_node(node, graph, before, count, any_node(at(parameters)));
        if (parameters->type != NodeType::kConditional) return;
        parameters->conditional.bodies = work_of<Conditional>(*node).body_handles.data();
      },
      "cudaGraphAddNode");
}

CUDART_EXPORT Status cudaGraphNodeSetParams(Handle node, NodeParameters* parameters) {
  return api_call([&] { replace_work(graph_of_node(node).node(node), at(parameters)); });
}

CUDART_EXPORT Status cudaGraphExecNodeSetParams(Handle exec, Handle node,
                                                NodeParameters* parameters) {
  return api_call([&] { replace_work(find_exec(exec).graph.node(node), at(parameters)); });
}

CUDART_EXPORT Status cudaGraphConditionalHandleCreate(Handle* condition, Handle graph,
                                                      unsigned first_value, unsigned flags) {
  return api_call([&] {
    require(condition != nullptr && flags <= 1);
    find_graph(graph);
    *condition = all<Condition>()
                     .add({.first_value = flags != 0 ? std::optional(first_value) : std::nullopt})
                     ->handle;
  });
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and members.
// A kind's four functions: Add, GetParams, SetParams and the instantiated graph's SetParams.
#define NODE_FUNCTIONS(Name, Parameters, Kind, make, field)                                       \
  CUDART_EXPORT Status cudaGraphAdd##Name##Node(Handle* node, Handle graph, const Handle* before, \
                                                std::size_t count, const Parameters* given) {     \
    return api_call([&] { add_node(node, graph, before, count, make); });                         \
  }                                                                                               \
  CUDART_EXPORT Status cudaGraph##Name##NodeGetParams(Handle node, Parameters* wanted) {          \
    return api_call([&] { at(wanted) = work_of<Kind>(node) field; });                             \
  }                                                                                               \
  CUDART_EXPORT Status cudaGraph##Name##NodeSetParams(Handle node, const Parameters* given) {     \
    return api_call([&] { work_of<Kind>(node) = (make); });                                       \
  }                                                                                               \
  CUDART_EXPORT Status cudaGraphExec##Name##NodeSetParams(Handle exec, Handle node,               \
                                                          const Parameters* given) {              \
    return api_call([&] { work_of<Kind>(exec, node) = (make); });                                 \
  }

// The same for the shorter ways to describe a copy, which have no GetParams.
#define COPY_NODE_FUNCTIONS(Way, make, ...)                                               \
  CUDART_EXPORT Status cudaGraphAddMemcpyNode##Way(                                       \
      Handle* node, Handle graph, const Handle* before, std::size_t count, __VA_ARGS__) { \
    return api_call([&] { add_node(node, graph, before, count, make); });                 \
  }                                                                                       \
  CUDART_EXPORT Status cudaGraphMemcpyNodeSetParams##Way(Handle node, __VA_ARGS__) {      \
    return api_call([&] { work_of<CopyParameters>(node) = (make); });                     \
  }                                                                                       \
  CUDART_EXPORT Status cudaGraphExecMemcpyNodeSetParams##Way(Handle exec, Handle node,    \
                                                             __VA_ARGS__) {               \
    return api_call([&] { work_of<CopyParameters>(exec, node) = (make); });               \
  }

#define EVENT_NODE_FUNCTIONS(Kind)                                                                 \
  CUDART_EXPORT Status cudaGraphAdd##Kind##Node(Handle* node, Handle graph, const Handle* before,  \
                                                std::size_t count, Handle event) {                 \
    return api_call([&] { add_node(node, graph, before, count, Kind{live_event(event)}); });       \
  }                                                                                                \
  CUDART_EXPORT Status cudaGraph##Kind##NodeGetEvent(Handle node, Handle* event) {                 \
    return api_call([&] { at(event) = work_of<Kind>(node).event; });                               \
  }                                                                                                \
  CUDART_EXPORT Status cudaGraph##Kind##NodeSetEvent(Handle node, Handle event) {                  \
    return api_call([&] { work_of<Kind>(node).event = live_event(event); });                       \
  }                                                                                                \
  CUDART_EXPORT Status cudaGraphExec##Kind##NodeSetEvent(Handle exec, Handle node, Handle event) { \
    return api_call([&] { work_of<Kind>(exec, node).event = live_event(event); });                 \
  }
// NOLINTEND(bugprone-macro-parentheses)

NODE_FUNCTIONS(Memcpy, CopyParameters, CopyParameters, copy_work(at(given)), )
NODE_FUNCTIONS(Memset, FillParameters, FillParameters, fill_work(at(given)), )
NODE_FUNCTIONS(Host, HostParameters, HostWork, host_node(given), .parameters)
COPY_NODE_FUNCTIONS(1D, copy_work(to, from, bytes, kind), void* to, const void* from,
                    std::size_t bytes, CopyKind kind)
COPY_NODE_FUNCTIONS(ToSymbol, copy_to_symbol(symbol, from, bytes, offset, kind), const void* symbol,
                    const void* from, std::size_t bytes, std::size_t offset, CopyKind kind)
COPY_NODE_FUNCTIONS(FromSymbol, copy_from_symbol(to, symbol, bytes, offset, kind), void* to,
                    const void* symbol, std::size_t bytes, std::size_t offset, CopyKind kind)
EVENT_NODE_FUNCTIONS(EventRecord)
EVENT_NODE_FUNCTIONS(EventWait)

CUDART_EXPORT Status cudaGraphAddKernelNode(Handle* node, Handle graph, const Handle* before,
                                            std::size_t count, const KernelParameters* parameters) {
  return api_call([&] { add_node(node, graph, before, count, kernel_node(parameters)); });
}

CUDART_EXPORT Status cudaGraphKernelNodeGetParams(Handle node, KernelParameters* parameters) {
  return api_call([&] {
    auto& work = work_of<KernelWork>(node);
    std::vector<void*>& pointers = graph_of_node(node).node(node).argument_pointers;
    pointers.clear();
    for (const sim::Parameter& parameter : find_function(work.function).kernel().parameters) {
      pointers.push_back(&work.parameters[parameter.offset]);
    }
    at(parameters) = {work.function, work.launch.grid, work.launch.block,
                      work.launch.dynamic_shared_bytes, pointers.data()};
  });
}

CUDART_EXPORT Status cudaGraphKernelNodeSetParams(Handle node, const KernelParameters* parameters) {
  return api_call([&] { replace_kernel(work_of<KernelWork>(node), parameters); });
}

CUDART_EXPORT Status cudaGraphExecKernelNodeSetParams(Handle exec, Handle node,
                                                      const KernelParameters* parameters) {
  return api_call([&] { replace_kernel(work_of<KernelWork>(exec, node), parameters); });
}

CUDART_EXPORT Status cudaGraphKernelNodeSetAttribute(Handle node, LaunchAttributeId id,
                                                     const LaunchAttributeValue* value) {
  return api_call([&] { set_attribute(work_of<KernelWork>(node), {id, at(value)}); });
}

CUDART_EXPORT Status cudaGraphAddEmptyNode(Handle* node, Handle graph, const Handle* before,
                                           std::size_t count) {
  return api_call([&] { add_node(node, graph, before, count, NoWork{}); });
}

CUDART_EXPORT Status cudaGraphAddChildGraphNode(Handle* node, Handle graph, const Handle* before,
                                                std::size_t count, Handle child) {
  return api_call(
      [&] { add_node(node, graph, before, count, ChildGraph{clone(find_graph(child))}); });
}

CUDART_EXPORT Status cudaGraphChildGraphNodeGetGraph(Handle node, Handle* graph) {
  return api_call([&] { at(graph) = work_of<ChildGraph>(node).graph->handle; });
}

CUDART_EXPORT Status cudaGraphExecChildGraphNodeSetParams(Handle exec, Handle node, Handle child) {
  return api_call([&] {
    work_of<ChildGraph>(exec, node).graph = std::make_shared<Graph>(snapshot(find_graph(child)));
  });
}

CUDART_EXPORT Status cudaGraphAddMemAllocNode(Handle* node, Handle graph, const Handle* before,
                                              std::size_t count, AllocationParameters* parameters) {
  return api_call([&] { add_node(node, graph, before, count, allocation_node(parameters)); });
}

CUDART_EXPORT Status cudaGraphMemAllocNodeGetParams(Handle node, AllocationParameters* parameters) {
  return api_call([&] { at(parameters) = work_of<GraphAllocation>(node).parameters; });
}

CUDART_EXPORT Status cudaGraphAddMemFreeNode(Handle* node, Handle graph, const Handle* before,
                                             std::size_t count, void* pointer) {
  return api_call([&] { add_node(node, graph, before, count, free_node(pointer)); });
}

CUDART_EXPORT Status cudaGraphMemFreeNodeGetParams(Handle node, void* pointer) {
  return api_call([&] { at(static_cast<void**>(pointer)) = work_of<GraphFree>(node).pointer; });
}

}  // namespace warpsmith::cudart
