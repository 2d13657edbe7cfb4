#include "sim/ptx/decode/independence.hpp"

#include <algorithm>
#include <set>

namespace warpsmith::sim::ptx {
namespace {

bool may_order_clusters(const Code& code, const Instruction& instruction) {
  const ast::Statement& statement = code.syntax->statements[instruction.statement];
  const auto is = [&](std::string_view name) { return statement.opcode.starts_with(name); };
  const auto has = [&](std::string_view part) { return statement.opcode.find(part) != part.npos; };
  if (has(".cas")) return true;  // It may take a lock.
  if (instruction.order == Order::kWeak || is_shared(instruction.space)) return false;
  if (is("fence") || is("membar")) {
    return instruction.scope == Scope::kDevice && !has(".proxy") && !has(".mbarrier_init");
  }
  if (is("atom") || is("red")) return instruction.order != Order::kRelaxed || has(".exch");
  return (is("ld") || is("st")) && instruction.space != Space::kLocal;
}

// What the simulator provides, such as printf and malloc, is shared by all, but for a failed
// assert.
bool has_unknown_callee(const Code& code) {
  const auto asserts = std::ranges::count_if(code.syntax->statements, [](const auto& statement) {
    return statement.opcode.starts_with("call") &&
           std::ranges::any_of(statement.operands,
                               [](const auto& operand) { return operand.name == "__assertfail"; });
  });
  return std::ranges::count(code.calls, nullptr, &CallSite::callee) > asserts;
}

}  // namespace

bool are_clusters_independent(const Code& entry) {
  std::set<const Code*> seen{&entry};
  for (std::vector<const Code*> pending{&entry}; !pending.empty();) {
    const Code& code = *pending.back();
    pending.pop_back();
    const auto orders = [&](const Instruction& each) { return may_order_clusters(code, each); };
    if (has_unknown_callee(code) || std::ranges::any_of(code.instructions, orders)) return false;
    for (const CallSite& call : code.calls) {
      if (call.callee != nullptr && seen.insert(call.callee).second) pending.push_back(call.callee);
    }
  }
  return true;
}

}  // namespace warpsmith::sim::ptx
