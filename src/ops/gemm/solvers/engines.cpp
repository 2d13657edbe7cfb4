// GEMM as a contraction with no windows, on each engine. The general one takes every problem.
#include "matmul/fma/engines.hpp"

#include "matmul/mma/engine.hpp"
#include "ops/gemm/solvers/product.hpp"

namespace warpsmith::gemm {

mm::Contraction lower(const Spec& spec) {
  const auto tensor = [&](OperandIndex which) {
    return mm::tensor_of(argument_of(which), describe(spec, which), spec.alignment);
  };
  const auto& [a, b, c] = std::tie(spec.a, spec.b, spec.c);
  mm::Contraction product{
      .tensors = {tensor(kA), tensor(kB), tensor(kC)},
      .a = kA,
      .b = kB,
      .result = kC,
      .m = {{mm::Digit{spec.m, {a.row, 0, c.row}}}},
      .n = {{mm::Digit{spec.n, {0, b.column, c.column}}}, mm::kPlainIndex, true},
      .k = {{mm::Digit{spec.k, {a.column, b.row, 0}}}},
      .groups = {spec.batch, {a.batch, b.batch, c.batch}},
      .result_dims = {{spec.batch, c.batch},
                      {spec.m, c.row},
                      {spec.n, c.column, spec.epilogue.uses_channels()}},
      .epilogue = spec.epilogue,
      .tf32 = spec.tf32};
  // A batch that shares b is more rows of a.
  if (b.batch == 0) std::swap(product.groups, product.m.digits.back());
  return oriented(std::move(product));
}

namespace {

template <class Engine>
struct Tuned : mm::Lowered<GemmProblem, Engine> {
  using mm::Lowered<GemmProblem, Engine>::Lowered;

  static Refusal refusal(const GemmProblem& problem, const DeviceInfo& device) {
    if (Refusal refusal = Tuned(problem, device).objection()) return refusal;
    return require_terms(problem.spec());
  }
};

template <class Planner>
const Solver& solver_on(std::string_view name, int id) {
  static const PlannerSolver<GemmProblem, Planner> kSolver({name, id, Family::kOther});
  return kSolver;
}

}  // namespace

const Solver& mma_solver() { return solver_on<Tuned<mm::MmaEngine>>("mma_gemm", 1304); }
const Solver& ffma_solver() { return solver_on<Tuned<mm::AsyncFmaEngine>>("ffma_gemm", 1305); }
const Solver& tiled_solver() {
  return solver_on<Tuned<mm::TiledFmaEngine>>("portable_tiled_gemm", 1306);
}
const Solver& general_solver() {
  return solver_on<mm::Lowered<GemmProblem, mm::GeneralFmaEngine>>("portable_gemm", 1300);
}

}  // namespace warpsmith::gemm
