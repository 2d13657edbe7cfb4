// The host's view of range_sort.cu.
#pragma once

#include "ops/topk/solvers/warp/sort/block_sort.hpp"
#include "ops/topk/solvers/warp/sort/buckets.hpp"

namespace warpsmith::topk {

Recipe range_sort_recipe(const TopkProblem& problem, SortBlock block,
                         const sorting::Buckets& buckets);

}  // namespace warpsmith::topk
