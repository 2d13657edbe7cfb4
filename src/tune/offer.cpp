#include "tune/offer.hpp"

namespace warpsmith {

Offer offer_of(const Solver& solver, const Problem& problem, const DeviceInfo& device) {
  if (const auto* offering = dynamic_cast<const Offering*>(&solver))
    return offering->offer(problem, device);
  if (Refusal refusal = solver.refusal(problem, device)) return {std::move(refusal)};
  return {{}, estimated(solver.configs(problem, device), [&](const Config& config) {
            return solver.estimate_us(problem, device, config);
          })};
}

}  // namespace warpsmith
