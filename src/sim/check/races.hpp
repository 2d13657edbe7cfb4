#pragma once

#include <functional>
#include <memory>

#include "sim/check/history.hpp"
#include "sim/core/grid.hpp"

namespace warpsmith::sim {

// For one launch: finds conflicting accesses that nothing orders, in shared and global memory, and
// accesses that do not wait for an asynchronous operation.
class RaceObserver : public Observer {
 public:
  using HistoryPtr = std::shared_ptr<const History>;
  virtual HistoryPtr global_history() const = 0;
};

// When the history of global memory is full, it goes to `on_full`, and a new one begins.
std::unique_ptr<RaceObserver> make_race_check(
    const Grid& grid, std::function<void(RaceObserver::HistoryPtr)> on_full);

}  // namespace warpsmith::sim
