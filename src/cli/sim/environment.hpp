#pragma once

#include "cli/sim/request.hpp"

namespace warpsmith::cli {

// Sets the variables by which the program's processes find the simulator, but for the GPU and the
// journal. Bad settings are refused here, before the program has done anything.
void set_environment(const SimRequest& request);

}  // namespace warpsmith::cli
