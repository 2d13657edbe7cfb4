// Portable kernels to AMD code objects, through hiprtc and the kernel cache. Needs no GPU.
#pragma once

#include <string>

#include "device/kernel_spec.hpp"

namespace warpsmith::hip {

// All throw kUnavailable if there is no hiprtc. `target` is "gfx90a", or "gfx90a:sramecc+:xnack-".
std::string compiler_name();
// With the features that its GPUs have by default, as their runtime names them.
std::string usual_target(const std::string& architecture);
std::string kernel_fingerprint(const KernelSpec& spec, const std::string& target);
std::string compile_kernel(const KernelSpec& spec, const std::string& target);

}  // namespace warpsmith::hip
