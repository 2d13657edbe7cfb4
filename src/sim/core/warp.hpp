#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/dim3.hpp"
#include "sim/core/observer.hpp"

namespace warpsmith::sim {

enum class Defect;
class Grid;
struct Worker;

// Lanes that cannot go on, for deadlock reports.
struct Stuck {
  StatementId place;
  int lane = 0;
  std::string reason;
};

// Threads that share one stream of instructions, as the scheduler and the checks see them. Each
// instruction set derives its interpreter from this.
class Warp {
 public:
  // `local` is the first lane's local memory, and `lanes` are those that exist.
  Warp(Block& block, int index, Lanes lanes, std::byte* local);
  Warp(const Warp&) = delete;
  Warp& operator=(const Warp&) = delete;
  virtual ~Warp() = default;

  // For a new block.
  virtual void restart() = 0;
  // One time slice.
  virtual void run() = 0;
  // All its block's warps have exited, so what it left in flight must happen now.
  virtual void finish_transfers() {}
  // Of all that decides what it does next.
  virtual u64 hash_state() const = 0;
  virtual std::vector<Stuck> diagnose() const = 0;
  // The calls that led to the running function, the latest first.
  virtual std::vector<StatementId> callers() const { return {}; }
  // The lane's load is reading some bytes that nothing wrote: one bit for each.
  virtual void note_unwritten(const Instruction& /*load*/, int /*lane*/, u32 /*bytes*/) {}
  // The lanes' load is reading only such bytes. True if the warp will follow the values, and call
  // `report` if they come to matter.
  virtual bool defer_unwritten(const Instruction& /*load*/, Lanes /*lanes*/,
                               const std::function<void()>& /*report*/) {
    return false;
  }

  Grid& grid() const { return grid_; }
  Dim3 thread_index(int lane) const;
  // Until wake().
  void sleep() { asleep_ = true; }
  void wake() { asleep_ = false; }
  bool asleep() const { return asleep_; }
  // Whether its last time slice did nothing but wait or poll.
  bool is_waiting() const { return polled_ || !slice_over_; }

  // Reports a defect; `stop` also ends the kernel.
  void report(const Instruction& instruction, int lane, Defect defect, std::string message) const;
  [[noreturn]] void stop(const Instruction& instruction, int lane, Defect defect,
                         std::string message) const;

  Lanes live = 0;              // Those that have not exited.
  const Code* code = nullptr;  // What it is running.
  Worker* worker = nullptr;
  Observer* observer = nullptr;
  Block& block;
  const int index;
  const u32 local_stride;
  const Lanes existing;
  std::byte* const shared;
  std::byte* const local;

  u64 clock = 0;              // Instructions so far.
  Lanes cluster_arrived = 0;  // In this phase of the cluster's barrier.
  u32 barrier_votes = 0;      // The outcome of the last barrier that counted votes.
  u32 barrier_voters = 0;

 protected:
  // For diagnose(): while it is asleep, and while it polls `host`, which is null for a mere pause.
  std::string barrier_reason() const;
  std::string spin_reason(const void* host) const;

  bool asleep_ = false;
  bool polled_ = false;
  bool slice_over_ = false;

 private:
  Grid& grid_;
};

}  // namespace warpsmith::sim
