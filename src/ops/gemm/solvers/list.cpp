// To add a solver, define a function that returns it, declare that here and add it to the list.
#include "ops/gemm/problem.hpp"

namespace warpsmith::gemm {

const Solver& hopper_solver();
const Solver& hopper_repacked_solver();
const Solver& mma_solver();
const Solver& ffma_solver();
const Solver& gemv_solver();
const Solver& tiled_solver();
const Solver& general_solver();

std::span<const Solver* const> all_solvers() {
  static const std::vector<const Solver*> kSolvers{
      &hopper_solver(), &hopper_repacked_solver(), &mma_solver(),    &ffma_solver(),
      &gemv_solver(),   &tiled_solver(),           &general_solver()};
  return kSolvers;
}

}  // namespace warpsmith::gemm
