// NVTX's memory annotations under `warpsmith sim`.
#include "cli_sim/programs.hpp"

namespace warpsmith::testing {
namespace {

using Annotations = WithNvcc;

TEST_F(Annotations, ForbiddenAccessesAreReportedAndStillMade) {
  nvcc(R"(-arch=compute_80 "$P/nvtx.cu" -o nvtx)");
  auto result = shell("warpsmith sim ./nvtx pool");
  EXPECT_EQ(result.out, "1 cases, 0 failures\n");
  EXPECT_HAS(result.err, "2 errors and 0 warnings in 6 launches");
  EXPECT_FALSE(contains(result.err, "times in all")) << result.err;
  for (const char* mark : {"PAST_REGION", "AFTER_FREE"}) {
    EXPECT_HAS(result.err, marked_line("nvtx.cu", mark));
  }
  result = shell("warpsmith sim --check leak ./nvtx permissions");
  EXPECT_EQ(result.out, "1 cases, 0 failures\n");
  EXPECT_HAS(result.err, "2 errors and 1 warning in 5 launches");
  EXPECT_FALSE(contains(result.err, "times in all")) << result.err;
  for (const std::string& words : std::vector<std::string>{
           "out-of-bounds: a write of 4 bytes, where the program has permitted only reads",
           marked_line("nvtx.cu", "READ_ONLY"), marked_line("nvtx.cu", "NO_ATOMICS"),
           "buffer named 'weights'", "warning: leak"}) {
    EXPECT_HAS(result.err, words);
  }
}

}  // namespace
}  // namespace warpsmith::testing
