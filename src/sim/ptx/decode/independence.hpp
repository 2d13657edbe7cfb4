#pragma once

#include "sim/ptx/exec/code.hpp"

namespace warpsmith::sim::ptx {

// See Program::has_independent_clusters(). It goes by the instructions of the kernel and its
// callees.
bool are_clusters_independent(const Code& entry);

}  // namespace warpsmith::sim::ptx
