// Any pass in any layout as one contraction, on each engine. For a 1x1 filter it is a plain GEMM.
#include <fmt/core.h>

#include "matmul/fma/engines.hpp"
#include "matmul/mma/engine.hpp"
#include "matmul/mma/small.hpp"
#include "ops/conv/lower.hpp"
#include "ops/conv/problem.hpp"

namespace warpsmith::conv {
namespace {

template <class Engine>
using Igemm = mm::Lowered<ConvProblem, Engine>;

// For the engines that have only large tiles.
template <class Engine>
struct WideIgemm : Igemm<Engine> {
  using Igemm<Engine>::Igemm;

  static Refusal refusal(const ConvProblem& problem, const DeviceInfo& device) {
    const Spec& spec = problem.spec();
    if (Refusal refusal = Igemm<Engine>::refusal(problem, device)) return refusal;
    if (spec.groups == 1 || spec.c * spec.k >= 64) return {};
    return fmt::format("a group has {} x {} channels; tiles need at least 64 pairs", spec.c,
                       spec.k);
  }
};

template <class Planner>
const Solver& solver_on(std::string_view name, int id) {
  static const PlannerSolver<ConvProblem, Planner> kSolver({name, id, Family::kImplicitGemm});
  return kSolver;
}

}  // namespace

const Solver& portable_vectors_solver() {
  return solver_on<Igemm<mm::GemvEngine>>("portable_vectors", 1007);
}

const Solver& mma_igemm_solver() { return solver_on<Igemm<mm::MmaEngine>>("mma_igemm", 1060); }

const Solver& mma_small_solver() { return solver_on<Igemm<mm::SmallProduct>>("mma_small", 1072); }

const Solver& ffma_igemm_solver() {
  return solver_on<WideIgemm<mm::AsyncFmaEngine>>("ffma_igemm", 1001);
}

const Solver& portable_tiled_solver() {
  return solver_on<WideIgemm<mm::TiledFmaEngine>>("portable_tiled", 1004);
}

const Solver& portable_igemm_solver() {
  return solver_on<Igemm<mm::GeneralFmaEngine>>("portable_igemm", 1000);
}

}  // namespace warpsmith::conv
