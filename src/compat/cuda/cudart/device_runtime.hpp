// The runtime that kernels call, in place of libcudadevrt.
#pragma once

#include <string_view>

#include "sim/ptx/exec/code.hpp"

namespace warpsmith::cudart {

// Null if there is none of that name.
sim::ptx::Builtin find_device_function(std::string_view name);

}  // namespace warpsmith::cudart
