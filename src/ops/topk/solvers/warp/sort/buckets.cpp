#include "ops/topk/solvers/warp/sort/buckets.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace warpsmith::topk {
namespace {

// How far the number of samples before a share of the row may lie from its mean, in one direction:
// a binomial quantile, corrected for skew.
double stray(double samples, double share, double deviations) {
  return deviations * std::sqrt(samples * share * (1 - share)) +
         deviations * std::abs(deviations) / 6 + 1;
}

}  // namespace

// They follow a gamma distribution, whose quantile this is by Wilson and Hilferty's rule.
double fullest_bucket(double samples, double margin) {
  return std::pow(1 - 1 / (9 * samples) + margin / (3 * std::sqrt(samples)), 3);
}

sorting::Buckets plan_sample(const Layout& layout, u32 spacing, double margin) {
  const double n = layout.n, before = layout.first / n, through = layout.k / n;
  const std::int64_t samples = layout.n / spacing;
  // The elements past the last whole spacing are not sampled, which is worth one more rank.
  const double low = std::floor(samples * before - stray(samples, before, margin)) - 1;
  const double high = std::ceil(samples * through + stray(samples, through, margin)) + 1;
  const bool has_ceiling = layout.first > 0 && low >= 0;
  const bool has_floor = layout.k < layout.n && high < samples;
  const std::int64_t skipped = has_ceiling ? std::min<std::int64_t>(low, samples - 2) : 0;
  const std::int64_t end = has_floor ? std::max<std::int64_t>(high + 1, skipped + 2) : samples;
  return {.spacing = spacing,
          .samples = static_cast<u32>(samples),
          .skipped = static_cast<u32>(skipped),
          .ranked = static_cast<u32>(end - skipped),
          .has_ceiling = has_ceiling,
          .has_floor = has_floor};
}

}  // namespace warpsmith::topk
