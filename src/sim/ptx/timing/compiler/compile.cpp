#include "sim/ptx/timing/compiler/compile.hpp"

#include <algorithm>

#include "sim/ptx/timing/compiler/scoreboards.hpp"

namespace warpsmith::sim::ptx::timing {
namespace {

constexpr int kMostRegisters = 255;
constexpr int kRegisterGranule = 8;
// The stack pointer, two that the hardware keeps, and what aligning pairs wastes.
constexpr int kSpareRegisters = 6;
// With fewer left over for moving loads up, ptxas takes the next step in occupancy.
constexpr int kHeadroom = 3;

// The most that the kernel's directives allow.
int register_limit(const ast::Function& function, const Hardware& hardware) {
  int limit = kMostRegisters;
  if (function.max_registers != 0) limit = std::min<u32>(limit, function.max_registers);
  if (const auto block = function.required_block ? function.required_block : function.max_block) {
    const u64 warps =
        align_up(block->count(), kLanes) / kLanes * std::max<u32>(function.min_blocks_per_sm, 1);
    const u64 threads = std::max<u64>(align_up(warps, hardware.schedulers), 1) * kLanes;
    const u64 share = hardware.registers_per_sm / threads / kRegisterGranule * kRegisterGranule;
    limit = static_cast<int>(std::clamp<u64>(share, 2 * kRegisterGranule, limit));
  }
  return limit;
}

// Unless told how many blocks must fit, ptxas takes what costs no further occupancy.
int register_budget(const ast::Function& function, int needed, int limit) {
  if (function.min_blocks_per_sm != 0 || function.max_registers != 0) return limit;
  for (const int level : {32, 40, 48, 56, 64, 72, 80, 96, 128, 168}) {
    if (needed <= level) return std::min(level, limit);
  }
  return limit;
}

void place_traces(const Graph& graph, const std::vector<Span>& spans, Listing& listing) {
  listing.places.resize(graph.function->statements.size());
  for (u32 s = 0; s < spans.size(); ++s) {
    const FlowBlock& first = graph.blocks[spans[s].first];
    Stretch& stretch = listing.stretches.emplace_back(Stretch{first.first_instruction, first.loop});
    std::fill(listing.stretch_of.begin() + first.first_instruction,
              s + 1 < spans.size()
                  ? listing.stretch_of.begin() + graph.blocks[spans[s + 1].first].first_instruction
                  : listing.stretch_of.end(),
              s);
    for (u32 n = first.begin; n < graph.blocks[spans[s].last].end; ++n) {
      const Node& node = graph.nodes[n];
      if (node.is_removed || !is_traced(node.action)) continue;
      listing.places[node.statement] = {s, stretch.words, node.action, node.traits,
                                        static_cast<u8>(node.is_merged ? node.bytes : 0)};
      stretch.has_swap |= node.traits.swaps && !is_shared(node.space);
      listing.has_swaps |= stretch.has_swap;
      stretch.words += trace_words(node.action, node.traits);
    }
  }
}

void mark_long_loops(const Graph& graph, const std::vector<Span>& spans, Listing& listing) {
  constexpr u32 kCachedInstructions = 32 * 1024 / 16;
  for (const Span loop : graph.loops) {
    const auto first = std::ranges::lower_bound(spans, loop.first, {}, &Span::last) - spans.begin();
    const auto end = std::ranges::upper_bound(spans, loop.last, {}, &Span::first) - spans.begin();
    const Stretch& last = listing.stretches[end - 1];
    if (last.address + last.ops.size() - listing.stretches[first].address <= kCachedInstructions)
      continue;
    for (auto s = first; s < end; ++s) {
      Stretch& stretch = listing.stretches[s];
      stretch.outgrows_cache |=
          stretch.loop != kNone && graph.loops[stretch.loop].first == loop.first;
    }
  }
}

}  // namespace

Listing compile(const Code& code, const Hardware& hardware) {
  Graph graph = build_graph(code);
  const std::vector<u8> alignments = find_alignments(graph);
  simplify(graph);
  merge_accesses(graph, alignments);
  find_uniform_values(graph, hardware.has_uniform_datapath);
  Listing listing{.stretch_of = std::vector<u32>(code.instructions.size()),
                  .draws_work = find_waits(graph)};
  const std::vector<Span> spans = form_stretches(graph);
  const std::vector<Liveness> lives = find_liveness(graph, spans);
  place_traces(graph, spans, listing);

  const auto dependences_of = [&](u32 s, u32 trips) {
    return find_dependences(graph, spans[s], lives[s], trips, listing.stretches[s].words,
                            listing.places, hardware);
  };
  std::vector<Dependences> rolled;
  rolled.reserve(spans.size());
  int needed = 0;
  for (u32 s = 0; s < spans.size(); ++s) {
    needed = std::max(needed, count_peak_words(rolled.emplace_back(dependences_of(s, 1))));
  }
  const int limit = register_limit(*code.syntax, hardware);
  const int budget = register_budget(*code.syntax, needed + kSpareRegisters + kHeadroom, limit);
  const int most_words = std::max(needed, budget - kSpareRegisters);

  Scoreboarding scoreboarding(lives);
  int peak = 0;
  u32 address = 0;
  const auto emit = [&](u32 s, const Dependences& dependences, std::vector<Op>& ops) {
    const Schedule made = schedule(dependences, most_words);
    peak = std::max(peak, made.peak_words);
    scoreboarding.emit(s, dependences, made, ops);
  };
  for (u32 s = 0; s < spans.size(); ++s) {
    Stretch& stretch = listing.stretches[s];
    emit(s, rolled[s], stretch.ops);
    stretch.trips = choose_unrolling(graph, spans[s]);
    if (stretch.trips > 1) emit(s, dependences_of(s, stretch.trips), stretch.unrolled);
    stretch.address = address;
    // An unrolled loop is followed by shorter ones for the trips that are left.
    address += stretch.ops.size() + stretch.unrolled.size() * 3 / 2;
  }
  scoreboarding.link();
  mark_long_loops(graph, spans, listing);
  listing.registers = std::min(budget, peak + kSpareRegisters);
  return listing;
}

}  // namespace warpsmith::sim::ptx::timing
