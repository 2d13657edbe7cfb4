// NVIDIA's run-time compiler, opened on first use.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "device/compiler.hpp"
#include "device/runtime_compiler.hpp"

namespace warpsmith {

// Such as 1300 for 13.0. All throw kUnavailable if there is no NVRTC that suits the target.
int nvrtc_version(const Target& target);
// The compute capabilities that it compiles for, in ascending order.
const std::vector<int>& nvrtc_architectures(const Target& target);
Compilation nvrtc_compile(const Target& target, const EmbeddedFile& source,
                          std::span<const EmbeddedFile> headers,
                          std::span<const std::string> options);

}  // namespace warpsmith
