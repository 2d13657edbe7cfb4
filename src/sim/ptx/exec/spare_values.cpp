#include "sim/ptx/exec/spare_values.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "sim/core/bad_access.hpp"
#include "sim/ptx/exec/access.hpp"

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

void SpareValues::use(const Warp& warp, u32 statement, Spare spare, u32 lanes) const {
  lanes &= spare.lanes;
  if (lanes == 0) return;
  const StatementId origin{warp.code, spare.origin};
  const auto describe = [&] {
    const Cluster& cluster = warp.block.cluster;
    const auto place = places_.find({spare.origin, first_lane(lanes)});
    const bool is_known = place != places_.end();
    Report report{
        .defect = Defect::kUninitialized,
        .message = fmt::format("a value is used from {}, which nothing has written",
                               is_known ? describe_place(cluster, place->second) : "shared memory"),
        .sites = {site_of(warp, origin, first_lane(lanes)),
                  site_of(warp, {warp.code, statement}, first_lane(lanes))}};
    if (is_known) report.buffer = buffer_at(cluster, place->second);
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

void SpareValues::note_load(Warp& warp, const Instruction& load, int lane) {
  const ast::Statement& statement = warp.frame->code->syntax->statements[load.statement];
  const Spare spare{1U << lane, load.statement};
  if (!statement.opcode.starts_with("ld.")) return use(warp, load.statement, spare, spare.lanes);
  const u64 address = is_shared(load.space)
                          ? static_cast<u32>(warp.values<u32>(load.op[0])[lane] + load.offset)
                          : warp.values<u64>(load.op[0])[lane] + load.offset;
  places_[{load.statement, lane}] =
      address + find_window(warp, load, load.space, address, lane).to_host;
  write(registers_of(warp), statement.operands[0], spare.lanes, spare);
}

}  // namespace warpsmith::sim::ptx
