#include "ops/conv/solvers/corrections/corrected.hpp"

#include <algorithm>
#include <cmath>

#include "ops/conv/problem.hpp"
#include "ops/conv/solvers/corrections/traits.hpp"
#include "tune/offer.hpp"

namespace warpsmith::conv {
namespace {

// The sweeps hold only configs that the models rank well, so the trees may not promote one far.
constexpr double kLeastFactor = 0.75;

struct Trees {
  std::string_view solver;
  // The logarithm of the time over the model's, in thousandths.
  int (*sum)(const Traits& t, const Config& config);
};

constexpr Trees kTrees[]{
#include "ops/conv/solvers/corrections/trees.inc"
};

class Corrected final : public Solver, public Offering {
 public:
  Corrected(const Solver& solver, const Trees& trees) : solver_(solver), trees_(trees) {}

  const Solver& uncorrected() const { return solver_; }

  SolverIdentity identity() const override { return solver_.identity(); }
  Refusal refusal(const Problem& problem, const DeviceInfo& device) const override {
    return solver_.refusal(problem, device);
  }
  std::vector<Config> configs(const Problem& problem, const DeviceInfo& device) const override {
    return solver_.configs(problem, device);
  }
  bool accepts(const Problem& problem, const DeviceInfo& device,
               const Config& config) const override {
    return solver_.accepts(problem, device, config);
  }
  Recipe recipe(const Problem& problem, const DeviceInfo& device,
                const Config& config) const override {
    return solver_.recipe(problem, device, config);
  }

  double estimate_us(const Problem& problem, const DeviceInfo& device,
                     const Config& config) const override {
    return corrected_us(problem, device, config, solver_.estimate_us(problem, device, config));
  }
  Offer offer(const Problem& problem, const DeviceInfo& device) const override {
    Offer offer = offer_of(solver_, problem, device);
    for (RankedConfig& each : offer.configs)
      each.us = corrected_us(problem, device, each.config, each.us);
    return offer;
  }

 private:
  double corrected_us(const Problem& problem, const DeviceInfo& device, const Config& config,
                      double modelled_us) const {
    if (!device.is_hopper()) return modelled_us;
    const Spec& spec = dynamic_cast<const ConvProblem&>(problem).spec();
    const int sum = trees_.sum(traits_of(spec, device, config, modelled_us), config);
    return modelled_us * std::max(std::exp(sum / 1000.0), kLeastFactor);
  }

  const Solver& solver_;
  const Trees& trees_;
};

}  // namespace

CorrectedSolvers::CorrectedSolvers(std::span<const Solver* const> solvers) {
  for (const Solver* solver : solvers) {
    const Trees* trees = std::ranges::find(kTrees, solver->identity().name, &Trees::solver);
    if (trees != std::end(kTrees))
      solver = corrected_.emplace_back(std::make_unique<Corrected>(*solver, *trees)).get();
    pointers_.push_back(solver);
  }
}

const Solver& uncorrected(const Solver& solver) {
  const auto* corrected = dynamic_cast<const Corrected*>(&solver);
  return corrected != nullptr ? corrected->uncorrected() : solver;
}

}  // namespace warpsmith::conv
