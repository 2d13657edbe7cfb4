// From simulated addresses to host addresses. Every access goes through here and is checked.
#pragma once

#include <optional>
#include <string>

#include "sim/ptx/exec/warp.hpp"

namespace warpsmith::sim::ptx {

struct Request {
  Space space;
  Operand base;
  s64 offset;
  u32 bytes;  // A power of two, to which the addresses must be aligned.
  AccessKind kind;
  u32 lanes;
  Ticket ticket = 0;
  const std::byte* data = nullptr;  // For the observer.
};

struct Located {
  alignas(64) u64 host[kLanes];
  u32 lanes;    // Those whose access is good. The others point at scratch memory, zero for reads.
  Space space;  // kGlobal, kShared or kLocal; kGeneric if the lanes differ.
};

// Reports the bad lanes, and tells the observer of the good ones.
extern void (*const locate)(Warp& warp, const Instruction& instruction, const Request& request,
                            Located& located);

// The usual case: the address is op[0] plus the offset.
inline void locate_operand(Warp& warp, const Instruction& instruction, u32 bytes, AccessKind kind,
                           Located& located, const void* data = nullptr) {
  locate(warp, instruction,
         {instruction.space, instruction.op[0], instruction.offset, bytes, kind, warp.active, 0,
          static_cast<const std::byte*>(data)},
         located);
}

struct Range {
  std::byte* host;
  Target target;
};

// One lane's range; nothing, after a report, if it is bad. The observer is not told.
std::optional<Range> locate_range(Warp& warp, const Instruction& instruction, int lane, Space space,
                                  u64 address, u64 bytes, u32 alignment, AccessKind kind);
// For an operation that cannot go on without it.
Range require_range(Warp& warp, const Instruction& instruction, int lane, Space space, u64 address,
                    u64 bytes, u32 alignment, AccessKind kind);

// The array or region that holds an address; empty if there is none.
Window find_window(Warp& warp, const Instruction& instruction, Space space, u64 address, int lane);

}  // namespace warpsmith::sim::ptx
