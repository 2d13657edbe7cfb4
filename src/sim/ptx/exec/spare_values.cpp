#include "sim/ptx/exec/spare_values.hpp"

#include <algorithm>
#include <utility>

namespace warpsmith::sim::ptx {
namespace {

using Kind = ast::Operand::Kind;

bool passes_on(std::string_view opcode) {
  constexpr std::string_view kPrefixes[] = {"mov.", "cvt.", "setp."};
  return opcode.ends_with(".pred") ||
         std::ranges::any_of(kPrefixes, [&](auto prefix) { return opcode.starts_with(prefix); });
}

}  // namespace

void SpareValues::Spare::add(Spare other, u32 among) {
  if ((other.lanes & among) != 0) *this = {lanes | (other.lanes & among), other.origin};
}

SpareValues::Registers& SpareValues::registers_of(const Warp& warp) {
  Registers& registers = frames_[{warp.frame->code, warp.frame->depth}];
  registers.resize(warp.frame->code->syntax->registers.size());
  return registers;
}

SpareValues::Spare SpareValues::read(const Registers& registers, const ast::Operand& operand) {
  Spare spare = operand.kind == Kind::kRegister ? registers[operand.index] : Spare{};
  for (const ast::Operand& item : operand.items) spare.add(read(registers, item), kAllLanes);
  return spare;
}

void SpareValues::write(Registers& registers, const ast::Operand& operand, u32 lanes, Spare spare) {
  for (const ast::Operand& item : operand.items) write(registers, item, lanes, spare);
  if (operand.kind != Kind::kRegister) return;
  registers[operand.index].lanes &= ~lanes;
  registers[operand.index].add(spare, lanes);
}

void SpareValues::use(const Warp& warp, u32 statement, Spare spare, u32 lanes) {
  lanes &= spare.lanes;
  if (lanes == 0) return;
  const StatementId origin{warp.code, spare.origin};
  const auto describe = [&] {
    Report report{.defect = Defect::kUninitialized,
                  .message =
                      "a value is used that was read from just past the shared memory that "
                      "was written, at a place which nothing has written",
                  .sites = {site_of(warp, origin, first_lane(lanes)),
                            site_of(warp, {warp.code, statement}, first_lane(lanes))}};
    report.sites[0].action = "read";
    report.sites[1].action = "use";
    return report;
  };
  warp.grid().report(Defect::kUninitialized, origin, describe, {}, std::popcount(lanes));
}

void SpareValues::before(const Warp& warp, const Instruction& instruction, u32 lanes,
                         bool selects) {
  if (frames_.empty()) return;
  const u32 number = instruction.statement;
  const ast::Statement& statement = warp.frame->code->syntax->statements[number];
  const std::vector<ast::Operand>& operands = statement.operands;
  const std::string_view opcode = statement.opcode;
  Registers& registers = registers_of(warp);
  if (statement.guard) use(warp, number, read(registers, *statement.guard), lanes);
  if (operands.empty() || (opcode.starts_with("selp") && !selects)) return;
  const bool has_result = operands[0].kind != Kind::kAddress && !opcode.starts_with("brx");
  const bool is_and = opcode == "and.pred";
  Spare result;
  if (selects) {
    const u32 first = warp.predicate(instruction.op[3]);
    use(warp, number, read(registers, operands[3]), warp.active);
    result.add(read(registers, operands[1]), first);
    result.add(read(registers, operands[2]), ~first);
  } else if ((is_and || opcode == "or.pred") && !operands[1].negated && !operands[2].negated &&
             !statement.guard) {
    // A false decides an `and` alone, and a true an `or`.
    for (const int side : {1, 2}) {
      const u32 other = warp.predicate(instruction.op[3 - side]);
      const u32 decided = (is_and ? ~other : other) & ~read(registers, operands[3 - side]).lanes;
      result.add(read(registers, operands[side]), ~decided);
    }
  } else {
    for (std::size_t i = has_result ? 1 : 0; i < operands.size(); ++i) {
      result.add(read(registers, operands[i]), kAllLanes);
    }
    if (!passes_on(opcode)) use(warp, number, std::exchange(result, {}), warp.active);
  }
  if (has_result) write(registers, operands[0], warp.active, result);
}

void SpareValues::note_load(const Warp& warp, u32 statement, int lane) {
  const ast::Statement& load = warp.frame->code->syntax->statements[statement];
  const Spare spare{1U << lane, statement};
  if (!load.opcode.starts_with("ld.")) return use(warp, statement, spare, spare.lanes);
  write(registers_of(warp), load.operands[0], spare.lanes, spare);
}

}  // namespace warpsmith::sim::ptx
