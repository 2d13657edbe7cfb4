// A function of a code object, decoded and analysed.
#pragma once

#include <vector>

#include "sim/amdgpu/decode/opcodes.hpp"

namespace warpsmith::sim::amdgpu {

// Two instructions with too few wait states on some path between them.
struct Hazard {
  const Instruction* first;
  const Instruction* second;
  Operand operand;  // What they share.
  int needed;
};

struct Function {
  Function(std::span<const u32> words, u32 address, Target target);
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;

  // Null unless an instruction begins there.
  const Instruction* at(u64 address) const;

  // Its own, then one for each place where it goes on in other code. Those have no opcode.
  std::vector<Instruction> instructions;
  std::vector<Hazard> hazards;
  bool signals = false;  // Whether it may read a flag in global memory, or calls what may.

 private:
  std::size_t count_ = 0;  // Of its own.
};

// Calls visit(next) for each instruction of the same function that may follow.
template <class Visit>
void for_each_successor(const Instruction& in, const Visit& visit) {
  if (in.opcode == nullptr || !is_supported(in)) return;
  if (in.opcode->has(kBranches)) visit((&in)[in.jump]);
  if (!in.opcode->has(kEndsFlow)) visit((&in)[1]);
}

// How many wait states an instruction is.
int wait_states_of(const Instruction& in);
void find_hazards(Function& function, Target target);

// Whether the value that `load` reads may decide a branch.
bool may_test_value(const Instruction& load);
// Atomic loads and stores of LDS, and some of global memory, are plain instructions. This gives an
// order to the loads that a loop spins on, and marks the stores that may end such a wait.
void find_flag_accesses(Function& function, Target target);

}  // namespace warpsmith::sim::amdgpu
