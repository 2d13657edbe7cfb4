#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "rig.hpp"

namespace warpsmith::sim::timing {
namespace {

const Hardware kGpu = small_gpu().hardware;
constexpr Launch kOneWarp{.block = {32}};

Launch blocks(unsigned count, unsigned threads = 256) {
  return {.grid = {count}, .block = {threads}};
}

// Bound by DRAM, by L2 when it is run again, by arithmetic, and by latency.
struct Workloads {
  double streaming, cached, arithmetic, serial;

  explicit Workloads(const std::function<void(Hardware&)>& change) {
    Settings settings = small_gpu();
    change(settings.hardware);
    Rig rig(settings);
    streaming = rig.cycles("read_all", blocks(2048));
    rig.cycles("read_all", blocks(512));
    cached = rig.cycles("read_all", blocks(512));
    arithmetic = rig.cycles("ffma", blocks(64), 8);
    serial = rig.cycles("chain", kOneWarp, 16);
  }
};

const Workloads& baseline() {
  static const Workloads kBaseline([](Hardware&) {});
  return kBaseline;
}

TEST(WhatIf, HalfTheDramBandwidthSlowsOnlyStreaming) {
  const Workloads half([](Hardware& gpu) { gpu.dram_gigabytes_per_second /= 2; });
  EXPECT_NEAR(half.streaming / baseline().streaming, 2, 0.1);
  EXPECT_NEAR(half.cached / baseline().cached, 1, 0.05);
  EXPECT_EQ(half.arithmetic, baseline().arithmetic);
  EXPECT_NEAR(half.serial / baseline().serial, 1, 0.01);
}

TEST(WhatIf, HalfTheSmsSlowArithmeticButNotStreaming) {
  const Workloads half([](Hardware& gpu) { gpu.sm_count /= 2; });
  EXPECT_NEAR(half.streaming / baseline().streaming, 1, 0.05);
  EXPECT_NEAR(half.arithmetic / baseline().arithmetic, 2, 0.1);
  EXPECT_NEAR(half.serial / baseline().serial, 1, 0.01);
}

TEST(WhatIf, HalfTheL2SlowsOnlyWhatNoLongerFits) {
  const Workloads half([](Hardware& gpu) { gpu.l2_bytes /= 2; });
  EXPECT_NEAR(half.streaming / baseline().streaming, 1, 0.01);
  EXPECT_GT(half.cached / baseline().cached, 2);
  EXPECT_EQ(half.arithmetic, baseline().arithmetic);
  EXPECT_NEAR(half.serial / baseline().serial, 1, 0.01);
}

// An H100 takes 1.53 and 3.06 cycles.
TEST(Timing, TheRegisterFileGivesTwoWordsACycle) {
  constexpr double kInstructionsOfScheduler = 96 * 8;
  Rig rig;
  EXPECT_NEAR(rig.cycles_per_trip("fresh_floats", blocks(1, 1024)) / kInstructionsOfScheduler, 1.5,
              0.15);
  EXPECT_NEAR(rig.cycles_per_trip("fresh_doubles", blocks(1, 1024)) / kInstructionsOfScheduler, 3,
              0.3);
}

TEST(Timing, StoresToTheFieldsOfAStructLeaveAsOne) {
  const CacheCounts writes = Rig().time("three_fields", kOneWarp).l2_writes;
  EXPECT_EQ(writes.hits + writes.misses + writes.sector_misses, 3 * 32 * 4 / 32);
}

TEST(Timing, ASmallTableHasFewUnitsForItsAtomics) {
  Rig rig;
  rig.cycles("add_scattered", blocks(128), 1 << 14);
  const double spread_out = rig.cycles("add_scattered", blocks(128), 1 << 14);
  EXPECT_GT(rig.cycles("add_scattered", blocks(128), 1 << 8), 2 * spread_out);
}

TEST(Timing, WarpsTakeTurnsAtAFloatInSharedMemory) {
  const double with_own_sums = Rig().cycles("shared_sums", blocks(1, 256), 1);
  EXPECT_GT(Rig().cycles("shared_sums", blocks(1, 256), 0), 3 * with_own_sums);
}

TEST(Timing, OneLanesOperandSendsADivisionDownItsSlowPath) {
  for (const auto& [kernel, ordinary, odd] :
       {std::tuple{"divide_floats", 1, 0}, {"divide_doubles", 1, 0}, {"divide_longs", 31, 32}}) {
    EXPECT_GT(Rig().cycles(kernel, kOneWarp, odd), 1.5 * Rig().cycles(kernel, kOneWarp, ordinary))
        << kernel;
  }
}

TEST(Timing, WarpsThatSwapAtOnePlaceTryAgain) {
  constexpr int kWarps = 64;
  const auto cycles = [](int sharers) {
    Rig rig;
    std::fill_n(rig.big, 32 * kWarps, 0);
    const double taken = rig.cycles("swap_sum", blocks(kWarps / 8), sharers);
    EXPECT_EQ(rig.big[0], sharers);
    return taken;
  };
  EXPECT_GT(cycles(kWarps) - cycles(1), kWarps * kGpu.l2_latency / 2);
}

TEST(Timing, BlocksThatFollowEachOthersWritesGoOnTogether) {
  constexpr int kLength = 64 * 32;
  Rig rig;
  std::fill_n(rig.big, kLength, 1);
  const LaunchTiming timing = rig.time("jump_pointers", blocks(kLength / 32, 32), kLength);
  EXPECT_LT(timing.loads, kLength * 16);
}

TEST(Timing, WritesOfManyBlocksToTheSameLinesWaitForEachOther) {
  EXPECT_GT(Rig().cycles("write_tile", blocks(2048, 128), 0),
            2 * Rig().cycles("write_tile", blocks(2048, 128), 128));
}

TEST(Timing, OccupancyGoesByTheCubinsRegisters) {
  EXPECT_EQ(Rig().time("strided", {.block = {256}, .registers = 128}).blocks_per_sm, 2);
}

TEST(Timing, IsTheSameOnEveryRunWithAnyThreadsOrChecks) {
  const auto all_cycles = [](std::string_view checks, int threads) {
    Rig rig(small_gpu(), checks, threads);
    return std::vector{
        rig.cycles("strided", blocks(200), 9), rig.cycles("histogram", blocks(200), 7),
        rig.cycles("cluster_relay", blocks(2, 32), 9), rig.cycles("strided", blocks(200), 9)};
  };
  const Rig moves_later_allocations;
  const std::vector<double> first = all_cycles("none", 1);
  EXPECT_EQ(all_cycles("none", 4), first);
  EXPECT_EQ(all_cycles("all", 2), first);
}

TEST(Timing, BanksOfOtherBlocksDoNotDependOnTheHostsHeap) {
  const auto gather_cycles = [] {
    Rig rig;
    const auto timing = rig.run("cluster_gather", blocks(8, 32), 64, rig.big).timing;
    return timing->cycles;
  };
  const auto first = gather_cycles();
  std::vector<std::vector<char>> moves_the_heap;
  for (int round = 1; round <= 12; ++round) {
    for (int i = 0; i < 20; ++i) moves_the_heap.emplace_back(400 + 16 * round + 48 * i);
    EXPECT_EQ(gather_cycles(), first);
  }
}

TEST(Timing, ChangesNoResult) {
  Rig timed;
  Rig plain;
  plain.machine.set_timing(nullptr);
  for (Rig* rig : {&timed, &plain}) {
    rig->run("strided", blocks(9), 3, rig->big);
    rig->run("many_registers", blocks(2), 2, rig->big);
    const LaunchResult last = rig->run("flag_relay", blocks(5, 32), 1, rig->big + 8192);
    EXPECT_EQ(last.timing != nullptr, rig == &timed);
  }
  EXPECT_TRUE(std::equal(timed.big, timed.big + 16384, plain.big));
  EXPECT_GT(timed.machine.simulated_seconds(), 0);
  EXPECT_EQ(plain.machine.simulated_seconds(), 0);
}

TEST(Timing, AdvancesTheClockByLaunchesAndCopies) {
  Rig rig;
  const LaunchTiming nap = rig.time("nap", kOneWarp, 100'000);
  EXPECT_NEAR(nap.seconds, 100e-6, 1e-6);
  rig.machine.fill(rig.big, 0, 1 << 24, 0);
  EXPECT_GT(rig.time("nap", kOneWarp).start_seconds, nap.seconds + (1 << 24) / 300e9);
}

TEST(Pipelines, HaveTheirLatenciesAndRates) {
  Rig rig;
  const auto per_instruction = [&](const char* kernel, unsigned threads) {
    return rig.cycles_per_trip(kernel, {.block = {threads}}) / 128;
  };
  EXPECT_NEAR(per_instruction("chain", 32), kGpu.fp32.latency, 0.2);
  EXPECT_NEAR(per_instruction("ffma", 512), 4 * kGpu.fp32.interval, 0.2);
  EXPECT_NEAR(per_instruction("dfma", 512), 4 * kGpu.fp64.interval, 0.2);
  EXPECT_EQ(rig.time("ffma", blocks(64), 8).bound, Bound::kFp32);
  EXPECT_EQ(rig.time("dfma", blocks(64), 8).bound, Bound::kFp64);
  EXPECT_EQ(rig.time("chain", kOneWarp, 8).bound, Bound::kLatency);
}

TEST(Pipelines, TensorCoresReachTheirRates) {
  Rig rig;
  EXPECT_NEAR(8 * 8 * 2048 / rig.cycles_per_trip("mma", {.block = {256}}) / kGpu.mma_rate, 1, 0.03);
  EXPECT_NEAR(16 * 64 * 32 * 16 / rig.cycles_per_trip("wgmma", {.block = {128}}) / kGpu.wgmma_rate,
              1, 0.03);
  EXPECT_EQ(rig.time("wgmma", blocks(16, 128), 16).bound, Bound::kTensorCore);
}

TEST(Memory, HasItsLatenciesAndKeepsL2Warm) {
  Rig rig;
  constexpr int kLoads = 1024;
  const LaunchTiming cold = rig.time("chase", {}, kLoads / 4);
  const LaunchTiming warm = rig.time("chase", {}, kLoads / 4);
  EXPECT_NEAR(static_cast<double>(cold.cycles) / kLoads / kGpu.dram_latency, 1, 0.1);
  EXPECT_NEAR(static_cast<double>(warm.cycles) / kLoads / kGpu.l2_latency, 1, 0.1);
  EXPECT_EQ(cold.l2_reads.misses, kLoads);
  EXPECT_EQ(warm.l2_reads.hits, kLoads);
  EXPECT_EQ(warm.dram_reads, 0);
  ASSERT_FALSE(warm.lines.empty());
  EXPECT_GT(stalls_of(warm, Stall::kGlobalMemory), 0.9 * static_cast<double>(warm.cycles));
  EXPECT_TRUE(warm.lines[0].file.ends_with("test.cu"));
  EXPECT_EQ(warm.lines[0].line, 15);
}

TEST(Memory, StreamsAtTheRateOfDram) {
  const LaunchTiming timing = Rig().time("read_all", blocks(2048));
  constexpr double kBytes = 2048 * 256 * 16;
  EXPECT_NEAR(kBytes / timing.seconds / 300e9, kGpu.dram_read_efficiency, 0.03);
  EXPECT_EQ(timing.dram_reads * 32, kBytes);
  EXPECT_EQ(timing.bound, Bound::kDram);
  EXPECT_EQ(timing.loads, 2048 * 256);
}

TEST(Memory, CountsSectorsAndBankConflictsOfRandomPatterns) {
  Rig rig;
  std::mt19937 random(5);
  for (int round = 0; round < 200; ++round) {
    const int step = 1 << random() % 6;
    const int range = 1 + static_cast<int>(random() % (1024 / step));
    std::set<int> sectors;
    std::map<int, std::set<int>> banks;
    std::size_t passes = 0;
    for (int lane = 0; lane < 32; ++lane) {
      const int index = rig.big[lane] = static_cast<int>(random() % range) * step;
      sectors.insert(index / 8);
      banks[index % 32].insert(index);
      passes = std::max(passes, banks[index % 32].size());
    }
    ASSERT_EQ(rig.time("gather_shared", kOneWarp).bank_conflicts, passes - 1) << round;
    ASSERT_EQ(rig.time("gather_global", kOneWarp).l1_reads.accesses(), 4 + sectors.size()) << round;
  }
}

TEST(Memory, BankConflictsAndContendedAtomicsTakeTime) {
  Rig rig;
  const LaunchTiming conflicted = rig.time("banks", blocks(128), 8);
  EXPECT_EQ(conflicted.bound, Bound::kSharedAndL1);
  EXPECT_NEAR(rig.cycles("banks", blocks(128), 16) / static_cast<double>(conflicted.cycles), 2,
              0.1);
  const LaunchTiming contended = rig.time("histogram", blocks(64), 1);
  EXPECT_EQ(contended.bound, Bound::kAtomics);
  EXPECT_GT(contended.cycles, 5 * rig.cycles("histogram", blocks(64), 1 << 14));
}

TEST(Memory, AsynchronousCopiesOverlapWorkAndAreWaitedFor) {
  const auto from_dram = [](int trips) {
    Rig rig;
    rig.run("async_copy", kOneWarp, trips, rig.big + 65536);  // Fetches the code.
    return rig.cycles("async_copy", kOneWarp, trips);
  };
  EXPECT_GT(from_dram(0), 2 * kGpu.l2_latency);
  EXPECT_EQ(from_dram(3), from_dram(1));
  EXPECT_GT(from_dram(30), from_dram(1) + 1000);
  Rig rig;
  rig.cycles("bulk_copy", {}, 32768);
  EXPECT_NEAR(16384 / (rig.cycles("bulk_copy", {}, 32768) - rig.cycles("bulk_copy", {}, 16384)),
              kGpu.sm_read_bytes_per_cycle, 3);
}

TEST(Compiler, HoistsLoadsUnlessAStoreIsInTheWay) {
  EXPECT_LT(Rig().cycles("independent_loads", {}), 3 * kGpu.dram_latency);
  EXPECT_GT(Rig().cycles("loads_between_stores", {}, 1), 6 * kGpu.dram_latency);
}

TEST(Compiler, FoldsAddressesAndJoinsSharedLoads) {
  const LaunchTiming timing = Rig().time("neighbours", kOneWarp);
  // Four loads and eight three-way XORs stand for 31 statements.
  EXPECT_LE(timing.machine_instructions, timing.warp_instructions - 19);
}

TEST(Occupancy, NamesItsLimit) {
  Rig rig;
  const auto limit = [&](const char* kernel, const Launch& launch) {
    const LaunchTiming timing = rig.time(kernel, launch, 1);
    return std::pair(timing.blocks_per_sm, std::string(timing.occupancy_limit));
  };
  using Limit = std::pair<int, std::string>;
  EXPECT_EQ(limit("chain", blocks(1)), Limit(8, "threads"));
  EXPECT_EQ(limit("chain", kOneWarp), Limit(32, "blocks"));
  EXPECT_EQ(limit("chain", {.block = {32}, .dynamic_shared_bytes = 60'000}),
            Limit(3, "shared memory"));
  EXPECT_EQ(limit("many_registers", blocks(1)), Limit(2, "registers"));
  EXPECT_NEAR(rig.time("chain", blocks(16), 8).occupancy, 8.0 / 64, 0.01);
}

TEST(Occupancy, BlocksOfOneSlotNeverOverlap) {
  Settings settings = small_gpu();
  settings.records_blocks = true;
  const LaunchTiming timing = Rig(settings).time("cluster_relay", blocks(200, 1024), 1);
  std::set<u64> seen;
  std::map<std::pair<int, int>, u64> ends;
  for (const BlockSpan& span : timing.block_spans) {
    seen.insert(span.block);
    EXPECT_LE(std::exchange(ends[{span.sm, span.slot}], span.end), span.start);
    EXPECT_LE(span.end, timing.cycles);
  }
  EXPECT_EQ(seen.size(), 200);
  EXPECT_EQ(ends.size(), 16 * timing.blocks_per_sm);
}

TEST(Waiting, OrdersWarpsAndBlocks) {
  const auto per_trip = [](const char* kernel, const Launch& launch) {
    return (Rig().cycles(kernel, launch, 200) - Rig().cycles(kernel, launch, 100)) / 100;
  };
  const double alone = per_trip("barrier_relay", kOneWarp);
  EXPECT_NEAR(per_trip("barrier_relay", {.block = {64}}) / alone, 2, 0.02);
  EXPECT_NEAR(per_trip("mbarrier_relay", {.block = {64}}) / alone, 2, 0.02);
  EXPECT_NEAR(per_trip("cluster_relay", blocks(2, 32)) / alone, 2, 0.02);
  EXPECT_NEAR(per_trip("flag_relay", blocks(5, 32)) / alone, 5, 0.05);
}

TEST(Waiting, DoesNotChargeForTheInterpretersSpinning) {
  EXPECT_LT(Rig().cycles("grid_barrier", blocks(16)), 5 * kGpu.dram_latency);
}

TEST(Waiting, SharesOutAQueueOfWork) {
  const double one = Rig().cycles("work_queue", blocks(1, 32), 64);
  EXPECT_NEAR(one / Rig().cycles("work_queue", blocks(8, 32), 64), 8, 1.5);
}

TEST(Waiting, NeverDeadlocks) {
  // These blocks wait for each other, and the machine described holds only two at once.
  Settings settings = small_gpu();
  settings.hardware.sm_count = 1;
  Rig rig(settings);
  EXPECT_EQ(rig.time("grid_barrier", blocks(12, 1024)).timed_blocks, 12);

  const LaunchResult stuck = rig.run("stuck", blocks(3, 32));
  ASSERT_EQ(stuck.reports.size(), 1);
  EXPECT_EQ(stuck.reports[0].defect, Defect::kDeadlock);
  EXPECT_GT(stuck.timing->cycles, 0);
}

TEST(Sampling, SaysSoAndComesClose) {
  Settings settings = small_gpu();
  settings.sample_instructions = 1;
  for (const char* kernel : {"read_all", "chain"}) {
    const LaunchTiming whole = Rig().time(kernel, blocks(2100), 1);
    const LaunchTiming sample = Rig(settings).time(kernel, blocks(2100), 1);
    EXPECT_FALSE(whole.sampled());
    EXPECT_LT(sample.timed_blocks, sample.blocks / 3);
    EXPECT_NEAR(sample.seconds / whole.seconds, 1, 0.05) << kernel;
    EXPECT_EQ(sample.warp_instructions, whole.warp_instructions);
    EXPECT_NEAR(sample.machine_instructions, whole.machine_instructions, 10);
  }
}

TEST(Sampling, StretchesBlocksThatOutgrowTheirTraces) {
  Settings settings = small_gpu();
  settings.trace_bytes = 3000;
  const LaunchTiming whole = Rig().time("chain", blocks(2, 32), 2000);
  const LaunchTiming cut = Rig(settings).time("chain", blocks(2, 32), 2000);
  EXPECT_FALSE(whole.sampled());
  EXPECT_TRUE(cut.sampled());
  EXPECT_NEAR(cut.seconds / whole.seconds, 1, 0.02);
  EXPECT_TRUE(Rig(settings).time("mbarrier_relay", {.block = {64}}, 2000).sampled());
}

TEST(Timing, RunsOnOddMachines) {
  std::mt19937 random(3);
  const auto pick = [&](std::initializer_list<int> choices) {
    return choices.begin()[random() % choices.size()];
  };
  for (int round = 0; round < 24; ++round) {
    Settings settings = small_gpu();
    Hardware& gpu = settings.hardware;
    gpu.sm_count = pick({1, 3, 40});
    gpu.sms_per_group = pick({1, 3, 64});
    gpu.threads_per_sm = pick({1, 96, 4096});
    gpu.blocks_per_sm = pick({1, 64});
    gpu.registers_per_sm = pick({1, 65536});
    gpu.shared_bytes_per_sm = pick({0, 1 << 20});
    gpu.schedulers = pick({1, 3, 8});
    gpu.shared_banks = pick({1, 24, 128});
    gpu.l1_bytes = pick({0, 100, 1 << 20});
    gpu.l2_bytes = pick({0, 1000, 1 << 22});
    gpu.l2_partitions = pick({1, 3});
    gpu.l2_ways = pick({1, 40});
    gpu.policy = round % 2 == 0 ? IssuePolicy::kRoundRobin : IssuePolicy::kGreedyThenOldest;
    gpu.has_uniform_datapath = round % 3 == 0;
    Rig rig(settings);
    for (const char* kernel : {"strided", "histogram", "banks", "cluster_relay"}) {
      const LaunchTiming timing = rig.time(kernel, blocks(6, 128), 3);
      EXPECT_EQ(timing.timed_blocks, 6);
      EXPECT_GT(timing.cycles, timing.machine_instructions / (gpu.sm_count * gpu.schedulers));
      EXPECT_LT(timing.cycles, 100'000) << kernel << " " << round;
    }
  }
}

}  // namespace
}  // namespace warpsmith::sim::timing
