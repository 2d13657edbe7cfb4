#pragma once

#include <memory>

#include "sim/core/observer.hpp"

namespace warpsmith::sim {

// Finds a __syncthreads() that some threads of the block meet at another one, or go around.
// Threads that merely return before it are no fault: GPUs count them as arrived.
std::unique_ptr<Observer> make_barrier_check();

}  // namespace warpsmith::sim
