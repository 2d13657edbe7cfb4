// What GPGPU-Sim's options mean to the timing model.
#pragma once

#include <string>
#include <vector>

#include "compat/gpgpu_sim/options.hpp"
#include "sim/machines/foreign.hpp"

namespace warpsmith::gpgpu_sim {

// An option that is left out has GPGPU-Sim's default, and what no option describes is `base`'s.
// Throws kBadInput, with the line, for a value that is malformed or that no GPU could have.
sim::ForeignConfig interpret_gpgpu_options(const std::vector<GpgpuOption>& options,
                                           const sim::Description& base);

}  // namespace warpsmith::gpgpu_sim
