// What becomes of the value that a load or atomic reads, as far as registers carry it.
#include <algorithm>

#include "sim/ptx/exec/code.hpp"

namespace warpsmith::sim::ptx {
namespace {

using Registers = std::vector<bool>;

bool reads_any(const ast::Operand& operand, const Registers& registers) {
  return (operand.kind == ast::Operand::Kind::kRegister && registers[operand.index]) ||
         std::ranges::any_of(operand.items,
                             [&](const auto& item) { return reads_any(item, registers); });
}

// Returns whether any was new.
bool add_all(const ast::Operand& operand, Registers& registers) {
  bool added = operand.kind == ast::Operand::Kind::kRegister && !registers[operand.index];
  if (added) registers[operand.index] = true;
  for (const ast::Operand& item : operand.items) added |= add_all(item, registers);
  return added;
}

// A value that goes where it cannot be followed may be tested there.
bool tests_or_hides(std::string_view opcode) {
  if (opcode.starts_with("st.")) return opcode.find(".global") == std::string_view::npos;
  return opcode.starts_with("set") || opcode.starts_with("call") || opcode.starts_with("brx") ||
         opcode.starts_with("match");
}

bool writes_first_operand(const ast::Statement& statement) {
  return !statement.operands.empty() && statement.operands[0].kind != ast::Operand::Kind::kAddress;
}

bool computes_from(const ast::Statement& user, const Registers& registers) {
  const auto& operands = user.operands;
  return !operands.empty() && std::any_of(operands.begin() + 1, operands.end(),
                                          [&](const auto& o) { return reads_any(o, registers); });
}

Registers derived_from(const ast::Function& function, u32 statement) {
  const ast::Statement& origin = function.statements[statement];
  Registers derived(function.registers.size());
  for (bool grew = writes_first_operand(origin) && add_all(origin.operands[0], derived); grew;) {
    grew = false;
    for (const ast::Statement& user : function.statements) {
      if (writes_first_operand(user) && computes_from(user, derived))
        grew |= add_all(user.operands[0], derived);
    }
  }
  return derived;
}

// Arithmetic is not among them, since the compiler may put it off.
bool stalls_control(std::string_view opcode) {
  constexpr std::string_view kPrefixes[] = {"bra",   "brx",   "call", "st.param", "shfl", "vote",
                                            "match", "redux", "bar",  "ret",      "exit"};
  return std::ranges::any_of(kPrefixes, [&](auto prefix) { return opcode.starts_with(prefix); });
}

}  // namespace

bool Code::may_test_value(u32 statement) const {
  const ast::Function& function = *syntax;
  const Registers derived = derived_from(function, statement);
  return std::ranges::any_of(function.statements, [&](const ast::Statement& user) {
    return tests_or_hides(user.opcode) && computes_from(user, derived);
  });
}

ValueUses Code::uses_of_value(u32 statement) const {
  const ast::Function& function = *syntax;
  const Registers derived = derived_from(function, statement);
  ValueUses uses;
  for (const ast::Statement& user : function.statements) {
    const bool is_in_address = !user.operands.empty() && !writes_first_operand(user) &&
                               reads_any(user.operands[0], derived);
    uses.by_statement.push_back(computes_from(user, derived) || is_in_address ||
                                (user.guard && reads_any(*user.guard, derived)));
  }
  std::vector<bool> is_reached(function.statements.size());
  for (std::vector<u32> next{statement + 1}; !next.empty() && !uses.may_stall_control;) {
    const u32 index = next.back();
    next.pop_back();
    if (index >= is_reached.size() || is_reached[index]) continue;
    is_reached[index] = true;
    const ast::Statement& step = function.statements[index];
    const std::string_view opcode = step.opcode;
    // A jump through a table is not followed, so anything may come after it.
    uses.may_stall_control =
        opcode.starts_with("brx") || (uses.by_statement[index] && stalls_control(opcode));
    const bool branches = opcode.starts_with("bra");
    if (branches) next.push_back(function.labels[step.operands[0].index]);
    const bool ends = branches || opcode.starts_with("ret") || opcode.starts_with("exit") ||
                      opcode.starts_with("barrier.cluster.arrive");
    if (!ends || step.guard) next.push_back(index + 1);
  }
  return uses;
}

}  // namespace warpsmith::sim::ptx
