// PTX spells out much that costs nothing on the machine, or that one instruction does with the
// next.
#include <algorithm>
#include <numeric>
#include <set>
#include <string>
#include <unordered_map>

#include "sim/ptx/timing/compiler/graph.hpp"

namespace warpsmith::sim::ptx::timing {
namespace {

using enum Type;
using Kind = ast::Operand::Kind;

bool is_copy(const Node& node) {
  return node.is_pure && node.recipe.empty() && node.sources.size() == 1 && node.guard == kNone &&
         node.name != "shl";
}

bool writes_once(const Graph& graph, const Node& node) {
  return node.guard == kNone && std::ranges::all_of(node.results, [&](u32 reg) {
           return graph.registers[reg].writers.size() == 1;
         });
}

// `names` maps each register to the one that replaces it, or to kNone for a constant.
void rename(Graph& graph, std::vector<u32>& names) {
  const auto resolve = [&](u32& reg) {
    u32 last = reg;
    while (last != kNone && names[last] != last) last = names[last];
    if (last != reg) names[reg] = last;
    reg = last;
  };
  for (Node& node : graph.nodes) {
    if (node.is_removed) continue;
    Node::for_each_use(node, resolve);
    std::ranges::for_each(node.results, resolve);
    std::erase(node.sources, kNone);
  }
  graph.index();
}

std::vector<u32> own_names(const Graph& graph) {
  std::vector<u32> names(graph.registers.size());
  std::iota(names.begin(), names.end(), 0);
  return names;
}

bool names_special_register(const Node& node) {
  return std::ranges::any_of(node.syntax->operands, [](const ast::Operand& operand) {
    return operand.kind == Kind::kSymbol && operand.name.starts_with('%');
  });
}

void append_key(const ast::Operand& operand, const std::vector<u32>& values, std::string& key) {
  const bool is_register = operand.kind == Kind::kRegister;
  const s64 parts[] = {static_cast<s64>(operand.kind) * 2 + operand.negated,
                       is_register ? values[operand.index] : operand.index, operand.value};
  key.append(reinterpret_cast<const char*>(parts), sizeof(parts));
  if (operand.kind == Kind::kSymbol) key += operand.name;
  for (const ast::Operand& item : operand.items) append_key(item, values, key);
}

void count_wide_constants(Graph& graph) {
  const auto is_wide = [&](const ast::Operand& operand) {
    const Node* writer =
        operand.kind == Kind::kRegister ? graph.only_writer(operand.index) : nullptr;
    const ast::Operand& value =
        writer != nullptr && writer->name == "mov" ? writer->syntax->operands[1] : operand;
    return value.kind == Kind::kFloat64 && static_cast<u32>(value.value) != 0;
  };
  for (Node& node : graph.nodes) {
    if (node.type != kF64 || !node.is_pure || node.name == "mov" || node.name == "selp") continue;
    node.wide_constants = std::ranges::count_if(node.syntax->operands, is_wide);
  }
}

// Constants become operands, copies other names, and work that a block repeats is done once.
void remove_redundancy(Graph& graph) {
  std::vector<u32> names = own_names(graph);
  std::vector<u32> values = own_names(graph);  // Equal for registers that hold the same.
  std::unordered_map<std::string, u32> computed;
  for (Node& node : graph.nodes) {
    const bool is_fixed_load = node.action == Action::kConstantLoad;
    if ((!node.is_pure && !is_fixed_load) || !writes_once(graph, node)) continue;
    bool is_constant = !names_special_register(node);
    bool is_settled = true;
    Node::for_each_use(node, [&](u32 reg) {
      is_constant &= names[reg] == kNone;
      const std::vector<u32>& writers = graph.registers[reg].writers;
      is_settled &= writers.size() == 1 && writers[0] < graph.number_of(node);
    });
    if (node.name == "ld" && is_constant) {
      // An operand in the constant bank. A parameter is mostly loaded all the same.
      if (is_fixed_load) {
        node.action = Action::kCompute;
        node.is_pure = true;
        node.recipe = graph.loop_of(graph.number_of(node)) == kNone ? "u" : "";
      }
    } else if (is_constant) {
      for (const u32 reg : node.results) names[reg] = kNone;
      node.is_removed = true;
    } else if (is_copy(node) && is_settled) {
      for (const u32 reg : node.results) names[reg] = names[node.sources[0]];
      if (node.name == "mov" && node.results.size() == 1) {
        values[node.results[0]] = values[node.sources[0]];
      }
      node.is_removed = true;
    } else if (is_settled && node.is_pure && node.results.size() == 1) {
      std::string key(node.syntax->opcode);
      for (std::size_t i = 1; i < node.syntax->operands.size(); ++i) {
        append_key(node.syntax->operands[i], values, key);
      }
      const auto [first, added] = computed.try_emplace(std::move(key), graph.number_of(node));
      const Node& earlier = graph.nodes[first->second];
      if (!added && (earlier.block == node.block || earlier.block == 0)) {
        names[node.results[0]] = values[node.results[0]] = earlier.results[0];
        node.is_removed = true;
      } else {
        first->second = graph.number_of(node);
      }
    }
  }
  rename(graph, names);
}

// Whether a copy's source can have been computed in the place of its destination.
bool can_coalesce(const Graph& graph, u32 copy, u32 from, u32 to) {
  const u32 birth = graph.registers[from].writers[0];
  const std::vector<u32>& old_readers = graph.registers[to].readers;
  const auto late_reader = std::ranges::upper_bound(old_readers, birth);
  const u32 death = graph.registers[from].readers.back();
  return birth < copy && graph.loop_of(birth) == graph.loop_of(copy) &&
         (late_reader == old_readers.end() || *late_reader > copy) &&
         !graph.is_written_between(to, copy, death) &&
         (graph.loop_of(death) == graph.loop_of(copy) || graph.loop_of(death) == kNone);
}

// The copies that are left join the values of several paths.
void coalesce(Graph& graph) {
  std::vector<u32> names = own_names(graph);
  for (Node& node : graph.nodes) {
    if (node.is_removed || node.name != "mov" || !node.recipe.empty()) continue;
    if (node.guard != kNone || node.sources.empty()) node.recipe = "e";
    if (!is_copy(node) || node.results.size() != 1) continue;
    const u32 from = node.sources[0];
    const u32 to = node.results[0];
    if (graph.registers[from].writers.size() != 1 || graph.registers[to].writers.size() == 1) {
      continue;
    }
    if (names[from] == from && can_coalesce(graph, graph.number_of(node), from, to)) {
      names[from] = to;
      node.is_removed = true;
    } else if (graph.only_writer(from)->action != Action::kWgmma) {
      node.recipe = size_of(node.type) == 8 ? "Ee" : "e";
    }
  }
  rename(graph, names);
}

class Fuser {
 public:
  explicit Fuser(Graph& graph) : graph_(graph) {}

  void run() {
    for (Node& node : graph_.nodes) {
      if (!node.is_removed && node.base != kNone) fold_offset(node);
    }
    remove_dead();
    for (Node& node : graph_.nodes) {
      if (node.is_removed || !node.is_pure) continue;
      if (is_float(node.type)) {
        fuse_floats(node);
      } else {
        fuse_integers(node);
      }
    }
    remove_dead();
  }

 private:
  static bool is_sum(const Node& node) { return node.name == "add" || node.name == "sub"; }
  static bool is_logic(const Node& node) {
    return node.name == "and" || node.name == "or" || node.name == "xor" || node.name == "not";
  }
  static bool is_wide(const Node& node) { return size_of(node.type) == 8; }

  // The writer of a register, if `user` could do its work again with the same outcome.
  Node* repeatable_writer(u32 reg, const Node& user) const {
    Node* inner = graph_.only_writer(reg);
    if (inner == nullptr || !inner->is_pure || inner->guard != kNone || inner >= &user) {
      return nullptr;
    }
    const bool holds = std::ranges::all_of(inner->sources, [&](u32 source) {
      return graph_.registers[source].writers.size() == 1 ||
             !graph_.is_written_between(source, graph_.number_of(*inner), graph_.number_of(user));
    });
    return holds ? inner : nullptr;
  }

  void fold_offset(Node& node) const {
    constexpr s64 kReach = 1 << 23;
    while (const Node* inner = repeatable_writer(node.base, node)) {
      if (inner->sources.size() != 1) return;
      if (!is_copy(*inner)) {
        if (inner->name != "add" || inner->syntax->operands[2].kind != Kind::kInteger) return;
        const s64 offset = inner->syntax->operands[2].value;
        if (offset <= -kReach || offset >= kReach) return;
        node.offset += offset;
      }
      if (node.base == inner->sources[0]) return;
      node.base = inner->sources[0];
    }
  }

  // Takes in the writer of one source, for which `accepts` holds. It stays if others need it.
  template <class Accepts>
  bool absorb(Node& node, const Accepts& accepts) const {
    for (auto source = node.sources.begin(); source != node.sources.end(); ++source) {
      const Node* inner = repeatable_writer(*source, node);
      if (inner == nullptr || !accepts(*inner)) continue;
      node.sources.erase(source);
      node.sources.insert(node.sources.end(), inner->sources.begin(), inner->sources.end());
      return true;
    }
    return false;
  }

  bool serves_only(const Node& inner, const Node& user) const {
    return !inner.is_fused && inner.results.size() == 1 && inner.block == user.block &&
           graph_.registers[inner.results[0]].readers.size() == 1;
  }

  void fuse_floats(Node& node) const {
    // Signs are changed on the way into an instruction.
    const auto is_sign = [](const Node& inner) {
      return is_float(inner.type) && (inner.name == "neg" || inner.name == "abs");
    };
    if (node.name != "mov" && node.name != "selp") {
      while (absorb(node, is_sign)) {
      }
    }
    if (is_sum(node) && !node.has("rn")) {
      node.is_fused = absorb(node, [&](const Node& inner) {
        return inner.name == "mul" && inner.type == node.type && !inner.has("rn") &&
               serves_only(inner, node);
      });
    }
  }

  bool fuse(Node& node, std::string_view recipe, const auto& accepts) const {
    if (!absorb(node, accepts)) return false;
    node.recipe = recipe;
    node.is_fused = true;
    return true;
  }

  void fuse_sum(Node& node) const {
    const auto is_near = [&](const Node& inner) {
      return graph_.loop_of(graph_.number_of(inner)) == graph_.loop_of(graph_.number_of(node));
    };
    const auto is_scaling = [&](const Node& inner) {
      return inner.name == "shl" && inner.has_immediate() && is_near(inner);
    };
    const auto is_product = [&](const Node& inner) {
      return inner.name == "mul" && !is_float(inner.type) && !inner.has("hi") && !is_wide(inner) &&
             (inner.has("wide") || serves_only(inner, node));
    };
    const auto is_other_sum = [&](const Node& inner) {
      return (is_sum(inner) || inner.name == "neg") && !is_float(inner.type) &&
             serves_only(inner, node) && !(inner.has_immediate() && node.has_immediate());
    };
    if (fuse(node, is_wide(node) ? "w" : "m", is_product)) return;
    if (fuse(node, is_wide(node) ? "ii" : "e", is_scaling) && is_wide(node)) {
      fuse(node, "w", [](const Node& inner) { return inner.name == "cvt" && inner.recipe == "i"; });
    }
    if (!node.is_fused) fuse(node, is_wide(node) ? "ii" : "i", is_other_sum);
  }

  void fuse_integers(Node& node) const {
    if (is_sum(node)) return fuse_sum(node);
    if (node.type == kPred && is_logic(node)) {
      // A comparison combines its outcome with another predicate, and any reader may negate one.
      if (node.name == "not") node.recipe = "";
      for (const u32 source : node.sources) {
        Node* inner = graph_.only_writer(source);
        if (inner == nullptr || inner->name != "setp" || !serves_only(*inner, node)) continue;
        inner->is_fused = true;
        node.recipe = "";
        return;
      }
    } else if (is_logic(node)) {
      const auto fills_high_half = [](const Node& inner) {
        return inner.name == "shl" && inner.recipe.empty();
      };
      if (node.name == "or" && fuse(node, "", fills_high_half)) return;
      fuse(node, node.recipe, [&](const Node& inner) {
        return is_logic(inner) && (inner.name == "not" || serves_only(inner, node)) &&
               !(inner.has_immediate() && node.has_immediate() && inner.name != node.name);
      });
    } else if (node.name == "setp" && (node.has("eq") || node.has("ne")) && node.has_immediate()) {
      absorb(node, [&](const Node& inner) { return is_logic(inner) && serves_only(inner, node); });
    }
  }

  void remove_dead() const {
    graph_.index();
    std::vector<bool> needed(graph_.nodes.size());
    std::vector<bool> read(graph_.registers.size());
    std::vector<u32> pending;
    const auto need = [&](u32 node) {
      if (!needed[node]) pending.push_back(node);
      needed[node] = true;
    };
    for (const Node& node : graph_.nodes) {
      const bool is_plain_load = node.action == Action::kLoad && !node.is_ordered;
      if (!node.is_removed && !node.is_pure && !is_plain_load) need(graph_.number_of(node));
    }
    while (!pending.empty()) {
      const Node& node = graph_.nodes[pending.back()];
      pending.pop_back();
      Node::for_each_use(node, [&](u32 reg) {
        if (!read[reg]) std::ranges::for_each(graph_.registers[reg].writers, need);
        read[reg] = true;
      });
    }
    for (Node& node : graph_.nodes) node.is_removed = !needed[graph_.number_of(node)];
    graph_.index();
  }

  Graph& graph_;
};

// The reciprocal of a divisor is found once: before the loop, or for the first of its uses.
void share_reciprocals(Graph& graph) {
  std::unordered_map<u32, u32> last_block;
  std::set<std::pair<u32, u32>> hoisted;  // A divisor and a loop.
  for (Node& node : graph.nodes) {
    if (node.is_removed || (node.name != "div" && node.name != "rem") || is_float(node.type) ||
        size_of(node.type) == 8 || node.sources.size() != 2) {
      continue;
    }
    const Node* writer = graph.only_writer(node.sources[1]);
    if (writer == nullptr) continue;
    const u32 loop = graph.loop_of(graph.number_of(node));
    const auto [known, is_first] = last_block.try_emplace(node.sources[1], node.block);
    const bool is_hoisted = loop != kNone && writer->block < graph.loops[loop].first;
    if (is_hoisted && hoisted.emplace(node.sources[1], loop).second)
      ++graph.blocks[graph.loops[loop].first - 1].reciprocals;
    if (is_hoisted || (!is_first && known->second == node.block)) {
      node.recipe = is_signed(node.type) ? "iwemiEpIiIIpee" : "wemiEpipe";
    }
    known->second = node.block;
  }
}

// mma reads neighbouring registers, so a value that is in two different fragments is copied.
void gather_fragments(Graph& graph) {
  constexpr std::string_view kCopiesThenProduct = "EEEEEEEEt";
  std::set<std::vector<u32>> fragments;
  std::vector<bool> is_placed(graph.registers.size());
  for (Node& node : graph.nodes) {
    if (node.is_removed || node.name != "mma") continue;
    std::size_t copies = 0;
    for (const int place : {1, 2}) {
      std::vector<u32> fragment;
      for (const ast::Operand& item : node.syntax->operands[place].items) {
        if (item.kind == Kind::kRegister) fragment.push_back(item.index);
      }
      if (fragment.size() < 2 || !fragments.insert(fragment).second) continue;
      for (const u32 reg : fragment) {
        copies += is_placed[reg];
        is_placed[reg] = true;
      }
    }
    const std::size_t length = std::min(copies + 1, kCopiesThenProduct.size());
    node.recipe = kCopiesThenProduct.substr(kCopiesThenProduct.size() - length);
  }
}

}  // namespace

void simplify(Graph& graph) {
  count_wide_constants(graph);
  remove_redundancy(graph);
  Fuser(graph).run();
  coalesce(graph);
  share_reciprocals(graph);
  gather_fragments(graph);
}

}  // namespace warpsmith::sim::ptx::timing
