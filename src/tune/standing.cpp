#include "tune/standing.hpp"

#include <algorithm>

#include "tune/executable.hpp"

namespace warpsmith {

Standing standing_of(Device& device, const Problem& problem, const Entry& entry) {
  const auto solvers = problem.solvers();
  const auto found = std::ranges::find(
      solvers, entry.solver, [](const Solver* solver) { return solver->identity().name; });
  if (found == solvers.end()) return {"there is no such solver"};
  const Solver& solver = **found;
  const DeviceInfo& info = device.info();
  if (const Refusal refusal = solver.refusal(problem, info)) return {"it now refuses: " + *refusal};

  const Config config = Config::parse(entry.config);
  if (!solver.accepts(problem, info, config)) return {"it no longer accepts " + entry.config};
  const bool is_fresh =
      entry.fingerprint == recipe_fingerprint(device, solver.recipe(problem, info, config));
  return {is_fresh ? "" : "its code or its compiler has changed",
          Candidate{&solver, config, solver.estimate_us(problem, info, config)}};
}

Currency currency_of(Device& device, const Problem& problem, const Entry& entry) {
  return standing_of(device, problem, entry).why_stale.empty() ? Currency::kCurrent
                                                               : Currency::kStale;
}

std::optional<Record> find_record(const Database& database, Device& device,
                                  const Problem& problem) {
  return database.find(device_key(device.info()), problem.text(),
                       [&](const Record& /*record*/, const Entry& entry) {
                         return currency_of(device, problem, entry);
                       });
}

}  // namespace warpsmith
