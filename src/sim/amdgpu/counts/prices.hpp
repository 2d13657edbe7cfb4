// What one instruction takes of a compute unit, by AMD's manuals and LLVM's scheduling models.
#pragma once

#include "sim/amdgpu/counts/counts.hpp"
#include "sim/amdgpu/decode/instruction.hpp"
#include "sim/core/lanes.hpp"

namespace warpsmith::sim::amdgpu {

// Of one execution, without what depends on its addresses.
WorkCounts price_of(const Instruction& in, Target target);
// Of the lanes' accesses to `bytes` each at their `addresses`.
WorkCounts price_of_lds_access(const u64* addresses, Lanes lanes, u32 bytes, bool is_read);

}  // namespace warpsmith::sim::amdgpu
