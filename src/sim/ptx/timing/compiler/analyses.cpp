// What follows from where values come from, and where they go.
#include <algorithm>
#include <utility>

#include "sim/ptx/timing/compiler/graph.hpp"

namespace warpsmith::sim::ptx::timing {
namespace {

using Kind = ast::Operand::Kind;

// A loop of more statements is taken to do work of its own between polls.
constexpr u32 kLongestSpin = 64;

bool broadcasts(const Node& node) {
  return node.name == "shfl" && node.has("idx") && node.sources.size() == 1;
}

// Whether its results are the same in every lane, given that its sources are.
bool keeps_uniformity(const Node& node) {
  const bool is_argument = node.name == "ld" && node.space == Space::kParam && node.recipe == "e";
  if (!node.is_pure || is_argument) return false;
  return std::ranges::none_of(node.syntax->operands, [](const ast::Operand& operand) {
    return operand.kind == Kind::kSymbol &&
           (operand.name.starts_with("%tid") || operand.name.starts_with("%lane"));
  });
}

bool fits_uniform_datapath(const Node& node) {
  return node.name == "ld" || node.recipe == "r" || node.recipe.empty() ||
         (!is_float(node.type) && node.recipe.size() <= 4 &&
          node.recipe.find_first_not_of("ieIEmMwu") == std::string_view::npos);
}

// Marks the results of every reader of a marked register, and of every node that is
// `marked_anyway`.
template <class Test>
std::vector<bool> spread(const Graph& graph, const Test& marked_anyway) {
  std::vector<bool> marked(graph.registers.size());
  std::vector<u32> pending;
  const auto mark = [&](const Node& node) {
    if (broadcasts(node)) return;
    for (const u32 reg : node.results) {
      if (!marked[reg]) pending.push_back(reg);
      marked[reg] = true;
    }
  };
  for (const Node& node : graph.nodes) {
    if (!node.is_removed && marked_anyway(node)) mark(node);
  }
  while (!pending.empty()) {
    const u32 reg = pending.back();
    pending.pop_back();
    for (const u32 reader : graph.registers[reg].readers) mark(graph.nodes[reader]);
  }
  return marked;
}

bool adds_one(const Node& node) {
  const ast::Operand& amount = node.syntax->operands.back();
  return node.has("add") && amount.kind == Kind::kInteger && amount.value == 1;
}

bool leaves_loop(const Graph& graph, const Node& branch) {
  const FlowBlock& block = graph.blocks[branch.block];
  if (block.loop == kNone) return false;
  const Span loop = graph.loops[block.loop];
  const auto is_beyond = [&](u32 to) { return to <= loop.first || to > loop.last; };
  return std::ranges::any_of(block.successors, [&](u32 to) {
    const FlowBlock& next = graph.blocks[to];
    const bool only_jumps = next.end - next.begin <= 1 && next.successors.size() == 1;
    return is_beyond(to) || (only_jumps && is_beyond(next.successors[0]));
  });
}

// Lanes that a forward branch parts meet again at a barrier, unless some only go on to exit.
bool must_rejoin(const Graph& graph, const Node& branch) {
  return std::ranges::none_of(graph.blocks[branch.block].successors, [&](u32 to) {
    const FlowBlock& next = graph.blocks[to];
    return to <= branch.block || (next.successors.empty() && next.end - next.begin <= 1);
  });
}

// The registers that decide whether a loop goes on.
std::vector<bool> find_loop_conditions(const Graph& graph) {
  std::vector<bool> decides(graph.registers.size());
  std::vector<u32> pending;
  const auto mark = [&](u32 reg) {
    if (!decides[reg]) pending.push_back(reg);
    decides[reg] = true;
  };
  for (const Node& node : graph.nodes) {
    if (node.name == "bra" && node.guard != kNone && leaves_loop(graph, node)) mark(node.guard);
  }
  bool passed_through_memory = false;
  while (!pending.empty()) {
    const u32 reg = pending.back();
    pending.pop_back();
    for (const u32 writer : graph.registers[reg].writers) {
      const Node& node = graph.nodes[writer];
      if (node.is_pure || !is_traced(node.action)) std::ranges::for_each(node.sources, mark);
      if (node.action != Action::kLoad || !is_shared(node.space) ||
          std::exchange(passed_through_memory, true)) {
        continue;
      }
      // One thread may have drawn a number for its whole block.
      for (const Node& store : graph.nodes) {
        if (store.is_removed || store.action != Action::kStore || !is_shared(store.space)) continue;
        for (const u32 source : store.sources) {
          const std::vector<u32>& writers = graph.registers[source].writers;
          if (!writers.empty() && graph.nodes[writers.back()].action == Action::kAtomic)
            mark(source);
        }
      }
    }
  }
  return decides;
}

// What it expects changes from trip to trip, unlike a lock's or an empty slot's value.
bool retries_swap(const Graph& graph, const Node& node) {
  if (node.action != Action::kAtomic || !node.has("cas")) return false;
  const u32 loop = graph.blocks[node.block].loop;
  const ast::Operand& expected = node.syntax->operands[2];
  return expected.kind == Kind::kRegister && node.sources.size() > 1 &&
         std::ranges::any_of(graph.registers[node.sources[0]].writers,
                             [&](u32 writer) { return graph.loop_of(writer) == loop; });
}

// A loop that follows what it loads, and stores as it goes, may follow what other blocks store.
bool chases_writes(const Graph& graph, const Node& node) {
  const u32 loop = graph.blocks[node.block].loop;
  if (node.action != Action::kLoad || node.space != Space::kGlobal || node.is_read_only ||
      node.base == kNone || graph.registers[node.base].writers.empty() ||
      graph.loop_of(graph.registers[node.base].writers.back()) != loop) {
    return false;
  }
  const Span span = graph.loops[loop];
  return std::any_of(graph.nodes.begin() + graph.blocks[span.first].begin,
                     graph.nodes.begin() + graph.blocks[span.last].end, [](const Node& other) {
                       return other.action == Action::kStore && other.space == Space::kGlobal;
                     });
}

bool may_poll(const Node& node) {
  if (node.action != Action::kAtomic) {
    return node.action == Action::kWait || (node.action == Action::kLoad && node.is_ordered);
  }
  const ast::Operand& amount = node.syntax->operands.back();
  return node.has("cas") || node.has("exch") ||
         (amount.kind == Kind::kInteger && amount.value == 0);
}

}  // namespace

void find_uniform_values(Graph& graph, bool has_uniform_datapath) {
  const std::vector<bool> varies =
      spread(graph, [](const Node& node) { return !keeps_uniformity(node); });
  for (Node& node : graph.nodes) {
    if (node.name == "bra" && node.guard != kNone && varies[node.guard] &&
        must_rejoin(graph, node)) {
      node.recipe = "NNb";
      node.traits.rejoins = true;
    }
    node.traits.rejoins_after_loop = node.name == "bra" && node.guard != kNone &&
                                     varies[node.guard] && !node.traits.rejoins &&
                                     leaves_loop(graph, node);
    if (node.is_removed || node.action != Action::kAtomic || is_float(node.type)) continue;
    const bool is_unused = node.results.empty() || graph.registers[node.results[0]].readers.empty();
    const bool has_one_address = node.base == kNone || !varies[node.base];
    node.traits.aggregates =
        !node.has("cas") && !node.has("exch") && !node.has("inc") &&
        (has_one_address || (is_shared(node.space) && adds_one(node) && is_unused));
  }
  const std::vector<bool> is_in_lanes = spread(graph, [&](const Node& node) {
    return !keeps_uniformity(node) || !fits_uniform_datapath(node) ||
           (!has_uniform_datapath && node.name != "ld" && !node.recipe.empty());
  });
  for (Node& node : graph.nodes) {
    if (node.is_removed || node.results.empty() || is_in_lanes[node.results[0]]) continue;
    node.is_uniform = node.is_pure;
    for (const u32 reg : node.results) graph.registers[reg].words = 0;
  }
}

bool find_waits(Graph& graph) {
  const std::vector<bool> decides = find_loop_conditions(graph);
  bool has_flags = false;
  bool draws_work = false;
  for (Node& node : graph.nodes) {
    const u32 loop = graph.blocks[node.block].loop;
    if (node.is_removed || loop == kNone ||
        std::ranges::none_of(node.results, [&](u32 reg) { return decides[reg]; })) {
      continue;
    }
    const Span span = graph.loops[loop];
    const u32 length = graph.blocks[span.last].end - graph.blocks[span.first].begin;
    node.traits.swaps = retries_swap(graph, node);
    node.traits.may_spin = may_poll(node) && !node.traits.swaps && length <= kLongestSpin;
    has_flags |= node.traits.may_spin && node.action != Action::kWait;
    node.traits.draws_work =
        !may_poll(node) &&
        (node.action == Action::kAtomic ? !is_shared(node.space) : chases_writes(graph, node));
    draws_work |= node.traits.draws_work;
  }
  for (Node& node : graph.nodes) {
    const bool may_signal =
        node.action == Action::kAtomic || (node.action == Action::kStore && node.is_ordered);
    const bool polls = node.traits.may_spin && node.action != Action::kWait;
    node.traits.has_flag = has_flags && (may_signal || polls);
  }
  return draws_work;
}

}  // namespace warpsmith::sim::ptx::timing
