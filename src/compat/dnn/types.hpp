// This folder plans the layers of cuDNN's and MIOpen's stand-ins as Warpsmith's operations. It
// names no vendor's type and checks no argument: each library does that first, with its own
// statuses.
#pragma once

#include "compat/stand_in/queue.hpp"

namespace warpsmith::dnn {

using stand_in::Blend, stand_in::Order, stand_in::Queue, stand_in::Sizes, stand_in::Tensor;

}  // namespace warpsmith::dnn
