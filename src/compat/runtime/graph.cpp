#include "compat/runtime/graph.hpp"

#include <algorithm>

#include "compat/runtime/call.hpp"
#include "compat/runtime/findings.hpp"
#include "compat/runtime/streams.hpp"

namespace warpsmith::runtime {
namespace {

struct NodeOwners : std::map<Handle, Handle> {};

// The streams on which the branches of launched graphs run. Each launch uses the same ones again,
// which keeps the stream check's clocks short.
sim::StreamId branch_stream(sim::StreamId parent, std::size_t branch) {
  using Branches = std::map<std::pair<sim::StreamId, std::size_t>, Handle>;
  Handle& handle = lasting<Branches>()[{parent, branch}];
  if (handle == Handle::kNull) handle = new_handle();
  return static_cast<sim::StreamId>(handle);
}

// The graphs within a node.
template <class SomeWork>
auto graphs_of(SomeWork& work) {
  auto* child = std::get_if<ChildGraph>(&work);
  using Graphs = decltype(std::span(&child->graph, 1));
  if (child != nullptr) return Graphs(&child->graph, 1);
  auto* conditional = std::get_if<Conditional>(&work);
  return conditional != nullptr ? Graphs(conditional->bodies) : Graphs();
}

void reset_conditions(const Graph& graph) {
  for (const auto& [handle, node] : graph.nodes) {
    if (const auto* conditional = std::get_if<Conditional>(&node.work)) {
      Condition& condition = all<Condition>().at(conditional->condition);
      condition.value = condition.first_value.value_or(condition.value);
    }
    for (const auto& inner : graphs_of(node.work)) reset_conditions(*inner);
  }
}

}  // namespace

Handle Graph::add(Work work, std::span<const Handle> dependencies) {
  for (const Handle dependency : dependencies) {
    require(nodes.contains(dependency) && std::ranges::count(dependencies, dependency) == 1);
  }
  const Handle added = new_handle();
  nodes[added] = {std::move(work), {dependencies.begin(), dependencies.end()}};
  lasting<NodeOwners>()[added] = handle;
  return added;
}

void Graph::remove(Handle removed) {
  nodes.erase(removed);
  lasting<NodeOwners>().erase(removed);
  for (auto& [key, other] : nodes) std::erase(other.dependencies, removed);
}

Node& Graph::node(Handle wanted) {
  const auto found = nodes.find(wanted);
  require(found != nodes.end());
  return found->second;
}

std::vector<Handle> Graph::order() const {
  std::map<Handle, std::size_t> unmet;
  std::multimap<Handle, Handle> dependents;
  std::vector<Handle> ordered;
  for (const auto& [key, each] : nodes) {
    unmet[key] = each.dependencies.size();
    if (each.dependencies.empty()) ordered.push_back(key);
    for (const Handle dependency : each.dependencies) dependents.emplace(dependency, key);
  }
  for (std::size_t next = 0; next < ordered.size(); ++next) {
    for (auto [edge, end] = dependents.equal_range(ordered[next]); edge != end; ++edge) {
      if (--unmet[edge->second] == 0) ordered.push_back(edge->second);
    }
  }
  if (ordered.size() != nodes.size()) throw Failure{Status::kInvalidValue, "the graph has a cycle"};
  return ordered;
}

Graph& find_graph(Handle graph) { return all<Graph>().at(graph, Status::kInvalidValue); }

GraphExec& find_exec(Handle exec) { return all<GraphExec>().at(exec, Status::kInvalidValue); }

Graph& graph_of_node(Handle node) {
  const auto found = lasting<NodeOwners>().find(node);
  require(found != lasting<NodeOwners>().end());
  return find_graph(found->second);
}

void destroy_graph(Handle graph) {
  for (const auto& [handle, node] : find_graph(graph).nodes) {
    lasting<NodeOwners>().erase(handle);
    for (const auto& inner : graphs_of(node.work)) {
      if (all<Graph>().find(inner->handle)) destroy_graph(inner->handle);
    }
  }
  all<Graph>().remove(graph);
}

std::shared_ptr<Graph> clone(const Graph& graph) {
  for (const auto& [handle, node] : graph.nodes) {
    require(!std::holds_alternative<Conditional>(node.work), Status::kNotSupported);
  }
  const std::shared_ptr<Graph> copy = all<Graph>().add({});
  std::map<Handle, Handle> twins;
  for (const auto& [handle, node] : graph.nodes) {
    const auto* child = std::get_if<ChildGraph>(&node.work);
    twins[handle] = copy->add(child != nullptr ? ChildGraph{clone(*child->graph)} : node.work, {});
  }
  for (const auto& [handle, node] : graph.nodes) {
    Node& twin = copy->node(twins[handle]);
    twin.original = handle;
    for (const Handle dependency : node.dependencies)
      twin.dependencies.push_back(twins[dependency]);
  }
  return copy;
}

Graph snapshot(const Graph& graph) {
  Graph copy = graph;
  for (auto& [handle, node] : copy.nodes) {
    for (auto& inner : graphs_of(node.work)) inner = std::make_shared<Graph>(snapshot(*inner));
  }
  return copy;
}

void launch_graph(Handle handle, Handle stream_handle) {
  // Shared, since another thread may destroy it while a host node runs.
  const std::shared_ptr<GraphExec> exec = all<GraphExec>().find(handle);
  require(exec != nullptr);
  const WorkStream& stream = find_stream(stream_handle);
  const ChildGraph whole{{exec, &exec->graph}};
  if (stream.point.is_active()) return submit(stream_handle, whole);
  // Launches of one graph never overlap, whatever their streams.
  const sim::StreamId id = stream.id();
  sim::machine().wait(id, exec->last_launch);
  reset_conditions(exec->graph);
  submit(stream_handle, whole);
  exec->last_launch = sim::machine().record(id);
}

void run(const Graph& graph, sim::StreamId stream) {
  sim::Machine& machine = sim::machine();
  const sim::Mark start = machine.record(stream);
  std::map<Handle, sim::Mark> ends;
  std::vector<Handle> branch_tails;
  // A node goes on with the branch that one of its dependencies ends, or else starts another.
  const auto stream_of = [&](std::size_t branch) {
    return branch == 0 ? stream : branch_stream(stream, branch);
  };
  for (const Handle handle : graph.order()) {
    const Node& node = graph.nodes.at(handle);
    const std::size_t branch =
        std::ranges::find_first_of(branch_tails, node.dependencies) - branch_tails.begin();
    branch_tails.resize(std::max(branch_tails.size(), branch + 1));
    branch_tails[branch] = handle;
    const sim::StreamId own = stream_of(branch);
    machine.wait(own, start);
    for (const Handle dependency : node.dependencies) machine.wait(own, ends[dependency]);
    if (node.is_enabled) run_work(node.work, own);
    ends[handle] = machine.record(own);
  }
  for (const Handle tail : branch_tails) machine.wait(stream, ends[tail]);
}

void run(const Conditional& conditional, sim::StreamId stream) {
  const unsigned& value = all<Condition>().at(conditional.condition).value;
  if (conditional.kind == Conditional::Kind::kWhile) {
    while (value != 0 && !is_device_stopped()) run(*conditional.bodies[0], stream);
    return;
  }
  const unsigned chosen = conditional.kind == Conditional::Kind::kIf ? (value != 0 ? 0 : 1) : value;
  if (chosen < conditional.bodies.size()) run(*conditional.bodies[chosen], stream);
}

}  // namespace warpsmith::runtime
