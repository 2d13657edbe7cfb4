#include "sim/ptx/timing/compiler/dependences.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "sim/ptx/timing/compiler/recipes.hpp"

namespace warpsmith::sim::ptx::timing {
namespace {

// A guard is read at an earlier stage than operands are.
constexpr float kGuardLatency = 13;
constexpr u32 kLongestTightLoop = 256;  // Statements.

// Keeps the accesses of one kind of memory in order, where they might meet.
class MemoryOrder {
 public:
  struct Access {
    u32 step = 0;
    u32 base = kNone;  // A value; kNone if the address is not known.
    s64 offset = 0;
    u32 bytes = 0;
  };

  void load(const Access& access, Step& step) {
    constexpr int kMostPassed = 16;
    auto store = stores_.rbegin();
    for (int i = 0; i < kMostPassed && store != stores_.rend() && are_apart(*store, access); ++i) {
      ++store;
    }
    if (store != stores_.rend()) step.after.push_back({store->step});
    loads_.push_back(access.step);
  }

  void store(const Access& access, Step& step) {
    if (!stores_.empty()) step.after.push_back({stores_.back().step});
    for (const u32 load : std::exchange(loads_, {})) step.after.push_back({load});
    stores_.push_back(access);
  }

 private:
  static bool are_apart(const Access& a, const Access& b) {
    return a.base != kNone && a.base == b.base &&
           (a.offset + a.bytes <= b.offset || b.offset + b.bytes <= a.offset);
  }

  std::vector<Access> stores_;
  std::vector<u32> loads_;  // Since the last store.
};

bool loads_parameter(const Graph& graph, const Node& node) {
  return node.name == "ld" && node.is_uniform && node.sources.empty() && node.base == kNone &&
         !node.recipe.empty() && graph.registers[node.results[0]].writers.size() == 1;
}

class Builder {
 public:
  Builder(const Graph& graph, const Liveness& lives, const Hardware& hardware)
      : graph_(graph), lives_(lives), hardware_(hardware) {}

  // ptxas loads a parameter where it is needed, again and again unless that is in a tight loop.
  void reload_parameters(const Node& user) {
    Node::for_each_use(user, [&](u32 reg) {
      const std::vector<u32>& writers = graph_.registers[reg].writers;
      if (writers.size() != 1 || held_.contains(reg)) return;
      const Node& load = graph_.nodes[writers[0]];
      if (!loads_parameter(graph_, load)) return;
      add(load, 0, 0);
      built_.steps.back().op.latency = static_cast<float>(hardware_.constant_latency / 2);
    });
  }

  void add(const Node& node, u32 word, u32 trip) {
    std::vector<u32> reads;
    for (const u32 reg : node.sources) append(reads, values_in(reg));
    if (node.recipe.empty()) {
      constexpr std::size_t kMostParts = 4;
      reads.resize(std::min(reads.size(), kMostParts));
      for (const u32 reg : node.results) held_[reg] = reads;
      return;
    }
    if (node.base != kNone) append(reads, values_in(node.base));
    if (node.guard != kNone) {
      for (const u32 reg : node.results) {
        if (graph_.registers[reg].writers[0] != graph_.number_of(node))
          append(reads, values_in(reg));
      }
    }
    const u32 constants = load_wide_constants(node);
    u32 last = kNone;
    for (const char letter : node.recipe) {
      const auto index = static_cast<u32>(built_.steps.size());
      Step& step = built_.steps.emplace_back(Step{make_op(choose(letter, node), node, hardware_)});
      step.is_boundary = node.is_boundary || letter == 'b';
      if (last == kNone) {
        for (const u32 value : reads) read(step, value, 0);
        if (constants != kNone) step.after.push_back({constants, latency(constants, step)});
        if (node.guard != kNone) {
          for (const u32 value : values_in(node.guard)) read(step, value, kGuardLatency);
        }
      } else {
        // Within a recipe, an instruction has two operands or so.
        step.op.operand_words = step.op.pipe == Pipe::kFp64 ? 4 : 2;
        const float latency = this->latency(last, step);
        const bool is_after_branch = built_.steps[last].op.is_branch;
        step.after.push_back(
            {last, letter == 'b' || letter == 'p' || letter == 'q'
                       ? std::max(latency, kGuardLatency)
                   : is_after_branch ? static_cast<float>(hardware_.branch_latency) + kRejoinCycles
                                     : latency});
      }
      if (is_traced(step.op.action)) step.op.word = word;
      if (letter == 'a' || (node.is_ordered && node.action == Action::kCompute)) {
        order_in_memory(node, index, trip);
      }
      if (!is_off_path(letter)) last = index;
    }
    for (const u32 reg : node.results) {
      built_.steps[last].writes.push_back(built_.values.size());
      held_[reg] = {static_cast<u32>(built_.values.size())};
      built_.values.push_back({.producer = last, .words = graph_.registers[reg].words});
    }
  }

  void count_fixed_load(const Node& node) {
    for (const char letter : node.recipe) {
      const char kind = node.is_uniform ? 'u' : kind_of(letter);
      integer_excess_ += kind == 'i' ? 1 : kind == 'm' ? -1 : kind == 'w' ? -2 : 0;
    }
  }

  Dependences finish() {
    for (const u32 reg : lives_.live_out) {
      const auto held = held_.find(reg);
      if (held == held_.end()) {
        built_.words_at_entry += graph_.registers[reg].words;
        continue;
      }
      for (const u32 value : held->second) {
        built_.values[value].is_live_out = true;
        built_.exports.emplace_back(reg, value);
      }
    }
    for (const Value& value : built_.values) {
      if (value.producer == kNone && (value.uses > 0 || value.is_live_out)) {
        built_.words_at_entry += value.words;
      }
    }
    return std::move(built_);
  }

 private:
  static void append(std::vector<u32>& to, const std::vector<u32>& values) {
    for (const u32 value : values) {
      if (std::ranges::find(to, value) == to.end()) to.push_back(value);
    }
  }

  // An instruction has room for only the upper half of a double. Returns the last step, if any.
  u32 load_wide_constants(const Node& node) {
    u32 last = kNone;
    for (u32 word = 0; word < 2 * node.wide_constants; ++word) {
      last = built_.steps.size();
      built_.steps.push_back({make_op(
          word < 2 && hardware_.has_uniform_datapath ? 'u' : choose('e', node), node, hardware_)});
    }
    return last;
  }

  const std::vector<u32>& values_in(u32 reg) {
    const auto [held, is_new] = held_.try_emplace(reg);
    if (is_new && std::ranges::binary_search(lives_.live_in, reg)) {
      held->second = {static_cast<u32>(built_.values.size())};
      built_.values.push_back({.reg = reg, .words = graph_.registers[reg].words});
    }
    return held->second;
  }

  void read(Step& step, u32 index, float least_latency) {
    Value& value = built_.values[index];
    ++value.uses;
    step.reads.push_back(index);
    if (value.producer == kNone) return;
    step.after.push_back({value.producer, std::max(least_latency, latency(value.producer, step))});
  }

  // A result takes a cycle more to reach another pipeline; FFMA and IMAD share one.
  float latency(u32 producer, const Step& consumer) const {
    const Op& op = built_.steps[producer].op;
    const auto family = [](Pipe pipe) { return pipe == Pipe::kMultiply ? Pipe::kFp32 : pipe; };
    const bool is_short = family(op.pipe) == Pipe::kFp32 || op.pipe == Pipe::kInteger;
    return op.latency + (is_short && family(op.pipe) != family(consumer.op.pipe) ? 1.0F : 0.0F);
  }

  char choose(char letter, const Node& node) {
    const char kind = kind_of(letter);
    if (node.is_uniform && kind != 'r') return 'u';
    if (kind == 'q') return 'f';
    if (kind != 'e' && kind != 'p') return kind;
    // ptxas moves and adds with IMAD when the integer pipeline has more to do.
    const bool multiplies = integer_excess_ > 0;
    integer_excess_ += multiplies ? -1 : 1;
    return multiplies ? 'm' : 'i';
  }

  void order_in_memory(const Node& node, u32 index, u32 trip) {
    MemoryOrder::Access access{index, kNone, node.offset, node.bytes};
    if (node.base != kNone && node.bytes != 0 && !node.is_ordered) {
      const std::vector<u32>& base = values_in(node.base);
      if (base.size() == 1) access.base = base[0];
      // A pointer's step is left out of all trips but the last, which touch different places.
      if (graph_.registers[node.base].writers.size() > 1) access.offset += s64{trip} << 32;
    }
    const bool is_anywhere =
        node.is_ordered || node.space == Space::kGeneric || node.action == Action::kAsyncCopy;
    Step& step = built_.steps[index];
    const auto order = [&](MemoryOrder& memory, bool is_in_it) {
      if (!is_in_it && !is_anywhere) return;
      const bool only_reads = node.action == Action::kLoad && !node.is_ordered;
      only_reads ? memory.load(access, step) : memory.store(access, step);
    };
    if (node.is_read_only) return read_only_.load(access, step);
    if (node.is_ordered) read_only_.store(access, step);
    order(shared_, is_shared(node.space));
    order(global_, node.space == Space::kGlobal);
    order(local_, node.space == Space::kLocal);
  }

  const Graph& graph_;
  const Liveness& lives_;
  const Hardware& hardware_;
  Dependences built_;
  std::unordered_map<u32, std::vector<u32>> held_;  // A wide register may hold several values.
  MemoryOrder shared_, global_, local_, read_only_;
  int integer_excess_ = 0;
};

// Whether it only counts, tests or repeats a loop.
bool runs_loop(const Graph& graph, const Node& node) {
  if (node.name == "bra") return true;
  if (node.results.size() != 1 || node.guard != kNone) return false;
  if (node.name == "add") return node.sources == node.results && node.has_immediate();
  const std::vector<u32>& readers = graph.registers[node.results[0]].readers;
  return node.name == "setp" && readers.size() == 1 && graph.nodes[readers[0]].name == "bra";
}

}  // namespace

Dependences find_dependences(const Graph& graph, Span span, const Liveness& lives, u32 trips,
                             u32 words, const std::vector<TracePlace>& places,
                             const Hardware& hardware) {
  const auto for_each_node = [&](const auto& visit) {
    for (u32 trip = 0; trip < trips; ++trip) {
      for (u32 n = graph.blocks[span.first].begin; n < graph.blocks[span.last].end; ++n) {
        const Node& node = graph.nodes[n];
        if (!node.is_removed && (trip + 1 == trips || !runs_loop(graph, node))) visit(node, trip);
      }
    }
  };
  const u32 loop = graph.blocks[span.first].loop;
  const bool is_tight_loop = loop != kNone && graph.blocks[graph.loops[loop].last].end -
                                                      graph.blocks[graph.loops[loop].first].begin <=
                                                  kLongestTightLoop;
  Builder builder(graph, lives, hardware);
  for_each_node([&](const Node& node, u32) { builder.count_fixed_load(node); });
  // Work that no statement stands for.
  const auto add_unnamed = [&](std::string_view recipe, u32 block) {
    const Node& next =
        graph.nodes[std::min<std::size_t>(graph.blocks[block].begin, graph.nodes.size() - 1)];
    builder.add({.statement = next.statement, .recipe = recipe}, 0, 0);
  };
  // A kernel loads its stack pointer and the descriptor of global memory.
  if (span.first == 0 && graph.function->is_kernel) add_unnamed("NN", 0);
  for (u32 block = span.first; block <= span.last; ++block) {
    for (u32 i = 0; i < graph.blocks[block].reciprocals; ++i) add_unnamed("icseceEmw", block);
  }
  for_each_node([&](const Node& node, u32 trip) {
    if (loads_parameter(graph, node)) return;
    if (!is_tight_loop) builder.reload_parameters(node);
    builder.add(node, trip * words + places[node.statement].word, trip);
  });
  return builder.finish();
}

}  // namespace warpsmith::sim::ptx::timing
