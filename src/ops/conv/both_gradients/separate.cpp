// The two gradients one after the other, with dy in the workspace.
#include <algorithm>

#include "ops/conv/both_gradients/problem.hpp"
#include "tune/delegate.hpp"
#include "tune/planner.hpp"

namespace warpsmith::conv {
namespace {

// Each pass takes its own best estimate or, with the field `lean`, its best that needs the least
// workspace.
class SeparateGradients {
 public:
  SeparateGradients(const BothGradientsProblem& problem, const DeviceInfo& device)
      : problem_(problem), device_(device) {}

  std::vector<Config> candidates() const { return {{{"lean", 0}}, {{"lean", 1}}}; }

  double estimate_us(const Config& config) const {
    return part(problem_.data(), config).second + part(problem_.second(), config).second;
  }

  Recipe build(const Config& config) const {
    Recipe data = part(problem_.data(), config).first,
           weights = part(problem_.second(), config).first;
    const Arithmetic &a = data.arithmetic, &b = weights.arithmetic;
    Recipe recipe{
        .arithmetic = {a.truncates || b.truncates, std::min(a.longest_sum, b.longest_sum) == 0
                                                       ? 0
                                                       : std::max(a.longest_sum, b.longest_sum)}};
    const BufferRef dy = recipe.reserve_workspace(problem_.data().made().bytes());
    append_recipe(recipe, std::move(data), {{kY, dy}});
    std::map<int, BufferRef> places = problem_.operands_of_second();
    places[kY] = dy;
    append_recipe(recipe, std::move(weights), places);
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
    std::optional<std::pair<Recipe, double>> kept;
    for (const auto& [us, choice] : all) {
      Recipe recipe = choice.first->recipe(pass, device_, choice.second);
      if (!kept || recipe.workspace_bytes < kept->first.workspace_bytes)
        kept = {std::move(recipe), us};
      if (config["lean"] == 0 || kept->first.workspace_bytes == 0) break;
    }
    return kept.value();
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
