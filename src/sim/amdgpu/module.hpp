// A loaded AMD code object.
#pragma once

#include <memory>
#include <string>

#include "sim/core/module.hpp"

namespace warpsmith::sim::amdgpu {

// Throws kBadInput for one that is damaged or for a GPU that is not simulated. An instruction that
// is not supported is refused, by name, when a wave comes to it.
std::unique_ptr<Module> load_module(Memory& memory, const std::string& name,
                                    std::string code_object);

}  // namespace warpsmith::sim::amdgpu
