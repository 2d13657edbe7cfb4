// To add a solver, define a function that returns it, declare that here and add it to the list.
#include "ops/topk/solvers/list.hpp"

#include <array>

namespace warpsmith::topk {

const Solver& rank_count_solver();
const Solver& warp_rows_solver();
const Solver& block_filter_solver();
const Solver& cluster_filter_solver();
const Solver& split_filter_solver();
const Solver& network_rows_solver();
const Solver& block_sort_solver();
const Solver& sample_sort_solver();
const Solver& range_sort_solver();
const Solver& radix_sort_solver();
const Solver& select_rank_solver();
const Solver& block_select_solver();
const Solver& transposed_solver();
const Solver& thread_rows_solver();
const Solver& radix_select_solver();
const Solver& merge_sort_solver();
const Solver& in_place_solver();

std::span<const Solver* const> all_solvers() {
  static const std::array kSolvers{
      // For warps of 32 or 64 lanes.
      &rank_count_solver(), &warp_rows_solver(), &block_filter_solver(), &cluster_filter_solver(),
      &split_filter_solver(), &network_rows_solver(), &block_sort_solver(), &sample_sort_solver(),
      &range_sort_solver(), &radix_sort_solver(), &select_rank_solver(), &block_select_solver(),
      // Portable.
      &transposed_solver(), &thread_rows_solver(), &radix_select_solver(), &merge_sort_solver(),
      &in_place_solver()};
  return kSolvers;
}

}  // namespace warpsmith::topk
