#pragma once

#include "sim/ptx/exec/code.hpp"

namespace warpsmith::sim::ptx {

// Words from the block's own shared memory are most of what a tiled kernel loads, so they have
// vector code of their own. Null if there is none for this count or this processor.
Handler shared_load_handler(int count);

}  // namespace warpsmith::sim::ptx
