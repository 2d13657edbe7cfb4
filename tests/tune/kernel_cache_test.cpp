// The kernel cache, and the fingerprints of kernels and recipes.
#include <gtest/gtest.h>

#include <filesystem>

#include "core/files.hpp"
#include "device/bare_code.hpp"
#include "device/compiler.hpp"
#include "device/kernel_cache.hpp"
#include "ops/selftest_lines.hpp"
#include "support/environment.hpp"
#include "support/paths.hpp"
#include "tune/choose.hpp"
#include "tune/executable.hpp"

namespace warpsmith::testing {
namespace {

class Cache : public ::testing::Test {
 protected:
  // How many times the compiler ran.
  int compilations() {
    ::testing::internal::CaptureStderr();
    EXPECT_CONTAINS(compile_kernel(spec_, {}), ".entry tiny");
    log_ = ::testing::internal::GetCapturedStderr();
    return log_.find("compiled tiny.cu") != std::string::npos ? 1 : 0;
  }

  ScratchDir scratch_;
  ScopedSetting folder_{"WARPSMITH_CACHE_DIR", scratch_.path()};
  ScopedSetting level_{"WARPSMITH_LOG_LEVEL", "info"};
  KernelSpec spec_{"tiny.cu",
                   "tiny",
                   {{"ELEMENT", "fp16"}},
                   "#include \"kernel/element.h\"\nWS_KERNEL(32, 1) tiny() {}"};
  std::string log_;
};

TEST_F(Cache, ADamagedEntryIsCompiledAgain) {
  EXPECT_EQ(compilations(), 1);
  EXPECT_EQ(compilations(), 0);
  const std::string path =
      scratch_.path() / "kernels" / cache_key(spec_, kernel_fingerprint(spec_, {}));
  std::string flipped = read_file(path, 1 << 20);
  flipped[flipped.size() / 2] ^= 1;
  for (const std::string& damaged : {flipped, flipped.substr(0, 100), std::string()}) {
    publish_file(path, damaged);
    EXPECT_EQ(compilations(), 1);
    EXPECT_EQ(compilations(), 0);
  }
}

TEST_F(Cache, AFolderThatCannotBeWrittenCostsOneWarning) {
  publish_file(scratch_.path() / "file", "");
  const ScopedSetting under_a_file("WARPSMITH_CACHE_DIR", scratch_.path() / "file/cache");
  EXPECT_EQ(compilations(), 1);
  EXPECT_CONTAINS(log_, "warning: cannot write the kernel cache");
  EXPECT_EQ(compilations(), 1);
  EXPECT_EQ(log_.find("warning"), std::string::npos);
}

TEST_F(Cache, TheFingerprintFollowsSourceOptionsAndTarget) {
  const std::string original = kernel_fingerprint(spec_, {});
  EXPECT_NE(kernel_fingerprint(spec_, {.compute_capability = 80}), original);
  EXPECT_NE(kernel_fingerprint(spec_, {.kind = CodeKind::kCubin}), original);
  KernelSpec other = spec_;
  other.entry = "another";
  EXPECT_EQ(kernel_fingerprint(other, {}), original);
  other.defines[0].value = "bf16";
  EXPECT_NE(kernel_fingerprint(other, {}), original);
  spec_.text += "\nnonsense";
  EXPECT_NE(kernel_fingerprint(spec_, {}), original);
  EXPECT_CONTAINS(message_of(ErrorKind::kUnavailable, [&] { compile_kernel(spec_, {}); }),
                  "tiny.cu(3)");
}

TEST_F(Cache, AMovedLineIsCompiledAgainSoThatReportsNameTheRightOne) {
  EXPECT_EQ(compilations(), 1);
  spec_.text = "// A comment.\n" + spec_.text;
  EXPECT_EQ(compilations(), 1);
}

TEST_F(Cache, StaysWithinItsBoundAndKeepsWhatIsInUse) {
  const ScopedSetting bound("WARPSMITH_CACHE_MB", "1");
  const auto key = [&](int i) { return cache_key(spec_, std::to_string(i)); };
  for (int i = 0; i < 60; ++i) {
    store_cached(key(i), {.succeeded = true, .code = std::string(50'000, 'x')});
    // Files that are written within one tick of the clock would tie.
    std::filesystem::last_write_time(
        scratch_.path() / "kernels" / key(i),
        std::filesystem::file_time_type::clock::now() - std::chrono::seconds(100 - i));
    ASSERT_TRUE(load_cached(key(0))) << "after " << i;
    std::uintmax_t bytes = 0;
    for (const auto& file : std::filesystem::directory_iterator(scratch_.path() / "kernels")) {
      bytes += file.file_size();
    }
    ASSERT_LE(bytes, 1 << 20);
  }
  EXPECT_FALSE(load_cached(key(1)));
  EXPECT_TRUE(load_cached(key(59)));
}

TEST(BareCode, IsBlindToCommentsLayoutAndPathsAlone) {
  const std::pair<const char*, const char*> alike[] = {
      {"f(a, b);  // Why.\n", "/* What. */ f(\n    a,\n    b);"},
      {"x = a+b;", "x=a + b;"},
      {"#include \"ops/a.h\"\nint a;", "#include \"matmul/a.h\"  // Moved.\nint a;"},
      {"#ifndef WARPSMITH_OPS_A_H\n", "#ifndef WARPSMITH_MATMUL_A_H\n"},
      {"#define F(x) a + \\\n  b\nint c;", "#define F(x) a + b\n\nint c;"},
      {"n = 1'000;  // It's so.\nm = 2;", "n = 1'000; m = 2;"}};
  for (const auto& [a, b] : alike) EXPECT_EQ(bare_code(a), bare_code(b));
  const std::pair<const char*, const char*> unlike[] = {
      {"a + +b", "a++ b"},
      {"unsigned int a;", "unsignedint a;"},
      {"#define F(x) x\n", "#define F (x) x\n"},
      {"#define A 1\n+2", "#define A 1 +2\n"},
      {"asm(\"ld a; // x\");", "asm(\"ld a; // y\");"},
      {"asm(\"\\\" // x\");", "asm(\"\\\" // y\");"},
      {"c = '\"'; // \"\na;", "c = '\"'; // \"\nb;"}};
  for (const auto& [a, b] : unlike) EXPECT_NE(bare_code(a), bare_code(b));
}

[[gnu::noinline]] void fill_stack(char byte) {
  std::array<volatile char, 1 << 16> bytes;
  for (volatile char& each : bytes) each = byte;
}

// A byte that a solver leaves unset would make its records stale at random.
TEST(Fingerprint, OfEverySolversRecipeRepeats) {
  Device& device = open_device("sim:h100");
  for (const auto& problem : selftest_problems(false)) {
    for (const Choice& choice : list_solutions(device, *problem)) {
      const auto after_filling = [&](char byte) {
        fill_stack(byte);
        const auto& [solver, config, estimate_us] = choice.candidate;
        return recipe_fingerprint(device, solver->recipe(*problem, device.info(), config));
      };
      EXPECT_EQ(after_filling(0), after_filling(0x55))
          << choice.candidate.text() << " for " << problem->text();
    }
  }
}

}  // namespace
}  // namespace warpsmith::testing
