#pragma once

#include "ops/nn/norm/problem.hpp"

namespace warpsmith::nn {

// The first of each list takes every problem with no pooling, and the last the others. Both
// need no workspace.
std::vector<const Solver*> batch_norm_solvers();
std::vector<const Solver*> group_norm_solvers();
std::vector<const Solver*> layer_norm_solvers();  // RMS norm's too.

}  // namespace warpsmith::nn
