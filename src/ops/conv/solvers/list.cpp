// To add a solver, define a function that returns it, declare that here and add it to the list.
#include "ops/conv/solvers/list.hpp"

#include <algorithm>
#include <vector>

#include "ops/conv/bias/problem.hpp"
#include "ops/conv/both_gradients/problem.hpp"

namespace warpsmith::conv {

const Solver& empty_batch_solver();
const Solver& sliced_solver();
const Solver& by_groups_solver();
const Solver& ffma_columns_solver();
const Solver& ffma_igemm_solver();
const Solver& ffma_winograd_solver();
const Solver& portable_columns_solver();
const Solver& portable_igemm_solver();
const Solver& portable_tiled_solver();
const Solver& portable_vectors_solver();
const Solver& portable_winograd_solver();
const Solver& depthwise_ffma_solver();
const Solver& depthwise_banded_solver();
const Solver& depthwise_direct_solver();
const Solver& depthwise_direct_wgrad_solver();
const Solver& depthwise_strips_solver();
const Solver& grouped_ffma_solver();
const Solver& grouped_mma_solver();
const Solver& few_channels_expand_solver();
const Solver& few_channels_contract_solver();
const Solver& few_channels_correlate_solver();
const Solver& few_channels_rows_solver();
const Solver& few_channels_stream_solver();
const Solver& few_channels_unfold_solver();
const Solver& mfma_igemm_solver();
const Solver& mfma_igemm_repacked_solver();
const Solver& mma_halo_solver();
const Solver& mma_igemm_solver();
const Solver& hopper_as_gemm_solver();
const Solver& hopper_wgrad_persistent_solver();
const Solver& mma_small_solver();
const Solver& hopper_igemm_solver();
const Solver& hopper_igemm_gathered_solver();
const Solver& hopper_igemm_repacked_solver();
const Solver& hopper_igemm_pieces_solver();
const Solver& hopper_wgrad_pieces_solver();
const Solver& hopper_patch_solver();
const Solver& hopper_patch_pieces_solver();
const Solver& hopper_patch_wgrad_solver();
const Solver& hopper_patch_wgrad_pieces_solver();
const Solver& hopper_shifted_wgrad_solver();
const Solver& hopper_wgrad_solver();
const Solver& hopper_wgrad_gathered_solver();
const Solver& hopper_wgrad_repacked_solver();

std::span<const Solver* const> all_solvers() {
  // clang-format off
  static const std::vector<const Solver*> kSolvers{
      // Hopper's tensor cores.
      &hopper_igemm_solver(),
      &hopper_igemm_gathered_solver(),
      &hopper_igemm_repacked_solver(),
      &hopper_patch_solver(),
      &hopper_patch_wgrad_solver(),
      &hopper_shifted_wgrad_solver(),
      &hopper_wgrad_solver(),
      &hopper_wgrad_gathered_solver(),
      &hopper_wgrad_repacked_solver(),
      &hopper_as_gemm_solver(),
      &hopper_wgrad_persistent_solver(),

      // mma.sync.
      &few_channels_expand_solver(),
      &few_channels_contract_solver(),
      &few_channels_correlate_solver(),
      &few_channels_rows_solver(),
      &few_channels_stream_solver(),
      &few_channels_unfold_solver(),
      &mma_halo_solver(),
      &mma_igemm_solver(),
      &mma_small_solver(),

      // AMD's matrix cores.
      &mfma_igemm_solver(),
      &mfma_igemm_repacked_solver(),

      // Depthwise and grouped.
      &depthwise_ffma_solver(),
      &depthwise_banded_solver(),
      &depthwise_direct_solver(),
      &depthwise_direct_wgrad_solver(),
      &depthwise_strips_solver(),
      &grouped_ffma_solver(),
      &grouped_mma_solver(),

      // Strict fp32.
      &hopper_igemm_pieces_solver(),
      &hopper_patch_pieces_solver(),
      &hopper_patch_wgrad_pieces_solver(),
      &hopper_wgrad_pieces_solver(),
      &ffma_igemm_solver(),
      &ffma_winograd_solver(),
      &ffma_columns_solver(),

      // Portable.
      &portable_vectors_solver(),
      &portable_tiled_solver(),
      &portable_winograd_solver(),
      &portable_columns_solver(),
      &portable_igemm_solver(),

      // Any of those, on slices of the problem.
      &sliced_solver(),
      &by_groups_solver(),
  };
  // clang-format on
  return kSolvers;
}

std::span<const Solver* const> empty_batch_solvers() {
  static const std::vector<const Solver*> kSolvers{&empty_batch_solver()};
  return kSolvers;
}

std::span<const Solver* const> every_solver() {
  static const std::vector<const Solver*> kSolvers = [] {
    std::vector<const Solver*> solvers(all_solvers().begin(), all_solvers().end());
    solvers.insert(solvers.end(),
                   {&empty_batch_solver(), &bias_gradient_solver(),
                    &depthwise_both_gradients_solver(), &depthwise_strips_both_gradients_solver(),
                    &hopper_both_gradients_solver(), &separate_gradients_solver()});
    std::ranges::copy(prologue_solvers(), std::back_inserter(solvers));
    return solvers;
  }();
  return kSolvers;
}

}  // namespace warpsmith::conv
