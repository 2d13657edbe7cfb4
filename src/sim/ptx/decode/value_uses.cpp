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

void add_derived(const ast::Function& function, Registers& registers) {
  for (bool grew = true; grew;) {
    grew = false;
    for (const ast::Statement& user : function.statements) {
      if (writes_first_operand(user) && computes_from(user, registers))
        grew |= add_all(user.operands[0], registers);
    }
  }
}

Registers derived_from(const ast::Function& function, u32 statement) {
  const ast::Statement& origin = function.statements[statement];
  Registers derived(function.registers.size());
  if (writes_first_operand(origin)) add_all(origin.operands[0], derived);
  add_derived(function, derived);
  return derived;
}

bool exchanges(std::string_view opcode) {
  return opcode.starts_with("shfl") || opcode.starts_with("vote") || opcode.starts_with("redux") ||
         opcode.starts_with("match");
}

bool is_same(const ast::Operand& a, const ast::Operand& b) {
  return a.kind == b.kind && a.index == b.index && a.value == b.value && a.name == b.name &&
         std::ranges::equal(a.items, b.items, is_same);
}

// The statements that may run after `statement`, up to those at which `stops`. A jump through a
// table is not followed.
std::vector<bool> reached_after(const ast::Function& function, u32 statement,
                                bool (*stops)(std::string_view opcode)) {
  std::vector<bool> is_reached(function.statements.size());
  for (std::vector<u32> next{statement + 1}; !next.empty();) {
    const u32 index = next.back();
    next.pop_back();
    if (index >= is_reached.size() || is_reached[index]) continue;
    is_reached[index] = true;
    const ast::Statement& step = function.statements[index];
    const std::string_view opcode = step.opcode;
    const bool branches = opcode.starts_with("bra");
    if (branches) next.push_back(function.labels[step.operands[0].index]);
    const bool ends =
        branches || opcode.starts_with("ret") || opcode.starts_with("exit") || stops(opcode);
    if (!ends || step.guard) next.push_back(index + 1);
  }
  return is_reached;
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
  const auto arrives = [](std::string_view opcode) {
    return opcode.starts_with("barrier.cluster.arrive");
  };
  const std::vector<bool> is_reached = reached_after(function, statement, arrives);
  for (std::size_t i = 0; i < is_reached.size(); ++i) {
    const std::string_view opcode = function.statements[i].opcode;
    uses.may_stall_control |= is_reached[i] && (opcode.starts_with("brx") ||
                                                (uses.by_statement[i] && stalls_control(opcode)));
  }
  return uses;
}

bool Code::depends_across_lanes(u32 store, u32 load) const {
  const ast::Function& function = *syntax;
  const Registers loaded = derived_from(function, load);
  Registers exchanged(loaded.size());
  for (const ast::Statement& user : function.statements) {
    if (exchanges(user.opcode) && computes_from(user, loaded)) add_all(user.operands[0], exchanged);
  }
  add_derived(function, exchanged);
  return computes_from(function.statements[store], exchanged);
}

std::optional<u32> Code::load_updated_by(u32 store) const {
  const ast::Function& function = *syntax;
  const ast::Statement& update = function.statements[store];
  if (!update.opcode.starts_with("st.")) return std::nullopt;
  for (u32 i = store; i-- > 0;) {
    const ast::Statement& load = function.statements[i];
    if (!load.opcode.starts_with("ld.") || !is_same(load.operands[1], update.operands[0])) continue;
    if (computes_from(update, derived_from(function, i))) return i;
    break;
  }
  return std::nullopt;
}

bool Code::may_reach(u32 from, u32 to) const {
  return reached_after(*syntax, from, [](std::string_view) { return false; })[to];
}

}  // namespace warpsmith::sim::ptx
