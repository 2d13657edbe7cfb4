// The HIP device over a stand-in runtime: what it asks of HIP, and not what a GPU then does.
#include <gtest/gtest.h>

#include <set>

#include "device/cuda/driver.hpp"
#include "device/device.hpp"
#include "hip/fake_runtime/fake_runtime.hpp"
#include "ops/selftest_lines.hpp"
#include "support/environment.hpp"
#include "support/paths.hpp"
#include "tune/choose.hpp"
#include "tune/solver_filter.hpp"

namespace warpsmith::testing {
namespace {

class Hip : public ::testing::Test {
 protected:
  void launch(const LaunchShape& shape, Stream stream) {
    const int value = 42;
    const std::array<KernelArgument, 1> arguments{{{&value, sizeof value, false}}};
    gpu_.launch(gpu_.kernel(spec_), shape, arguments, stream);
  }

  ScratchDir cache_;
  ScopedSetting own_cache_{"WARPSMITH_CACHE_DIR", cache_.path()};
  FakeHipState& state_ = fake_hip_state();
  Device& gpu_ = open_device("hip:1");
  KernelSpec spec_{"tune/scan.cu", "scan_buffer", {{"UNROLL", 2}}};
};

TEST_F(Hip, IsNamedAndIsTheDefaultWithoutCuda) {
  EXPECT_EQ(describe(gpu_.info()), "hip:1 (Fake gfx90a)");
  EXPECT_EQ(gpu_.info().compute_capability, 0);
  EXPECT_CONTAINS(message_of(ErrorKind::kUnavailable, [] { open_device("hip:2"); }),
                  "the last is hip:1");
  if (cuda::driver().device_count == 0 && settings().device.empty()) {
    EXPECT_EQ(describe(open_device().info()), "hip:0 (Fake gfx906)");
  }
}

TEST_F(Hip, UsesItsOwnGpuAndRestoresTheCallers) {
  const DeviceBuffer buffer(gpu_, 512, "buffer");
  launch({.grid = {2, 3, 4}, .block = {64}, .shared_bytes = 128, .starts_early = true}, this);
  EXPECT_EQ(state_.allocating_device, 1);
  EXPECT_EQ(state_.launching_device, 1);
  EXPECT_EQ(state_.current_device, 0);
  EXPECT_EQ(state_.shape, (std::array<unsigned, 7>{2, 3, 4, 64, 1, 1, 128}));
  EXPECT_EQ(state_.stream, this);
  EXPECT_EQ(state_.first_argument, 42);
  EXPECT_CONTAINS(state_.loaded_code, "-DUNROLL=2 --gpu-architecture=gfx90a:sramecc+:xnack- ");
  EXPECT_NE(gpu_.fingerprint(spec_), open_device("hip:0").fingerprint(spec_));

  const auto extent = gpu_.allocation_at(static_cast<char*>(buffer.data()) + 100);
  ASSERT_TRUE(extent);
  EXPECT_EQ(extent->start, buffer.data());
  EXPECT_EQ(extent->bytes, 512);
}

TEST_F(Hip, TimesWithoutGraphs) {
  const auto twice = [&](Stream stream) { launch({}, stream), launch({}, stream); };
  EXPECT_EQ(gpu_.time_us(twice, 3), 2000 * kFakeLaunchMilliseconds);
}

TEST_F(Hip, RefusesWhatItLacksAndReportsFaults) {
  const auto refusal = [&](const auto& action) {
    return message_of(ErrorKind::kUnavailable, action);
  };
  EXPECT_CONTAINS(refusal([&] { launch({.grid = {1 << 24}, .block = {256}}, nullptr); }),
                  "cannot launch scan_buffer");
  EXPECT_CONTAINS(refusal([&] { launch({.cluster = 2}, nullptr); }), "cluster 2");
  EXPECT_CONTAINS(refusal([&] { gpu_.encode({}, nullptr); }), "HIP has no tensor maps");
  EXPECT_CONTAINS(refusal([&] { gpu_.allocate(std::int64_t{1} << 40, "x"); }), "(HIP error 2)");
  EXPECT_EQ(state_.last_error, 0) << "the program would take it for its own";
  state_.sticky_error = 700;
  EXPECT_CONTAINS(message_of(ErrorKind::kCheckFailed, [&] { gpu_.synchronize(nullptr); }),
                  "a kernel faulted: illegal address");
  EXPECT_TRUE(gpu_.is_lost());
  state_.sticky_error = 0;
}

std::set<std::string_view> solvers_reached(bool only_quick, const DeviceInfo& device) {
  std::set<std::string_view> names;
  for (const auto& problem : selftest_problems(only_quick)) {
    for (const Candidate& candidate :
         list_candidates(*problem, device, {.solver = every_solver()})) {
      names.insert(candidate.solver->identity().name);
    }
  }
  return names;
}

TEST_F(Hip, SelftestLinesReachEverySolver) {
  auto reached = solvers_reached(false, open_device("sim:h100").info());
  reached.merge(solvers_reached(false, open_device("sim:mi300").info()));
  for (const Solver* solver : all_solvers()) {
    if (solver->identity().name == "sliced") continue;  // It has no kernel, and needs 2 GiB.
    EXPECT_TRUE(reached.contains(solver->identity().name))
        << solver->identity().name << " needs a line in src/ops/selftest_lines.cpp";
  }
  DeviceInfo portable = gpu_.info();
  portable.amd_target.clear();
  EXPECT_EQ(solvers_reached(true, portable), solvers_reached(false, portable));
}

}  // namespace
}  // namespace warpsmith::testing
