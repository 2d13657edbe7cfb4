// Code whose operands are still virtual registers, and the passes that finish it.
#pragma once

#include <deque>
#include <vector>

#include "sim/ptx/exec/code.hpp"

namespace warpsmith::sim::ptx {

// Until registers are allocated, an operand of the frame bank holds a virtual register's number and
// says whether it is written. Number 0 is kFrameBase.
constexpr u32 kWrittenBit = 4;
constexpr Operand virtual_register(u32 number) { return {number << 3}; }
constexpr bool is_virtual(Operand operand) { return (operand.bits & 3) == kFrameBank; }
constexpr u32 number_of(Operand operand) { return operand.bits >> 3; }
constexpr Operand written(Operand operand) { return {operand.bits | kWrittenBit}; }
constexpr Operand read(Operand operand) {
  return is_virtual(operand) ? Operand{operand.bits & ~kWrittenBit} : operand;
}

struct VirtualRegister {
  Width width = Width::kWord;
  bool is_temporary = false;  // Lives within one statement.
  bool is_pinned = false;     // Used in the background by wgmma, so its storage is never shared.
};

struct DraftInstruction {
  Instruction instruction;
  std::vector<Operand> list;
  bool is_target = false;
  bool begins_statement = false;
};

struct Draft {
  std::deque<DraftInstruction> instructions;
  std::vector<VirtualRegister> registers;
};

// Fills in the code's instructions, operand lists and register size. Compilers use each PTX
// register about once, so those whose lives do not overlap share storage: that keeps a warp in the
// cache.
void finish_code(Draft draft, Code& code);

}  // namespace warpsmith::sim::ptx
