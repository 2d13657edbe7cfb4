// A HIP program that trains through libMIOpen, under `warpsmith sim`.
#include <gtest/gtest.h>

#include "cli_sim/programs.hpp"

namespace warpsmith::testing {
namespace {

TEST(MiopenProgram, TrainingMatchesFloat64) {
  if (!std::filesystem::exists(binary_dir() / "rocm/include/hip"))
    GTEST_SKIP() << "`tools/setup test` has installed no toolchain";
  // It is linked with the library for GPUs, by an RPATH, which the stand-in must get past.
  build(R"("$S/tests/hip/hipcc" "$B/rocm" --offload-arch=gfx942 -O0 -I"$S/include/warpsmith" )"
        R"("$S/tests/cli_hip/programs/miopen_train.hip" -L"$B/lib/warpsmith/miopen" )"
        R"(-l:libMIOpen.so.1 -Wl,-rpath,"$B/lib/warpsmith/miopen" -o miopen_train)");
  const CommandResult result =
      shell("MIOPEN_ENABLE_LOGGING_CMD=1 warpsmith sim --check all -- ./miopen_train");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_HAS(result.out, "from float64: right");
  EXPECT_HAS(result.err, "conv -n 8 -c 3 -H 6 -W 6 -k 8");
}

}  // namespace
}  // namespace warpsmith::testing
