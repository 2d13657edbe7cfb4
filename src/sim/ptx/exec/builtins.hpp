// The functions that the CUDA driver provides to kernels.
#pragma once

#include <string>
#include <string_view>

#include "sim/ptx/exec/code.hpp"

namespace warpsmith::sim::ptx {

// Null if there is none of that name.
Builtin find_builtin(std::string_view name);

// The string at a generic address; it stops, after a report, where that leaves its buffer.
std::string read_string(const BuiltinCall& call, u64 address, std::size_t most = std::string::npos);

}  // namespace warpsmith::sim::ptx
