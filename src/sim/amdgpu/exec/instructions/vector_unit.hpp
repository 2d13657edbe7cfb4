// Runs a vector instruction: fetches and modifies its sources, has its kernel compute all 64 lanes,
// and modifies and writes the result. So no kernel knows of masks, SDWA, DPP or clamping.
#pragma once

#include "sim/amdgpu/decode/instruction.hpp"
#include "sim/core/lanes.hpp"

namespace warpsmith::sim::amdgpu {

// For one whose opcode has a LaneKernel.
Handler vector_handler(const Instruction& in);
bool is_dpp_control(u32 control, Target target);
// Moves a bit for each lane as DPP moves the first source, and returns the lanes that write.
Lanes permute_flags(const Instruction& in, Lanes exec, Lanes& flags);

// Copies `words` registers, in those lanes only.
extern void (*const write_lanes)(u32* to, const u32* from, int words, Lanes lanes);

}  // namespace warpsmith::sim::amdgpu
