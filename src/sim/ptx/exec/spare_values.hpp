#pragma once

#include <map>
#include <vector>

#include "sim/ptx/exec/warp.hpp"

namespace warpsmith::sim::ptx {

// A merge reads one key past its last, and then lets its bounds decide against that key. This
// follows such a value through copies, comparisons and choices, and reports any other use of it.
class SpareValues {
 public:
  // `lanes` are those at the instruction, before its guard. `selects`: it is the one of a selp's
  // instructions that chooses.
  void before(const Warp& warp, const Instruction& instruction, u32 lanes, bool selects);
  void note_load(Warp& warp, const Instruction& load, int lane);

 private:
  struct Spare {
    u32 lanes = 0;
    u32 origin = 0;  // The load.

    void add(Spare other, u32 among);
  };
  using Registers = std::vector<Spare>;

  Registers& registers_of(const Warp& warp);
  static Spare read(const Registers& registers, const ast::Operand& operand);
  static void write(Registers& registers, const ast::Operand& operand, u32 lanes, Spare spare);
  void use(const Warp& warp, u32 statement, Spare spare, u32 lanes) const;

  std::map<std::pair<const Code*, int>, Registers> frames_;  // By function and depth.
  std::map<std::pair<u32, int>, u64> places_;  // What each load last read in each lane.
};

}  // namespace warpsmith::sim::ptx
