// Sampling: its text, its judge, and every solver on every kind of data.
#include <gtest/gtest.h>

#include <cmath>

#include "ops/operations.hpp"
#include "ops/topk/sample/check/reference.hpp"
#include "support/command.hpp"
#include "tune/choose.hpp"
#include "tune/verifier.hpp"
#include "warpsmith/error.hpp"

namespace warpsmith::sampler {
namespace {

std::shared_ptr<const Problem> problem_of(const std::string& flags) {
  return parse_problems("sample " + flags).at(0);
}

TEST(SampleText, SettingsThatMeanTheSameHaveOneLine) {
  const std::pair<const char*, const char*> cases[] = {
      {"--shape 2x3x50 --top-k 50 --top-p 0.9", "--shape 6x50 --dtype fp32 --top-p 0.9"},
      {"--shape 50 -k -1 --order SGLang --arrays seed:int64:0",
       "--shape 1x50 --dtype fp32 --order sglang"},
      {"--shape 2x9 --temperature 2 --arrays top_k:int64,temperature,tokens:int32:3",
       "--shape 2x9 --dtype fp32 --arrays tokens:int32:3,temperature,top_k:int64"}};
  for (const auto& [given, canonical] : cases) {
    EXPECT_EQ(problem_of(given)->text(), std::string("sample ") + canonical);
    EXPECT_EQ(problem_of(canonical)->text(), std::string("sample ") + canonical);
  }
}

TEST(SampleText, RefusalsNameTheValueAndTheRule) {
  const std::pair<const char*, const char*> cases[] = {
      {"--shape 2x0", "the vocabulary has 0 tokens"},
      {"--shape 2x9 --dtype fp64", "logits is fp64"},
      {"--shape 2x2x9 --strides 9,20,1", "one stride"},
      {"--shape 2x9 --temperature -1", "temperature is -1"},
      {"--shape 2x9 --top-k -2", "top_k is -2"},
      {"--shape 2x9 --top-p 1.5", "top_p is 1.5; it must be from 0 to 1"},
      {"--shape 2x9 --arrays logits", "--arrays has 'logits'"},
      {"--shape 2x9 --arrays top_p:int32", "top_p is int32; it must be fp32 or fp64"},
      {"--shape 2x9 --arrays tokens:int64:0", "an output needs one for each"}};
  for (const auto& [flags, part] : cases) {
    try {
      ADD_FAILURE() << "accepted as " << problem_of(flags)->text();
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kBadInput);
      EXPECT_TRUE(testing::contains(error.what(), part)) << error.what();
    }
  }
}

// The tokens that the judge accepts under some seed. It must accept exactly one under each.
std::string accepted_tokens(const std::vector<float>& logits, const Sampling& settings) {
  std::string tokens(logits.size(), '.');
  for (std::int64_t seed = 0; seed < 300; ++seed) {
    int accepted = 0;
    for (std::int64_t token = -1; token < std::ssize(logits); ++token) {
      if (!complaint_about(logits, {settings, seed}, {token, {}}).empty()) continue;
      ++accepted;
      if (token >= 0) tokens[token] = 'x';
    }
    if (accepted != 1) return std::to_string(accepted) + " under seed " + std::to_string(seed);
  }
  return tokens;
}

TEST(SampleJudge, KeepsWhatEachOrderOfFiltersKeeps) {
  std::vector<float> logits{0.1F, 0.4F, 0.2F, 0.2F, 0.1F, 0, NAN};
  for (float& logit : logits) logit = std::log(logit);
  constexpr FilterOrder kSglang = FilterOrder::kSglang;
  EXPECT_EQ(accepted_tokens(logits, {}), "xxxxx..");
  EXPECT_EQ(accepted_tokens(logits, {.temperature = 0}), ".x.....");
  EXPECT_EQ(accepted_tokens(logits, {.top_k = 2}), ".xxx...");
  EXPECT_EQ(accepted_tokens(logits, {.top_k = 2, .order = kSglang}), ".xx....");
  EXPECT_EQ(accepted_tokens(logits, {.top_k = 3, .top_p = 0.7F}), ".xx....");
  EXPECT_EQ(accepted_tokens(logits, {.top_k = 3, .top_p = 0.7F, .order = kSglang}), ".xxx...");
  EXPECT_EQ(accepted_tokens(logits, {.top_p = 0.45F, .min_p = 0.3F}), ".x.....");
  EXPECT_EQ(accepted_tokens(logits, {.top_p = 0.45F, .min_p = 0.3F, .order = kSglang}), ".xx....");
  EXPECT_EQ(accepted_tokens({1, 1, 1, 1}, {.top_p = 0.5F}), "xx..");
  EXPECT_EQ(accepted_tokens({1, 1, 1, 1}, {.top_p = 0.5F, .order = kSglang}), "xxx.");
  EXPECT_EQ(accepted_tokens({INFINITY, 9, INFINITY}, {}), "x.x");
  EXPECT_EQ(accepted_tokens({NAN, -INFINITY, INFINITY}, {}), "...");
}

TEST(SampleJudge, ChecksTheLogProbability) {
  const std::vector<float> logits{0, 0, -100, 0};
  const RowRequest request{{.top_k = 2}, 1};
  int accepted = 0;
  for (const std::int64_t token : {0, 1, 3}) {
    accepted += complaint_about(logits, request, {token, -std::log(3)}).empty();
    EXPECT_NE(complaint_about(logits, request, {token, -std::log(3.001)}), "");
  }
  EXPECT_EQ(accepted, 1);
}

void verify(const std::string& solver, const std::vector<std::string>& lines) {
  Device& device = open_device("sim");
  for (const std::string& line : lines) {
    const auto problem = problem_of(line);
    const Candidate chosen = list_candidates(*problem, device.info(), {.solver = solver}).at(0);
    const Verdict verdict =
        Verifier(device, *problem)
            .check(chosen.solver->recipe(*problem, device.info(), chosen.config));
    EXPECT_TRUE(verdict.passed) << "warpsmith sweep " << problem->text() << " --solver "
                                << chosen.text() << "\n"
                                << verdict.detail;
  }
}

const std::string kArrays = " --arrays position,temperature,top_k,top_p,min_p";

TEST(SampleSolvers, Portable) {
  verify("portable_sampler",
         {"--shape 5x300" + kArrays + ",log_probabilities",
          "--shape 5x300 --order sglang" + kArrays, "--shape 2x1100", "--shape 0x9"});
}

TEST(SampleSolvers, OneBlock) {
  verify(
      "cluster_sampler:threads=256,blocks=1",
      {"--shape 12x1501 --dtype bf16" + kArrays + ",log_probabilities",
       "--shape 2x1500 --dtype bf16 --top-p 0.5",
       "--shape 3x1500 --dtype bf16 --arrays log_probabilities",
       "--shape 12x1501 --dtype bf16 --order sglang" + kArrays + ",tokens:int32:2,seed:int32:0"});
}

TEST(SampleSolvers, Cluster) {
  verify("cluster_sampler:threads=256,blocks=2",
         {"--shape 6x7001" + kArrays,
          "--shape 4x7001 --order sglang" + kArrays + ",log_probabilities"});
}

}  // namespace
}  // namespace warpsmith::sampler
