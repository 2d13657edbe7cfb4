#include "cli/db/staleness.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "ops/operations.hpp"
#include "tune/executable.hpp"

namespace warpsmith::cli {

std::shared_ptr<const Problem> problem_of(const Record& record) {
  const Problems problems = parse_problems(record.problem);
  if (problems.size() == 1 && problems[0]->text() == record.problem) return problems[0];
  throw bad_input("no lookup will find it, since its canonical line is '{}'", problems[0]->text());
}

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

}  // namespace warpsmith::cli
