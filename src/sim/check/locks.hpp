#pragma once

#include <memory>

#include "sim/core/observer.hpp"

namespace warpsmith::sim {

// Finds a lock that is taken by a relaxed compare-and-swap with no fence after it. The race check
// sees one order of the threads, in which the one that lacks the fence may come first and do no
// harm. This compares critical sections whatever their order.
std::unique_ptr<Observer> make_lock_check();

}  // namespace warpsmith::sim
