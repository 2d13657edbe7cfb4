// All that ranking asks of a solver, in one answer. A new shape waits for it, and a solver's
// refusal, configs and estimates share most of their work.
#pragma once

#include <vector>

#include "tune/shortlist.hpp"
#include "tune/solver.hpp"

namespace warpsmith {

struct Offer {
  Refusal refusal;
  std::vector<RankedConfig> configs;  // Those that it lists; none if it refuses.
};

// A solver that also derives from this does that work once. Its answers must be the same.
class Offering {
 public:
  virtual ~Offering() = default;
  virtual Offer offer(const Problem& problem, const DeviceInfo& device) const = 0;
};

Offer offer_of(const Solver& solver, const Problem& problem, const DeviceInfo& device);

}  // namespace warpsmith
