#pragma once

#include <map>
#include <vector>

#include "sim/ptx/exec/spare_values.hpp"
#include "sim/ptx/exec/warp.hpp"

namespace warpsmith::sim::ptx {

// Follows a warp's values that mean nothing through its arithmetic, and reports one that is
// stored. Merely having one is no fault: most reductions by shuffles do, and so does a copy of a
// struct with padding. Where an instruction may mask the value out, its result counts as defined.
class UndefinedValues {
 public:
  // For the warp's active lanes, which the instruction's guard has chosen from `lanes`.
  void before(const Warp& warp, const Instruction& instruction, u32 lanes);
  // `bytes` has a bit for each byte of the load that nothing wrote, or every bit for a spare value.
  void note_load(Warp& warp, const Instruction& instruction, int lane, u32 bytes);
  // `strays` are the lanes whose source took no part.
  void note_shuffle(const Warp& warp, u32 statement, const s32* sources, u32 strays);

 private:
  struct Taint {
    u32 lanes = 0;
    u32 computed = 0;     // Those of the lanes whose value is more than a copy.
    u32 origin = 0;       // The load or shuffle.
    u32 sound_bytes = 0;  // How many of its low bytes are defined all the same.

    void add(const Taint& other, u32 among);
  };
  using Registers = std::vector<Taint>;

  Registers& registers_of(const Warp& warp);
  static Taint read(const Registers& registers, const ast::Operand& operand);
  static void write(Registers& registers, const ast::Operand& operand, u32 lanes, Taint taint);
  static void check_store(const Warp& warp, u32 statement, Taint value);

  std::map<std::pair<const Code*, int>, Registers> frames_;  // By function and depth.
  SpareValues spare_;
};

}  // namespace warpsmith::sim::ptx
