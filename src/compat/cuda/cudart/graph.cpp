// Graphs: their shape, instantiation and launch.
#include "compat/runtime/graph.hpp"

#include <algorithm>

#include "compat/cuda/cudart/export.hpp"

namespace warpsmith::cudart {
namespace {

// With no array the count is asked for. Else it is the array's length, and the rest is cleared.
void hand_out(const std::vector<Handle>& found, Handle* nodes, EdgeData* edges,
              std::size_t* count) {
  const std::size_t room = nodes == nullptr ? found.size() : at(count);
  for (std::size_t i = 0; nodes != nullptr && i < room; ++i) {
    nodes[i] = i < found.size() ? found[i] : Handle::kNull;
    if (edges != nullptr) edges[i] = {};
  }
  at(count) = std::min(room, found.size());
}

template <class Predicate>
std::vector<Handle> nodes_where(const Graph& graph, Predicate predicate) {
  std::vector<Handle> found;
  for (const auto& [handle, node] : graph.nodes) {
    if (predicate(node)) found.push_back(handle);
  }
  return found;
}

Handle instantiate(Handle handle, unsigned long long flags) {
  constexpr unsigned long long kDeviceLaunch = 4;
  if ((flags & kDeviceLaunch) != 0) {
    throw Failure{Status::kNotSupported, "device-side launch is not implemented"};
  }
  const Graph& graph = find_graph(handle);
  graph.order();
  return all<GraphExec>().add({.graph = snapshot(graph), .flags = flags})->handle;
}

// Nodes correspond in the order of their making.
UpdateInfo update(Graph& instance, const Graph& graph) {
  if (instance.nodes.size() != graph.nodes.size()) return {UpdateResult::kTopologyChanged};
  std::map<Handle, Handle> twins;
  auto own = instance.nodes.begin();
  for (const auto& [handle, node] : graph.nodes) twins[handle] = (own++)->first;
  for (const auto& [handle, node] : graph.nodes) {
    const Node& twin = instance.node(twins[handle]);
    if (!std::ranges::equal(node.dependencies, twin.dependencies, {},
                            [&](Handle dependency) { return twins[dependency]; })) {
      return {UpdateResult::kTopologyChanged, handle};
    }
    if (type_of(node.work) != type_of(twin.work)) return {UpdateResult::kNodeTypeChanged, handle};
  }
  for (auto& [handle, node] : snapshot(graph).nodes) {
    instance.node(twins[handle]).work = std::move(node.work);
  }
  return {UpdateResult::kSuccess};
}

}  // namespace

CUDART_EXPORT Status cudaGraphCreate(Handle* graph, unsigned flags) {
  return api_call([&] {
    require(graph != nullptr && flags == 0);
    *graph = all<Graph>().add({})->handle;
  });
}

CUDART_EXPORT Status cudaGraphDestroy(Handle graph) {
  return api_call([&] { destroy_graph(graph); });
}

CUDART_EXPORT Status cudaGraphClone(Handle* copy, Handle graph) {
  return api_call([&] { at(copy) = clone(find_graph(graph))->handle; });
}

CUDART_EXPORT Status cudaGraphNodeFindInClone(Handle* twin, Handle original, Handle graph) {
  return api_call([&] {
    const std::vector<Handle> found =
        nodes_where(find_graph(graph), [&](const Node& node) { return node.original == original; });
    require(original != Handle::kNull && !found.empty());
    at(twin) = found.front();
  });
}

CUDART_EXPORT Status cudaGraphDestroyNode(Handle node) {
  return api_call([&] { graph_of_node(node).remove(node); });
}

CUDART_EXPORT Status cudaGraphNodeGetType(Handle node, NodeType* type) {
  return api_call([&] { at(type) = type_of(graph_of_node(node).node(node).work); });
}

CUDART_EXPORT Status cudaGraphGetNodes(Handle graph, Handle* nodes, std::size_t* count) {
  const auto any = [](const Node& /*node*/) { return true; };
  return api_call([&] { hand_out(nodes_where(find_graph(graph), any), nodes, nullptr, count); });
}

CUDART_EXPORT Status cudaGraphGetRootNodes(Handle graph, Handle* nodes, std::size_t* count) {
  const auto is_root = [](const Node& node) { return node.dependencies.empty(); };
  return api_call(
      [&] { hand_out(nodes_where(find_graph(graph), is_root), nodes, nullptr, count); });
}

Status get_edges(Handle graph, Handle* from, Handle* to, EdgeData* edges, std::size_t* count) {
  return api_call([&] {
    std::vector<Handle> sources;
    std::vector<Handle> targets;
    for (const auto& [handle, node] : find_graph(graph).nodes) {
      sources.insert(sources.end(), node.dependencies.begin(), node.dependencies.end());
      targets.resize(sources.size(), handle);
    }
    std::size_t room = at(count);
    hand_out(sources, from, edges, &room);
    hand_out(targets, to, nullptr, count);
  });
}

Status get_dependencies(Handle node, Handle* nodes, EdgeData* edges, std::size_t* count) {
  return api_call(
      [&] { hand_out(graph_of_node(node).node(node).dependencies, nodes, edges, count); });
}

Status get_dependents(Handle node, Handle* nodes, EdgeData* edges, std::size_t* count) {
  const auto depends = [&](const Node& other) {
    return std::ranges::count(other.dependencies, node) > 0;
  };
  return api_call(
      [&] { hand_out(nodes_where(graph_of_node(node), depends), nodes, edges, count); });
}

Status add_dependencies(Handle handle, const Handle* from, const Handle* to, std::size_t count) {
  return api_call([&] {
    Graph& graph = find_graph(handle);
    require(count == 0 || (from != nullptr && to != nullptr));
    for (std::size_t i = 0; i < count; ++i) {
      std::vector<Handle>& before = graph.node(to[i]).dependencies;
      require(graph.nodes.contains(from[i]) && from[i] != to[i] &&
              std::ranges::count(before, from[i]) == 0);
      before.push_back(from[i]);
    }
  });
}

Status remove_dependencies(Handle handle, const Handle* from, const Handle* to, std::size_t count) {
  return api_call([&] {
    Graph& graph = find_graph(handle);
    require(count == 0 || (from != nullptr && to != nullptr));
    for (std::size_t i = 0; i < count; ++i) {
      require(std::erase(graph.node(to[i]).dependencies, from[i]) == 1);
    }
  });
}

CUDART_EXPORT Status cudaGraphInstantiate(Handle* exec, Handle graph, unsigned long long flags) {
  return api_call([&] { at(exec) = instantiate(graph, flags); });
}

CUDART_EXPORT Status cudaGraphInstantiateWithFlags(Handle* exec, Handle graph,
                                                   unsigned long long flags) {
  return cudaGraphInstantiate(exec, graph, flags);
}

CUDART_EXPORT Status cudaGraphInstantiateWithParams(Handle* exec, Handle graph,
                                                    InstantiateParameters* parameters) {
  return api_call([&] {
    at(parameters).error_node = Handle::kNull;
    parameters->result = 1;
    at(exec) = instantiate(graph, parameters->flags);
    parameters->result = 0;
  });
}
PER_THREAD_TWIN(cudaGraphInstantiateWithParams, _ptsz)

CUDART_EXPORT Status cudaGraphExecGetFlags(Handle exec, unsigned long long* flags) {
  return api_call([&] { at(flags) = find_exec(exec).flags; });
}

CUDART_EXPORT Status cudaGraphExecDestroy(Handle exec) {
  return api_call([&] { all<GraphExec>().remove(find_exec(exec).handle); });
}

CUDART_EXPORT Status cudaGraphExecUpdate(Handle exec, Handle graph, UpdateInfo* info) {
  return api_call([&] {
    require(info != nullptr);
    *info = update(find_exec(exec).graph, find_graph(graph));
    require(info->result == UpdateResult::kSuccess, Status::kGraphExecUpdateFailure);
  });
}

CUDART_EXPORT Status cudaGraphNodeSetEnabled(Handle exec, Handle node, unsigned is_enabled) {
  return api_call([&] { find_exec(exec).graph.node(node).is_enabled = is_enabled != 0; });
}

CUDART_EXPORT Status cudaGraphNodeGetEnabled(Handle exec, Handle node, unsigned* is_enabled) {
  return api_call([&] { at(is_enabled) = find_exec(exec).graph.node(node).is_enabled ? 1 : 0; });
}

CUDART_EXPORT Status cudaGraphUpload(Handle exec, Handle stream) {
  return api_call([&] {
    find_exec(exec);
    find_stream(stream);
  });
}
PER_THREAD_TWIN(cudaGraphUpload, _ptsz)

CUDART_EXPORT Status cudaGraphLaunch(Handle exec, Handle stream) {
  return api_call([&] { launch_graph(exec, stream); });
}
PER_THREAD_TWIN(cudaGraphLaunch, _ptsz)

}  // namespace warpsmith::cudart
