// What the MFMA kernel's main loop does, counted from its shape. The simulator counts the same from
// the machine code, and a test holds the two together. No AMD GPU has been timed.
#pragma once

#include <string_view>

#include "matmul/mfma/shape.h"
#include "warpsmith/tensor.hpp"

namespace warpsmith::mm::mfma {

struct Variant {
  BlockShape block;
  DataType dtype;
  std::string_view target;
  int padded;  // Which operand is the padded image: 1 a, 2 b, 0 neither.
};

// Of one wave in one step.
struct StepCounts {
  double mfma_cycles;
  double issue_cycles;  // Of the other instructions.
  double lds_cycles;
  double loads, loaded_bytes;
};
StepCounts count_step(const Variant& variant);

// A lane's vector and accumulator registers, a little generously.
struct Registers {
  int vector, accumulator;
};
Registers count_registers(const BlockShape& block);

}  // namespace warpsmith::mm::mfma
