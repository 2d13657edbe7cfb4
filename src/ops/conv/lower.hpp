#pragma once

#include "matmul/contraction.hpp"
#include "ops/conv/spec.hpp"

namespace warpsmith::conv {

// Any pass as a contraction. Its tensors have the places kX, kW and kY, and its windows are those
// of the width, the height and the depth, in that order.
mm::Contraction lower(const Spec& spec);

}  // namespace warpsmith::conv
