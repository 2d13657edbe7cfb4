// The planner of a solver that makes a Plan of each config, which says whether it fits() the
// device, how many us() it takes, how often it rereads() its input, and its recipe().
#pragma once

#include "ops/conv/prologue/problem.hpp"
#include "ops/conv/solvers/few_channels/view.hpp"
#include "tune/planner.hpp"

namespace warpsmith::conv::few_channels {

template <class Plan>
struct Planner {
  static Refusal refusal(const Spec& spec, const DeviceInfo& device) {
    return Plan::refusal(spec, device);
  }
  Planner(const Spec& spec, const DeviceInfo& device) : spec(spec), device(device) {}

  std::vector<Config> candidates() const {
    std::vector<Config> configs = Plan::candidates(spec, device);
    std::erase_if(configs, [&](const Config& each) { return !Plan(spec, device, each).fits(); });
    return configs;
  }
  Shortlist shortlist() const { return {.most = 6, .within = 1.3}; }
  double estimate_us(const Config& config) const { return Plan(spec, device, config).us(); }
  Recipe build(const Config& config) const { return Plan(spec, device, config).recipe(); }

  const Spec& spec;
  const DeviceInfo& device;
};

// The same kernel, making its input as it loads it.
template <class Plan>
struct PlannerWithPrologue : Planner<Plan> {
  static Refusal refusal(const PrologueProblem& problem, const DeviceInfo& device) {
    const Spec& spec = problem.pass().spec();
    if (Refusal refusal = Plan::refusal(spec, device)) return refusal;
    if (side_of(problem) == kWideSide && problem.made().shape[1] == 1) {
      return "the wide tensor has 1 channel; for a prologue to make it, it must have more";
    }
    return {};
  }
  PlannerWithPrologue(const PrologueProblem& problem, const DeviceInfo& device)
      : Planner<Plan>(problem.pass().spec(), device), problem(problem) {}

  Shortlist shortlist() const { return {.most = 2, .within = 1.15}; }
  double estimate_us(const Config& config) const {
    const Plan plan(this->spec, this->device, config);
    return plan.us() + making_us(this->device, problem.prologue(), problem.made(), plan.rereads());
  }
  Recipe build(const Config& config) const {
    Recipe recipe = Planner<Plan>::build(config);
    mm::make_operand(recipe, recipe.launches.at(0), problem.prologue(), problem.made(),
                     side_of(problem));
    return recipe;
  }

  static int side_of(const PrologueProblem& problem) {
    const bool is_thin = problem.made().buffer.operand == Plan::thin_of(problem.pass().spec());
    return is_thin ? kThinSide : kWideSide;
  }

  const PrologueProblem& problem;
};

}  // namespace warpsmith::conv::few_channels
