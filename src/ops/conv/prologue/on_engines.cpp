// Any pass with a prologue as one contraction, whose engine makes the input as it loads it.
#include "matmul/fma/engines.hpp"
#include "matmul/mfma/engine.hpp"
#include "matmul/mma/engine.hpp"
#include "ops/conv/lower.hpp"
#include "ops/conv/prologue/problem.hpp"

namespace warpsmith::conv {
namespace {

template <class Engine>
struct WithPrologue : Engine {
  WithPrologue(const PrologueProblem& problem, const DeviceInfo& device)
      : Engine(with_prologue(lower(problem.pass().spec()), problem.prologue(), problem.made()),
               device) {
    this->shortlist_.most = std::min<std::size_t>(this->shortlist_.most, 2);
  }

  static Refusal refusal(const PrologueProblem& problem, const DeviceInfo& device) {
    return WithPrologue(problem, device).objection();
  }
};

template <class Engine>
const Solver* solver_on(std::string_view name, int id) {
  static const PlannerSolver<PrologueProblem, WithPrologue<Engine>> kSolver(
      {name, id, Family::kImplicitGemm});
  return &kSolver;
}

}  // namespace

std::vector<const Solver*> engine_prologue_solvers() {
  return {solver_on<mm::MmaEngine>("mma_prologue", 1034),
          solver_on<mm::MfmaEngine>("mfma_prologue", 1039),
          solver_on<mm::AsyncFmaEngine>("ffma_prologue", 1035),
          solver_on<mm::TiledFmaEngine>("portable_tiled_prologue", 1036),
          solver_on<mm::GeneralFmaEngine>("portable_igemm_prologue", 1037),
          solver_on<mm::GemvEngine>("portable_vectors_prologue", 1038)};
}

}  // namespace warpsmith::conv
