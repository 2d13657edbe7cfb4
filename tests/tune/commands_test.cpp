// The settings, the kernel cache, the trace and the tuning commands, as a user meets them.
#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/files.hpp"
#include "core/parallel.hpp"
#include "support/command.hpp"
#include "support/environment.hpp"
#include "support/paths.hpp"
#include "tune/database.hpp"
#include "warpsmith/conv.hpp"
#include "warpsmith/warpsmith.hpp"

namespace warpsmith::testing {
namespace {

TEST(Settings, MiopensVariablesLeaveTheLibraryAlone) {
  const ScopedSetting mode("MIOPEN_FIND_MODE", "normal");
  const ScopedSetting family("MIOPEN_DEBUG_CONV_IMPLICIT_GEMM", "0");
  const ScopedSetting only("MIOPEN_DEBUG_FIND_ONLY_SOLVER", "60");
  const ScopedSetting malformed("MIOPEN_FIND_ENFORCE", "of a later MIOpen");
  EXPECT_FALSE(settings().find_mode.has_value());
  EXPECT_TRUE(settings().disabled_families.empty());
  EXPECT_EQ(settings().only_solvers.text, "");
}

TEST(Settings, OurNamesComeBeforeMiopensAndBadValuesAreNamed) {
  const ScopedMiopenVariables as_the_driver;
  const ScopedSetting theirs("MIOPEN_FIND_MODE", " Dynamic_Hybrid\r");
  EXPECT_EQ(settings().find_mode, FindMode::kHybrid);
  const ScopedSetting ours("WARPSMITH_FIND_MODE", "1");
  EXPECT_EQ(settings().find_mode, FindMode::kNormal);
  const auto refusal = [](const char* variable, const char* value) {
    return message_of(ErrorKind::kBadInput, [&] { const ScopedSetting bad(variable, value); });
  };
  EXPECT_CONTAINS(refusal("WARPSMITH_FIND_MODE", "quick"), "WARPSMITH_FIND_MODE is 'quick'");
  EXPECT_CONTAINS(refusal("WARPSMITH_VERIFY", "maybe"), "it must be 0 or 1");
  EXPECT_CONTAINS(refusal("MIOPEN_LOG_LEVEL", "8"), "MIOPEN_LOG_LEVEL is '8'");
  EXPECT_CONTAINS(refusal("MIOPEN_CHECK_NUMERICS", "0x20"), "from 0 to 31");
}

TEST(Plans, ManyThreadsShareOneWithPointersOfEveryAlignment) {
  const Context context("sim");
  const TensorDesc image = TensorDesc::contiguous(DataType::kFp32, {1, 4, 1, 8});
  const TensorDesc filter = TensorDesc::contiguous(DataType::kFp32, {4, 4, 1, 1});
  const Plan plan = context.plan(conv_forward({}, image, filter, image),
                                 {.workspace_limit = 0, .solver = "portable_igemm"});
  constexpr int kThreads = 6;
  const auto run = [&](std::int64_t thread) {
    const auto memory = context.allocate(512);
    float* input = static_cast<float*>(memory.get()) + thread % 3;
    const auto value = static_cast<float>(thread + 1);
    std::vector<float> host(32, value);
    context.copy_to_device(input, host.data(), 128);
    plan.run({input, input, input + 64});
    context.copy_to_host(host.data(), input + 64, 128);
    EXPECT_EQ(host, std::vector<float>(32, 4 * value * value));
  };
  parallel_for(3 * kThreads, run, kThreads);
}

// Only the portable solver, which keeps the number of kernels to compile small.
class Commands : public ::testing::Test {
 protected:
  Commands() {
    std::string list;
    for (int batch = 1; batch <= 3; ++batch)
      list += "./bin/MIOpenDriver " + problem(batch) + "\r\n";
    publish_file(scratch_.path() / "list.txt", list);
  }

  static std::string problem(int batch = 1) {
    return "conv -n " + std::to_string(batch) + " -c 4 -H 5 -W 5 -k 4 -F 1";
  }
  CommandResult run(const std::string& line) const {
    return run_shell(
        "export WARPSMITH_DEVICE=sim WARPSMITH_DB_DIR=db WARPSMITH_SOLVER=portable_igemm; " + line,
        scratch_.path());
  }
  static std::vector<nlohmann::json> json_lines(const std::string& text) {
    std::vector<nlohmann::json> objects;
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);)
      objects.push_back(nlohmann::json::parse(line));
    return objects;
  }
  std::size_t records_in(const char* path) const {
    return read_record_lines(scratch_.path() / path).size();
  }

  ScratchDir scratch_;
};

TEST_F(Commands, SolversAndDevicesList) {
  const CommandResult solvers = run("warpsmith solvers " + problem());
  EXPECT_CONTAINS(solvers.out, "chosen (cost model)");
  EXPECT_CONTAINS(run("WARPSMITH_DENY=1000 warpsmith solvers " + problem()).out,
                  "portable_igemm: refuses: ruled out by WARPSMITH_DENY");
  EXPECT_CONTAINS(run("warpsmith devices").out, "sim:h100  simulated NVIDIA H100");
}

TEST_F(Commands, SweepGivesOneRowForEachConfigAndNoTimeFromTheSimulator) {
  const CommandResult result =
      run("warpsmith sweep --list list.txt --top 2 --verify fastest --json");
  EXPECT_EQ(result.status, 0) << result.err;
  const auto rows = json_lines(result.out);
  ASSERT_EQ(rows.size(), 6);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    EXPECT_EQ(rows[i]["verdict"], i % 2 == 0 ? "ok" : "unchecked");
    EXPECT_TRUE(rows[i]["time_us"].is_null());
  }
}

TEST_F(Commands, BadRequestsAreRefusedWithTheirStatus) {
  const auto refuses = [&](const std::string& line, int status, const char* message) {
    const CommandResult result = run("warpsmith " + line);
    EXPECT_EQ(result.status, status) << line;
    EXPECT_CONTAINS(result.err, message);
  };
  refuses("sweep", 2, "either one problem");
  refuses("sweep --verify some " + problem(), 2, "--verify is 'some'");
  refuses("sweep --solver 60 " + problem(), 2, "one of MIOpen's solvers; ours are");
  refuses("sweep --solver channel_sum " + problem(), 2, "no solver is left");
  refuses("sweep --device cuda:999 " + problem(), 3, "there is no device cuda:999");
  refuses("sweep --device tpu " + problem(), 2, "cuda[:N], hip[:N], opencl[:N] or sim[:MODEL]");
  refuses("tune list.txt --shard 0/2", 2, "I from 1 to N");
  refuses("tune list.txt --budget -1", 2, "--budget is -1");
  refuses("tune absent.txt", 2, "absent.txt");
}

TEST_F(Commands, TuneShardsResumesAndGoesOnPastABadLine) {
  EXPECT_CONTAINS(run("warpsmith tune list.txt --shard 1/2 -o first.jsonl").out,
                  "2 tuned, 0 already");
  EXPECT_EQ(records_in("first.jsonl"), 2);
  const CommandResult rest = run("(cat list.txt; echo conv -n x) | warpsmith tune -");
  EXPECT_CONTAINS(rest.out, "1 tuned, 2 already tuned, 0 failed");
  EXPECT_CONTAINS(rest.err, ":4:");
  EXPECT_EQ(rest.status, 2);
  EXPECT_EQ(records_in("db"), 3);
  EXPECT_CONTAINS(run("warpsmith solvers " + problem()).out, "chosen (record)");

  const CommandResult nowhere = run("WARPSMITH_DB_DIR=list.txt/db warpsmith tune list.txt");
  EXPECT_EQ(nowhere.status, 3);
  EXPECT_CONTAINS(nowhere.err, "cannot write");
}

TEST_F(Commands, CompileOnlyCachesMachineCodeWithNoGpu) {
  const CommandResult result =
      run("WARPSMITH_CACHE_DIR=cache warpsmith tune --compile-only list.txt");
  EXPECT_EQ(result.status, 0) << result.err;
  const auto entries = matching_paths(scratch_.path() / "cache/kernels/*");
  EXPECT_TRUE(std::ranges::any_of(entries, [](const std::string& path) {
    return contains(read_file(path, 1 << 24), "\177ELF");
  }));
  EXPECT_FALSE(std::filesystem::exists(scratch_.path() / "db"));
}

TEST_F(Commands, ATraceRunsAgainOrOpensInPerfetto) {
  run("WARPSMITH_TRACE=trace.txt warpsmith " + problem() + " -V 0 -i 1");
  const CommandResult again = run("warpsmith tune trace.txt");
  EXPECT_EQ(again.status, 0) << again.err;
  EXPECT_CONTAINS(again.out, "1 tuned");

  run("WARPSMITH_TRACE=trace.json warpsmith " + problem() + " -V 0 -i 1");
  std::string phases;
  for (const auto& event :
       nlohmann::json::parse(read_file(scratch_.path() / "trace.json", 1 << 20))) {
    phases += event.value("cat", "end") + ' ';
  }
  EXPECT_CONTAINS(phases, "call launch end");
  EXPECT_CONTAINS(phases, "launch end end");
}

}  // namespace
}  // namespace warpsmith::testing
