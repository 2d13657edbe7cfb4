// Choosing, searching, plans and campaigns, over the CUDA device and a stand-in for its driver.
#include <gtest/gtest.h>

#include <map>

#include "core/files.hpp"
#include "cuda/copy_problem.hpp"
#include "device/cuda/cuda_device.hpp"
#include "support/environment.hpp"
#include "support/paths.hpp"
#include "tune/campaign/campaign.hpp"
#include "tune/database.hpp"
#include "tune/routine.hpp"

namespace warpsmith::testing {
namespace {

using ::testing::internal::CaptureStderr;
using ::testing::internal::GetCapturedStderr;

class Tuning : public ::testing::Test {
 protected:
  std::shared_ptr<const Problem> problem(int count = 64) const {
    return std::make_shared<CopyProblem>(count, solvers_);
  }
  Choice best(const PlanOptions& options = {}) const {
    return find_solutions(gpu_, *problem(), {.plan = options})[0];
  }
  std::string best_text(const PlanOptions& options = {}) const {
    return best(options).candidate.text();
  }
  std::optional<Record> record(int count = 64, const std::string& model = "Fake A") const {
    return Database::standard().find(model + ", 2 SMs", problem(count)->text());
  }
  static std::int64_t copies_run() { return fake_driver_state().copies_run; }

  static constexpr auto kHybrid = FindMode::kHybrid;
  static constexpr auto kNormal = FindMode::kNormal;

  // The cost model likes tiled's config 0; its config 2 is really the fastest.
  CopySolver tiled_{"tiled", 2001, {{10, 50}, {20, 40}, {30, 30, kRight, 1000}, {40, 500}}};
  CopySolver plain_{"plain", 2002, {{100, 90}}};
  std::vector<const Solver*> solvers_{&tiled_, &plain_};
  ScratchDir scratch_;
  ScopedSetting database_{"WARPSMITH_DB_DIR", scratch_.path() / "db"};
  ScopedSetting no_default_device_{"WARPSMITH_DEVICE", ""};
  Device& gpu_ = open_device("cuda");
};

TEST_F(Tuning, FastModeRunsNothingAndHybridSearchesOnce) {
  const std::int64_t before = copies_run();
  EXPECT_EQ(best_text(), "tiled:n=0,half=0");
  EXPECT_EQ(best().basis, Basis::kCostModel);
  EXPECT_EQ(copies_run(), before);

  const Choice found = best({kHybrid});
  EXPECT_EQ(found.candidate.text(), "tiled:n=2,half=1");
  EXPECT_EQ(found.basis, Basis::kSearch);
  EXPECT_NEAR(found.time_us, 30, 0.01);
  EXPECT_EQ(record()->entries.size(), 2);

  const std::int64_t searched = copies_run();
  EXPECT_EQ(best({kHybrid}).basis, Basis::kRecord);
  EXPECT_EQ(best_text(), "tiled:n=2,half=1");
  EXPECT_EQ(copies_run(), searched);
  EXPECT_EQ(best({kNormal}).basis, Basis::kSearch);
}

TEST_F(Tuning, ASearchDropsThePlainlySlowComputesOneReferenceAndKeepsNoMemory) {
  const auto copy = problem();
  SearchObserver observer;
  const std::int64_t live = fake_driver_state().live_allocations;
  CopyTrial::references = 0;
  const auto results = search(gpu_, *copy, search_order(gpu_, *copy, {}, nullptr),
                              {.verify = VerifyScope::kAll}, observer);
  ASSERT_EQ(results.size(), 5);
  for (const Measurement& result : results) {
    EXPECT_EQ(result.outcome, Outcome::kOk);
    EXPECT_EQ(result.is_rough, *result.time_us > 400) << result.candidate.text();
  }
  EXPECT_EQ(CopyTrial::references, 1);
  EXPECT_EQ(fake_driver_state().live_allocations, live);
  EXPECT_EQ(search_order(gpu_, *copy, {.top = 2}, nullptr).size(), 3);
}

TEST_F(Tuning, OnlyWhatVerifiedIsStored) {
  const CopySolver flawed("flawed", 2003, {{1, 5, kWrong}, {2, 20}});
  const CopySolver broken("broken", 2004, {{1, 4, kWrong}});
  solvers_ = {&broken, &flawed, &plain_};
  CaptureStderr();
  EXPECT_EQ(best_text({kHybrid}), "flawed:n=1,half=0");
  EXPECT_CONTAINS(GetCapturedStderr(), "passing over broken:n=0");
  EXPECT_EQ(record()->entry_of("broken"), nullptr);
  // The cost model still likes `broken`, but the record remembers.
  EXPECT_EQ(best_text(), "flawed:n=1,half=0");
  EXPECT_FALSE(needs_search(gpu_, *problem()));
}

TEST_F(Tuning, WithNoTimeTheFirstConfigThatVerifiesIsStillFound) {
  const ScopedMiopenVariables as_the_driver;
  const CopySolver flawed("flawed", 2003, {{1, 5, kWrong}, {2, 20}, {3, 10}});
  solvers_ = {&flawed};
  const ScopedSetting budget("MIOPEN_TUNING_TIME_MS_MAX", "0");
  const ScopedSetting quiet("MIOPEN_LOG_LEVEL", "1");
  EXPECT_EQ(best_text({kNormal}), "flawed:n=1,half=0");
}

TEST_F(Tuning, ChangedCodeMakesARecordAHint) {
  best({kHybrid});
  tiled_.version = 1;
  EXPECT_EQ(best_text(), "tiled:n=2,half=1");
  EXPECT_EQ(best().basis, Basis::kStaleHint);
  EXPECT_EQ(best({kHybrid}).basis, Basis::kSearch);
  EXPECT_EQ(best().basis, Basis::kRecord);
}

TEST_F(Tuning, ASearchOfOneSolverDoesNotHideTheOthers) {
  const ScopedMiopenVariables as_the_driver;
  {
    const ScopedSetting only("MIOPEN_DEBUG_FIND_ONLY_SOLVER", "2002");
    EXPECT_EQ(best_text({kNormal}), "plain:n=0,half=0");
  }
  EXPECT_EQ(best_text(), "tiled:n=0,half=0");
  EXPECT_EQ(best_text({kHybrid}), "tiled:n=2,half=1");
}

TEST_F(Tuning, AWorkspaceLimitIsRespectedAndCostsOtherCallersNothing) {
  best({kHybrid});
  EXPECT_EQ(best({.workspace_limit = 1000}).workspace_bytes, 0);
  EXPECT_EQ(best_text({kNormal, 1000}), "tiled:n=1,half=0");
  EXPECT_EQ(best_text(), "tiled:n=2,half=1");
}

TEST_F(Tuning, SettingsForceAndDenyWhateverTheDatabaseSays) {
  const ScopedMiopenVariables as_the_driver;
  best({kHybrid});
  const auto with = [&](const char* variable, const char* value) {
    const ScopedSetting setting(variable, value);
    return best_text();
  };
  EXPECT_EQ(with("WARPSMITH_SOLVER", "tiled:half=1,n=3"), "tiled:n=3,half=1");
  EXPECT_EQ(with("WARPSMITH_SOLVER", "PLAIN"), "plain:n=0,half=0");
  EXPECT_EQ(with("WARPSMITH_SOLVER", "portable_igemm"), "tiled:n=2,half=1");
  EXPECT_EQ(with("WARPSMITH_DENY", "tiled"), "plain:n=0,half=0");
  EXPECT_EQ(with("WARPSMITH_DENY", "tiled@fp32"), "plain:n=0,half=0");
  EXPECT_EQ(with("WARPSMITH_DENY", "tiled@fp16"), "tiled:n=2,half=1");
  EXPECT_EQ(with("WARPSMITH_DENY", "tiled:half=1;2001:n=0,half=0,plain"), "tiled:n=1,half=0");
  EXPECT_EQ(with("MIOPEN_DEBUG_CONV_GEMM", "0"), "plain:n=0,half=0");
  EXPECT_EQ(best_text({.solver = "2002"}), "plain:n=0,half=0");

  const auto refusal = [&](const char* variable, const char* value) {
    return message_of(ErrorKind::kBadInput, [&] { with(variable, value); });
  };
  EXPECT_CONTAINS(refusal("WARPSMITH_DENY", "tiled,plain"), "plain: ruled out by WARPSMITH_DENY");
  EXPECT_CONTAINS(refusal("WARPSMITH_SOLVER", "tiled:n=9"), "ruled out by WARPSMITH_SOLVER");
  EXPECT_CONTAINS(refusal("WARPSMITH_DENY", "tield"), "not a solver; ours are: 2001 tiled");
  EXPECT_CONTAINS(refusal("MIOPEN_DEBUG_FIND_ONLY_SOLVER", "60"), "one of MIOpen's");
  EXPECT_CONTAINS(refusal("WARPSMITH_SOLVER", "ConvAsm1x1U"), "one of MIOpen's");
}

TEST_F(Tuning, FindEnforceSearchesAndCleans) {
  const ScopedMiopenVariables as_the_driver;
  const auto basis_with = [&](const char* value) {
    const ScopedSetting enforce("MIOPEN_FIND_ENFORCE", value);
    return best().basis;
  };
  EXPECT_EQ(basis_with("SEARCH"), Basis::kSearch);
  EXPECT_EQ(basis_with("3"), Basis::kRecord);
  EXPECT_EQ(basis_with("search_db_update"), Basis::kSearch);
  EXPECT_EQ(basis_with("DB_CLEAN"), Basis::kCostModel);
  EXPECT_FALSE(record());
}

class Running : public Tuning {
 protected:
  void* at(const DeviceBuffer& buffer, int offset) const {
    return static_cast<char*>(buffer.data()) + offset;
  }
  void run(const Routine& routine, int offset = 0, Stream stream = nullptr) const {
    void* const operands[] = {at(in_, offset), out_.data()};
    routine.run({operands, nullptr, 0, stream});
  }

  DeviceBuffer in_{gpu_, 512, "in"};
  DeviceBuffer out_{gpu_, 512, "out"};
};

TEST_F(Running, VerifyFallsToTheNextSolution) {
  const CopySolver broken("broken", 2004, {{1, 4, kWrong}});
  solvers_ = {&broken, &plain_};
  EXPECT_EQ(Routine(gpu_, problem()).choice().candidate.solver, &broken);
  const ScopedSetting verify("WARPSMITH_VERIFY", "1");
  CaptureStderr();
  EXPECT_EQ(Routine(gpu_, problem()).choice().candidate.solver, &plain_);
  EXPECT_CONTAINS(GetCapturedStderr(), "warning: passing over broken");
}

TEST_F(Running, ASolutionThatDoesNotCompileOrFitGivesWayToTheNext) {
  const auto warning = [&] {
    CaptureStderr();
    EXPECT_EQ(Routine(gpu_, problem()).choice().candidate.solver, &plain_);
    return GetCapturedStderr();
  };
  tiled_.cluster = 2 * kLargestFakeCluster;
  EXPECT_CONTAINS(warning(), "no room for such a cluster");
  tiled_.source = "nonsense";
  EXPECT_CONTAINS(warning(), "passing over tiled:n=0,half=0 for copy 64 16: cannot compile");
  plain_.source = "more nonsense";
  EXPECT_CONTAINS(message_of(ErrorKind::kUnavailable, [&] { Routine(gpu_, problem()); }),
                  "cannot compile copy.cu");
}

// A GPU of its own, since open_device() would remember it.
std::unique_ptr<Device> gpu_of_generation(int major) {
  fake_driver_state().capability_major = major;
  std::unique_ptr<Device> gpu = cuda::open_cuda_device(0);
  fake_driver_state().capability_major = 9;
  return gpu;
}

TEST_F(Running, OnUnprovenHardwareAPickIsVerifiedOnceAndTheVerdictKept) {
  const ScopedSetting cache("WARPSMITH_CACHE_DIR", scratch_.path() / "cache");
  const CopySolver broken("broken", 2004, {{1, 4, kWrong}});
  solvers_ = {&broken, &plain_};
  const std::unique_ptr<Device> ampere = gpu_of_generation(8);
  for (const bool is_first : {true, false}) {
    const std::int64_t before = copies_run();
    CaptureStderr();
    EXPECT_EQ(Routine(*ampere, problem()).choice().candidate.solver, &plain_);
    EXPECT_CONTAINS(GetCapturedStderr(), "passing over broken:n=0,half=0, which is wrong");
    EXPECT_EQ(copies_run() > before, is_first);
  }
  int verdicts = 0;
  for (const std::string& path : matching_paths(scratch_.path() / "cache/kernels/*")) {
    verdicts += read_file(path, 1 << 20).size() < 200 ? 1 : 0;
  }
  EXPECT_EQ(verdicts, 2);
}

TEST_F(Running, AGpuNewerThanTheCompilerGetsPtx) {
  const KernelSpec copy = plain_.recipe(*problem(), {}, {{"n", 0}}).launches[0].kernel;
  gpu_of_generation(99)->kernel(copy);
  EXPECT_TRUE(fake_driver_state().loaded_ptx);
  gpu_of_generation(8)->kernel(copy);
  EXPECT_FALSE(fake_driver_state().loaded_ptx);
}

TEST_F(Running, TheFingerprintFollowsWhatTheDeviceIsGiven) {
  const Recipe original = plain_.recipe(*problem(), {}, {{"n", 0}});
  const auto changes_it = [&](const auto& edit) {
    Recipe recipe = original;
    edit(recipe.launches[0]);
    return recipe_fingerprint(gpu_, recipe) != recipe_fingerprint(gpu_, original);
  };
  EXPECT_FALSE(changes_it([](Launch& l) { l.kernel.text = "// Why.\n" + l.kernel.text; }));
  EXPECT_FALSE(changes_it([](Launch& l) { l.kernel.file = "elsewhere/copy.cu"; }));
  EXPECT_FALSE(changes_it([](Launch& l) { l.arguments[0].name = "input"; }));
  EXPECT_TRUE(changes_it([](Launch& l) { l.kernel.text += "int more;"; }));
  EXPECT_TRUE(changes_it([](Launch& l) { ++l.shape.grid.y; }));
  EXPECT_TRUE(changes_it([](Launch& l) { l.shape.shared_bytes = 16; }));
  EXPECT_TRUE(changes_it([](Launch& l) { l.arguments[0].content = BufferRef{0, 4}; }));
  EXPECT_TRUE(changes_it([](Launch& l) { l.arguments[2].content = Value(CopyParams{}); }));
}

TEST_F(Running, ACallIsCheckedAndAllocatesNothing) {
  const Routine routine(gpu_, problem());
  const std::int64_t allocations = fake_driver_state().allocations;
  run(routine);
  EXPECT_EQ(fake_driver_state().allocations, allocations);
  EXPECT_EQ(fake_driver_state().last_cluster, 2);
  EXPECT_TRUE(fake_driver_state().last_started_early);
  cuda::Handle current = this;
  cuda::driver().cuCtxGetCurrent(&current);
  EXPECT_EQ(current, nullptr);

  constexpr auto kBad = ErrorKind::kBadInput;
  EXPECT_CONTAINS(message_of(kBad, [&] { run(routine, 2); }), "aligned to its 4-byte elements");
  EXPECT_CONTAINS(message_of(kBad, [&] { routine.run({}); }), "in is null or missing");
  const Routine hungry(gpu_, problem(), {.plan = {.solver = "tiled:n=2"}});
  EXPECT_CONTAINS(message_of(kBad, [&] { run(hungry); }), "has 0 bytes; this solution needs 1256");
  EXPECT_CONTAINS(message_of(ErrorKind::kUnavailable, [&] { DeviceBuffer(gpu_, 1L << 40, "x"); }),
                  "cannot allocate 1099511627776 bytes for x");
}

TEST_F(Running, AMisalignedFirstCallCanBeCaptured) {
  tiled_.least_alignment = 16;
  plain_.version = 2;
  const ScopedSetting trace("WARPSMITH_TRACE", scratch_.path() / "trace.txt");
  const ScopedSetting guard("WARPSMITH_GUARD", "1");
  const std::int64_t before = copies_run();
  begin_fake_capture(this);
  run(Routine(gpu_, problem(), {.plan = {.solver = "tiled"}}), 4, this);
  end_fake_capture(this);
  EXPECT_EQ(copies_run(), before);
  const std::string text = read_file(scratch_.path() / "trace.txt", 1 << 20);
  EXPECT_CONTAINS(text, "warpsmith copy 64 4\n#   solution plain:");
  EXPECT_CONTAINS(text, "launch copy: grid 4x1x1, block 1x1x1, cluster 2");
  EXPECT_CONTAINS(text, "params = {64 0 90f}");
}

TEST_F(Running, TheGuardNamesATensorOutsideItsAllocation) {
  const ScopedSetting guard("WARPSMITH_GUARD", "1");
  const Routine routine(gpu_, problem());
  run(routine, 256);
  EXPECT_CONTAINS(message_of(ErrorKind::kCheckFailed, [&] { run(routine, 272); }),
                  "ends 16 bytes past its allocation");
  alignas(16) float host[64];
  void* const operands[] = {in_.data(), host};
  EXPECT_CONTAINS(message_of(ErrorKind::kCheckFailed, [&] { routine.run({operands}); }),
                  "no live allocation");
}

TEST_F(Running, TheGuardBlamesTheLaunchThatFaulted) {
  const CopySolver faulty("faulty", 2005, {{1, 1, kFaults}});
  solvers_ = {&faulty};
  const ScopedSetting guard("WARPSMITH_GUARD", "1");
  const Routine routine(gpu_, problem());
  // In a process of its own, since the fault ruins the context.
  EXPECT_EXIT(
      {
        std::fputs(message_of(ErrorKind::kCheckFailed, [&] { run(routine); }).c_str(), stderr);
        _exit(0);
      },
      ::testing::ExitedWithCode(0),
      "in launch 1 of 1, copy .*illegal memory access.*\n.*by faulty");
}

TEST_F(Running, NumericsAndCommandsAreReported) {
  const ScopedMiopenVariables as_the_driver;
  const Routine routine(gpu_, problem());
  gpu_.fill(in_.data(), 0, in_.bytes(), nullptr);
  gpu_.fill(in_.data(), 0xFF, 8, nullptr);
  {
    const ScopedSetting numerics("MIOPEN_CHECK_NUMERICS", "0x02");
    const ScopedSetting commands("MIOPEN_ENABLE_LOGGING_CMD", "1");
    CaptureStderr();
    run(routine);
    const std::string log = GetCapturedStderr();
    EXPECT_CONTAINS(log, "./bin/MIOpenDriver copy 64 16\n");
    EXPECT_CONTAINS(log, "output out of copy 64 16: 64 elements, 2 NaN, 0 infinite, 62 zero");
  }
  const ScopedSetting numerics("MIOPEN_CHECK_NUMERICS", "4");
  EXPECT_CONTAINS(message_of(ErrorKind::kCheckFailed, [&] { run(routine); }), "input in of copy");
  run(routine, 16);
}

class Campaign : public Tuning, protected CampaignListener {
 protected:
  void run(int problem_count, const CampaignOptions& options) {
    std::vector<std::shared_ptr<const Problem>> problems(problem_count);
    for (int i = 0; i < problem_count; ++i) problems[i] = problem(i + 1);
    rows_.clear();
    endings_.clear();
    run_campaign(problems, options, *this);
  }

  void started(const WorkerInfo&) override {}
  void measured(const Row& row) override {
    rows_ += fmt::format("{}/{}={} ", row.problem, row.config.substr(2, 1), name_of(row.outcome));
  }
  void finished(const ProblemResult& result) override {
    endings_[result.device.substr(0, 6)].push_back(result.ending);
  }

  std::string rows_;
  std::map<std::string, std::vector<Ending>> endings_;
};

TEST_F(Campaign, ASweepGoesOnPastFaultsHangsAndCrashes) {
  const CopySolver wild(
      "wild", 2005,
      {{1, 9}, {2, 9, kFaults}, {3, 9, kWrong}, {4, 9, kHangs}, {5, 9, kCrashes}, {6, 9}});
  solvers_ = {&wild};
  run(1, {.search = {.verify = VerifyScope::kAll}, .hang_seconds = 2});
  EXPECT_EQ(rows_, "0/0=ok 0/1=fault 0/2=wrong 0/3=hang 0/4=fault 0/5=ok ");
  EXPECT_FALSE(record(1));
}

TEST_F(Campaign, TuningStoresTheSurvivorsAndResumes) {
  const CopySolver wild("wild", 2005, {{1, 9, kFaults}, {2, 20}, {3, 15}});
  const CopySolver hopeless("hopeless", 2006, {{0, 9, kFaults}});
  solvers_ = {&wild, &hopeless};
  run(1, {.stores = true, .skips_tuned = true});
  EXPECT_EQ(record(1)->entries.at(0).config, "n=2,half=1");
  EXPECT_EQ(record(1)->rejected, std::vector<std::string>{"hopeless"});
  run(2, {.stores = true, .skips_tuned = true});
  EXPECT_EQ(endings_["cuda:0"], (std::vector{Ending::kAlreadyTuned, Ending::kSearched}));
}

TEST_F(Campaign, AFrugalSearchLeavesARecordThatStands) {
  const CopySolver boastful("boastful", 2005, {{8, 70}});
  solvers_ = {&boastful, &tiled_, &plain_};
  run(1, {.search = {.within = 4}, .stores = true});
  const Record stored = *record(1);
  ASSERT_EQ(stored.entries.size(), 1);
  EXPECT_EQ(stored.outpaced, std::vector<std::string>{"boastful"});
  EXPECT_FALSE(stored.mentions("plain"));
  EXPECT_EQ(list_solutions(gpu_, *problem(1))[0].candidate.text(), "tiled:n=2,half=1");
  EXPECT_FALSE(needs_search(gpu_, *problem(1)));
}

TEST_F(Campaign, GpusOfOneModelShareTheListAndEachModelGetsAllOfIt) {
  run(5, {.uses_every_gpu = true, .stores = true});
  EXPECT_EQ(endings_["cuda:0"].size(), 3);
  EXPECT_EQ(endings_["cuda:1"].size(), 2);
  EXPECT_EQ(endings_["cuda:2"].size(), 5);
  for (int count = 1; count <= 5; ++count) {
    EXPECT_TRUE(record(count, "Fake A"));
    EXPECT_TRUE(record(count, "Fake B"));
  }
}

TEST_F(Campaign, AMissingDeviceEndsIt) {
  EXPECT_CONTAINS(message_of(ErrorKind::kUnavailable, [&] { run(1, {.device = "cuda:3"}); }),
                  "the last is cuda:2");
}

}  // namespace
}  // namespace warpsmith::testing
