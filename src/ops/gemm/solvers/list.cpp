// Most solvers of GEMM are an engine of matmul/. The general one takes every problem.
#include "matmul/fma/engines.hpp"
#include "matmul/mfma/engine.hpp"
#include "matmul/mma/engine.hpp"
#include "ops/gemm/lower.hpp"
#include "ops/gemm/problem.hpp"

namespace warpsmith::gemm {
namespace {

template <class Engine>
const Solver* solver_on(std::string_view name, int id) {
  static const PlannerSolver<GemmProblem, mm::Lowered<GemmProblem, Engine>> kSolver(
      {name, id, Family::kOther});
  return &kSolver;
}

}  // namespace

const Solver& hopper_solver();
const Solver& hopper_repacked_solver();

std::span<const Solver* const> all_solvers() {
  static const std::vector<const Solver*> kSolvers{
      &hopper_solver(),
      &hopper_repacked_solver(),
      solver_on<mm::MmaEngine>("mma_gemm", 1304),
      solver_on<mm::MfmaEngine>("mfma_gemm", 1307),
      solver_on<mm::AsyncFmaEngine>("ffma_gemm", 1305),
      solver_on<mm::GemvEngine>("portable_gemv", 1301),
      solver_on<mm::TiledFmaEngine>("portable_tiled_gemm", 1306),
      solver_on<mm::GeneralFmaEngine>("portable_gemm", 1300)};
  return kSolvers;
}

}  // namespace warpsmith::gemm
