// What the launches of all convolution solvers have in common.
#pragma once

#include "device/device_info.hpp"
#include "kernel/defines.hpp"
#include "matmul/l2_prefetch.h"
#include "ops/conv/spec.hpp"
#include "tune/recipe.hpp"

namespace warpsmith::conv {

// An operand's pointer, under the name that it has in the problem.
Argument operand_argument(const Spec& spec, OperandIndex operand);

// For a grid of `blocks`. Empty for a tensor that would crowd the cache.
mm::L2Prefetch plan_prefetch(const Spec& spec, OperandIndex tensor, const DeviceInfo& device,
                             std::int64_t blocks);

}  // namespace warpsmith::conv
