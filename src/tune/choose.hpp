// From a problem to its solutions: by the database, the cost model or a search.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "device/device.hpp"
#include "tune/solver.hpp"
#include "warpsmith/plan.hpp"

namespace warpsmith {

class Database;

// One config of one solver.
struct Candidate {
  const Solver* solver = nullptr;
  Config config;
  double estimate_us = 0;

  // "name:config", as WARPSMITH_SOLVER takes it.
  std::string text() const;
};

// Why a config was chosen, and so what its time means.
enum class Basis {
  kCostModel,  // An estimate.
  kStaleHint,  // The config and time of a record whose code has since changed: unverified.
  kRecord,     // Verified and timed by an earlier search.
  kSearch,     // Verified and timed just now.
};
std::string_view name_of(Basis basis);

struct Choice {
  Candidate candidate;
  Basis basis = Basis::kCostModel;
  double time_us = 0;  // On the simulator, the cost model's or the timing model's.
  std::int64_t workspace_bytes = 0;
  std::string recorded_fingerprint;

  bool verified() const { return basis == Basis::kRecord || basis == Basis::kSearch; }
};

struct ChooseOptions {
  PlanOptions plan;
  // In place of the user's and the shipped records, as `db diff` needs.
  const Database* database = nullptr;
  // For pointers with less alignment than was planned for: no search, and any solver not denied.
  bool is_fallback = false;
  // Lowers the settings' budget for a search.
  double max_search_seconds = std::numeric_limits<double>::infinity();
};

// Every config that the settings and `options` allow, in the cost model's order. Throws kBadInput,
// with each solver's reason, if there is none.
std::vector<Candidate> list_candidates(const Problem& problem, const DeviceInfo& device,
                                       const PlanOptions& options = {});

// Immediate mode: each solver's best config, best first, never empty. Runs and compiles nothing.
std::vector<Choice> list_solutions(Device& device, const Problem& problem,
                                   const ChooseOptions& options = {});
// Whether the database's answer is missing, stale, or silent on the cost model's first choice.
bool needs_search(Device& device, const Problem& problem, const ChooseOptions& options = {});
// list_solutions(), after a search if the find mode asks for one. A search's results are stored.
std::vector<Choice> find_solutions(Device& device, const Problem& problem,
                                   const ChooseOptions& options = {});

// find_solutions() in two steps, so that a plan builds the recipe of no solution that it does not
// take. Until complete() has built it, a choice has no workspace size and a record counts as stale.
std::vector<Choice> find_incomplete_solutions(Device& device, const Problem& problem,
                                              const ChooseOptions& options);
Recipe complete(Device& device, const Problem& problem, Choice& choice);

// What was chosen for another problem, as an incomplete choice for this one, with nothing ranked or
// estimated. Empty unless it is right and allowed here, or if this problem has a record to go by.
std::optional<Choice> adopt(Device& device, const Problem& problem, const Candidate& chosen);

}  // namespace warpsmith
