#pragma once

#include <vector>

#include "sim/ptx/timing/compiler/graph.hpp"

namespace warpsmith::sim::ptx::timing {

struct Liveness {
  std::vector<u32> successors;  // Stretches.
  std::vector<u32> live_in;     // Registers, in order.
  std::vector<u32> live_out;
};

// For each stretch.
std::vector<Liveness> find_liveness(const Graph& graph, const std::vector<Span>& stretches);

}  // namespace warpsmith::sim::ptx::timing
