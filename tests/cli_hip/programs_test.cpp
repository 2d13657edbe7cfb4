// HIP programs under `warpsmith sim`, built with the toolchain of `tools/setup test`.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <fstream>

#include "cli_sim/programs.hpp"

namespace warpsmith::testing {
namespace {

constexpr const char* kModels[] = {"mi100", "mi200", "mi300"};

// `source` is a path from the checkout's root, or the name of a file in programs/.
void hipcc(const std::string& source, const std::string& arguments,
           const char* targets = "gfx908,gfx90a,gfx942") {
  const std::string path = contains(source, "/") ? source : "tests/cli_hip/programs/" + source;
  build(fmt::format(R"("$S/tests/hip/hipcc" "$B/rocm" --offload-arch={} "$S/{}" {})", targets, path,
                    arguments));
}

CommandResult simulate(std::string_view model, std::string_view program) {
  return shell(fmt::format("warpsmith sim --check all --gpu {} -- {}", model, program));
}

std::string line_of(const std::string& mark) {
  return marked_line("faults.hip", mark, "tests/cli_hip/programs");
}

class HipProgram : public ::testing::Test {
  void SetUp() override {
    if (!std::filesystem::exists(binary_dir() / "rocm/include/hip"))
      GTEST_SKIP() << "`tools/setup test` has installed no toolchain";
  }
};

TEST_F(HipProgram, MatrixCoresGiveExactProducts) {
  hipcc("matrix.hip", "-o matrix");
  for (const char* model : kModels) {
    const CommandResult result = simulate(model, "./matrix");
    EXPECT_HAS(result.out, "4 passed, 0 failed");
    EXPECT_EQ(result.err, "") << model;
  }
  const CommandResult counted = shell("warpsmith sim --counts ./matrix");
  EXPECT_EQ(counted.status, 0);
  EXPECT_HAS(counted.err, "MFMA cycles");
}

TEST_F(HipProgram, ArithmeticAgreesWithTheHost) {
  hipcc("arithmetic.hip", "-ffp-contract=off -o arithmetic");
  for (const char* model : kModels) {
    const CommandResult result = simulate(model, "./arithmetic");
    EXPECT_EQ(result.out + result.err, "105 passed, 0 failed\n") << model;
  }
  // Unchecked, and on lesser processors, other code runs.
  for (const char* isa : {"avx512", "avx2", "baseline"}) {
    EXPECT_EQ(shell(fmt::format("WARPSMITH_SIM_ISA={} warpsmith sim ./arithmetic", isa)).out,
              "105 passed, 0 failed\n")
        << isa;
  }
}

TEST_F(HipProgram, RuntimeModulesAndPrintfWork) {
  hipcc("api.hip", "-o api");
  hipcc("module.hip", "--offload-device-only --offload-compress -o module.co");
  const std::string rest =
      " 0xff 1099511627776, and more words than one packet of a message can hold\n";
  for (const auto& [model, target] :
       {std::pair("mi100", "gfx908"), std::pair("mi200", "gfx90a"), std::pair("mi300", "gfx942")}) {
    const CommandResult result = simulate(model, "./api module.co");
    EXPECT_EQ(result.out + result.err,
              fmt::format("{}:sramecc+:xnack-\nHello of lane 0: 0.00{}Hello of lane 1: 0.50{}",
                          target, rest, rest));
  }
}

struct Fault {
  const char* name;
  const char* defect;
  std::vector<std::string> marks;
  const char* words = "";
};

void expect_found(const char* model, const Fault& fault) {
  SCOPED_TRACE(fmt::format("{} on {}", fault.name, model));
  const CommandResult faulty = simulate(model, fmt::format("./faults {}", fault.name));
  EXPECT_EQ(faulty.status, 1);
  EXPECT_HAS(faulty.err, fmt::format("error: {}: ", fault.defect));
  EXPECT_HAS(faulty.err, fault.words);
  EXPECT_HAS(faulty.err, line_of("LAUNCHED"));
  for (const std::string& mark : fault.marks) EXPECT_HAS(faulty.err, line_of(mark));
  const CommandResult repaired = simulate(model, fmt::format("./faults {} fixed", fault.name));
  EXPECT_EQ(repaired.out + repaired.err, "right\n");
}

TEST_F(HipProgram, EachFaultIsFoundAtItsLineAndItsTwinPasses) {
  hipcc("faults.hip", "-o faults");
  const Fault faults[] = {
      {"overrun",
       "out-of-bounds",
       {"OVERRUN", "ALLOCATED"},
       "0 bytes past the end of a hipMalloc buffer"},
      {"freed", "use-after-free", {"COPY", "FREED"}},
      {"unwritten", "uninitialized", {"COPY"}, "at byte 2044"},
      {"variable", "out-of-bounds", {"VARIABLE"}},
      {"stack", "out-of-bounds", {"STACK"}, "the thread's stack"},
      {"lds_overrun", "out-of-bounds", {"LDS_READ"}, "past the end of the block's LDS"},
      {"lds_race", "shared-race", {"LDS_READ", "LDS_WRITE"}},
      {"lds_unwritten", "uninitialized", {"LDS_UNWRITTEN"}},
      {"unwritten_travels", "uninitialized", {"TRAVELS"}},
      {"barrier_without_wait", "async-hazard", {"UNAWAITED_WRITE"}, "s_waitcnt lgkmcnt"},
      {"global_race", "global-race", {"GLOBAL_RACE"}},
      {"deadlock", "deadlock", {"DEADLOCK"}, "spins on byte 0 of flag"},
      {"missing_wait", "missing-wait", {"MISSING_WAIT", "EARLY_LOAD"}, "s_waitcnt vmcnt(1) must"},
      {"wait_states", "wait-states", {"WAIT_STATES", "MFMA"}, "s_nop 4 must"},
      {"assertion", "assertion", {"ASSERTION"}, "thread_number() != 77"}};
  for (const char* model : kModels) {
    for (const Fault& fault : faults) expect_found(model, fault);
  }
}

TEST_F(HipProgram, AHandOffIsToldWhichInstructionItLacks) {
  hipcc("faults.hip", "-o faults");
  expect_found("mi300", {"bare_wait", "global-race", {"PART", "GATHER"}, "no buffer_wbl2 sc1"});
  for (const char* model : {"mi100", "mi200"}) {
    const CommandResult result = simulate(model, "./faults bare_wait");
    EXPECT_EQ(result.out + result.err, "right\n");
    expect_found(
        model,
        {"stale_line", "global-race", {"STALE_READ", "STALE_WRITE"}, "no buffer_wbinvl1_vol"});
  }
  expect_found("mi300",
               {"stale_line", "global-race", {"STALE_READ", "STALE_WRITE"}, "no buffer_inv sc1"});
  // For gfx908, the compiler waits before every barrier.
  expect_found("mi200", {"no_release", "global-race", {"PART", "GATHER"}, "no s_waitcnt vmcnt(0)"});
  expect_found("mi300", {"no_release", "global-race", {"PART", "GATHER"}, "no buffer_wbl2 sc1"});
}

TEST_F(HipProgram, WhatCannotBeSimulatedIsRefusedByName) {
  hipcc("faults.hip", "-o faults");
  hipcc("examples/col2im.hip", "-o col2im", "gfx90a");
  hipcc("examples/col2im.hip", "-o for_rdna", "gfx1100");
  hipcc("api.hip", "-o api");
  const std::pair<const char*, const char*> cases[] = {
      {"./faults unsupported", "`v_cubeid_f32` at 0x"},
      {"--gpu mi300 ./col2im",
       "(it has gfx90a); use --gpu mi200, or compile it with --offload-arch=gfx942"},
      {"--gpu h100 ./col2im", "use --gpu mi200"},
      {"./for_rdna", "(it has gfx1100); compile it with --offload-arch=gfx942"},
      {"./api \"$S/README.md\"", "it is not a code object for an AMD GPU"},
      {"--timing --gpu mi200 ./col2im", "cannot be timed"},
      {"--timing ./col2im", "cannot be timed"}};
  for (const auto& [arguments, message] : cases) {
    const CommandResult result = shell(fmt::format("warpsmith sim {}", arguments));
    EXPECT_EQ(result.status, 2) << arguments;
    EXPECT_HAS(result.err, message);
  }
}

// With no GPU named, it gets the one that it was built for.
TEST_F(HipProgram, TheExampleGetsTheReportInTheDocs) {
  hipcc("examples/col2im.hip", "-o col2im", "gfx90a");
  // Paths, addresses and the compiler's registers differ from machine to machine.
  const std::string blur = R"( | sed -E 's,[^ ]*/,,g; s/address 0x.*//; s/0x[0-9a-f]+//')";
  const auto shown =
      shell(R"(sed -n '/^error: .* hipMalloc/,/^warpsmith:/p' "$S/docs/programs.md")" + blur);
  EXPECT_HAS(shown.out, "col2im.hip:");
  EXPECT_EQ(shell("WARPSMITH_SIM_THREADS=1 warpsmith sim ./col2im 2>&1 >/dev/null" + blur).out,
            shown.out);
  const auto repaired = shell("warpsmith sim --check -- ./col2im fixed");
  EXPECT_EQ(repaired.out + repaired.err, "col2im: no error\n");
}

TEST_F(HipProgram, EveryFunctionOfTheRealLibraryIsExported) {
  const auto result = shell(R"sh(
    names() { nm -D --defined-only "$1" | grep -oE ' (__)?hip[A-Z][A-Za-z0-9_]*' | sort -u; }
    names "$B/rocm/lib/libamdhip64.so.6" > real.txt
    test "$(wc -l < real.txt)" -gt 400 || echo "too few names"
    for major in 5 6 7; do names "$B/lib/warpsmith/libamdhip64.so.$major" | comm -23 real.txt -; done)sh");
  EXPECT_EQ(result.out + result.err, "");
}

// `make test-hip` runs every problem on every model.
TEST_F(HipProgram, OurOwnKernelsPassTheQuickSelfTest) {
  const auto result =
      shell("WARPSMITH_SIM_CHECK=all warpsmith selftest --quick --device sim:mi300");
  EXPECT_EQ(result.status, 0) << result.out << result.err;
  EXPECT_HAS(result.out, "AMD Instinct MI300X");
}

}  // namespace
}  // namespace warpsmith::testing
