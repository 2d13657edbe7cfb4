#include "sim/ptx/timing/compiler/graph.hpp"

#include <algorithm>
#include <map>

namespace warpsmith::sim::ptx::timing {
namespace {

std::string_view name_of(const ast::Statement& statement) {
  return statement.opcode.substr(0, statement.opcode.find_first_of(". \t"));
}

bool is_control(const Code& code, const Instruction& instruction) {
  return instruction.flow == Flow::kControl &&
         !name_of(code.syntax->statements[instruction.statement]).starts_with("bar");
}

// The block of each instruction.
std::vector<u32> split_blocks(const Code& code, Graph& graph) {
  const std::vector<Instruction>& instructions = code.instructions;
  std::vector<bool> starts(instructions.size() + 1);
  starts[0] = true;
  for (std::size_t i = 0; i < instructions.size(); ++i) {
    const bool branches = instructions[i].flow == Flow::kBranch;
    if (branches) starts[i + instructions[i].offset] = true;
    if (branches || is_control(code, instructions[i])) starts[i + 1] = true;
  }
  for (const std::vector<u32>& table : code.jump_tables) {
    for (const u32 target : table) starts[target] = true;
  }
  std::vector<u32> block_of(instructions.size());
  for (u32 i = 0; i < instructions.size(); ++i) {
    if (starts[i]) graph.blocks.push_back({.first_instruction = i});
    block_of[i] = graph.blocks.size() - 1;
  }
  return block_of;
}

void link_blocks(const Code& code, const std::vector<u32>& block_of, Graph& graph) {
  for (u32 b = 0; b < graph.blocks.size(); ++b) {
    const auto link = [&](u32 to) {
      graph.blocks[b].successors.push_back(to);
      graph.blocks[to].predecessors.push_back(b);
    };
    const bool is_last = b + 1 == graph.blocks.size();
    const u32 at = (is_last ? block_of.size() : graph.blocks[b + 1].first_instruction) - 1;
    const Instruction& last = code.instructions[at];
    const std::string_view name = name_of(code.syntax->statements[last.statement]);
    const bool controls = is_control(code, last);
    graph.blocks[b].ends_in_control = controls;
    if (last.flow == Flow::kBranch) link(block_of[at + last.offset]);
    if (controls && name == "brx") {
      for (const u32 target : code.jump_tables[last.offset]) link(block_of[target]);
    }
    const bool leaves = last.flow == Flow::kBranch || (controls && name != "call");
    if (!is_last && (!leaves || last.guard != Operand{})) link(b + 1);
  }
}

void find_loops(Graph& graph) {
  std::map<u32, u32> tails;
  for (u32 b = 0; b < graph.blocks.size(); ++b) {
    for (const u32 to : graph.blocks[b].successors) {
      if (to <= b) tails[to] = b;
    }
  }
  std::vector<u32> open;
  for (u32 b = 0; b < graph.blocks.size(); ++b) {
    while (!open.empty() && graph.loops[open.back()].last < b) open.pop_back();
    if (const auto tail = tails.find(b); tail != tails.end()) {
      open.push_back(graph.loops.size());
      graph.loops.push_back({b, tail->second});
    }
    if (!open.empty()) graph.blocks[b].loop = open.back();
  }
}

void add_nodes(const Code& code, const std::vector<u32>& block_of, Graph& graph) {
  const ast::Function& function = *code.syntax;
  // A function's prologue counts as part of its last statement, and has no node.
  const auto closing = static_cast<u32>(function.statements.size() - 1);
  std::vector<bool> seen(function.statements.size());
  for (u32 i = 0; i < code.instructions.size(); ++i) {
    const Instruction& instruction = code.instructions[i];
    FlowBlock& block = graph.blocks[block_of[i]];
    if (block.first_instruction == i) block.begin = block.end = graph.nodes.size();
    const u32 statement = instruction.statement;
    if (seen[statement] || (statement == closing && instruction.flow != Flow::kControl)) continue;
    seen[statement] = true;
    Node& node = graph.nodes.emplace_back(Node{
        .syntax = &function.statements[statement], .statement = statement, .block = block_of[i]});
    node.name = name_of(*node.syntax);
    select_instructions(function, node);
    block.end = graph.nodes.size();
  }
}

}  // namespace

bool Node::has(std::string_view modifier) const {
  const std::string_view opcode = syntax->opcode;
  for (std::size_t at = opcode.find(modifier, 1); at != std::string_view::npos;
       at = opcode.find(modifier, at + 1)) {
    const std::size_t end = at + modifier.size();
    if (opcode[at - 1] == '.' && (end == opcode.size() || opcode[end] == '.')) return true;
  }
  return false;
}

bool Node::has_immediate() const {
  return std::ranges::any_of(syntax->operands, [](const ast::Operand& operand) {
    return operand.kind == ast::Operand::Kind::kInteger;
  });
}

void Graph::index() {
  for (Register& reg : registers) {
    reg.writers.clear();
    reg.readers.clear();
  }
  for (u32 n = 0; n < nodes.size(); ++n) {
    if (nodes[n].is_removed) continue;
    for (const u32 reg : nodes[n].results) registers[reg].writers.push_back(n);
    Node::for_each_use(nodes[n], [&](u32 reg) { registers[reg].readers.push_back(n); });
  }
}

Node* Graph::only_writer(u32 reg) {
  const std::vector<u32>& writers = registers[reg].writers;
  return writers.size() == 1 ? &nodes[writers[0]] : nullptr;
}

bool Graph::is_written_between(u32 reg, u32 after, u32 before) const {
  const std::vector<u32>& writers = registers[reg].writers;
  const auto next = std::ranges::upper_bound(writers, after);
  return next != writers.end() && *next < before;
}

Graph build_graph(const Code& code) {
  Graph graph{.function = code.syntax};
  graph.registers.reserve(code.syntax->registers.size());
  for (const Type type : code.syntax->registers) {
    graph.registers.push_back({static_cast<u8>(type == Type::kPred ? 0 : (size_of(type) + 3) / 4)});
  }
  const std::vector<u32> block_of = split_blocks(code, graph);
  link_blocks(code, block_of, graph);
  find_loops(graph);
  add_nodes(code, block_of, graph);
  graph.index();
  return graph;
}

}  // namespace warpsmith::sim::ptx::timing
