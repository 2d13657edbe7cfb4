// From a wave's addresses to the host's. Every access goes through here and is checked.
#pragma once

#include "sim/amdgpu/exec/wave.hpp"

namespace warpsmith::sim::amdgpu {

struct Request {
  Space space;  // kGlobal, kShared, kLocal, or kGeneric for a flat address.
  u32 bytes;
  AccessKind kind;
  Lanes lanes;
  const std::byte* data = nullptr;  // What a store writes, lane after lane.
  Ticket ticket = 0;
};

struct Located {
  // The addresses go in, and the host's come out. Lanes that are off or bad get scratch memory,
  // which is zero for reads.
  alignas(64) u64 host[kLanes];
  Lanes lanes = 0;  // The good ones.
  bool in_lds = false;
  bool in_global = false;
  bool in_scratch = false;
};

// Reports the bad lanes, and tells the observer of the good ones.
extern void (*const locate)(Wave& wave, const Instruction& in, const Request& request,
                            Located& located);

// The region that an instruction's global address is in; null if there is none.
const Region* region_at(Wave& wave, const Instruction& in, u64 address);

// Between registers and memory, `bytes` a lane. Narrow loads are extended as the opcode says.
void load_lanes(const Opcode& opcode, const Located& located, u32 bytes, u32* to, Lanes lanes);
// Lays the lanes' data out as it will be in memory, with room for 16 bytes each.
struct alignas(64) StoreData {
  StoreData(const Opcode& opcode, const u32* from, u32 lane_bytes);
  std::byte bytes[16 * kLanes];
};
void store_lanes(const StoreData& data, u32 bytes, const Located& located);
// Applies the opcode's atomic operation in the order of the lanes, and writes what was there to
// `old`, if it is not null. `second` is null too unless it takes two values.
void update_lanes(Wave& wave, const Instruction& in, const Located& located, const u32* data,
                  const u32* second, u32* old);
// After a load: if it is not weak, the wave may be waiting for others.
void note_read(Wave& wave, const Instruction& in, const Located& located);

}  // namespace warpsmith::sim::amdgpu
