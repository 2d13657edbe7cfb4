#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "compat/runtime/work.hpp"

namespace warpsmith::runtime {

struct Node {
  Work work;
  std::vector<Handle> dependencies;
  Handle original{};  // The node that this one is a clone of.
  bool is_enabled = true;
  std::vector<void*> argument_pointers;  // What cudaGraphKernelNodeGetParams hands out.
};

struct Graph {
  Handle handle{};
  std::map<Handle, Node> nodes;  // In the order of their making.

  Handle add(Work work, std::span<const Handle> dependencies);
  void remove(Handle node);
  Node& node(Handle handle);
  // Each node after those that it depends on. Throws if there is a cycle.
  std::vector<Handle> order() const;
};

// An instantiated graph: a copy whose nodes keep the handles of the original's.
struct GraphExec {
  Handle handle{};
  Graph graph;
  unsigned long long flags = 0;
  sim::Mark last_launch;
};

// The value that a conditional node goes by.
struct Condition {
  Handle handle{};
  std::optional<unsigned> first_value;  // At each launch.
  unsigned value = 0;
};

Graph& find_graph(Handle graph);
GraphExec& find_exec(Handle exec);
Graph& graph_of_node(Handle node);
void destroy_graph(Handle graph);

// A copy with new handles, which the program can reach.
std::shared_ptr<Graph> clone(const Graph& graph);
// A copy with the same handles, which later changes to the graph and its children do not reach.
Graph snapshot(const Graph& graph);

void launch_graph(Handle exec, Handle stream);
// Runs the nodes one by one. Only the graph's edges order them for the stream check.
void run(const Graph& graph, sim::StreamId stream);
void run(const Conditional& conditional, sim::StreamId stream);

}  // namespace warpsmith::runtime
