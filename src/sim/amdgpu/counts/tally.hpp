#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "sim/amdgpu/counts/counts.hpp"
#include "sim/amdgpu/decode/instruction.hpp"
#include "sim/core/observer.hpp"

namespace warpsmith::sim {
class Grid;
}

namespace warpsmith::sim::amdgpu {

class Program;

struct InstructionCounts {
  u64 executions = 0;
  WorkCounts accesses;
};
using CountsByInstruction = std::unordered_map<const Instruction*, InstructionCounts>;

// A launch's counts. Its waves share it, and it is recorded when the last of them goes.
class LaunchTally {
 public:
  LaunchTally(const Program& program, const Grid& grid);
  LaunchTally(const LaunchTally&) = delete;
  LaunchTally& operator=(const LaunchTally&) = delete;
  ~LaunchTally();

  void add(const CountsByInstruction& counts);

 private:
  Target target_;
  KernelCounts kernel_;
  std::mutex mutex_;
  CountsByInstruction counts_;
};

class WaveTally {
 public:
  explicit WaveTally(std::shared_ptr<LaunchTally> launch) : launch_(std::move(launch)) {}
  WaveTally(const WaveTally&) = delete;
  WaveTally& operator=(const WaveTally&) = delete;
  ~WaveTally() { launch_->add(counts_); }

  void note(const Instruction& in) { ++counts_[&in].executions; }
  void note_access(const Instruction& in, Space space, AccessKind kind, u32 bytes, Lanes lanes,
                   const u64* addresses);

 private:
  std::shared_ptr<LaunchTally> launch_;
  CountsByInstruction counts_;
};

}  // namespace warpsmith::sim::amdgpu
