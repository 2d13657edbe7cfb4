// What makes a product's input. warpsmith/prologue.hpp defines it.
#pragma once

#include <vector>

#include "matmul/epilogue.hpp"
#include "tune/solver.hpp"
#include "warpsmith/prologue.hpp"

namespace warpsmith::mm {

// These follow the epilogue's operands. The product's own input is then written.
enum PrologueOperand : int {
  kPrologueInput = kOperandCount,
  kPrologueAddend,
  kPrologueCoefficients,
  kPrologueMask,
  kOperandCountWithPrologue
};

// In canonical form. `input` is what it makes. Throws kBadInput, naming the value and the rule.
Prologue checked(Prologue prologue, const View& input);

std::vector<Operand> prologue_operands(const Prologue& prologue, const View& input);
inline int tensors_read(const Prologue& prologue) { return prologue.addend ? 2 : 1; }

// Sets the options of prologue.h, and appends the arguments of its PROLOGUE_PARAMETERS.
void add_prologue(Launch& launch, const Prologue& prologue, const View& input);

// The same for its MAKER_PARAMETERS.
void add_maker(Launch& launch, const Prologue& prologue, const View& input);

// For a kernel that begins with made_operand.h's MADE_OPERAND_PARAMETERS. It gives a launch that
// reads `input`, as the operand of this side, the prologue that makes it.
void make_operand(Recipe& recipe, Launch& launch, const Prologue& prologue, const View& input,
                  int side);
// What it takes so many threads to write those bytes, if the prologue writes them.
double made_writing_us(const DeviceInfo& device, const Prologue& prologue, double bytes,
                       std::int64_t threads);

// The prologue as a pass of its own.
Launch prologue_pass(const Prologue& prologue, const View& input);

}  // namespace warpsmith::mm
