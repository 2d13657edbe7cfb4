// The decoder's walk over a function, its modifiers and its output. Operands are in operands.cpp.
#include "sim/ptx/decode/decoder.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "sim/ptx/decode/block_order.hpp"
#include "sim/ptx/exec/instructions/plumbing.hpp"
#include "sim/ptx/syntax/unit.hpp"

namespace warpsmith::sim::ptx {
namespace {

using Kind = ast::Operand::Kind;

Family family_of(std::span<const std::string_view> modifiers) {
  Family last = Family::kAny;
  for (const std::string_view modifier : modifiers) {
    if (const auto type = find_type(modifier == "f32x2" ? "f32" : modifier)) {
      last = is_half(*type) ? Family::kHalf : is_float(*type) ? Family::kFloat : Family::kInteger;
    }
  }
  return last;
}

bool mentions(const ast::Operand& operand, u32 index) {
  return (operand.kind == Kind::kRegister && operand.index == index) ||
         std::ranges::any_of(operand.items,
                             [&](const auto& item) { return mentions(item, index); });
}

}  // namespace

Decoder::Decoder(Program& program, Code& code)
    : program_(program), code_(code), function_(*code.syntax) {
  draft_.registers.reserve(function_.registers.size() + 1);
  draft_.registers.push_back({Width::kDouble});
  for (const Type type : function_.registers) draft_.registers.push_back({width_of(type)});
  constant(0, Width::kDouble);
}

void Decoder::run() {
  begin_statement(function_.statements.size() - 1);
  lay_out_frame();
  pin_wgmma_registers();
  if (!function_.is_kernel) {
    move_register_parameters(function_.result_count, function_.parameter_count, false);
  }
  const std::vector<BasicBlock> blocks = order_blocks(function_);
  std::vector<u32> starts(function_.statements.size(), ~0U);
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    starts[blocks[b].begin] = draft_.instructions.size();
    for (u32 i = blocks[b].begin; i < blocks[b].end; ++i) decode(i);
    const bool next_follows = b + 1 < blocks.size() && blocks[b + 1].begin == blocks[b].end;
    if (blocks[b].falls_through && !next_follows) {
      begin_statement(blocks[b].end - 1);
      branches_.emplace_back(draft_.instructions.size(), blocks[b].end);
      emit(nullptr, {}, Flow::kBranch);
    }
  }
  resolve_branches(starts);
  code_.local_bytes = align_up(code_.local_bytes, 16);
  finish_code(std::move(draft_), code_);
}

void Decoder::resolve_branches(const std::vector<u32>& starts) {
  const auto target = [&](u32 statement) {
    if (starts[statement] == ~0U) refuse("a label is used where no branch can be");
    draft_.instructions[starts[statement]].is_target = true;
    return starts[statement];
  };
  for (const auto& [from, statement] : branches_) {
    draft_.instructions[from].instruction.offset = s64{target(statement)} - from;
  }
  for (std::vector<u32>& table : code_.jump_tables) {
    for (u32& entry : table) entry = target(entry);
  }
}

void Decoder::begin_statement(u32 index) {
  statement_ = &function_.statements[index];
  blank_ = Instruction();
  blank_.statement = index;
  modifiers_ = split(statement_->opcode, '.');
  for (std::string_view& modifier : modifiers_) modifier = trim(modifier);
  opcode_ = modifiers_.front();
  modifiers_.erase(modifiers_.begin());
}

void Decoder::decode(u32 index) {
  begin_statement(index);
  const Opcode* known = find_opcode(opcode_, family_of(modifiers_));
  if (known == nullptr) refuse("the simulator does not know this instruction");
  const std::size_t first = draft_.instructions.size();
  if (const auto& guard = statement_->guard) {
    if (guard->kind != Kind::kRegister || register_type(*guard) != Type::kPred) {
      refuse("its guard is not a predicate");
    }
    Operand predicate = virtual_register(guard->index + 1);
    if (operand_count() > 0 && mentions(operand(0), guard->index)) {
      // The statement changes its own guard, which its later instructions must not see.
      const Operand copy = temporary(Width::kPredicate);
      emit_copy(copy, predicate);
      predicate = read(copy);
    }
    blank_.guard = predicate;
    blank_.guard_negated = guard->negated;
  }
  if (opcode_ != "wgmma") {
    for (int i = 0; i < operand_count(); ++i) guard_wgmma_registers(operand(i), i == 0);
  }
  known->decode(*this);
  if (!modifiers_.empty()) refuse(fmt::format("the modifier .{} is not supported", modifiers_[0]));
  while (!afterwards_.empty()) {
    for (const auto& step : std::exchange(afterwards_, {})) step();
  }
  if (draft_.instructions.size() == first) emit(do_nothing, {});
  draft_.instructions[first].begins_statement = true;
}

void Decoder::pin_wgmma_registers() {
  for (const ast::Statement& statement : function_.statements) {
    if (!statement.opcode.starts_with("wgmma")) continue;
    for (const ast::Operand& fragment : statement.operands) {
      for (const ast::Operand& item : fragment.items) {
        if (item.kind == Kind::kRegister) draft_.registers[item.index + 1].is_pinned = true;
      }
    }
  }
}

void Decoder::guard_wgmma_registers(const ast::Operand& operand, bool is_written) {
  if (operand.kind == Kind::kRegister && draft_.registers[operand.index + 1].is_pinned) {
    emit(touch_wgmma_register, {virtual_register(operand.index + 1)}).mode =
        (is_written ? kTouchWrites : 0) | (opcode_ == "mov" ? kTouchIsMove : 0);
  }
  for (const ast::Operand& item : operand.items) {
    guard_wgmma_registers(item, is_written && operand.kind != Kind::kAddress);
  }
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

int Decoder::take_one_of(std::initializer_list<std::string_view> choices) {
  for (auto modifier = modifiers_.begin(); modifier != modifiers_.end(); ++modifier) {
    if (const auto* choice = std::ranges::find(choices, *modifier); choice != choices.end()) {
      modifiers_.erase(modifier);
      return static_cast<int>(choice - choices.begin());
    }
  }
  return -1;
}

std::string_view Decoder::take_starting(std::string_view prefix) {
  for (const std::string_view modifier : modifiers_) {
    if (modifier.starts_with(prefix) && take(modifier)) return modifier;
  }
  return {};
}

Type Decoder::take_type() {
  for (const std::string_view modifier : modifiers_) {
    if (const auto type = find_type(modifier); type && take(modifier)) return *type;
  }
  refuse("a type is missing or not supported");
}

Type Decoder::take_type_of(std::initializer_list<Type> allowed) {
  const Type type = take_type();
  if (std::ranges::find(allowed, type) == allowed.end()) {
    refuse(fmt::format("the type .{} is not supported here", name_of(type)));
  }
  return type;
}

Space Decoder::take_space() {
  for (const std::string_view modifier : modifiers_) {
    const auto space = find_space(modifier);
    if (space && space != Space::kRegister && take(modifier)) return *space;
  }
  return Space::kGeneric;
}

void Decoder::take_ordering(Order& order, Scope& scope) {
  const int named = take_one_of({"weak", "relaxed", "acquire", "release", "acq_rel"});
  if (named >= 0) order = static_cast<Order>(named);
  take("mmio");
  const int reach = take_one_of({"cta", "cluster", "gpu", "sys"});
  if (reach >= 0) scope = std::min(static_cast<Scope>(reach), Scope::kDevice);
}

Instruction& Decoder::emit(Handler run, std::initializer_list<Operand> operands, Flow flow) {
  Instruction& instruction = draft_.instructions.emplace_back(DraftInstruction{blank_}).instruction;
  instruction.run = run;
  instruction.flow = flow;
  std::ranges::copy(operands, instruction.op.begin());
  return instruction;
}

Instruction& Decoder::emit_pure(Handler run, std::initializer_list<Operand> operands) {
  Instruction& instruction = emit(run, operands);
  instruction.restores_idle_lanes = true;
  instruction.result_width = width_of_operand(instruction.op[0]);
  return instruction;
}

Operand Decoder::compute(Handler run, Width width, std::initializer_list<Operand> sources,
                         u32 mode) {
  const Operand result = temporary(width);
  Instruction& instruction = emit_pure(run, {result});
  std::ranges::copy(sources, instruction.op.begin() + 1);
  instruction.mode = mode;
  return read(result);
}

void Decoder::emit_copy(Operand to, Operand from) {
  emit_pure(copy_handler(width_of_operand(to)), {to, from});
}

void Decoder::attach(std::vector<Operand> list) {
  draft_.instructions.back().list = std::move(list);
}

void Decoder::emit_branch(const ast::Operand& label) {
  if (label.kind != Kind::kLabel) refuse("its target is not a label");
  branches_.emplace_back(draft_.instructions.size(), function_.labels[label.index]);
  emit(nullptr, {}, Flow::kBranch);
}

u32 Decoder::jump_table(const ast::Operand& targets) {
  if (targets.kind != Kind::kTargets) refuse("its targets are not a .branchtargets list");
  std::vector<u32>& table = code_.jump_tables.emplace_back();
  for (const u32 label : function_.target_lists[targets.index]) {
    table.push_back(function_.labels[label]);
  }
  return code_.jump_tables.size() - 1;
}

void Decoder::refuse(std::string_view reason) const {
  const std::string text = join(split_words(statement_->text.substr(0, 200)), " ");
  throw bad_input("{}, PTX line {}: cannot simulate '{}': {}", code_.unit->name, statement_->line,
                  text, reason);
}

}  // namespace warpsmith::sim::ptx
