// The commonest loads and stores in the host's vector instructions. They take a weak access that is
// aligned, and lies within the array or region that its instruction last touched. They leave any
// other to the handlers of plumbing.hpp, which also report the faults.
#pragma once

#include "sim/ptx/exec/code.hpp"

namespace warpsmith::sim::ptx {

// For `count` elements of `bytes` each. Null where this processor has none.
Handler vector_load_handler(Space space, u32 bytes, int count);
Handler vector_store_handler(Space space, u32 bytes, int count);

}  // namespace warpsmith::sim::ptx
