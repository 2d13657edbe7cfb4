// Which of the configs that a solver accepts are worth a search's time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "tune/config.hpp"

namespace warpsmith {

struct Shortlist {
  static constexpr std::size_t kAny = std::numeric_limits<std::size_t>::max();

  std::size_t most = kAny;
  double within = std::numeric_limits<double>::infinity();  // Times the best estimate.
  // Configs that agree in these fields are of one kind, which is usually one compiled kernel. A
  // model is surer within a kind than between kinds, but each new kind costs a compilation.
  std::vector<std::string_view> kind_fields;
  std::size_t most_of_a_kind = kAny;
  std::size_t most_kinds = kAny;
};

struct RankedConfig {
  Config config;
  double us = 0;
  std::vector<std::int64_t> traits;  // Whatever else tells its kind apart.
};

template <class Estimate>
std::vector<RankedConfig> estimated(std::vector<Config> configs, Estimate estimate_us) {
  std::vector<RankedConfig> ranked;
  ranked.reserve(configs.size());
  for (Config& config : configs) {
    const double us = estimate_us(config);
    ranked.push_back({std::move(config), us});
  }
  return ranked;
}

std::vector<Config> configs_of(std::vector<RankedConfig> ranked);

// Best first, and each once. If all that the rule keeps have a field `splits` above 1, the best
// that has not is added, since that one needs no workspace.
std::vector<RankedConfig> ranked_shortlist(std::vector<RankedConfig> ranked, const Shortlist& rule);

inline std::vector<Config> shortlist(std::vector<RankedConfig> ranked, const Shortlist& rule) {
  return configs_of(ranked_shortlist(std::move(ranked), rule));
}

// The same, of `configs` as `estimate_us(config)` ranks them.
template <class Estimate>
std::vector<Config> shortlist(std::vector<Config> configs, Estimate estimate_us,
                              const Shortlist& rule) {
  return shortlist(estimated(std::move(configs), estimate_us), rule);
}

}  // namespace warpsmith
