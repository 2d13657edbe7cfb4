// The functions that the CUDA driver provides to kernels.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "sim/core/observer.hpp"
#include "sim/ptx/exec/code.hpp"

namespace warpsmith::sim::ptx {

// Null if there is none of that name.
Builtin find_builtin(std::string_view name);
// Adds those of the device's runtime, which only the stand-in runtime can provide.
void provide_builtins(Builtin (*find)(std::string_view name));

// For an argument that is a struct.
void read_argument(const BuiltinCall& call, int place, std::span<std::byte> value);
// The host's address for a generic one, after the observer is told. Null, after a report, if it is
// bad.
std::byte* access_for_builtin(const BuiltinCall& call, u64 address, u32 bytes, AccessKind kind);

// The string at a generic address; it stops, after a report, where that leaves its buffer.
std::string read_string(const BuiltinCall& call, u64 address, std::size_t most = std::string::npos);

}  // namespace warpsmith::sim::ptx
