#pragma once

#include "sim/ptx/exec/code.hpp"
#include "sim/timing/listing.hpp"

namespace warpsmith::sim::ptx::timing {

using namespace sim::timing;  // NOLINT(google-build-using-namespace): this is its front end.

// An estimate of what ptxas would make of the function.
Listing compile(const Code& code, const Hardware& hardware);

}  // namespace warpsmith::sim::ptx::timing
