// The planner (tune/planner.hpp) of small.cu: a contraction that is a small, plain matrix product.
#pragma once

#include "matmul/contraction.hpp"
#include "tune/shortlist.hpp"

namespace warpsmith::mm {

class SmallProduct {
 public:
  SmallProduct(Contraction product, const DeviceInfo& device);

  // The rest may be asked only if this is empty.
  Refusal objection() const;
  std::vector<Config> candidates() const;
  Shortlist shortlist() const { return {.most = 4, .within = 1.3}; }
  double estimate_us(const Config& config) const;
  Recipe build(const Config& config) const;

 private:
  // The k of one step, and the loads that a lane makes for 8 of its rows and 8 columns.
  std::int64_t step_k() const;
  std::int64_t step_loads() const;
  std::int64_t rounds(const Config& config) const;

  Contraction product_;
  const DeviceInfo& device_;
  std::optional<Digit> m_, n_, k_;
};

}  // namespace warpsmith::mm
