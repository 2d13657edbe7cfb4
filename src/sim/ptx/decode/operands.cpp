// The decoder's view of operands: registers, constants, addresses and a frame's variables.
#include <algorithm>
#include <bit>
#include <cstddef>

#include "core/error.hpp"
#include "sim/ptx/decode/decoder.hpp"
#include "sim/ptx/decode/program.hpp"
#include "sim/ptx/exec/instructions/plumbing.hpp"
#include "sim/ptx/syntax/declaration.hpp"

namespace warpsmith::sim::ptx {
namespace {

using Kind = ast::Operand::Kind;

constexpr Operand warp_value(std::size_t offset) { return {static_cast<u32>(offset) | kWarpBank}; }

bool is_constant(const ast::Operand& operand) {
  return operand.kind == Kind::kInteger || operand.kind == Kind::kFloat32 ||
         operand.kind == Kind::kFloat64;
}

}  // namespace

const ast::Operand& Decoder::operand(int place) const {
  if (place >= operand_count()) refuse("it has too few operands");
  return statement_->operands[place];
}

std::span<const ast::Operand> Decoder::elements(int place, std::size_t count) const {
  const ast::Operand& whole = operand(place);
  const auto items = whole.kind == Kind::kVector ? std::span(whole.items) : std::span(&whole, 1);
  if (items.size() != count) {
    refuse(fmt::format("operand {} has {} elements, not {}", place + 1, items.size(), count));
  }
  return items;
}

s64 Decoder::immediate(int place) const {
  if (operand(place).kind != Kind::kInteger) {
    refuse(fmt::format("operand {} must be an integer constant", place + 1));
  }
  return operand(place).value;
}

Type Decoder::register_type(const ast::Operand& operand) const {
  if (operand.kind != Kind::kRegister) {
    refuse(fmt::format("'{}' is not a register", operand.name));
  }
  return function_.registers[operand.index];
}

Width Decoder::width_of_operand(Operand operand) const {
  return draft_.registers[number_of(operand)].width;
}

Operand Decoder::constant(u64 bits, Width width) {
  if (width == Width::kPredicate) return constant(bits != 0 ? kAllLanes : 0, Width::kWord);
  if (width == Width::kWord) bits = static_cast<u32>(bits);
  if (bits == 0 && !code_.constants.empty()) return {};
  const auto offset = static_cast<u32>(code_.constants.size() * sizeof(CacheLine));
  const auto [known, added] =
      constants_.try_emplace({bits, width}, Operand{offset | kConstantBank});
  if (added) {
    std::array<u64, sizeof(CacheLine) / sizeof(u64)> line;
    line.fill(width == Width::kWord ? bits << 32 | bits : bits);
    code_.constants.insert(code_.constants.end(), bytes_of(width) / sizeof(CacheLine),
                           std::bit_cast<CacheLine>(line));
  }
  return known->second;
}

Operand Decoder::temporary(Width width) {
  draft_.registers.push_back({.width = width, .is_temporary = true});
  return written(virtual_register(draft_.registers.size() - 1));
}

Operand Decoder::sum(Operand base, s64 offset, Width width) {
  if (offset == 0) return base;
  if (base == Operand{}) return constant(offset, width);
  return compute(add_handler(width), width, {base, constant(offset, width)});
}

Operand Decoder::resized(Operand value, Width from, Width to, bool is_signed) {
  if (from == to) return value;
  if (from == Width::kPredicate || to == Width::kPredicate) {
    refuse("a predicate and a number are mixed up");
  }
  return compute(resize_handler(to, is_signed), to, {value});
}

Operand Decoder::source(const ast::Operand& operand, Type type) {
  const Width width = width_of(type);
  if (is_constant(operand)) return constant(ast::constant_bits(operand, type), width);
  if (operand.kind == Kind::kVector && operand.items.size() == 1) {
    return source(operand.items[0], type);
  }
  if (operand.kind == Kind::kSymbol && operand.name.starts_with('%')) {
    if (const auto special = emit_special_register(*this, operand.name)) {
      return resized(special->first, special->second, width);
    }
  }
  if (operand.kind == Kind::kSymbol || operand.kind == Kind::kVariable) {
    const ast::Variable* variable = variable_of(operand);
    const Address place =
        symbol_address(operand, variable ? variable->space : Space::kGlobal, width);
    return sum(place.base, static_cast<s64>(static_cast<u64>(place.offset) + operand.value), width);
  }
  const Operand value = resized(virtual_register(operand.index + 1),
                                width_of(register_type(operand)), width, is_signed(type));
  if (width != Width::kPredicate) return sum(value, operand.value, width);
  return operand.negated ? compute(invert_predicate, width, {value}) : value;
}

Operand Decoder::extended_source(int place, Type type) {
  const Operand value = source(place, type);
  if (size_of(type) >= 4) return value;
  if (operand(place).kind != Kind::kInteger)
    return compute(extend_handler(type), Width::kWord, {value});
  const u32 spare = 32 - 8 * size_of(type);
  const u32 top = static_cast<u32>(operand(place).value) << spare;
  return constant(is_signed(type) ? static_cast<s32>(top) >> spare : top >> spare, Width::kWord);
}

Operand Decoder::destination(const ast::Operand& operand, Type type) {
  const Width width = width_of(type);
  if (operand.kind == Kind::kSink) return temporary(width);
  if (operand.kind == Kind::kVector && operand.items.size() == 1) {
    return destination(operand.items[0], type);
  }
  const Width actual = width_of(register_type(operand));
  const Operand target = written(virtual_register(operand.index + 1));
  if (actual == width) return target;
  if (width != Width::kWord || actual != Width::kDouble) {
    refuse(fmt::format("{} cannot hold a .{}", operand.name, name_of(type)));
  }
  const Operand narrow = temporary(width);
  afterwards_.emplace_back([=, this] {
    emit_pure(resize_handler(Width::kDouble, is_signed(type)), {target, read(narrow)});
  });
  return narrow;
}

Operand Decoder::background_register(const ast::Operand& operand) const {
  if (width_of(register_type(operand)) != Width::kWord) {
    refuse(fmt::format("{} is not a 32-bit register", operand.name));
  }
  return virtual_register(operand.index + 1);
}

std::pair<Operand, Operand> Decoder::destinations(int place, Type first) {
  const ast::Operand& both = operand(place);
  if (both.kind != Kind::kPair) return {destination(both, first), temporary(Width::kPredicate)};
  return {destination(both.items[0], first), destination(both.items[1], Type::kPred)};
}

const ast::Variable* Decoder::variable_of(const ast::Operand& operand) const {
  if (operand.kind == Kind::kAddress) return variable_of(operand.items[0]);
  if (operand.kind == Kind::kVariable) return &function_.variables[operand.index];
  if (operand.kind != Kind::kSymbol) return nullptr;
  return program_.linker().find(code_.unit, operand.name).variable;
}

bool Decoder::is_kernel_parameter(const ast::Variable& variable) const {
  const ast::Variable* first = function_.variables.data() + function_.result_count;
  return function_.is_kernel && &variable >= first && &variable < first + function_.parameter_count;
}

Address Decoder::symbol_address(const ast::Operand& symbol, Space space, Width width) {
  Linker& linker = program_.linker();
  const Symbol outer = symbol.kind == Kind::kSymbol ? linker.find(code_.unit, symbol.name)
                                                    : Symbol{.unit = code_.unit};
  if (outer.function != nullptr) return {{}, static_cast<s64>(linker.address_of(outer))};
  const ast::Variable* variable = variable_of(symbol);
  if (variable == nullptr) refuse(fmt::format("{} is not defined", symbol.name));
  const bool generic = space == Space::kGeneric;
  if (is_shared(variable->space)) {
    const auto address = program_.shared_address(*variable);
    if (!address) refuse("shared memory is used only by a function that is called by pointer");
    if (generic) return {warp_value(offsetof(WarpValues, generic_shared_window)), *address};
    return {resized(warp_value(offsetof(WarpValues, shared_window)), Width::kWord, width),
            *address};
  }
  if (is_kernel_parameter(*variable)) {
    return {resized(warp_value(offsetof(WarpValues, parameters)), Width::kDouble, width),
            program_.kernel().parameters[symbol.index - function_.result_count].offset};
  }
  if (symbol.kind == Kind::kVariable &&
      (variable->space == Space::kLocal || variable->space == Space::kParam)) {
    return {resized(kFrameBase, Width::kDouble, width),
            static_cast<s64>(variable_slots_[symbol.index].offset + (generic ? kLocalWindow : 0))};
  }
  return {{}, static_cast<s64>(linker.storage(*outer.unit, *variable)->address)};
}

Address Decoder::address(const ast::Operand& operand, Space space) {
  if (operand.kind != Kind::kAddress) refuse("an address in brackets is missing");
  const ast::Operand& base = operand.items[0];
  const Type type = is_shared(space) ? Type::kU32 : Type::kU64;
  if (base.kind != Kind::kSymbol && base.kind != Kind::kVariable) {
    return {source(base, type), operand.value};
  }
  const Address place = symbol_address(base, space, width_of(type));
  return {place.base, static_cast<s64>(static_cast<u64>(place.offset) + operand.value)};
}

Operand Decoder::address_value(int place, Space space) {
  const Address parts = address(place, space);
  return sum(parts.base, parts.offset, is_shared(space) ? Width::kWord : Width::kDouble);
}

Slot Decoder::reserve_local(u64 bytes, u32 alignment) {
  const u64 offset = align_up(code_.local_bytes, alignment);
  if (offset + bytes > kMaxLocalBytes) {
    throw bad_input("{} needs more than {} bytes of local memory", function_.name, kMaxLocalBytes);
  }
  code_.local_bytes = offset + bytes;
  return {static_cast<u32>(offset), static_cast<u32>(bytes)};
}

void Decoder::lay_out_frame() {
  const auto& variables = function_.variables;
  variable_slots_.resize(variables.size());
  // The program's own arrays come last, so that an overrun leaves the frame.
  for (const bool is_array : {false, true}) {
    for (u32 i = 0; i < variables.size(); ++i) {
      const Space space = variables[i].space;
      const bool passed = space == Space::kParam || space == Space::kRegister;
      if (is_array ? space == Space::kLocal : passed && !is_kernel_parameter(variables[i])) {
        variable_slots_[i] = reserve_local(variables[i].bytes, variables[i].alignment);
      }
    }
  }
  const auto parameters = variable_slots_.begin() + function_.result_count;
  code_.results.assign(variable_slots_.begin(), parameters);
  code_.parameters.assign(parameters, parameters + function_.parameter_count);
}

void Decoder::move_between(const ast::Operand& value, Type type, Slot slot, bool to_memory) {
  if (type == Type::kPred || type == Type::kB128)
    refuse("this type cannot be passed in a register");
  const auto items = value.kind == Kind::kVector ? std::span(value.items) : std::span(&value, 1);
  for (std::size_t i = 0; i < items.size(); ++i) {
    Instruction& move =
        to_memory ? emit(store_handler(type, 1), {kFrameBase, source(items[i], type)})
                  : emit(load_handler(type, 1), {kFrameBase, destination(items[i], type)});
    move.space = Space::kLocal;
    move.offset = static_cast<s64>(slot.offset + i * size_of(type));
  }
}

void Decoder::move_register_parameters(u32 first, u32 count, bool to_memory) {
  for (u32 i = first; i < first + count; ++i) {
    const ast::Variable& variable = function_.variables[i];
    if (variable.space != Space::kRegister) continue;
    ast::Operand registers{.kind = Kind::kVector};
    for (u32 element = 0; element < variable.vector; ++element) {
      registers.items.push_back(
          {.kind = Kind::kRegister, .index = variable.first_register + element});
    }
    move_between(registers, variable.type, variable_slots_[i], to_memory);
  }
}

void Decoder::emit_results() { move_register_parameters(0, function_.result_count, true); }

Slot Decoder::argument_slot(const ast::Operand& argument) {
  if (argument.kind == Kind::kVariable) return variable_slots_[argument.index];
  const bool is_vector = argument.kind == Kind::kVector && !argument.items.empty();
  const ast::Operand& first = is_vector ? argument.items[0] : argument;
  const Type type = first.kind == Kind::kFloat32 ? Type::kF32
                    : is_constant(first)         ? Type::kB64
                                                 : register_type(first);
  const Slot slot = reserve_local(size_of(type) * (is_vector ? argument.items.size() : 1), 16);
  move_between(argument, type, slot, true);
  return slot;
}

Slot Decoder::result_slot(const ast::Operand& result) {
  if (result.kind == Kind::kVariable) return variable_slots_[result.index];
  const bool is_vector = result.kind == Kind::kVector && !result.items.empty();
  const Type type = register_type(is_vector ? result.items[0] : result);
  const Slot slot = reserve_local(size_of(type) * (is_vector ? result.items.size() : 1), 16);
  afterwards_.emplace_back([=, this] { move_between(result, type, slot, false); });
  return slot;
}

}  // namespace warpsmith::sim::ptx
