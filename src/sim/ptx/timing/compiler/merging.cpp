// ptxas joins accesses of neighbouring words, where it can prove them aligned.
#include <algorithm>
#include <bit>
#include <map>

#include "sim/ptx/timing/compiler/graph.hpp"

namespace warpsmith::sim::ptx::timing {
namespace {

using Kind = ast::Operand::Kind;

constexpr int kWidestBits = 4;
constexpr u32 kWidestBytes = 1 << kWidestBits;

int zeros_of(const ast::Operand& operand, const std::vector<u8>& zeros) {
  const int of_value = std::min(kWidestBits, std::countr_zero(static_cast<u64>(operand.value)));
  if (operand.kind == Kind::kRegister) return std::min<int>(of_value, zeros[operand.index]);
  // ptxas places the arrays itself.
  const bool is_array = operand.kind == Kind::kVariable ||
                        (operand.kind == Kind::kSymbol && !operand.name.starts_with('%'));
  return is_array || operand.kind == Kind::kInteger ? of_value : 0;
}

int zeros_of(const Node& node, const std::vector<u8>& zeros) {
  const std::vector<ast::Operand>& operands = node.syntax->operands;
  if (!node.is_pure || is_float(node.type) || node.results.size() != 1 || node.has("hi")) return 0;
  const auto of = [&](int place) { return zeros_of(operands[place], zeros); };
  const std::string_view name = node.name;
  if (name == "mov" || name == "cvt" || name == "cvta" || name == "neg") return of(1);
  if (name == "add" || name == "sub" || name == "or" || name == "xor" || name == "selp") {
    return std::min(of(1), of(2));
  }
  if (name == "and") return std::max(of(1), of(2));
  if (name == "mul") return of(1) + of(2);
  if (name == "mad") return std::min(of(1) + of(2), of(3));
  if (name != "shl") return 0;
  const bool is_known = operands[2].kind == Kind::kInteger;
  return of(1) + (is_known ? static_cast<int>(operands[2].value & 63) : 0);
}

// Loads, or stores, from one base with nothing between that they could not pass: by offset.
using Run = std::map<s64, Node*>;

// Joins those that fill `bytes` from `first`, if there are several. Returns the next to look at.
Run::iterator join(Run& run, Run::iterator first, u32 bytes) {
  s64 end = first->first;
  auto last = first;
  for (; last != run.end() && last->first == end && end < first->first + bytes; ++last) {
    end += last->second->bytes;
  }
  if (end != first->first + bytes || last == std::next(first)) return first;
  Node joined = *first->second;
  Node* place = first->second;
  for (auto part = first; part != last; ++part) {
    Node& node = *part->second;
    if (part != first) {
      joined.results.insert(joined.results.end(), node.results.begin(), node.results.end());
      joined.sources.insert(joined.sources.end(), node.sources.begin(), node.sources.end());
    }
    place = joined.action == Action::kLoad ? std::min(place, &node) : std::max(place, &node);
    node.is_removed = true;
  }
  joined.bytes = bytes;
  joined.is_merged = true;
  *place = std::move(joined);
  return last;
}

void join_all(Run& run, int base_zeros) {
  for (auto at = run.begin(); at != run.end();) {
    auto next = at;
    for (u32 bytes = 1U << base_zeros; bytes >= 4 && next == at; bytes /= 2) {
      if (at->first % bytes == 0) next = join(run, at, bytes);
    }
    at = next == at ? std::next(at) : next;
  }
}

void merge_in(Space space, Graph& graph, const std::vector<u8>& alignments) {
  // By the base: a register, or else the name of an array.
  std::map<std::pair<u32, std::string_view>, Run> runs;
  Action action = Action::kLoad;
  const auto finish = [&](auto run) {
    const u32 base = run->first.first;
    join_all(run->second, base == kNone ? std::countr_zero(kWidestBytes) : alignments[base]);
    return runs.erase(run);
  };
  const auto finish_all = [&] {
    for (auto run = runs.begin(); run != runs.end();) run = finish(run);
  };
  for (const FlowBlock& block : graph.blocks) {
    for (u32 n = block.begin; n < block.end; ++n) {
      Node& node = graph.nodes[n];
      if (node.is_removed) continue;
      const bool may_be_there =
          is_traced(node.action) && node.action != Action::kSlowPath &&
          (node.space == space || node.space == Space::kGeneric || node.space == Space::kCluster ||
           node.action == Action::kAsyncCopy);
      if (node.is_ordered || (may_be_there && node.action != action)) {
        finish_all();
        action = node.action;
      }
      const std::vector<u32> results = node.results;
      if (node.space == space && (node.name == "ld" || node.name == "st") &&
          is_traced(node.action) && !node.is_ordered && node.guard == kNone) {
        const ast::Operand& place = node.syntax->operands[node.name == "ld" ? 1 : 0].items[0];
        runs[{node.base, node.base == kNone ? place.name : ""}].try_emplace(node.offset, &node);
      }
      for (const u32 reg : results) {
        if (const auto run = runs.find({reg, ""}); run != runs.end()) finish(run);
      }
    }
    finish_all();
  }
}

// Nothing is known of a pointer to global memory but what the wide accesses through it require.
std::vector<u8> find_pointer_alignments(const Graph& graph) {
  std::vector<u8> zeros(graph.registers.size());
  for (const Node& node : graph.nodes) {
    if (node.is_removed || node.space != Space::kGlobal || node.base == kNone || node.bytes < 8)
      continue;
    const int proved = std::countr_zero(node.bytes | kWidestBytes | static_cast<u32>(node.offset));
    zeros[node.base] = std::max<int>(zeros[node.base], proved);
  }
  return zeros;
}

}  // namespace

std::vector<u8> find_alignments(const Graph& graph) {
  std::vector<u8> zeros(graph.registers.size(), kWidestBits);
  std::vector<u32> pending(graph.nodes.size());
  for (u32 i = 0; i < pending.size(); ++i) pending[i] = pending.size() - 1 - i;
  while (!pending.empty()) {
    const Node& node = graph.nodes[pending.back()];
    pending.pop_back();
    const int found = zeros_of(node, zeros);
    for (const u32 reg : node.results) {
      if (found >= zeros[reg]) continue;
      zeros[reg] = found;
      const std::vector<u32>& readers = graph.registers[reg].readers;
      pending.insert(pending.end(), readers.begin(), readers.end());
    }
  }
  return zeros;
}

void merge_accesses(Graph& graph, const std::vector<u8>& alignments) {
  merge_in(Space::kShared, graph, alignments);
  merge_in(Space::kGlobal, graph, find_pointer_alignments(graph));
  graph.index();
}

}  // namespace warpsmith::sim::ptx::timing
