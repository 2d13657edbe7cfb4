// The records in db/. Their fingerprints depend on the compiler, so only a GPU's `db check` can
// tell whether they are stale; but a config that is no longer accepted is of no use even as a hint.
#include <gtest/gtest.h>

#include "device/device.hpp"
#include "ops/operations.hpp"
#include "support/paths.hpp"
#include "tune/database.hpp"
#include "tune/solver_filter.hpp"

namespace warpsmith::testing {
namespace {

TEST(ShippedRecords, AreFoundAndNameConfigsThatTheirSolversAccept) {
  DeviceInfo h100 = open_device("sim:h100").info();
  h100.backend = Backend::kCuda;
  const Database shipped({Database::shipped_dir()});
  const auto lines = read_record_lines(source_dir() / "db/h100.jsonl");
  ASSERT_FALSE(lines.empty());
  for (const RecordLine& line : lines) {
    ASSERT_TRUE(line.record) << "line " << line.number << ": " << line.complaint;
    const auto problem = parse_problems(line.record->problem).at(0);
    EXPECT_EQ(shipped.find(device_key(h100), problem->text()), line.record);
    for (const Entry& entry : line.record->entries) {
      const Solver& solver = *parse_selectors(entry.solver, "solver", problem->solvers())[0].solver;
      EXPECT_TRUE(!solver.refusal(*problem, h100) &&
                  solver.accepts(*problem, h100, Config::parse(entry.config)))
          << problem->text() << " has " << entry.solver << ":" << entry.config;
    }
  }
}

}  // namespace
}  // namespace warpsmith::testing
