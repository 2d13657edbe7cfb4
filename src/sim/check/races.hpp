#pragma once

#include <memory>

#include "sim/core/observer.hpp"
#include "sim/core/options.hpp"
#include "sim/core/program.hpp"

namespace warpsmith::sim {

// For one launch: finds conflicting accesses that nothing orders, in shared and global memory, and
// accesses that do not wait for an asynchronous operation.
std::unique_ptr<Observer> make_race_check(const Checks& checks, const MemoryModel& model);

}  // namespace warpsmith::sim
