// The simulator's front door.
//
//   ptx::Module module(machine().memory(), "saxpy.cu", ptx);
//   LaunchResult result = machine().launch(module.kernel("saxpy"), {.grid = {8}, ...});
//
// Work runs to its end inside the call that submits it, one piece at a time. Streams only tell the
// stream check what order a GPU would have promised.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "sim/core/launch.hpp"
#include "sim/core/module.hpp"
#include "sim/core/options.hpp"
#include "sim/machines/catalog.hpp"

namespace warpsmith::sim {

class Checker;
namespace ptx::timing {
class Model;
}
namespace timing {
struct Settings;
}

// Every method may be called from any thread.
class Machine {
 public:
  Machine();
  ~Machine();

  Memory& memory() { return memory_; }

  GpuModel gpu() const;
  void set_gpu(GpuModel gpu);
  Options options() const;  // At first, the environment's.
  void set_options(const Options& options);

  // Times all later work, starting with empty caches; null turns timing off. Returns the settings
  // that it replaces.
  using TimingSettings = std::shared_ptr<const timing::Settings>;
  TimingSettings set_timing(TimingSettings settings);
  TimingSettings timing() const;
  // What all timed launches, copies and fills have taken, one after another.
  double simulated_seconds() const;

  // Throws kBadInput for a launch that the GPU would refuse.
  // A kernel that is_selected() leaves out is neither timed nor given the optional checks.
  LaunchResult launch(const Kernel& kernel, const Launch& launch);

  // Either side of a copy may be plain host memory. Nothing is written if a range is bad.
  std::vector<Report> copy(void* to, const void* from, std::int64_t bytes, StreamId stream);
  std::vector<Report> fill(void* to, std::uint8_t byte, std::int64_t bytes, StreamId stream);

  // Before a copy by which the program fetches results: a report if nothing has written them.
  std::vector<Report> check_result(const void* from, std::int64_t bytes);

  Mark record(StreamId stream);
  // Later work on `stream` follows `mark`.
  void wait(StreamId stream, const Mark& mark);
  // The host has waited, so later work on every stream follows `mark`, or everything so far.
  void synchronize(const Mark& mark);
  void synchronize();

  // A warning for each live allocation, if the leak check is on.
  std::vector<Report> leaks() const;

 private:
  mutable std::mutex mutex_;
  mutable std::mutex gpu_mutex_;  // Enough to read the model, as a running kernel's calls do.
  Memory memory_;
  GpuModel gpu_;
  Options options_;
  std::int64_t launches_ = 0;
  std::unique_ptr<Checker> checker_;
  TimingSettings timing_settings_;
  std::shared_ptr<ptx::timing::Model> timing_model_;
  double simulated_seconds_ = 0;
};

// The process's one machine, which the library and the stand-ins share. It is never destroyed.
Machine& machine();

}  // namespace warpsmith::sim
