#pragma once

#include <memory>

#include "sim/core/host_guard.hpp"
#include "sim/core/observer.hpp"

namespace warpsmith::sim {

// Whether both the host and kernels may touch it, and the simulator owns its pages.
bool can_be_lent(const Buffer& buffer);

// Notes which pinned and managed bytes a launch uses, and lends them when it ends. `work`
// says which launch it is.
std::unique_ptr<Observer> observe_loans(Loan work);

}  // namespace warpsmith::sim
