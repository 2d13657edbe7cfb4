#pragma once

#include <string>

#include "sim/ptx/exec/warp.hpp"

namespace warpsmith::sim::ptx {

// The state of an mbarrier, in its own eight bytes of shared memory.
struct MbarrierState {
  static constexpr u32 kMaxCount = (1 << 20) - 1;
  static constexpr u32 kValid = 2;

  u64 phase : 1;
  u64 validity : 2;
  u64 expected : 20;
  u64 pending : 20;
  s64 bytes : 21;  // Still to come.
};
static_assert(sizeof(MbarrierState) == 8);

class Mbarrier {
 public:
  // Stops the kernel unless `address`, a shared::cluster one, holds an initialised mbarrier.
  Mbarrier(Warp& warp, const Instruction& instruction, int lane, u32 address);

  MbarrierState& state() const { return *state_; }
  Block& block() const { return *block_; }

  void arrive(u32 count) const;
  void expect_bytes(s64 bytes) const;
  // `complete` runs when somebody needs this phase to end.
  void add_transfer(std::function<void()> complete) const;
  // Tells the observer that the operation completes with this phase.
  void note_signal(Ticket ticket) const;
  // Completes transfers, oldest first, until the phase ends or none is left.
  void drain() const;

 private:
  void end_phase_if_complete() const;
  [[noreturn]] void fail(const std::string& message) const;

  Warp* warp_;
  const Code* code_;
  const Instruction* instruction_;
  int lane_;
  Block* block_;
  MbarrierState* state_;
};

}  // namespace warpsmith::sim::ptx
