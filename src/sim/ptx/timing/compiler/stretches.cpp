// ptxas schedules across short branches by predicating both sides, and across trips by unrolling.
#include <algorithm>
#include <span>

#include "sim/ptx/timing/compiler/graph.hpp"

namespace warpsmith::sim::ptx::timing {
namespace {

constexpr u32 kMostPredicated = 7;  // Instructions.
constexpr u32 kMostPredicatedBlocks = 3;
constexpr u32 kHeaviestUnrolledLoop = 56;  // Statements,
constexpr u32 kAccessWeight = 3;           // of which an access counts as so many.
constexpr u32 kUnrolledTrips = 4;

Node* closing_branch(Graph& graph, u32 block) {
  const FlowBlock& flow = graph.blocks[block];
  Node* last = flow.end > flow.begin ? &graph.nodes[flow.end - 1] : nullptr;
  return last != nullptr && last->name == "bra" && !last->is_removed ? last : nullptr;
}

u32 count_instructions(const Graph& graph, u32 first, u32 last) {
  u32 count = 0;
  for (u32 n = graph.blocks[first].begin; n < graph.blocks[last].end; ++n) {
    const Node& node = graph.nodes[n];
    if (!node.is_removed && node.name != "bra") count += node.recipe.size();
  }
  return count;
}

bool can_predicate(const Graph& graph, u32 block) {
  const FlowBlock& flow = graph.blocks[block];
  return !flow.ends_in_control &&
         std::all_of(&graph.nodes[flow.begin], &graph.nodes[flow.begin] + (flow.end - flow.begin),
                     [](const Node& node) {
                       return node.is_removed || node.name == "bra" ||
                              (!node.is_boundary && node.action != Action::kBarrier &&
                               node.action != Action::kWgmma &&
                               node.recipe.find_first_of("bgxt") == std::string_view::npos);
                     });
}

bool is_entered_from(const Graph& graph, u32 block, u32 first) {
  return std::ranges::all_of(graph.blocks[block].predecessors,
                             [&](u32 from) { return from >= first && from < block; });
}

// The block where all paths from `fork` meet, if those between can be predicated; else kNone.
u32 find_join(const Graph& graph, u32 fork) {
  if (graph.blocks[fork].ends_in_control) return kNone;
  u32 join = fork + 1;
  for (u32 b = fork; b < join; ++b) {
    if (b > fork && (!is_entered_from(graph, b, fork) || !can_predicate(graph, b))) return kNone;
    for (const u32 to : graph.blocks[b].successors) {
      if (to <= b || to > fork + kMostPredicatedBlocks) return kNone;
      join = std::max(join, to);
    }
  }
  if (join >= graph.blocks.size()) return kNone;
  return join == fork + 1 || count_instructions(graph, fork + 1, join - 1) <= kMostPredicated
             ? join
             : kNone;
}

void predicate(Graph& graph, u32 fork, u32 join) {
  u32 guard = kNone;
  for (u32 b = fork; b < join; ++b) {
    for (u32 n = graph.blocks[b].begin; b > fork && n < graph.blocks[b].end; ++n) {
      Node& node = graph.nodes[n];
      // Arithmetic that harms nothing runs whatever the predicate.
      const bool is_harmless = node.is_pure && !node.results.empty() &&
                               graph.registers[node.results[0]].writers.size() == 1;
      if (node.guard == kNone && !is_harmless && node.name != "bra") node.guard = guard;
    }
    if (Node* branch = closing_branch(graph, b)) {
      if (branch->guard != kNone) guard = branch->guard;
      branch->is_removed = true;
    }
  }
}

// A branch around a jump is one branch, with the opposite condition.
bool absorbs_jump(Graph& graph, u32 block) {
  if (block + 1 == graph.blocks.size() || closing_branch(graph, block) == nullptr) return false;
  const FlowBlock& next = graph.blocks[block + 1];
  Node* jump = closing_branch(graph, block + 1);
  if (next.successors.size() != 1 || !is_entered_from(graph, block + 1, block) ||
      next.end - next.begin != (jump != nullptr ? 1U : 0U)) {
    return false;
  }
  if (jump != nullptr) jump->is_removed = true;
  return true;
}

// Whether a register steps by a constant in each trip.
bool is_counter(Graph& graph, u32 reg, u32 loop) {
  const auto is_inside = [&](u32 node) { return graph.loop_of(node) == loop; };
  const std::vector<u32>& writers = graph.registers[reg].writers;
  if (std::ranges::count_if(writers, is_inside) != 1) return false;
  const Node& step = graph.nodes[*std::ranges::find_if(writers, is_inside)];
  return step.name == "add" && !is_float(step.type) && step.has_immediate() && !step.is_fused;
}

bool is_access(const Node& node) {
  return node.action == Action::kLoad || node.action == Action::kStore;
}

bool prevents_unrolling(const Node& node) {
  if (node.syntax->forbids_unrolling || node.traits.may_spin) return true;
  return !node.is_removed && (node.action == Action::kSlowPath || node.action == Action::kAtomic ||
                              (is_access(node) && node.guard != kNone));
}

u32 weigh(std::span<const Node> body) {
  u32 weight = 0;
  for (const Node& node : body) {
    if (node.name != "mov" && node.name != "cvta") weight += is_access(node) ? kAccessWeight : 1;
  }
  return weight;
}

// As in `for (i = threadIdx.x; i < n; i += 32) y[i] = x[i]`, which ptxas leaves as it is.
bool copies_by_own_index(const Graph& graph, std::span<const Node> body, const Node& test,
                         u32 counter) {
  const auto has = [&](Action action) {
    return std::ranges::any_of(body, [&](const Node& node) {
      return node.action == action && node.space == Space::kGlobal;
    });
  };
  const bool is_index = std::ranges::any_of(body, [&](const Node& node) {
    return !node.is_removed && &node != &test && node.results != std::vector{counter} &&
           std::ranges::count(node.sources, counter) != 0;
  });
  return is_index && graph.registers[counter].words != 0 && !test.has("ne") && !test.has("eq") &&
         has(Action::kLoad) && has(Action::kStore);
}

}  // namespace

std::vector<Span> form_stretches(Graph& graph) {
  std::vector<Span> stretches;
  for (u32 first = 0; first < graph.blocks.size(); first = stretches.back().last + 1) {
    u32 last = first;
    for (u32 join = 0; (join = find_join(graph, last)) != kNone;) {
      predicate(graph, last, join);
      const bool goes_on = is_entered_from(graph, join, first);
      last = goes_on ? join : join - 1;
      if (!goes_on) break;
    }
    stretches.push_back({first, absorbs_jump(graph, last) ? last + 1 : last});
  }
  graph.index();
  return stretches;
}

u32 choose_unrolling(Graph& graph, Span stretch) {
  const u32 loop = graph.blocks[stretch.first].loop;
  const Node* branch = closing_branch(graph, stretch.last);
  if (branch == nullptr && stretch.last > stretch.first) {
    branch = closing_branch(graph, stretch.last - 1);
  }
  if (loop == kNone || graph.loops[loop].first != stretch.first || branch == nullptr ||
      graph.loops[loop].last > stretch.last || branch->guard == kNone) {
    return 1;
  }
  const auto body = std::span(graph.nodes)
                        .first(graph.blocks[stretch.last].end)
                        .subspan(graph.blocks[stretch.first].begin);
  if (std::ranges::any_of(body, prevents_unrolling) || weigh(body) > kHeaviestUnrolledLoop)
    return 1;
  const Node* test = graph.only_writer(branch->guard);
  if (test == nullptr || test->name != "setp") return 1;
  u32 counter = kNone;
  for (const u32 reg : test->sources) {
    if (std::ranges::none_of(graph.registers[reg].writers,
                             [&](u32 node) { return graph.loop_of(node) == loop; })) {
      continue;
    }
    if (counter != kNone || !is_counter(graph, reg, loop)) return 1;
    counter = reg;
  }
  return counter == kNone || copies_by_own_index(graph, body, *test, counter) ? 1 : kUnrolledTrips;
}

}  // namespace warpsmith::sim::ptx::timing
