#include "sim/ptx/timing/compiler/liveness.hpp"

namespace warpsmith::sim::ptx::timing {

std::vector<Liveness> find_liveness(const Graph& graph, const std::vector<Span>& stretches) {
  std::vector<u32> stretch_of(graph.blocks.size());
  for (u32 s = 0; s < stretches.size(); ++s) {
    for (u32 b = stretches[s].first; b <= stretches[s].last; ++b) stretch_of[b] = s;
  }
  std::vector<Liveness> lives(stretches.size());
  std::vector<std::vector<u32>> predecessors(stretches.size());
  for (u32 s = 0; s < stretches.size(); ++s) {
    for (const u32 block : graph.blocks[stretches[s].first].predecessors) {
      predecessors[s].push_back(stretch_of[block]);
      lives[stretch_of[block]].successors.push_back(s);
    }
  }

  // The first node of each stretch to replace the register that is being followed.
  struct Kill {
    u32 reg = kNone;
    u32 node = 0;
  };
  std::vector<Kill> kills(stretches.size());
  std::vector<u32> pending;
  for (u32 reg = 0; reg < graph.registers.size(); ++reg) {
    const Register& known = graph.registers[reg];
    if (known.writers.empty()) continue;
    for (const u32 writer : known.writers) {
      Kill& kill = kills[stretch_of[graph.nodes[writer].block]];
      const bool replaces = graph.nodes[writer].guard == kNone || writer == known.writers[0];
      if (replaces && kill.reg != reg) kill = {reg, writer};
    }
    const auto add = [&](std::vector<u32>& list) {
      if (!list.empty() && list.back() == reg) return false;
      list.push_back(reg);
      return true;
    };
    for (const u32 reader : known.readers) {
      const u32 s = stretch_of[graph.nodes[reader].block];
      // A wgmma reads its accumulators, but the first may find nothing there.
      const bool is_fresh = reader == known.writers[0];
      const bool is_local = kills[s].reg == reg && (kills[s].node < reader || is_fresh);
      if (!is_local && add(lives[s].live_in)) pending.push_back(s);
    }
    while (!pending.empty()) {
      const u32 s = pending.back();
      pending.pop_back();
      for (const u32 before : predecessors[s]) {
        if (add(lives[before].live_out) && kills[before].reg != reg && add(lives[before].live_in)) {
          pending.push_back(before);
        }
      }
    }
  }
  return lives;
}

}  // namespace warpsmith::sim::ptx::timing
