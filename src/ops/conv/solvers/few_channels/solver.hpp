// The planner of a solver that makes a Plan of each config, which says whether it fits() the
// device, how many us() it takes, and its recipe().
#pragma once

#include "ops/conv/problem.hpp"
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
  Shortlist shortlist() const { return {.most = 5, .within = 1.15}; }
  double estimate_us(const Config& config) const { return Plan(spec, device, config).us(); }
  Recipe build(const Config& config) const { return Plan(spec, device, config).recipe(); }

  const Spec& spec;
  const DeviceInfo& device;
};

}  // namespace warpsmith::conv::few_channels
