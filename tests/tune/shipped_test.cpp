// The records in db/. docs/tuning.md says how to make them again.
#include <gtest/gtest.h>

#include "device/absent_gpu.hpp"
#include "device/nvrtc.hpp"
#include "ops/operations.hpp"
#include "support/paths.hpp"
#include "tune/search.hpp"
#include "tune/standing.hpp"

namespace warpsmith::testing {
namespace {

class ShippedRecords : public ::testing::Test {
 protected:
  void check_each_entry(const std::function<bool(const Standing&)>& is_good) {
    const Database shipped({Database::shipped_dir()});
    const auto lines = read_record_lines(source_dir() / "db/h100.jsonl");
    ASSERT_FALSE(lines.empty());
    std::vector<std::string> bad;
    for (const RecordLine& line : lines) {
      ASSERT_TRUE(line.record) << "line " << line.number << ": " << line.complaint;
      const auto problem = parse_problems(line.record->problem).at(0);
      EXPECT_EQ(shipped.find(device_key(h100_.info()), problem->text()), line.record);
      for (const Entry& entry : line.record->entries) {
        if (const Standing standing = standing_of(h100_, *problem, entry); !is_good(standing)) {
          bad.push_back(
              fmt::format("{} for {}: {}", entry.solver, problem->text(), standing.why_stale));
        }
      }
    }
    EXPECT_EQ(bad.size(), 0) << "The first is " << bad.at(0);
  }

  AbsentGpu h100_{open_device("sim:h100").info()};
};

TEST_F(ShippedRecords, AreFoundAndNameConfigsThatTheirSolversAccept) {
  check_each_entry([](const Standing& standing) { return standing.candidate.has_value(); });
}

TEST_F(ShippedRecords, AreTriedByASearchEvenWhereNoLongerListed) {
  const Database shipped({Database::shipped_dir()});
  for (const RecordLine& line : read_record_lines(source_dir() / "db/h100.jsonl")) {
    if (line.record->problem.find("-g 32 ") == std::string::npos) continue;
    const auto problem = parse_problems(line.record->problem).at(0);
    const Entry& entry = line.record->entries.at(0);
    const std::vector<Candidate> order = search_order(h100_, *problem, {}, &shipped);
    EXPECT_EQ(std::ranges::count(order, entry.solver + ":" + entry.config, &Candidate::text), 1)
        << problem->text();
  }
}

TEST_F(ShippedRecords, AreCurrent) {
  if (nvrtc_version({}) != 1300) GTEST_SKIP() << "they were verified with NVRTC 13.0";
  check_each_entry([](const Standing& standing) { return standing.why_stale.empty(); });
}

}  // namespace
}  // namespace warpsmith::testing
