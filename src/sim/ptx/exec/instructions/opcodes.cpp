#include "sim/ptx/exec/instructions/opcodes.hpp"

#include <map>

#include "sim/ptx/exec/instructions/lanewise.hpp"

namespace warpsmith::sim::ptx {

const Opcode* find_opcode(std::string_view name, Family family) {
  static const auto table = [] {
    std::multimap<std::string_view, const Opcode*> all;
    for (const Opcodes list : {
             atomic_opcodes(),     barrier_opcodes(), bit_opcodes(),     collective_opcodes(),
             compare_opcodes(),    control_opcodes(), convert_opcodes(), copy_opcodes(),
             float_opcodes(),      half_opcodes(),    integer_opcodes(), mbarrier_opcodes(),
             memory_opcodes(),     mma_opcodes(),     move_opcodes(),    surface_opcodes(),
             tensor_map_opcodes(), texture_opcodes(), video_opcodes(),   wgmma_opcodes(),
             wmma_opcodes(),
         }) {
      for (const Opcode& opcode : list) all.emplace(opcode.name, &opcode);
    }
    return all;
  }();
  for (auto [entry, end] = table.equal_range(name); entry != end; ++entry) {
    if (entry->second->family == Family::kAny || entry->second->family == family)
      return entry->second;
  }
  return nullptr;
}

Instruction& emit_operation(Decoder& decoder, Handler run, Type result,
                            std::initializer_list<Type> sources, bool extend) {
  std::array<Operand, 6> operands;
  int place = 0;
  for (const Type type : sources) {
    ++place;
    operands[place] = extend ? decoder.extended_source(place, type) : decoder.source(place, type);
  }
  operands[0] = decoder.destination(0, result);
  Instruction& instruction = decoder.emit_pure(run, {operands[0]});
  instruction.op = operands;
  return instruction;
}

}  // namespace warpsmith::sim::ptx
