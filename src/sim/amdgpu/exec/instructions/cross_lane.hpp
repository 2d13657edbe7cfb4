// Which lanes the moves between lanes read.
#pragma once

#include <optional>

#include "sim/amdgpu/exec/wave.hpp"

namespace warpsmith::sim::amdgpu {

// For v_readlane_b32 and v_readfirstlane_b32.
int lane_read_by(const Wave& wave, const Instruction& in);

struct Gather {
  Operand data;
  std::array<u8, kLanes> sources;
};
// Empty unless it is ds_bpermute_b32 or ds_swizzle_b32.
std::optional<Gather> gather_of(const Wave& wave, const Instruction& in);

}  // namespace warpsmith::sim::amdgpu
