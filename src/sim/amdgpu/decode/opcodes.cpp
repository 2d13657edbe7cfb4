#include "sim/amdgpu/decode/opcodes.hpp"

namespace warpsmith::sim::amdgpu {

Opcode& Opcodes::add(Table table, int number, std::string_view name, Handler run) {
  return add({table, number, std::string(name), run});
}

Opcode& Opcodes::add(const Opcode& opcode) { return all_.emplace_back(opcode); }

void Opcodes::index() {
  for (std::size_t i = 0; i < all_.size(); ++i) {
    const Opcode& opcode = all_[i];
    auto& places = places_[static_cast<int>(opcode.table)];
    if (std::ssize(places) <= opcode.number) places.resize(opcode.number + 1);
    for (const TargetInfo& info : kTargets) {
      if ((opcode.targets & info.target) != 0) places[opcode.number][info.target / 2] = i + 1;
    }
  }
}

const Opcode* Opcodes::find(Table table, u32 number, Target target) const {
  const auto& places = places_[static_cast<int>(table)];
  const u16 place = number < places.size() ? places[number][target / 2] : 0;
  return place != 0 ? &all_[place - 1] : nullptr;
}

Opcodes::Opcodes() {
  for (const auto add_some :
       {add_scalar_opcodes, add_control_opcodes, add_integer_opcodes, add_bit_opcodes,
        add_floating_opcodes, add_function_opcodes, add_conversion_opcodes, add_comparison_opcodes,
        add_packed_opcodes, add_cross_lane_opcodes, add_matrix_opcodes, add_memory_opcodes,
        add_lds_opcodes, add_scalar_memory_opcodes}) {
    add_some(*this);
  }
  index();
}

const Opcodes& opcodes() {
  static const Opcodes& all = *new Opcodes;
  return all;
}

}  // namespace warpsmith::sim::amdgpu
