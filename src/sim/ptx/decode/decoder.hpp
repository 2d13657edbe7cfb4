// Turns a parsed function into Code. Each opcode has a function, in exec/instructions, that takes
// its modifiers and operands from the Decoder and emits instructions through it.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "sim/ptx/decode/draft.hpp"

namespace warpsmith::sim::ptx {

class Decoder;
class Program;

constexpr u32 kMaxLocalBytes = 512 * 1024;

constexpr Width width_of(Type type) {
  if (type == Type::kPred) return Width::kPredicate;
  const bool wide = type == Type::kB64 || type == Type::kU64 || type == Type::kS64 ||
                    type == Type::kF64 || type == Type::kB128;
  return wide ? Width::kDouble : Width::kWord;
}

// Some opcodes, such as add, have a function for each family of their last type.
enum class Family { kAny, kInteger, kFloat, kHalf };
struct Opcode {
  std::string_view name;
  void (*decode)(Decoder&);
  Family family = Family::kAny;
};
// Every opcode that the simulator knows (exec/instructions/opcodes.cpp).
const Opcode* find_opcode(std::string_view name, Family family);

// A word for shared memory, else a double word.
struct Address {
  Operand base;
  s64 offset = 0;
};

class Decoder {
 public:
  Decoder(Program& program, Code& code);
  void run();

  // Modifiers. One that nobody takes makes the statement an error.
  std::string_view opcode() const { return opcode_; }
  std::string_view full_opcode() const { return statement_->opcode; }
  bool take(std::string_view modifier);
  // The place in `choices` of the one taken, or -1.
  int take_one_of(std::initializer_list<std::string_view> choices);
  // The first that starts with `prefix`, or nothing.
  std::string_view take_starting(std::string_view prefix);
  Type take_type();
  Type take_type_of(std::initializer_list<Type> allowed);
  Space take_space();
  // Fills in the order and scope from modifiers such as .acquire.gpu.
  void take_ordering(Order& order, Scope& scope);

  // Operands, by their place in the statement or as syntax.
  int operand_count() const { return static_cast<int>(statement_->operands.size()); }
  const ast::Operand& operand(int place) const;
  // The `count` elements of a vector; a scalar counts as one.
  std::span<const ast::Operand> elements(int place, std::size_t count) const;
  s64 immediate(int place) const;
  Operand source(const ast::Operand& operand, Type type);
  Operand source(int place, Type type) { return source(operand(place), type); }
  // Extends 8- and 16-bit integers to a whole word.
  Operand extended_source(int place, Type type);
  Operand destination(const ast::Operand& operand, Type type);
  Operand destination(int place, Type type) { return destination(operand(place), type); }
  // A 32-bit register that wgmma uses after its statement has ended.
  Operand background_register(const ast::Operand& operand) const;
  // For "d|p": the two destinations. A missing second is discarded.
  std::pair<Operand, Operand> destinations(int place, Type first);
  Address address(const ast::Operand& operand, Space space);
  Address address(int place, Space space) { return address(operand(place), space); }
  // With its offset added.
  Operand address_value(int place, Space space);
  // The variable that an operand or address names, or null.
  const ast::Variable* variable_of(const ast::Operand& operand) const;
  Type register_type(const ast::Operand& operand) const;

  Operand constant(u64 bits, Width width);
  // As written by its first instruction; pass it through read() to later ones.
  Operand temporary(Width width);
  Operand sum(Operand base, s64 offset, Width width);
  Operand resized(Operand value, Width from, Width to, bool is_signed = false);

  // The result stays valid, for the caller to fill in.
  Instruction& emit(Handler run, std::initializer_list<Operand> operands, Flow flow = Flow::kPlain);
  // For a handler that writes every lane of its first operand and does nothing else.
  Instruction& emit_pure(Handler run, std::initializer_list<Operand> operands);
  // Pure, into a new temporary, which it returns.
  Operand compute(Handler run, Width width, std::initializer_list<Operand> sources, u32 mode = 0);
  void emit_copy(Operand to, Operand from);
  // Gives the last instruction a list of further operands.
  void attach(std::vector<Operand> list);
  void emit_branch(const ast::Operand& label);
  // The index of a table of Code::jump_tables.
  u32 jump_table(const ast::Operand& targets);

  // Calls.
  Program& program() const { return program_; }
  Code& code() const { return code_; }
  // Where a parameter or result lies in this frame; a register or constant gets a new place.
  Slot argument_slot(const ast::Operand& argument);
  Slot result_slot(const ast::Operand& result);
  bool is_kernel_parameter(const ast::Variable& variable) const;
  // Stores the results that are declared as registers.
  void emit_results();

  [[noreturn]] void refuse(std::string_view reason) const;

 private:
  void lay_out_frame();
  Slot reserve_local(u64 bytes, u32 alignment);
  void move_between(const ast::Operand& value, Type type, Slot slot, bool to_memory);
  void move_register_parameters(u32 first, u32 count, bool to_memory);
  void pin_wgmma_registers();
  void guard_wgmma_registers(const ast::Operand& operand, bool is_written);
  void decode(u32 index);
  void begin_statement(u32 index);
  void resolve_branches(const std::vector<u32>& starts);
  Address symbol_address(const ast::Operand& symbol, Space space, Width width);
  Width width_of_operand(Operand operand) const;

  Program& program_;
  Code& code_;
  const ast::Function& function_;
  Draft draft_;
  std::vector<Slot> variable_slots_;
  std::map<std::pair<u64, Width>, Operand> constants_;
  std::vector<std::pair<u32, u32>> branches_;  // An instruction, and the statement that it goes to.

  const ast::Statement* statement_ = nullptr;
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  Instruction blank_;  // What every instruction of this statement starts as.
  std::vector<std::function<void()>> afterwards_;
};

}  // namespace warpsmith::sim::ptx
