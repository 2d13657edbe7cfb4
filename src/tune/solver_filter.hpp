// Which solvers and configs a caller and the settings allow.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tune/solver.hpp"

namespace warpsmith {

// The solvers of all operations. The table of operations defines it.
std::vector<const Solver*> all_solvers();
// All their names, as a request that also reaches those which run only when they are named.
std::string every_solver();

// SOLVER[@TYPE][:FIELD=VALUE,...], where SOLVER is a name or an id. Fields left out match anything.
struct Selector {
  const Solver* solver = nullptr;
  std::optional<DataType> dtype;
  Config fields;
};

// A list parted by ';' or ','. Throws kBadInput, naming `what` and listing the solvers.
std::vector<Selector> parse_selectors(std::string_view text, std::string_view what,
                                      std::span<const Solver* const> solvers);

class SolverFilter {
 public:
  // `requested` is PlanOptions::solver, which takes the place of every setting but WARPSMITH_DENY.
  // With `denials_only`, that setting alone applies.
  SolverFilter(const Problem& problem, const std::string& requested, bool denials_only = false);

  // Why all of the solver's configs are ruled out, naming the setting.
  Refusal objection(const Solver& solver) const;
  Refusal objection(const Solver& solver, const Config& config) const;

 private:
  struct Rule {
    std::string source;
    bool denies;  // Otherwise it allows nothing but what it selects.
    std::vector<Selector> selectors;
  };

  std::vector<Rule> rules_;
  bool heeds_families_;
};

}  // namespace warpsmith
