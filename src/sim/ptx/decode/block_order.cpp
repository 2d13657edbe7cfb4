#include "sim/ptx/decode/block_order.hpp"

#include <algorithm>
#include <map>

namespace warpsmith::sim::ptx {
namespace {

using Nodes = std::vector<u32>;

bool is_opcode(const ast::Statement& statement, std::string_view name) {
  return statement.opcode.substr(0, statement.opcode.find_first_of(". \t")) == name;
}

bool ends_block(const ast::Statement& statement) {
  return std::ranges::any_of(std::array{"bra", "brx", "ret", "exit", "trap"},
                             [&](const char* name) { return is_opcode(statement, name); });
}

class FlowGraph {
 public:
  explicit FlowGraph(const ast::Function& function) {
    const auto& statements = function.statements;
    std::vector<bool> starts(statements.size() + 1);
    for (const u32 label : function.labels) starts[label] = true;
    Nodes block_of(statements.size());
    for (u32 i = 0; i < statements.size(); ++i) {
      if (i == 0 || starts[i]) blocks_.push_back({.begin = i});
      const bool ends = ends_block(statements[i]);
      if (ends) starts[i + 1] = true;
      blocks_.back().end = i + 1;
      blocks_.back().falls_through = !ends || statements[i].guard;
      block_of[i] = blocks_.size() - 1;
    }
    successors_.resize(blocks_.size());
    for (u32 b = 0; b < blocks_.size(); ++b) {
      if (blocks_[b].falls_through) successors_[b].push_back(b + 1);
      const auto add = [&](u32 label) {
        successors_[b].push_back(block_of[function.labels[label]]);
      };
      for (const ast::Operand& operand : statements[blocks_[b].end - 1].operands) {
        if (operand.kind == ast::Operand::Kind::kLabel) add(operand.index);
        if (operand.kind == ast::Operand::Kind::kTargets) {
          std::ranges::for_each(function.target_lists[operand.index], add);
        }
      }
    }
    state_.resize(blocks_.size());
  }

  std::vector<BasicBlock> order() {
    place({0}, 0);
    return std::move(ordered_);
  }

 private:
  struct State {
    u32 region = 0;  // The loop being laid out that holds this block.
    u32 number = 0;  // Tarjan's; 0 before the visit.
    u32 low = 0;
    int component = -1;
  };

  // The strongly connected components that `roots` reach in `region`, each with its entry first.
  std::vector<Nodes> find_components(const Nodes& roots, u32 region) {
    std::vector<Nodes> components;
    Nodes stack;
    std::vector<std::pair<u32, u32>> walk;  // A block and its next successor.
    u32 visited = 0;
    const auto visit = [&](u32 node) {
      state_[node].number = state_[node].low = ++visited;
      stack.push_back(node);
      walk.emplace_back(node, 0);
    };
    for (const u32 root : roots) {
      if (state_[root].region == region && state_[root].number == 0) visit(root);
      while (!walk.empty()) {
        const u32 node = walk.back().first;
        State& state = state_[node];
        if (walk.back().second < successors_[node].size()) {
          const u32 next = successors_[node][walk.back().second++];
          if (state_[next].region != region || state_[next].component >= 0) continue;
          if (state_[next].number == 0) visit(next);
          state.low = std::min(state.low, state_[next].number);
          continue;
        }
        walk.pop_back();
        if (!walk.empty()) {
          u32& low = state_[walk.back().first].low;
          low = std::min(low, state.low);
        }
        if (state.low != state.number) continue;
        const auto first = std::find(stack.rbegin(), stack.rend(), node).base() - 1;
        for (const u32 member : components.emplace_back(first, stack.end())) {
          state_[member].component = static_cast<int>(components.size()) - 1;
        }
        stack.erase(first, stack.end());
      }
    }
    return components;
  }

  // Topologically, and otherwise as in the text.
  std::vector<Nodes> sort_components(std::vector<Nodes> components, u32 region) const {
    const auto for_each_edge = [&](int from, const auto& visit) {
      for (const u32 node : components[from]) {
        for (const u32 next : successors_[node]) {
          const State& to = state_[next];
          if (to.region == region && to.component != from) visit(to.component);
        }
      }
    };
    const auto count = static_cast<int>(components.size());
    std::vector<int> waiting_for(count);
    for (int c = 0; c < count; ++c) for_each_edge(c, [&](int to) { ++waiting_for[to]; });
    std::map<u32, int> ready;
    for (int c = 0; c < count; ++c) {
      if (waiting_for[c] == 0) ready[components[c][0]] = c;
    }
    std::vector<Nodes> sorted;
    while (!ready.empty()) {
      const int next = ready.extract(ready.begin()).mapped();
      for_each_edge(next, [&](int to) {
        if (--waiting_for[to] == 0) ready[components[to][0]] = to;
      });
      sorted.push_back(std::move(components[next]));
    }
    return sorted;
  }

  void place(const Nodes& roots, u32 region, int depth = 0) {
    for (const Nodes& nodes : sort_components(find_components(roots, region), region)) {
      if (nodes.size() == 1 || depth == ast::kMaxNesting) {
        for (const u32 node : nodes) ordered_.push_back(blocks_[node]);
        continue;
      }
      // Without its head, a loop falls apart into its inner loops and plain blocks.
      ordered_.push_back(blocks_[nodes[0]]);
      const u32 inner = ++regions_;
      for (std::size_t i = 1; i < nodes.size(); ++i) state_[nodes[i]] = {.region = inner};
      place(successors_[nodes[0]], inner, depth + 1);
    }
  }

  std::vector<BasicBlock> blocks_;
  std::vector<Nodes> successors_;
  std::vector<State> state_;
  std::vector<BasicBlock> ordered_;
  u32 regions_ = 0;
};

}  // namespace

std::vector<BasicBlock> order_blocks(const ast::Function& function) {
  return FlowGraph(function).order();
}

}  // namespace warpsmith::sim::ptx
