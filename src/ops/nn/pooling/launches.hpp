// The host's side of pooling's kernels.
#pragma once

#include "ops/nn/groups/solvers.hpp"
#include "ops/nn/layers.hpp"

namespace warpsmith::nn {

Launch general_launch(const LayerProblem& problem, const PoolingSettings& settings);

Launch indexed_launch(const LayerProblem& problem, const PoolingSettings& settings);

Refusal refuse_tiles(const LayerProblem& problem, const PoolingSettings& settings);
Launch tiled_launch(const LayerProblem& problem, const PoolingSettings& settings);

// For a window that is all of x.
Grouping plane_grouping(const LayerProblem& problem, const PoolingSettings& settings);
// For the gradient of an average over such a window.
Refusal refuse_spreading(const LayerProblem& problem);
Launch spreading_launch(const LayerProblem& problem);

}  // namespace warpsmith::nn
