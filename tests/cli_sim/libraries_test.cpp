// The stand-ins for NVIDIA's libraries, against what NVIDIA's libraries answered on a GPU.
#include <array>
#include <cmath>
#include <cstdlib>
#include <map>

#include "cli_sim/programs.hpp"
#include "core/files.hpp"
#include "core/text.hpp"

namespace warpsmith::testing {
namespace {

// By "case/name": a status, and then any values.
using Answers = std::map<std::string, std::string>;

Answers parse_answers(const std::string& text) {
  Answers answers;
  std::string prefix;
  for (const std::string_view line : split(text, '\n')) {
    if (line.empty() || line.starts_with('#')) continue;
    if (line.starts_with('[')) {
      prefix = std::string(line.substr(1, line.size() - 2)) + '/';
      continue;
    }
    const std::size_t colon = line.find(": ");
    const std::string key = prefix + std::string(line.substr(0, colon));
    EXPECT_TRUE(answers.emplace(key, line.substr(colon + 2)).second) << key << " is there twice";
  }
  return answers;
}

Answers read_answers(const std::string& file) {
  return parse_answers(read_file(source_dir() / "tests/cli_sim/library_client" / file, 1 << 20));
}

// Two roundings of the type, on values of about 1; for fp32, the six digits that are printed and
// a layer's worth of rounding.
double tolerance_of(const std::string& key) {
  if (contains(key, "into float")) return 2e-5;
  return contains(key, "bf16") ? 0x1p-7 : contains(key, "fp16") ? 0x1p-10 : 2e-5;
}

bool agree(const std::string& ours, const std::string& theirs, double tolerance) {
  if (theirs == "0 ...") return ours.starts_with("0 |");
  const std::vector<std::string> a = split_words(ours), b = split_words(theirs);
  if (a.size() != b.size() || a[0] != b[0]) return false;
  const bool has_values = contains(theirs, "|");
  for (std::size_t i = 1; i < a.size(); ++i) {
    if (a[i] == b[i]) continue;
    if (!has_values || a[i] == "|" || b[i] == "|") return false;
    const double wanted = std::strtod(b[i].c_str(), nullptr);
    const double error = std::abs(std::strtod(a[i].c_str(), nullptr) - wanted);
    if (!std::isfinite(wanted) || !(error <= tolerance * (1 + std::abs(wanted)))) return false;
  }
  return true;
}

class Libraries : public ::testing::Test {
  void SetUp() override {
    if (!std::filesystem::exists(binary_dir() / "bin/library_client")) {
      GTEST_SKIP() << "cuDNN 9 and the CUDA toolkit, with their headers, are not installed";
    }
  }
};

TEST_F(Libraries, AnswerAsNvidiasDo) {
  Answers recorded = read_answers("h200.txt");
  recorded.merge(read_answers("h100.txt"));
  Answers wanted = recorded;
  for (const auto& [key, answer] : read_answers("differences.txt")) {
    ASSERT_TRUE(recorded.contains(key)) << key;
    const std::size_t case_end = key.find('/') + 1;
    wanted[key] = answer.starts_with("as ")
                      ? recorded.at(key.substr(0, case_end) + answer.substr(3))
                      : answer;
  }
  // One convolution solver spares some compiles. The others have their own tests.
  const CommandResult run = shell(
      R"sh(echo bad-call > known; library_client --list | WARPSMITH_ONLY_SOLVERS=portable_igemm \
      warpsmith sim --check all --suppress known --json -- xargs -P 2 -n 1 \
      sh -c 'library_client $0 > $0.answers' >&2; cat *.answers)sh");
  // It makes bad and unsupported calls on purpose.
  EXPECT_HAS(run.err, R"({"status":2,"program_status":0,)");
  EXPECT_HAS(run.err, R"("reports":[])");
  const Answers ours = parse_answers(run.out);
  EXPECT_EQ(ours.size(), wanted.size());
  for (const auto& [key, answer] : wanted) {
    const std::string got = ours.contains(key) ? ours.at(key) : "nothing";
    EXPECT_TRUE(agree(got, answer, tolerance_of(key)))
        << key << "\n  is " << got << "\n not " << answer;
    if (answer != recorded.at(key)) {
      EXPECT_FALSE(agree(got, recorded.at(key), tolerance_of(key))) << key << " is no difference";
    }
  }
}

TEST_F(Libraries, ReportFaultsAtTheProgramsLine) {
  const auto run = [](const std::string& name) {
    return shell("warpsmith sim --check all -- library_client faulty_" + name);
  };
  for (const auto& [name, report, output] : std::vector<std::array<std::string, 3>>{
           {"size", "0 bytes past the end of y", "call: 0 fault 700 |"},
           {"host_tensor", "plain host memory", "call: 0 fault 700 |"},
           {"freed_tensor", "use-after-free", "call: 0 fault 700 |"},
           {"unwritten_result", "uninitialized", "call: 0\n"}}) {
    const CommandResult result = run(name);
    EXPECT_EQ(result.status, 1) << name;
    EXPECT_HAS(result.err, report);
    EXPECT_HAS(result.err, "in Warpsmith's stand-in for cudnnAddTensor, called\n");
    EXPECT_HAS(result.err, marked_line("../library_client/faults.cpp", "add").substr(3));
    EXPECT_HAS(result.out, output);
  }
  EXPECT_HAS(run("streams").err, "stream-race: read after write");
  EXPECT_EQ(run("streams_repaired").err, "");
  EXPECT_HAS(run("host_array").err, "bad-copy: the source is plain host memory");

  EXPECT_HAS(run("workspace").err, "bad-call: cudnnConvolutionForward: the workspace has 0 bytes");
  EXPECT_HAS(run("workspace").err, "bad-copy: the destination has 4096 bytes, which run 1 bytes");
  EXPECT_EQ(run("unimplemented").status, 2);

  const CommandResult result = run("arguments");
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.out,
            "[faulty_arguments]\nalpha on the device: 2000\ndestroyed descriptor: 2000\ndestroyed "
            "stream: 5000\ndropout: 3000\n");
  EXPECT_HAS(result.err, "cudnnScaleTensor: alpha is in device memory");
  EXPECT_HAS(result.err, "cudnnScaleTensor: the descriptor of y is destroyed");
  EXPECT_HAS(result.err, "cudnnAddTensor: the stream is destroyed");
  EXPECT_HAS(result.err, "cudnnDropoutGetStatesSize: the simulator does not implement it");
}

TEST_F(Libraries, ExportEveryFunctionUnderItsVersion) {
  const CommandResult result = shell(R"sh(
    names() { nm -D --defined-only "$1" | grep -o ' [TW] .*' | cut -c4- | sort; }
    for real in $(ldd "$B/bin/library_client" | grep -oE '/[^ ]*/libcu(dnn|blas|blasLt)\.so[^ ]*'); do
      names "$real" > real.txt
      names "$B/lib/warpsmith/${real##*/}" | comm -23 real.txt -
      test "$(wc -l < real.txt)" -gt 100 && echo compared
    done
    for library in cublas cublasLt; do
      names "$B/lib/warpsmith/lib$library.so.13" | sed 's/13$/12/' > wanted.txt
      names "$B/lib/warpsmith/lib$library.so.12" | diff - wanted.txt
    done)sh");
  EXPECT_EQ(result.out + result.err, "compared\ncompared\ncompared\n");
}

TEST_F(Libraries, ReplaceEverySpelling) {
  const CommandResult result =
      shell(R"sh(warpsmith sim -- env LD_PRELOAD="libcudnn.so libcublas.so \
      libcublasLt.so /absent/libcublas.so.12.9.1.4 libcublasLt-f97bfc2c.so.12" \
      grep -o '[^/]*/libcu.*' /proc/self/maps | LC_ALL=C sort -u)sh");
  EXPECT_EQ(result.out,
            "warpsmith/libcublas.so.12\nwarpsmith/libcublas.so.13\nwarpsmith/libcublasLt.so.12\n"
            "warpsmith/libcublasLt.so.13\nwarpsmith/libcudnn.so.9\n");
}

}  // namespace
}  // namespace warpsmith::testing
