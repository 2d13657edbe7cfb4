// Every check catches a faulty kernel at the right line, and passes its repaired twin.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "core/text.hpp"
#include "sim/faulty_kernels.hpp"
#include "sim/harness.hpp"
#include "support/environment.hpp"

namespace warpsmith::sim {
namespace {

using enum Defect;

const std::string& faulty_ptx() {
  static const std::string ptx = Bench::compile(kFaultyKernels);
  return ptx;
}

// Each line that names the kernel must be a site of the report.
void expect_report(const std::vector<Report>& reports, std::string_view kernel, Defect defect,
                   const char* words) {
  const std::string text = to_text(reports);
  ASSERT_FALSE(reports.empty()) << "nothing was found";
  const auto report = std::ranges::find(reports, defect, &Report::defect);
  ASSERT_NE(report, reports.end()) << text;
  EXPECT_CONTAINS(text, words);
  int number = 0;
  for (const std::string_view line : split(kFaultyKernels, '\n')) {
    ++number;
    if (line.ends_with(fmt::format("// {}", kernel))) {
      EXPECT_CONTAINS(to_text(*report), fmt::format("test.cu:{}\n", number));
    }
  }
}

struct Case {
  const char* kernel;
  const char* check;  // The only one that it needs.
  Defect defect;
  const char* words;
  Dim3 grid{1};
  Dim3 block{64};
  Dim3 cluster{1};
};

const Case kCases[] = {
    {"global_overrun", "none", kOutOfBounds, "0 bytes past the end of data (8 times)"},
    {"shared_overrun", "none", kOutOfBounds, "past the end of shared_overrun::first"},
    {"local_overrun", "none", kOutOfBounds, "the thread's stack"},
    {"misaligned", "none", kMisaligned, "not a multiple of 8"},
    {"exited_peer", "none", kOutOfBounds, "which has exited", {2}, {64}, {2}},
    {"trapped", "none", kTrap, "thread (3,0,0)"},
    {"two_barriers", "none", kDeadlock, "warp 1 waits at barrier 1, where 32 of 64"},
    {"lane_astray", "none", kDeadlock, "wait for other lanes"},
    {"bytes_never_come", "none", kDeadlock, "lacks 0 of 1 arrivals and 16 bytes"},
    {"endless_spin", "none", kDeadlock, "spins on byte 0 of data", {2}},
    {"too_many_blocks", "none", kDeadlock, "no room for the other 2 blocks", {6}, {1024}},
    {"unwritten_shared", "uninit", kUninitialized, "byte 252"},
    {"missing_barrier", "shared-race", kSharedRace, "__syncthreads()"},
    {"overwritten_early", "shared-race", kSharedRace, "after"},
    {"missing_syncwarp", "shared-race", kSharedRace, "__syncwarp()"},
    {"peer_race", "shared-race", kSharedRace, "barrier of the cluster", {2}, {64}, {2}},
    {"peer_load_unused", "shared-race", kSharedRace, "has used the value", {2}, {64}, {2}},
    {"peer_load_dropped", "shared-race", kSharedRace, "thread (32,0,0)", {2}, {64}, {2}},
    {"peer_store_unreleased", "shared-race", kSharedRace, "the writer arrives", {2}, {64}, {2}},
    {"blocks_collide", "global-race", kGlobalRace, "nothing orders the two blocks", {3}},
    {"missing_fence", "global-race", kGlobalRace, "between the first access and the signal", {3}},
    {"volatile_data", "global-race", kGlobalRace, "between the first access and the signal", {2}},
    {"volatile_writes", "global-race", kGlobalRace, "nothing orders the two blocks", {2}},
    {"stale_lock", "global-race", kGlobalRace, "stale copy", {3}},
    {"narrow_atomic", "global-race", kGlobalRace, "scope", {2}},
    {"relaxed_flag", "global-race", kGlobalRace, "__threadfence()", {2}},
    {"copy_not_awaited", "async", kAsyncHazard, "cp.async.wait_group"},
    {"bulk_not_awaited", "async", kAsyncHazard, "a wait on its mbarrier"},
    {"refilled_early", "shared-race", kSharedRace, "__syncthreads()"},
    {"missing_proxy_fence", "async", kAsyncHazard, "fence.proxy.async"},
    {"exit_in_flight", "async", kAsyncHazard, "a block exits"},
    {"accumulator_early", "async", kAsyncHazard, "a register is used", {1}, {128}},
    {"operand_overwritten", "async", kAsyncHazard, "wgmma.wait_group", {1}, {128}},
};

TEST(Checks, CatchEachFaultyKernelAndPassItsTwin) {
  const GpuModel gpu = find_gpu_model("h100-2sm");
  for (const Case& c : kCases) {
    SCOPED_TRACE(c.kernel);
    const auto run = [&](const char* checks, bool faulty) {
      return Bench(faulty_ptx(), checks)
          .run(c.kernel, {.grid = c.grid, .block = c.block, .cluster = c.cluster, .gpu = &gpu},
               faulty)
          .reports;
    };
    expect_report(run(c.check, true), c.kernel, c.defect, c.words);
    EXPECT_EQ(to_text(run("all", false)), "");
    if (std::string_view(c.check) != "none") {
      EXPECT_EQ(to_text(run("none", true)), "");
    }
  }
}

TEST(Checks, ReportNamesTheThreadTheBufferAndEachInlinedCall) {
  const std::vector<Report> reports =
      Bench(faulty_ptx()).run("global_overrun", {.block = {64}}, 1).reports;
  ASSERT_EQ(reports.size(), 1);
  const Site& site = reports[0].sites.at(0);
  EXPECT_EQ(site.thread, (Dim3{56, 0, 0}));
  EXPECT_EQ(site.source.size(), 2);
  EXPECT_CONTAINS(to_text(reports),
                  "in global_overrun, launch 1\n  data: 16384 bytes of global memory");
  EXPECT_CONTAINS(to_text(reports), "allocated at test.cpp:1; the access is at byte 16384");
  for (const char* part : {R"("defect":"out-of-bounds")", R"("count":8)", R"("thread":[56,0,0])",
                           R"("offset":16384)"}) {
    EXPECT_CONTAINS(to_json(reports), part);
  }
}

TEST(Checks, AnExtentHidesTheRestOfItsPool) {
  Bench bench(faulty_ptx());
  const Extent tensors[] = {{bench.data, 256, "x"}, {bench.data + 2048, 256, "y"}};
  EXPECT_EQ(to_text(bench.run("increment", {.block = {64}, .extents = tensors}).reports), "");
  expect_report(bench.run("increment", {.block = {64}, .extents = tensors}, 1).reports, "increment",
                kOutOfBounds, "past the end of y");
  EXPECT_EQ(to_text(bench.run("increment", {.block = {64}}, 1).reports), "");
}

TEST(Checks, FreedMemoryBadCopiesAndLeaks) {
  Bench bench(faulty_ptx(), "leak");
  Memory& memory = bench.machine.memory();
  int* gone = bench.allocate("gone");
  EXPECT_CONTAINS(to_text(bench.machine.copy(gone + 1, bench.data, kDataWords * sizeof(int), 0)),
                  "runs 4 bytes past the end of gone");
  EXPECT_FALSE(memory.release(gone));
  expect_report(bench.run("increment", {.block = {64}}, 0, gone).reports, "increment",
                kUseAfterFree, "gone: 16384 bytes");
  EXPECT_EQ(bench.machine.fill(gone, 0, 4, 0).at(0).defect, kUseAfterFree);
  EXPECT_CONTAINS(memory.release(gone)->message, "freed twice");
  EXPECT_EQ(memory.release(bench.data + 1)->defect, kBadFree);
  EXPECT_CONTAINS(to_text(bench.machine.leaks()), "warning: leak: data was never freed");
  memory.release(bench.data);
  EXPECT_TRUE(bench.machine.leaks().empty());
}

TEST(Checks, CopiesCarryWhatIsUnwritten) {
  Bench bench(faulty_ptx(), "uninit");
  int* fresh = bench.allocate("fresh");
  int* copy = bench.allocate("copy");
  bench.machine.fill(fresh, 0, 252, 0);
  bench.machine.copy(copy, fresh, 256, 0);
  expect_report(bench.run("increment", {.block = {64}}, 0, copy).reports, "increment",
                kUninitialized, "byte 252 of copy");
  EXPECT_EQ(to_text(bench.run("increment", {.block = {63}}, 0, copy).reports), "");
}

TEST(Checks, StreamsNeedEvents) {
  Bench bench(faulty_ptx(), "stream");
  Machine& machine = bench.machine;
  const auto increment = [&](StreamId stream, int part) {
    return bench.run("increment", {.block = {64}, .stream = stream}, part).reports;
  };
  EXPECT_EQ(to_text(increment(1, 0)) + to_text(increment(2, 1)), "");
  EXPECT_CONTAINS(to_text(machine.fill(bench.data, 0, 4, 1)), "earlier read on stream 0x2");
  machine.synchronize();
  machine.fill(bench.data + 5, 0, 4, 1);
  expect_report(increment(2, 0), "increment", kStreamRace, "thread (5,0,0)");
  machine.wait(3, machine.record(1));
  EXPECT_EQ(to_text(increment(3, 1)), "");
}

TEST(Checks, AKernelThatStartsEarlyMustWait) {
  for (const bool faulty : {false, true}) {
    Bench bench(faulty_ptx(), "stream");
    bench.run("increment", {.block = {64}});
    const auto reports =
        bench.run("dependent", {.block = {64}, .starts_early = true}, faulty).reports;
    EXPECT_EQ(reports.empty(), !faulty);
    if (faulty) expect_report(reports, "dependent", kStreamRace, "griddepcontrol.wait");
  }
}

TEST(Checks, AMissingWaitGivesAWrongAnswerEvenUnchecked) {
  Bench bench(faulty_ptx());
  bench.run("copy_not_awaited", {.block = {64}}, 0);
  EXPECT_EQ(bench.data[64], 0);
  bench.run("copy_not_awaited", {.block = {64}}, 1);
  EXPECT_EQ(bench.data[64], -1);
}

}  // namespace
}  // namespace warpsmith::sim
