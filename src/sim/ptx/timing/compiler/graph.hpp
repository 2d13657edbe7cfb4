// A function on its way from PTX to a Listing, and the passes that take it there, in order.
#pragma once

#include <string_view>
#include <vector>

#include "sim/ptx/timing/compiler/compile.hpp"

namespace warpsmith::sim::ptx::timing {

// One statement.
struct Node {
  const ast::Statement* syntax = nullptr;
  u32 statement = 0;
  u32 block = 0;
  std::string_view name;   // "add"
  Type type = Type::kB32;  // The last that it names.

  std::vector<u32> results;  // Registers.
  std::vector<u32> sources;
  u32 guard = kNone;
  u32 base = kNone;  // Of its address,
  s64 offset = 0;    // and what is added to that.

  // Its machine instructions, a letter each (see recipes.hpp). None for a change of name.
  std::string_view recipe;
  Action action = Action::kCompute;  // Of the recipe's 'a'.
  Traits traits;
  Space space = Space::kGeneric;
  u32 bytes = 0;  // That each lane loads or stores.
  u32 argument = 0;
  u32 wide_constants = 0;  // Doubles that take two instructions to make.
  float work = 1;          // In fp16 m16n8k16 products, or in shuffles.

  bool is_pure = false;       // It only computes its results.
  bool is_ordered = false;    // No access of memory moves across it.
  bool is_read_only = false;  // A load that no store can affect.
  bool is_boundary = false;   // Nothing moves across it.
  bool is_merged = false;     // It stands for several accesses.
  bool is_fused = false;      // It has taken in another statement.
  bool is_uniform = false;    // It runs once for the warp.
  bool is_removed = false;

  bool has(std::string_view modifier) const;
  bool has_immediate() const;

  template <class Self, class Visit>
  static void for_each_use(Self& node, const Visit& visit) {
    for (auto& source : node.sources) visit(source);
    if (node.guard != kNone) visit(node.guard);
    if (node.base != kNone) visit(node.base);
  }
};

struct FlowBlock {
  u32 first_instruction = 0;
  u32 begin = 0;  // Nodes.
  u32 end = 0;
  std::vector<u32> successors;
  std::vector<u32> predecessors;
  u32 loop = kNone;              // The innermost.
  u32 reciprocals = 0;           // Of divisors, which it finds for the loop that follows.
  bool ends_in_control = false;  // A call, a return or a jump through a table.
};

// Blocks first to last.
struct Span {
  u32 first = 0;
  u32 last = 0;
};

struct Register {
  u8 words = 1;              // Of a thread's registers: none for a predicate or a uniform value.
  std::vector<u32> writers;  // Nodes, in order.
  std::vector<u32> readers;
};

struct Graph {
  // Brings the registers' writers and readers up to date.
  void index();
  // The node that alone writes a register, or null.
  Node* only_writer(u32 reg);
  bool is_written_between(u32 reg, u32 after, u32 before) const;
  u32 loop_of(u32 node) const { return blocks[nodes[node].block].loop; }
  u32 number_of(const Node& node) const { return static_cast<u32>(&node - nodes.data()); }

  const ast::Function* function = nullptr;
  std::vector<Node> nodes;  // In the decoder's order, which keeps each loop together.
  std::vector<FlowBlock> blocks;
  std::vector<Span> loops;
  std::vector<Register> registers;
};

Graph build_graph(const Code& code);
// Fills in a node from its statement.
void select_instructions(const ast::Function& function, Node& node);
// For each register, how many of its low bits are certainly zero.
std::vector<u8> find_alignments(const Graph& graph);
// Removes copies, constants, repeated and unused work, and fuses what one instruction can do.
void simplify(Graph& graph);
void merge_accesses(Graph& graph, const std::vector<u8>& alignments);
void find_uniform_values(Graph& graph, bool has_uniform_datapath);
// Marks polls and flags. Returns Listing::draws_work.
bool find_waits(Graph& graph);
// Turns short branches into predicates, and returns the stretches.
std::vector<Span> form_stretches(Graph& graph);
// How many trips of a stretch that is a loop ptxas would put together.
u32 choose_unrolling(Graph& graph, Span stretch);

}  // namespace warpsmith::sim::ptx::timing
