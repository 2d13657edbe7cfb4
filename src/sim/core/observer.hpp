// The stream of events of a running kernel. With no observer, an event costs one untaken branch.
#pragma once

#include <span>

#include "sim/core/code.hpp"
#include "sim/core/lanes.hpp"

namespace warpsmith::sim {

struct Block;
struct Cluster;
struct Region;
class Grid;
class Warp;

// Some lanes of a warp, at an instruction, which carries the order and scope.
struct Actor {
  Warp& warp;
  const Instruction& instruction;
  Lanes lanes;
};

enum class AccessKind : u8 { kRead, kWrite, kAtomic };

// The memory that an access reached.
struct Target {
  Space space = Space::kGlobal;    // kGlobal, kShared or kLocal.
  Block* block = nullptr;          // For shared memory.
  const Region* region = nullptr;  // For global memory.
};

// Names an asynchronous operation from its start to its completion; 0 names none.
using Ticket = u64;

// Each lane touches `bytes` at its own host address.
struct Access {
  Actor actor;
  AccessKind kind;
  Target target;
  const u64* host;
  u32 bytes;
  Ticket ticket = 0;
  const std::byte* data = nullptr;  // What a plain store writes, lane after lane.
};

struct HostRange {
  u64 address;
  u64 bytes;
};

// Ranges of one buffer, touched through the async proxy: by a bulk copy, TMA or wgmma.
struct BulkAccess {
  Actor actor;
  AccessKind kind;
  Target target;
  std::span<const HostRange> ranges;
  Ticket ticket;
};

// kWriteBack: the block's weak stores so far leave a cache that other blocks do not share.
enum class FenceKind : u8 { kMemory, kAsyncProxy, kGridDependency, kWriteBack };

// It hears from one host thread at a time, and of each cluster either everything or nothing.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void on_start(Cluster& /*cluster*/) {}
  virtual void on_finish(Cluster& /*cluster*/) {}
  // When no host thread is running it any more.
  virtual void on_launch_end(Grid& /*grid*/) {}
  // Of its last lanes.
  virtual void on_exit(Warp& /*warp*/) {}

  // Before the memory is touched; for an asynchronous access, when it is issued.
  virtual void on_access(const Access& /*access*/) {}
  virtual void on_bulk_access(const BulkAccess& /*access*/) {}
  // The lanes waited for their own operation.
  virtual void on_awaited(Ticket /*ticket*/, Warp& /*warp*/, Lanes /*lanes*/) {}
  // The operation is complete for whoever sees the current phase of `barrier` end.
  virtual void on_signalled(Cluster& /*cluster*/, Ticket /*ticket*/, const void* /*barrier*/) {}

  virtual void on_fence(const Actor& /*actor*/, FenceKind /*kind*/) {}
  virtual void on_warp_barrier(Warp& /*warp*/, Lanes /*lanes*/) {}
  // Lanes are about to join others of their warp: for a collective, or on a branch to the exit.
  virtual void on_join(const Actor& /*actor*/) {}
  // Named barriers, cluster barriers, mbarriers and wgmma groups all go through phases: lanes
  // arrive, the phase ends, and lanes that waited pass.
  virtual void on_arrive(const Actor& /*actor*/, const void* /*barrier*/) {}
  virtual void on_phase_end(Cluster& /*cluster*/, const void* /*barrier*/) {}
  virtual void on_pass(Warp& /*warp*/, Lanes /*lanes*/, const void* /*barrier*/) {}

  // Whether it wants the bulk accesses of wgmma, which take long to list.
  virtual bool sees_matrices() const { return true; }
};

}  // namespace warpsmith::sim
