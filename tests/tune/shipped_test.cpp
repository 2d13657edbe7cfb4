// The records in db/. Their fingerprints depend on the compiler, so only a GPU's `db check` can
// tell whether they are stale; but a config that is no longer listed is of no use even as a hint.
#include <gtest/gtest.h>

#include <algorithm>

#include "device/device.hpp"
#include "ops/operations.hpp"
#include "support/paths.hpp"
#include "tune/choose.hpp"
#include "tune/database.hpp"

namespace warpsmith::testing {
namespace {

TEST(ShippedRecords, AreFoundAndNameConfigsThatTheirSolversList) {
  DeviceInfo h100 = open_device("sim:h100").info();
  h100.backend = Backend::kCuda;
  const Database shipped({Database::shipped_dir()});
  const auto lines = read_record_lines(source_dir() / "db/h100.jsonl");
  ASSERT_FALSE(lines.empty());
  for (const RecordLine& line : lines) {
    ASSERT_TRUE(line.record) << "line " << line.number << ": " << line.complaint;
    const auto problem = parse_problems(line.record->problem).at(0);
    EXPECT_EQ(shipped.find(device_key(h100), problem->text()), line.record);
    const auto candidates = list_candidates(*problem, h100, {});
    for (const Entry& entry : line.record->entries) {
      const std::string text = entry.solver + (entry.config.empty() ? "" : ":") + entry.config;
      EXPECT_NE(std::ranges::find(candidates, text, &Candidate::text), candidates.end())
          << problem->text() << " has " << text;
    }
  }
}

}  // namespace
}  // namespace warpsmith::testing
