// For a solver that hands part of its work to the solvers of another problem.
#pragma once

#include <map>

#include "tune/shortlist.hpp"
#include "tune/solver.hpp"

namespace warpsmith {

// One config of one of a problem's solvers. As a config of the delegating solver, it has the
// solver's id in a further field, `solver`.
struct Delegate {
  // Those that `rule` keeps of all the problem's solvers, whose configs are of a kind each.
  static std::vector<Config> configs(const Problem& problem, const DeviceInfo& device,
                                     Shortlist rule);
  static bool accepts(const Problem& problem, const DeviceInfo& device, const Config& config);

  // From one of configs(), or else the one with the least estimate.
  Delegate(const Problem& problem, const Config& whole);
  Delegate(const Problem& problem, const DeviceInfo& device);

  const Solver* solver = nullptr;
  Config config;
};

// Appends the launches of `part`, with a piece of the workspace for its own. Its operands are those
// of `whole` with the same numbers, unless `moved` says where else they lie.
void append_recipe(Recipe& whole, Recipe part, const std::map<int, BufferRef>& moved);

}  // namespace warpsmith
