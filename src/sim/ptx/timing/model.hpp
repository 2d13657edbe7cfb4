// The timing model's front door. It only watches the interpreter: each cluster's run is recorded as
// a trace, which sim/timing replays on an estimate of the machine code (compiler/).
#pragma once

#include <memory>

#include "sim/core/launch.hpp"
#include "sim/ptx/timing/compiler/compile.hpp"
#include "sim/timing/gpu/memory_system.hpp"
#include "sim/timing/trace/catalog.hpp"
#include "sim/timing/trace/footprints.hpp"

namespace warpsmith::sim {
class Grid;
}

namespace warpsmith::sim::ptx::timing {

// What lasts from launch to launch: the contents of L2, and compiled code.
class Model {
 public:
  explicit Model(std::shared_ptr<const Settings> settings);

  // Runs the grid, beside the observer that it may already have.
  LaunchTiming run(Grid& grid, LaunchResult& result);
  // Returns its seconds. `from` is null for a fill.
  double copy(const Memory& memory, const void* to, const void* from, s64 bytes);

 private:
  friend class TimedLaunch;

  std::shared_ptr<const Settings> settings_;
  const Hardware& hardware_;
  CodeCache code_;
  AddressMap addresses_;
  MemorySystem memory_;
  double cycle_ = 0;
};

}  // namespace warpsmith::sim::ptx::timing
