// A stretch as machine instructions, with what each must follow.
#pragma once

#include <utility>
#include <vector>

#include "sim/ptx/timing/compiler/graph.hpp"
#include "sim/ptx/timing/compiler/liveness.hpp"

namespace warpsmith::sim::ptx::timing {

// What a register holds between two writes.
struct Value {
  u32 producer = kNone;  // kNone: it comes from another stretch, in `reg`.
  u32 reg = kNone;
  u32 uses = 0;
  u8 words = 0;
  bool is_live_out = false;
};

struct Dependence {
  u32 on = 0;
  float latency = 0;  // 0 where only the order matters.
};

struct Step {
  Op op;
  std::vector<u32> reads;  // Values.
  std::vector<u32> writes;
  std::vector<Dependence> after;
  bool is_boundary = false;
};

struct Dependences {
  std::vector<Step> steps;  // In the order of the PTX.
  std::vector<Value> values;
  std::vector<std::pair<u32, u32>> exports;  // A live register, and a value that is in it.
  int words_at_entry = 0;
};

// `words` and `places` say where each trip's instructions find their part of the trace.
Dependences find_dependences(const Graph& graph, Span span, const Liveness& lives, u32 trips,
                             u32 words, const std::vector<TracePlace>& places,
                             const Hardware& hardware);

}  // namespace warpsmith::sim::ptx::timing
