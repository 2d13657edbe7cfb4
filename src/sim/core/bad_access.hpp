// Says which buffer an access reached, or was meant to.
#pragma once

#include <optional>
#include <string>

#include "sim/core/grid.hpp"

namespace warpsmith::sim {

struct BadAccess {
  Warp& warp;
  const Instruction& instruction;
  int lane;
  u64 address;
  u64 bytes;
  u32 alignment;
  AccessKind kind;
};

// How an access missed.
struct Miss {
  std::optional<BufferNote> buffer;
  std::string reason;  // If the buffer alone does not explain it.
  bool freed = false;
};
// Each finds the buffer that was probably meant.
Miss miss_in_global(const BadAccess& access);
Miss miss_in_shared(const Grid& grid, s64 address);
Miss miss_in_local(s64 address, u32 stack_bytes);

// `examine` is called only for the first such access of a statement.
void report_bad_access(const BadAccess& access, bool is_only_misaligned,
                       const std::function<Miss()>& examine);

// The buffer that holds a host address, in the global memory or the cluster's shared memory.
std::optional<BufferNote> buffer_at(const Cluster& cluster, u64 host);
// Such as "byte 128 of tile".
std::string describe_place(const Cluster& cluster, u64 host);
std::string describe_access(AccessKind kind, u64 bytes);

}  // namespace warpsmith::sim
