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
// `accepts(config)` in their place; with none of the three, its one config has no fields. One
// that passes on another solver's configs has `offer()` in place of `configs()`.
#pragma once

#include <algorithm>
#include <concepts>
#include <tuple>

#include "tune/offer.hpp"

namespace warpsmith {

template <class P, class Planner, class... Options>
class PlannerSolver final : public SolverOf<P>, public Offering {
 public:
  explicit PlannerSolver(SolverIdentity identity, Options... options)
      : identity_(identity), options_(options...) {}

  SolverIdentity identity() const override { return identity_; }

  Refusal refuse(const P& problem, const DeviceInfo& device) const override {
    if (Refusal refusal = first_refusal(problem, device)) return refusal;
    if constexpr (kHasOffer) {
      return planner(problem, device).offer().refusal;
    } else if constexpr (kHasCandidates) {
      if (planner(problem, device).candidates().empty()) return kNothingFits;
    }
    return {};
  }

  std::vector<Config> list_configs(const P& problem, const DeviceInfo& device) const override {
    if constexpr (kHasOffer || kHasShortlist) {
      return configs_of(offer_by(planner(problem, device)).configs);
    } else {
      return listed_by(planner(problem, device));
    }
  }

  Offer offer(const Problem& any, const DeviceInfo& device) const override {
    const P& problem = dynamic_cast<const P&>(any);
    if (Refusal refusal = first_refusal(problem, device)) return {std::move(refusal)};
    return offer_by(planner(problem, device));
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
  static constexpr bool kHasConfigs = requires(const Planner& each) { each.configs(); };
  static constexpr bool kHasShortlist =
      !kHasConfigs && requires(const Planner& each) { each.shortlist(); };
  static constexpr bool kHasOffer = requires(const Planner& each) { each.offer(); };
  static constexpr const char* kNothingFits =
      "even its smallest tile needs more shared memory or registers than a block has";

  Refusal first_refusal(const P& problem, const DeviceInfo& device) const {
    if constexpr (requires(Options... options) {
                    Planner::refusal(subject(problem), device, options...);
                  }) {
      const auto ask = [&](const Options&... options) {
        return Planner::refusal(subject(problem), device, options...);
      };
      return std::apply(ask, options_);
    }
    return {};
  }

  // Before any shortlist.
  static std::vector<Config> listed_by(const Planner& plan) {
    if constexpr (kHasConfigs) {
      return plan.configs();
    } else if constexpr (kHasCandidates) {
      return plan.candidates();
    } else {
      return {Config{}};
    }
  }

  static Offer offer_by(const Planner& plan) {
    if constexpr (kHasOffer) {
      return plan.offer();
    } else {
      std::vector<RankedConfig> ranked = estimated(
          listed_by(plan), [&](const Config& config) { return plan.estimate_us(config); });
      if (ranked.empty()) return {kNothingFits};
      if constexpr (kHasShortlist) ranked = ranked_shortlist(std::move(ranked), plan.shortlist());
      return {{}, std::move(ranked)};
    }
  }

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
