// How a function becomes a symbol of libamdhip64.so. Most of HIP's are CUDA's under another name,
// and twins.def lists those; the files here have the ones whose arguments or meaning differ.
#pragma once

#include "compat/runtime/call.hpp"

#define HIP_EXPORT extern "C"

namespace warpsmith::hip_runtime {

using namespace runtime;  // NOLINT(google-build-using-namespace): this is a layer over it.

// 5, 6 or 7: which library this is.
int major_version();

// Calls a function of the CUDA layer, which then reports under the name of the one that calls this.
Status as_own_call(const std::function<Status()>& call, const char* name = __builtin_FUNCTION());

}  // namespace warpsmith::hip_runtime
