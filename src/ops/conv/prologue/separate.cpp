// The prologue as a pass of its own, before any solver of the convolution.
#include "ops/conv/prologue/problem.hpp"
#include "tune/cost.hpp"
#include "tune/delegate.hpp"
#include "tune/planner.hpp"

namespace warpsmith::conv {
namespace {

class SeparatePrologue {
 public:
  SeparatePrologue(const PrologueProblem& problem, const DeviceInfo& device)
      : problem_(problem), pass_(problem.pass()), device_(device) {}

  // The best few, and the best that needs no workspace.
  std::vector<Config> configs() const {
    constexpr std::size_t kMost = 3;
    std::vector<Config> kept;
    bool has_lean = false;
    for (const Config& config : Delegate::configs(pass_, device_, {})) {
      const bool is_lean = !has_lean && is_lean_config(config);
      if (kept.size() < kMost || is_lean) kept.push_back(config);
      has_lean |= is_lean;
    }
    return kept;
  }
  bool accepts(const Config& config) const { return Delegate::accepts(pass_, device_, config); }

  double estimate_us(const Config& config) const {
    const auto [solver, own] = Delegate(pass_, config);
    const auto bytes =
        static_cast<double>(problem_.made().bytes()) * (1 + mm::tensors_read(problem_.prologue()));
    return cost::kLaunchUs + cost::memory_us(device_, bytes) +
           solver->estimate_us(pass_, device_, own);
  }

  Recipe build(const Config& config) const {
    const auto [solver, own] = Delegate(pass_, config);
    Recipe recipe = solver->recipe(pass_, device_, own);
    recipe.launches.insert(recipe.launches.begin(),
                           mm::prologue_pass(problem_.prologue(), problem_.made()));
    if (problem_.prologue().writes) return recipe;
    Recipe whole{.arithmetic = recipe.arithmetic};
    const mm::View made = problem_.made();
    const BufferRef place = whole.reserve_workspace(made.bytes());
    append_recipe(whole, std::move(recipe), {{made.buffer.operand, place}});
    return whole;
  }

 private:
  bool is_lean_config(const Config& config) const {
    const auto [solver, own] = Delegate(pass_, config);
    return solver->recipe(pass_, device_, own).workspace_bytes == 0;
  }

  const PrologueProblem& problem_;
  const ConvProblem& pass_;
  const DeviceInfo& device_;
};

}  // namespace

const Solver& separate_prologue_solver() {
  static const PlannerSolver<PrologueProblem, SeparatePrologue> kSolver(
      {"separate_prologue", 1028, Family::kOther});
  return kSolver;
}

}  // namespace warpsmith::conv
