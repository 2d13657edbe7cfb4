// A GPU divides and takes roots by a few instructions that suit ordinary operands, and calls a
// routine if any lane has others. Zero is not ordinary.
#pragma once

#include "sim/ptx/exec/warp.hpp"
#include "sim/ptx/timing/compiler/compile.hpp"
#include "sim/timing/trace/trace.hpp"

namespace warpsmith::sim::ptx::timing {

// For an instruction that has a Division, and is about to run.
SlowPath find_slow_path(const Warp& warp, const Instruction& instruction);

}  // namespace warpsmith::sim::ptx::timing
