// The rest of NVIDIA's functions. Each says by name that it is not implemented.
#include "compat/cuda/abi.hpp"
#include "compat/runtime/call.hpp"

namespace warpsmith::cudart {

// The caller's arguments are never read, so one signature serves all.
#define MISSING(name) \
  extern "C" Status name() { return not_implemented(#name); }
#include "compat/cuda/cudart/missing.def"

}  // namespace warpsmith::cudart
