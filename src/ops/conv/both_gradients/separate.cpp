// The two gradients one after the other, with dy in the workspace.
#include <algorithm>

#include "ops/conv/both_gradients/problem.hpp"
#include "tune/delegate.hpp"
#include "tune/planner.hpp"

namespace warpsmith::conv {
namespace {

// Each pass takes its own best estimate or, with the field `lean`, its best that needs no
// workspace.
class SeparateGradients {
 public:
  SeparateGradients(const BothGradientsProblem& problem, const DeviceInfo& device)
      : problem_(problem), device_(device) {}

  std::vector<Config> candidates() const { return {{{"lean", 0}}, {{"lean", 1}}}; }

  double estimate_us(const Config& config) const {
    return part(problem_.data(), config).second + part(problem_.weights(), config).second;
  }

  Recipe build(const Config& config) const {
    Recipe data = part(problem_.data(), config).first,
           weights = part(problem_.weights(), config).first;
    const Arithmetic &a = data.arithmetic, &b = weights.arithmetic;
    Recipe recipe{
        .arithmetic = {a.truncates || b.truncates, std::min(a.longest_sum, b.longest_sum) == 0
                                                       ? 0
                                                       : std::max(a.longest_sum, b.longest_sum)}};
    const BufferRef dy = recipe.reserve_workspace(problem_.data().made().bytes());
    append_recipe(recipe, std::move(data), {{kY, dy}});
    append_recipe(recipe, std::move(weights),
                  {{kX, {BothGradientsProblem::kInput}},
                   {kW, {BothGradientsProblem::kWeightGradient}},
                   {kY, dy}});
    return recipe;
  }

 private:
  std::pair<Recipe, double> part(const Problem& pass, const Config& config) const {
    std::vector<std::pair<double, std::pair<const Solver*, Config>>> all;
    for (const Solver* solver : pass.solvers()) {
      if (solver->identity().family == Family::kWinograd || solver->refusal(pass, device_))
        continue;
      for (const Config& own : solver->configs(pass, device_)) {
        all.push_back({solver->estimate_us(pass, device_, own), {solver, own}});
      }
    }
    std::ranges::stable_sort(all, {}, [](const auto& each) { return each.first; });
    for (const auto& [us, choice] : all) {
      Recipe recipe = choice.first->recipe(pass, device_, choice.second);
      if (config["lean"] == 0 || recipe.workspace_bytes == 0) return {std::move(recipe), us};
    }
    throw std::logic_error("every pass has a solver that needs no workspace");
  }

  const BothGradientsProblem& problem_;
  const DeviceInfo& device_;
};

}  // namespace

const Solver& separate_gradients_solver() {
  static const PlannerSolver<BothGradientsProblem, SeparateGradients> kSolver(
      {"separate_gradients", 1033, Family::kOther});
  return kSolver;
}

}  // namespace warpsmith::conv
