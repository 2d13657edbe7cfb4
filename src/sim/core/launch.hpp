// A launch, and what comes of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "core/dim3.hpp"
#include "sim/core/gpu_model.hpp"
#include "sim/core/memory.hpp"
#include "sim/core/report.hpp"

namespace warpsmith::sim {

namespace timing {
struct LaunchTiming;
}

// Any number names a stream. No two are ordered, not even 0, until wait() orders them.
using StreamId = std::uint64_t;
// A point in the order of work, as an event records it: how much of each stream came before.
using Mark = std::map<StreamId, std::uint64_t>;

struct Launch {
  Dim3 grid;
  Dim3 block;
  Dim3 cluster;  // All ones: the kernel's own __cluster_dims__, if it has them.
  std::uint32_t dynamic_shared_bytes = 0;
  std::span<const std::byte> parameters;  // Laid out as Kernel::parameters says.
  bool cooperative = false;
  bool starts_early = false;  // Programmatic dependent launch.
  StreamId stream = 0;
  std::span<const Extent> extents;  // For this launch alone.
  const GpuModel* gpu = nullptr;    // Null: the machine's.
  int registers = 0;  // Of a thread, if the program has machine code that says; for timing.
};

struct LaunchResult {
  std::int64_t launch = 0;  // Counted from 1 over the process.
  std::uint64_t warp_instructions = 0;
  std::uint64_t thread_instructions = 0;  // Predicated-off lanes included.
  // A bad access is skipped and counted; a trap, illegal instruction or deadlock ends the kernel.
  std::vector<Report> reports;
  std::shared_ptr<const timing::LaunchTiming> timing;  // Null unless timing is on.
};

}  // namespace warpsmith::sim
