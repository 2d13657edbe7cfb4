#include "tune/offer.hpp"

#include <gtest/gtest.h>

#include "conv/random_spec.hpp"
#include "device/device.hpp"
#include "ops/conv/problem.hpp"

namespace warpsmith::conv {
namespace {

TEST(Offers, AreWhatASolverSaysWhenAskedEachThing) {
  const DeviceInfo& device = open_device("sim:h100").info();
  Random random(1);
  for (int i = 0; i < 90; ++i) {
    const ConvProblem problem(random_spec(
        random, random.one_of({Pass::kForward, Pass::kBackwardData, Pass::kBackwardWeights})));
    for (const Solver* solver : problem.solvers()) {
      SCOPED_TRACE(problem.text() + " by " + std::string(solver->identity().name));
      const Offer offer = offer_of(*solver, problem, device);
      ASSERT_EQ(offer.refusal, solver->refusal(problem, device));
      if (offer.refusal) continue;
      ASSERT_EQ(configs_of(offer.configs), solver->configs(problem, device));
      for (const RankedConfig& each : offer.configs)
        ASSERT_DOUBLE_EQ(each.us, solver->estimate_us(problem, device, each.config));
    }
  }
}

}  // namespace
}  // namespace warpsmith::conv
