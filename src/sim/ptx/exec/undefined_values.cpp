#include "sim/ptx/exec/undefined_values.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "sim/ptx/exec/instructions/lanewise.hpp"

namespace warpsmith::sim::ptx {
namespace {

using Kind = ast::Operand::Kind;

std::string_view name_of(const ast::Statement& statement) {
  return statement.opcode.substr(0, statement.opcode.find('.'));
}

bool is_arithmetic(std::string_view name) {
  constexpr std::string_view kNames[] = {"add", "sub", "mul", "mad", "fma",  "div",   "rem",
                                         "min", "max", "abs", "neg", "cvt",  "sqrt",  "rcp",
                                         "ex2", "lg2", "sin", "cos", "tanh", "rsqrt", "xor"};
  return std::ranges::find(kNames, name) != std::end(kNames);
}

bool mentions(const ast::Statement& statement, std::string_view modifier) {
  return statement.opcode.find(modifier) != std::string_view::npos;
}

// A short shift left multiplies. A longer one may drop the bytes that mean nothing.
bool is_multiplication(const ast::Statement& statement) {
  return name_of(statement) == "shl" && statement.operands[2].kind == Kind::kInteger &&
         statement.operands[2].value < 8;
}

// The size of the narrowest type that it names.
u32 narrowest_bytes(const ast::Statement& statement) {
  u32 least = ~0U;
  for (const std::string_view modifier : split(statement.opcode, '.')) {
    if (const auto type = find_type(modifier)) least = std::min<u32>(least, size_of(*type));
  }
  return least;
}

}  // namespace

void UndefinedValues::Taint::add(const Taint& other, u32 among) {
  if ((other.lanes & among) == 0) return;
  sound_bytes = lanes == 0 ? other.sound_bytes : std::min(sound_bytes, other.sound_bytes);
  lanes |= other.lanes & among;
  computed |= other.computed & among;
  origin = other.origin;
}

UndefinedValues::Registers& UndefinedValues::registers_of(const Warp& warp) {
  Registers& registers = frames_[{warp.frame->code, warp.frame->depth}];
  registers.resize(warp.frame->code->syntax->registers.size());
  return registers;
}

UndefinedValues::Taint UndefinedValues::read(const Registers& registers,
                                             const ast::Operand& operand) {
  Taint taint = operand.kind == Kind::kRegister ? registers[operand.index] : Taint{};
  if (operand.kind != Kind::kVector) return taint;
  for (const ast::Operand& item : operand.items) taint.add(read(registers, item), kAllLanes);
  return taint;
}

void UndefinedValues::write(Registers& registers, const ast::Operand& operand, u32 lanes,
                            Taint taint) {
  if (operand.kind == Kind::kAddress) return;
  for (const ast::Operand& item : operand.items) write(registers, item, lanes, taint);
  if (operand.kind != Kind::kRegister) return;
  Taint& known = registers[operand.index];
  known.lanes &= ~lanes;
  known.computed &= ~lanes;
  known.add(taint, lanes);
}

void UndefinedValues::before(const Warp& warp, const Instruction& instruction, u32 lanes) {
  const Code& code = *warp.frame->code;
  const ast::Statement& statement = code.syntax->statements[instruction.statement];
  const std::vector<ast::Operand>& operands = statement.operands;
  const std::string_view name = name_of(statement);
  const bool begins = &instruction == code.instructions.data() ||
                      (&instruction)[-1].statement != instruction.statement;
  // The predicate is known only at the instruction that selects.
  const bool selects = name == "selp" && (instruction.run == select_handler(Type::kB32) ||
                                          instruction.run == select_handler(Type::kB64));
  if (!begins && !selects) return;
  spare_.before(warp, instruction, lanes, selects);
  if (operands.empty() || name == "shfl") return;
  Registers& registers = registers_of(warp);
  Taint result;
  if (selects) {
    const u32 first = warp.predicate(instruction.op[3]);
    result.add(read(registers, operands[1]), first);
    result.add(read(registers, operands[2]), ~first);
  } else if (name == "mov") {
    if (operands[1].kind == Kind::kRegister) result = read(registers, operands[1]);
  } else if (is_arithmetic(name) || is_multiplication(statement)) {
    for (std::size_t i = 1; i < operands.size(); ++i) {
      result.add(read(registers, operands[i]), kAllLanes);
    }
    if (result.sound_bytes > 0 && narrowest_bytes(statement) <= result.sound_bytes) result = {};
    result.computed = result.lanes;
  } else if (name == "st" || name == "red" || name == "atom") {
    check_store(warp, instruction.statement, read(registers, operands[name == "atom" ? 2 : 1]));
  }
  write(registers, operands[0], warp.active, result);
}

void UndefinedValues::check_store(const Warp& warp, u32 statement, Taint value) {
  if ((value.lanes & warp.active) == 0) return;
  const std::vector<ast::Statement>& statements = warp.frame->code->syntax->statements;
  const ast::Statement& store = statements[statement];
  const bool is_shuffled = name_of(statements[value.origin]) == "shfl";
  const u32 lanes = warp.active & (is_shuffled ? value.lanes : value.computed);
  if (value.sound_bytes >= narrowest_bytes(store)) return;
  // A tile in shared memory may have columns of no meaning.
  if (lanes == 0 || mentions(store, ".local") || mentions(store, ".param") ||
      (!is_shuffled && mentions(store, ".shared"))) {
    return;
  }
  const Defect defect = is_shuffled ? Defect::kUndefinedValue : Defect::kUninitialized;
  const StatementId place{warp.code, statement};
  const StatementId origin{warp.code, value.origin};
  const auto describe = [&] {
    Report report{.defect = defect,
                  .message = is_shuffled
                                 ? "a stored value comes from a shuffle whose source lane has "
                                   "exited, was never launched, or is outside the mask"
                                 : "a stored value is computed from a part of a load that "
                                   "nothing has written",
                  .sites = {site_of(warp, place, first_lane(lanes)), site_of(warp, origin, 0)}};
    report.sites[0].action = "write";
    report.sites[1].action = is_shuffled ? "shuffle" : "read";
    report.sites[1].has_thread = false;
    return report;
  };
  warp.grid().report(defect, place, describe, origin, std::popcount(lanes));
}

void UndefinedValues::note_load(Warp& warp, const Instruction& instruction, int lane, u32 bytes) {
  if (bytes == ~0U) return spare_.note_load(warp, instruction, lane);
  const u32 statement = instruction.statement;
  const ast::Statement& load = warp.frame->code->syntax->statements[statement];
  if (name_of(load) != "ld") return;
  const auto type = find_type(load.opcode.substr(load.opcode.rfind('.') + 1));
  if (!type) return;
  const u32 size = size_of(*type);
  const u32 whole = (1U << size) - 1;
  const ast::Operand& target = load.operands[0];
  for (const ast::Operand& element :
       target.kind == Kind::kVector ? std::span(target.items) : std::span(&target, 1)) {
    if ((bytes & whole) != 0) {
      write(registers_of(warp), element, 1U << lane,
            {.lanes = kAllLanes,
             .origin = statement,
             .sound_bytes = static_cast<u32>(std::countr_zero(bytes))});
    }
    bytes >>= size;
  }
}

void UndefinedValues::note_shuffle(const Warp& warp, u32 statement, const s32* sources,
                                   u32 strays) {
  const auto& operands = warp.frame->code->syntax->statements[statement].operands;
  Registers& registers = registers_of(warp);
  const Taint offered = read(registers, operands[1]);
  Taint result{.origin = offered.origin, .sound_bytes = offered.sound_bytes};
  for (const int lane : each_lane(warp.active & ~strays)) {
    result.lanes |= (offered.lanes >> sources[lane] & 1) << lane;
    result.computed |= (offered.computed >> sources[lane] & 1) << lane;
  }
  result.add({.lanes = strays, .origin = statement}, kAllLanes);
  const ast::Operand& target = operands[0].kind == Kind::kPair ? operands[0].items[0] : operands[0];
  write(registers, target, warp.active, result);
}

}  // namespace warpsmith::sim::ptx
