#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "sim/check/initialization.hpp"
#include "sim/check/launch_checks.hpp"
#include "sim/check/streams.hpp"
#include "sim/core/options.hpp"

namespace warpsmith::sim {

// The optional checks, with what they remember from one piece of work to the next.
class Checker {
 public:
  explicit Checker(const Memory& memory) : memory_(memory) {}

  void enable(const Checks& checks);
  std::unique_ptr<LaunchChecks> observe_launch(Grid& grid, StreamId stream);
  // After a launch that no check watched: whatever it touched may have been written.
  void note_unchecked_launch(const Grid& grid, StreamId stream);
  // The program is about to take these bytes for results.
  std::vector<Report> check_result(const void* from, u64 bytes);
  // `from` is null for a fill.
  std::vector<Report> note_copy(const void* to, const void* from, u64 bytes, StreamId stream);

  StreamCheck& streams() { return streams_; }

 private:
  const Memory& memory_;
  Checks checks_;
  std::optional<InitializationCheck> initialization_;
  StreamCheck streams_;
};

}  // namespace warpsmith::sim
