#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "sim/check/initialization.hpp"
#include "sim/check/streams.hpp"
#include "sim/core/grid.hpp"

namespace warpsmith::sim {

// The checks of one launch: a set of observers for each host thread that runs it.
class LaunchChecks {
 public:
  // Makes itself the grid's observer, if any check is on. `initialization` may be null.
  LaunchChecks(Grid& grid, InitializationCheck* initialization, StreamCheck& streams,
               StreamId stream);
  ~LaunchChecks();

  // After the launch: compares what the threads saw, and hands on what later work must know.
  void finish();

 private:
  class OfThread;

  Observer* add_thread();

  Grid& grid_;
  InitializationCheck* initialization_;
  StreamCheck& streams_;
  const StreamId stream_;
  const u64 piece_;
  // Nothing earlier can race with it, so the stream check needs only the race check's history.
  const bool streams_take_history_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<OfThread>> threads_;
};

}  // namespace warpsmith::sim
