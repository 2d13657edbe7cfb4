// The depthwise and grouped solvers on the paths that random problems seldom reach.
#include <gtest/gtest.h>

#include "core/text.hpp"
#include "ops/conv/problem.hpp"
#include "ops/conv/solvers/list.hpp"
#include "ops/conv/text.hpp"
#include "tune/verifier.hpp"

namespace warpsmith::conv {
namespace {

const std::string kNhwc = " --in_layout NHWC --fil_layout NHWC --out_layout NHWC";

const Solver& solver_named(std::string_view name) {
  for (const Solver* solver : every_solver()) {
    if (solver->identity().name == name) return *solver;
  }
  throw std::invalid_argument(std::string(name));
}

ConvProblem problem_of(const std::string& line) {
  return ConvProblem(parse_line(split_words(line)).steps.at(0).spec);
}

// Runs the solver's first choice for each pass of the line, on a device so small that its blocks
// are full. Then again with two images to a step and no splits, which takes the same kernel: every
// block makes several steps, and the odd batch sizes leave an image over.
void expect_right(std::string_view name, const std::string& line) {
  const Solver& solver = solver_named(name);
  Device& device = open_device("sim");
  DeviceInfo info = device.info();
  info.fp32_flops_per_us /= info.sm_count;
  info.memory_bytes_per_us /= info.sm_count;
  info.sm_count = 1;
  info.shared_bytes_per_block /= 4;
  for (const auto& listed : problems_of(parse_line(split_words(line)))) {
    const Problem& problem = *listed;
    ASSERT_EQ(solver.refusal(problem, info), std::nullopt) << problem.text();
    const Config first = solver.configs(problem, info).at(0);
    Verifier verifier(device, problem);
    for (const Config& config : {first, first.with("images", 2).with("splits", 1)}) {
      const Verdict verdict = verifier.check(solver.recipe(problem, info, config));
      EXPECT_TRUE(verdict.passed) << problem.text() << "\n"
                                  << config.text() << "\n"
                                  << verdict.detail;
    }
  }
}

TEST(Depthwise, PlanesWhoseRowsAreNotWholeVectors) {
  const std::string line = "convbfp16 -n 37 -c 12 -k 12 -g 12 -H 7 -W 7 -y 3 -x 3 -p 1 -q 1";
  expect_right("depthwise_ffma", line);
  expect_right("depthwise_banded", line);
}

TEST(Depthwise, StrideTwoInBandsOfRows) {
  expect_right("depthwise_ffma",
               "conv -n 5 -c 2 -k 2 -g 2 -H 131 -W 72 -y 5 -x 5 -p 2 -q 2 -u 2 -v 2");
}

TEST(Depthwise, ChannelsLastWithAnEpilogue) {
  const std::string line =
      "convfp16 -n 5 -c 20 -k 20 -g 20 -H 18 -W 35 -y 7 -x 7 -p 3 -q 3 -F 5 --alpha 0.5 --beta 2 "
      "--add_bias 1 --residual 1 --activation relu" +
      kNhwc;
  expect_right("depthwise_ffma", line);
  expect_right("depthwise_banded", line);
}

TEST(Depthwise, LargeDilationsSkipTheirGaps) {
  expect_right("depthwise_ffma",
               "convbfp16 -n 3 -c 4 -k 4 -g 4 -H 1 -W 1400 -y 1 -x 3 -q 510 -j 512 -F 6");
  expect_right(
      "depthwise_ffma",
      "convfp16 -n 3 -c 8 -k 8 -g 8 -H 21 -W 30 -y 3 -x 3 -p 9 -q 11 -l 9 -j 11 -F 1" + kNhwc);
}

TEST(Depthwise, LongFilters) {
  expect_right("depthwise_banded",
               "convfp16 -n 5 -c 4 -k 4 -g 4 -H 1 -W 1000 -y 1 -x 31 -p 0 -q 15 -F 5");
  expect_right("depthwise_banded",
               "convbfp16 -n 5 -c 3 -k 3 -g 3 -H 16 -W 16 -y 13 -x 13 -p 6 -q 6 -F 5");
}

TEST(Depthwise, FiltersThatAreCutIntoBands) {
  expect_right("depthwise_banded",
               "convfp16 -n 3 -c 2 -k 2 -g 2 -H 12 -W 16 -y 29 -x 29 -p 14 -q 14 -F 4");
  expect_right("depthwise_ffma",
               "conv -n 3 -c 2 -k 2 -g 2 -H 9 -W 20 -y 21 -x 21 -p 10 -q 10 -F 5");
}

TEST(Depthwise, Volumes) {
  const std::string shape =
      " -n 3 -c 4 -k 4 -g 4 --spatial_dim 3 --in_d 7 -H 6 -W 18 --pad_d 1 -p 1 -q 1";
  expect_right("depthwise_ffma", "conv --conv_stride_d 2 -u 2 -v 2" + shape);
  expect_right("depthwise_banded", "convbfp16 -F 5" + shape);
}

TEST(Depthwise, ANormOnEitherSide) {
  const std::string shape =
      "convbfp16 -n 5 -c 24 -k 24 -g 24 -H 19 -W 21 -y 5 -x 5 -p 2 -q 2" + kNhwc;
  expect_right("depthwise_banded", shape + " -F 1 --add_bias 1 --moments 1");
  expect_right("depthwise_ffma",
               shape + " -u 2 -v 2 -F 2 --saved 1 --coefficients 1 --sums 1 --activation relu6");
}

TEST(Depthwise, BetweenTwoNormsWithNeitherWritten) {
  const std::string shape =
      "convbfp16 -n 5 -c 24 -k 24 -g 24 -H 15 -W 13 -y 3 -x 3 -p 1 -q 1 --prologue 1" + kNhwc;
  expect_right("depthwise_prologue",
               shape + " -F 1 --prologue_writes 0 --prologue_activation relu6 --moments 1");
  expect_right("depthwise_both_gradients",
               shape +
                   " -F 2 -u 2 -v 2 --prologue_addend 2 --with_dw 2 --saved 1 --coefficients 1 "
                   "--sums 1 --activation relu6");
}

// Each block takes several strips of several steps, in tiles that overhang the image or fill it.
TEST(Depthwise, InStrips) {
  const std::string layer = "convbfp16 -n 7 -c 20 -k 20 -g 20 -y 3 -x 3 -p 1 -q 1" + kNhwc + " ";
  const std::string norms =
      " --prologue 1 --prologue_addend 2 --saved 1 --coefficients 1 --sums 1 --activation relu6";
  const std::pair<std::string, std::string> cases[]{
      {"", "-H 9 -W 11 -F 1 --add_bias 1 --residual 1 --activation silu"},
      {"", "-H 12 -W 8 -F 4 -u 2 -v 2"},
      {"", "-H 11 -W 13 -F 4 -l 3 -j 3 -p 3 -q 0"},
      {"_both_gradients", "-H 9 -W 17 -F 2 -l 2 -j 4 -p 2 -q 4 --with_dw 2" + norms},
      {"_prologue", "-H 9 -W 16 -F 1 -u 2 -v 2 --prologue 1 --prologue_writes 0 --moments 1"},
      {"_both_gradients", "-H 9 -W 11 -F 2 -u 2 -v 2 --with_dw 1" + norms},
      {"_both_gradients", "-H 10 -W 8 -F 2 --with_dw 2" + norms}};
  const Config config =
      Config::parse("tile_w=4,tile_c=2,ahead=2,down=2,lanes=6,workers=5,blocks=2");
  Device& device = open_device("sim");
  for (const auto& [suffix, flags] : cases) {
    const auto problems = problems_of(parse_line(split_words(layer + flags)));
    const Problem& problem = *problems.at(0);
    const Solver& solver = solver_named("depthwise_strips" + suffix);
    ASSERT_TRUE(solver.accepts(problem, device.info(), config)) << flags;
    const Verdict verdict =
        Verifier(device, problem).check(solver.recipe(problem, device.info(), config));
    EXPECT_TRUE(verdict.passed) << flags << "\n" << verdict.detail;
  }
}

TEST(Grouped, FourChannelGroupsInAnOddNumber) {
  expect_right("grouped_mma",
               "convfp16 -n 7 -c 20 -k 20 -g 5 -H 12 -W 16 -y 3 -x 3 -p 1 -q 1 -F 5" + kNhwc);
}

TEST(Grouped, WidthsThatAreNotPowersOfTwo) {
  expect_right("grouped_mma",
               "conv -n 5 -c 48 -k 80 -g 2 -H 9 -W 10 -y 3 -x 3 -p 1 -q 1 -u 2 -v 2 --tf32 1");
  expect_right("grouped_ffma", "conv -n 5 -c 9 -k 18 -g 3 -H 14 -W 14 -y 3 -x 3 -p 1 -q 1");
}

TEST(Grouped, RefusalsNameTheValueAndTheRule) {
  const auto refusal = [](std::string_view name, const std::string& line) {
    return solver_named(name).refusal(problem_of(line), open_device("sim").info()).value_or("");
  };
  EXPECT_EQ(refusal("depthwise_ffma", "conv -c 8 -k 8 -g 4"),
            "a group takes 2 channels to 2; it must take one to one");
  EXPECT_EQ(refusal("depthwise_ffma", "conv -c 8 -k 8 -g 8 -u 9"),
            "a stride is 9; it must be at most 8");
  EXPECT_EQ(refusal("depthwise_banded", "convfp16 -c 8 -k 8 -g 8 -v 2"),
            "the stride along the width is 2; it must be 1");
  EXPECT_EQ(refusal("grouped_mma", "conv -c 16 -k 16 -g 2"),
            "the type is strict fp32; it must be fp16, bf16 or TF32");
  EXPECT_EQ(refusal("grouped_mma", "convfp16 -c 12 -k 12 -g 2"),
            "a group takes 6 channels to 6; both must be multiples of 8, or 4 in a 16-bit type");
  EXPECT_EQ(refusal("grouped_ffma", "conv -c 512 -k 512 -g 2"),
            "a group's 256 x 256 x 9 weights and their window must fit a block's registers and "
            "shared memory");
}

}  // namespace
}  // namespace warpsmith::conv
