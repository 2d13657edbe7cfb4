#pragma once

#include <string>
#include <vector>

#include "tune/solver.hpp"

namespace warpsmith::testing {

// A solver's configs, and then each with these fields where it accepts that. A test of one path so
// finds its config, whatever the cost model ranks first.
inline std::vector<Config> configs_with(const Solver& solver, const Problem& problem,
                                        const DeviceInfo& device, const std::string& fields) {
  std::vector<Config> configs = solver.configs(problem, device);
  if (fields.empty()) return configs;
  const Config wanted = Config::parse(fields);
  for (Config config : solver.configs(problem, device)) {
    for (const auto& [name, value] : wanted.fields()) config = config.with(name, value);
    if (solver.accepts(problem, device, config)) configs.push_back(config);
  }
  return configs;
}

}  // namespace warpsmith::testing
