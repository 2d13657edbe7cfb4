// A solver whose answers share their groundwork, which a Planner does once, in its constructor:
//
//   struct Planner {
//     static Refusal refusal(subject, device, options...);  // Optional, and asked first.
//     Planner(subject, device, options...);
//     std::vector<Config> candidates() const;  // Every config that is right and fits the device.
//     Shortlist shortlist() const;             // Optional: which of those to list; else all.
//     double estimate_us(const Config&) const;
//     Recipe build(const Config&) const;
//   };
//
// The subject is the problem, or its spec() if the constructor takes that. A problem with no
// candidate is refused. Where candidates are too many to list, a Planner has `configs()` and
// `accepts(config)` in their place; with none of the three, its one config has no fields.
#pragma once

#include <algorithm>
#include <concepts>
#include <tuple>

#include "tune/shortlist.hpp"
#include "tune/solver.hpp"

namespace warpsmith {

template <class P, class Planner, class... Options>
class PlannerSolver final : public SolverOf<P> {
 public:
  explicit PlannerSolver(SolverIdentity identity, Options... options)
      : identity_(identity), options_(options...) {}

  SolverIdentity identity() const override { return identity_; }

  Refusal refuse(const P& problem, const DeviceInfo& device) const override {
    if constexpr (requires(Options... options) {
                    Planner::refusal(subject(problem), device, options...);
                  }) {
      const auto ask = [&](const Options&... options) {
        return Planner::refusal(subject(problem), device, options...);
      };
      if (Refusal refusal = std::apply(ask, options_)) return refusal;
    }
    if constexpr (kHasCandidates) {
      if (planner(problem, device).candidates().empty()) {
        return "even its smallest tile needs more shared memory or registers than a block has";
      }
    }
    return {};
  }

  std::vector<Config> list_configs(const P& problem, const DeviceInfo& device) const override {
    if constexpr (requires(const Planner& each) { each.configs(); }) {
      return planner(problem, device).configs();
    } else if constexpr (requires(const Planner& each) { each.shortlist(); }) {
      const Planner plan = planner(problem, device);
      const auto estimate_us = [&](const Config& config) { return plan.estimate_us(config); };
      return shortlist(plan.candidates(), estimate_us, plan.shortlist());
    } else if constexpr (kHasCandidates) {
      return planner(problem, device).candidates();
    } else {
      return {Config{}};
    }
  }

  bool accept(const P& problem, const DeviceInfo& device, const Config& config) const override {
    if constexpr (requires(const Planner& each) { each.accepts(config); }) {
      return planner(problem, device).accepts(config);
    } else if constexpr (kHasCandidates) {
      return std::ranges::count(planner(problem, device).candidates(), config) > 0;
    } else {
      return SolverOf<P>::accept(problem, device, config);
    }
  }

  double estimate(const P& problem, const DeviceInfo& device, const Config& config) const override {
    return planner(problem, device).estimate_us(config);
  }

  Recipe build(const P& problem, const DeviceInfo& device, const Config& config) const override {
    return planner(problem, device).build(config);
  }

 private:
  static constexpr bool kHasCandidates = requires(const Planner& each) { each.candidates(); };

  static decltype(auto) subject(const P& problem) {
    if constexpr (std::constructible_from<Planner, const P&, const DeviceInfo&, Options...>) {
      return problem;
    } else {
      return problem.spec();
    }
  }

  Planner planner(const P& problem, const DeviceInfo& device) const {
    return std::apply(
        [&](const Options&... options) { return Planner(subject(problem), device, options...); },
        options_);
  }

  SolverIdentity identity_;
  std::tuple<Options...> options_;
};

}  // namespace warpsmith
