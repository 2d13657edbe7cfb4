// What the launches of all convolution solvers have in common.
#pragma once

#include "kernel/defines.hpp"
#include "ops/conv/spec.hpp"
#include "tune/recipe.hpp"

namespace warpsmith::conv {

// An operand's pointer, under the name that it has in the problem.
Argument operand_argument(const Spec& spec, OperandIndex operand);

}  // namespace warpsmith::conv
