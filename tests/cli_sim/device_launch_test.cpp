// Device-side launch under `warpsmith sim`.
#include "cli_sim/programs.hpp"

namespace warpsmith::testing {
namespace {

using DeviceLaunch = WithNvcc;

CommandResult run_cases(const std::string& options, const std::string& cases) {
  nvcc(R"(-arch=sm_90 -rdc=true "$P/device_launch.cu" -o device_launch)");
  return shell("warpsmith sim " + options + " -- ./device_launch " + cases);
}

TEST_F(DeviceLaunch, ChildrenRunInTheirOrder) {
  const auto result = run_cases("--check all",
                                "arguments_and_shapes recursion streams_and_tails copies_and_fills "
                                "queries conditional_nodes");
  EXPECT_EQ(result.out + result.err, "6 cases, 0 failures\n");
  EXPECT_HAS(run_cases("--timing", "arguments_and_shapes").err, " scale\n");
}

TEST_F(DeviceLaunch, MistakesAreReportedAtTheirLines) {
  auto result = run_cases("", "faulty_shape faulty_flood");
  EXPECT_EQ(result.out, "2 cases, 0 failures\n");
  EXPECT_HAS(result.err, "is not launched: the block is (2048,1,1)");
  EXPECT_HAS(result.err, marked_line("device_launch.cu", "REFUSED_LAUNCH"));
  EXPECT_HAS(result.err, "makes more than 2048 launches");
  EXPECT_HAS(run_cases("--check stream", "faulty_order").err, "error: stream-race");
  EXPECT_HAS(run_cases("", "faulty_child").err, marked_line("device_launch.cu", "CHILD_LOAD"));
}

}  // namespace
}  // namespace warpsmith::testing
