// The paths of the mma.sync and few-channel solvers that random problems seldom reach.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "core/tensor.hpp"
#include "core/text.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/problem.hpp"
#include "ops/conv/text.hpp"
#include "tune/verifier.hpp"

namespace warpsmith::conv {
namespace {

constexpr std::string_view kNhwc = " --in_layout NHWC --fil_layout NHWC --out_layout NHWC";

ConvProblem problem_of(const std::string& line) {
  return ConvProblem(parse_line(split_words(line)).steps.at(0).spec);
}

const Solver& solver_named(const ConvProblem& problem, std::string_view name) {
  return **std::ranges::find(problem.solvers(), name,
                             [](const Solver* solver) { return solver->identity().name; });
}

struct Case {
  std::string name;
  std::string solver;
  std::string line;
  std::string cut;  // A field that the config must have above 1.
  int sms = 2;      // Few, so that a block takes many tiles or rounds.
  std::string device = "sim";
};

// The best listed config that has the case's cut.
Recipe recipe_of(const Case& one, const ConvProblem& problem) {
  DeviceInfo info = open_device(one.device).info();
  info.sm_count = one.sms;
  const Solver& solver = solver_named(problem, one.solver);
  if (const Refusal refusal = solver.refusal(problem, info)) throw std::runtime_error(*refusal);
  for (const Config& config : solver.configs(problem, info)) {
    if (one.cut.empty() || config[one.cut] > 1) return solver.recipe(problem, info, config);
  }
  throw std::runtime_error("no config has " + one.cut + " above 1");
}

std::string name_of_case(const ::testing::TestParamInfo<Case>& info) { return info.param.name; }

class MmaPath : public ::testing::TestWithParam<Case> {};

TEST_P(MmaPath, IsRight) {
  const ConvProblem problem = problem_of(GetParam().line);
  Device& device = open_device(GetParam().device);
  const Verdict verdict = Verifier(device, problem).check(recipe_of(GetParam(), problem));
  EXPECT_TRUE(verdict.passed) << verdict.detail;
}

INSTANTIATE_TEST_SUITE_P(
    Conv, MmaPath,
    ::testing::Values(
        Case{"RingOfOffsetsWraps", "mma_igemm",
             "convbfp16 -n 1 -c 150 -H 7 -W 7 -k 40 -y 3 -x 3 -p 1 -q 1 -F 1", "", 1},
        Case{"ClusterAddsItsTiles", "mma_igemm",
             "convbfp16 -n 1 -c 150 -H 7 -W 7 -k 40 -y 3 -x 3 -p 1 -q 1 -F 1", "cluster", 8},
        Case{"SkippedInputsGetTheEpilogue", "mma_igemm",
             "convfp16 -n 2 -c 24 -H 6 -W 10 -k 16 -y 1 -x 1 -u 2 -v 2 -F 2 --add_bias 1 --beta "
             "0.5"},
        Case{"FullWidthFilterBackward", "mma_igemm",
             "conv -n 2 -c 1 -H 9 -W 44 -k 10 -y 3 -x 44 -F 2"},
        Case{"ManyPhasesInOneLaunch", "mma_igemm",
             "convfp16 -n 2 -c 8 -H 40 -W 23 -k 8 -y 11 -x 4 -p 5 -q 2 -u 9 -v 6 -j 2 -F 2"},
        Case{"AmpereRoundsAndSplits", "mma_igemm",
             "conv -n 6 -c 8 -H 20 -W 20 -k 12 -y 3 -x 3 -p 1 -q 1 -F 4 --tf32 1", "splits", 8,
             "sim:a100"},
        Case{"HaloCrossesImagesInACluster", "mma_halo",
             "convbfp16 -n 3 -c 32 -H 5 -W 7 -k 264 -y 3 -x 3 -p 1 -q 1 -F 2", "cluster", 8},
        Case{"ExpandWalksWideRows", "few_channels_expand",
             "convfp16 -n 2 -c 3 -H 21 -W 300 -k 32 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2 -F 1" +
                 std::string(kNhwc)},
        Case{"ExpandCopiesOddRows", "few_channels_expand",
             "convfp16 -n 2 -c 3 -H 13 -W 299 -k 32 -y 3 -x 3 -p 1 -q 1 -u 2 -v 2 -F 1" +
                 std::string(kNhwc)},
        Case{"ContractCutsWideRows", "few_channels_contract",
             "convbfp16 -n 1 -c 3 -H 18 -W 530 -k 16 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2 -F 2", "", 8},
        Case{"ContractSharesOutThinChannels", "few_channels_contract",
             "convfp16 -n 2 -c 16 -H 11 -W 13 -k 3 -y 9 -x 9 -p 4 -q 4 -F 1 --add_bias 1" +
                 std::string(kNhwc)},
        Case{"ContractSharesOutStridedChannels", "few_channels_contract",
             "conv -n 2 -c 12 -H 14 -W 16 -k 8 -y 6 -x 6 -p 2 -q 2 -u 2 -v 2 -F 2 --tf32 1"},
        Case{"StreamSharesOddPlanesOutBySectors", "few_channels_stream",
             "convbfp16 -n 2 -c 21 -H 23 -W 25 -k 70 -y 1 -x 1 -F 1 --add_bias 1", "", 1},
        Case{"StreamStagesEvenPlanesInPairs", "few_channels_stream",
             "convbfp16 -n 2 -c 21 -H 22 -W 25 -k 70 -y 1 -x 1 -F 2", "", 1},
        Case{"StreamMovesRaggedRowsAsOneRun", "few_channels_stream",
             "convfp16 -n 3 -c 17 -H 9 -W 11 -k 58 -y 1 -x 1 -F 2" + std::string(kNhwc)},
        Case{"StreamSpacesOutWholePixels", "few_channels_stream",
             "convfp16 -n 2 -c 32 -H 9 -W 11 -k 48 -y 1 -x 1 -F 1 --activation relu" +
                 std::string(kNhwc)},
        Case{"StreamSlidesOverAWaveform", "few_channels_stream",
             "conv -n 2 -c 1 -H 1 -W 2900 -k 40 -y 1 -x 10 -v 5 -F 1 --tf32 1"},
        Case{"RowsEndInHalfAStep", "few_channels_rows",
             "convfp16 -n 3 -c 24 -H 49 -W 31 -k 72 -y 1 -x 1 -F 1 --add_bias 1 --activation relu" +
                 std::string(kNhwc),
             "", 1},
        Case{"RowsShareOutTheChannelsOnAmpere", "few_channels_rows",
             "convbfp16 -n 1 -c 136 -H 5 -W 11 -k 40 -y 1 -x 1 -F 2" + std::string(kNhwc), "parts",
             16, "sim:a100"},
        Case{"SmallProductSharesItsSum", "mma_small",
             "convfp16 -n 37 -c 600 -H 1 -W 1 -k 21 -y 1 -x 1 -F 1 --add_bias 1", "parts"},
        Case{"SmallProductInStrictFp32", "mma_small",
             "conv -n 37 -c 50 -H 1 -W 1 -k 21 -y 1 -x 1 -F 4"},
        Case{"CorrelateFlipsForFewFilters", "few_channels_correlate",
             "conv -n 2 -c 40 -H 9 -W 150 -k 3 -y 3 -x 2 -p 1 -q 0 -F 4"},
        Case{"UnfoldFromPlanesOfOddLength", "few_channels_unfold",
             "conv -n 3 -c 3 -H 112 -W 112 -k 96 -y 8 -x 8 -u 8 -v 8 -F 2 --tf32 1", "", 4},
        Case{"UnfoldScattersPatches", "few_channels_unfold",
             "convfp16 -n 2 -c 3 -H 16 -W 24 -k 24 -y 8 -x 8 -u 8 -v 8 -F 2"}),
    name_of_case);

Define& wide_option(Recipe& recipe) {
  return *std::ranges::find(recipe.launches.at(0).kernel.defines, "WIDE", &Define::name);
}

// No simulator holds a tensor that needs 64-bit offsets, so small ones are given them. Their high
// words matter all the same, in the padding and for the reversed taps of a data gradient.
class WideOffsets : public ::testing::TestWithParam<const char*> {};

TEST_P(WideOffsets, AreRight) {
  const Case one{.solver = GetParam()};
  Recipe large = recipe_of(one, problem_of("conv -n 64 -c 64 -H 1024 -W 1024 -k 8 -F 1"));
  EXPECT_EQ(wide_option(large).value, "1");
  for (const char* pass : {"1", "2", "4"}) {
    const ConvProblem problem = problem_of(
        std::string("conv -n 3 -c 20 -H 9 -W 11 -k 14 -g 2 -y 3 -x 4 -p 2 -q 1 -u 2 -v 3 -F ") +
        pass);
    Recipe recipe = recipe_of(one, problem);
    EXPECT_EQ(std::exchange(wide_option(recipe).value, "1"), "0");
    recipe.launches[0].shape.shared_bytes += 24 << 10;  // For the larger tables.
    const Verdict verdict = Verifier(open_device("sim"), problem).check(recipe);
    EXPECT_TRUE(verdict.passed) << problem.text() << ": " << verdict.detail;
  }
}

INSTANTIATE_TEST_SUITE_P(Conv, WideOffsets,
                         ::testing::Values("portable_igemm", "mma_igemm", "ffma_igemm"),
                         [](const auto& info) { return info.param; });

// Where the fp16 result is a NaN, when the inputs are ones but for a NaN at x[nan_at].
std::vector<bool> nans_of(const Case& one, const ConvProblem& problem, std::size_t nan_at) {
  constexpr std::uint16_t kOne = 0x3C00, kNan = 0x7E00, kExponent = 0x7C00;
  Device& device = open_device(one.device);
  const Executable executable(device, problem, recipe_of(one, problem));
  std::vector<DeviceBuffer> buffers;
  std::vector<void*> pointers(kOperandCount);
  for (const OperandIndex tensor : {kX, kW, kY}) {
    std::vector<std::uint16_t> data(element_count(problem.spec(), tensor), kOne);
    if (tensor == kX) data.at(nan_at) = kNan;
    pointers[tensor] = buffers.emplace_back(device, 2 * std::ssize(data), "tensor").data();
    device.copy_to_device(pointers[tensor], data.data(), 2 * std::ssize(data));
  }
  const DeviceBuffer workspace(device, executable.workspace_bytes() + 1, "workspace");
  executable.run({pointers, workspace.data(), workspace.bytes()});
  std::vector<std::uint16_t> result(element_count(problem.spec(), problem.spec().result()));
  device.copy_to_host(result.data(), pointers[problem.spec().result()], 2 * std::ssize(result));
  std::vector<bool> nans(result.size());
  std::transform(result.begin(), result.end(), nans.begin(),
                 [](std::uint16_t bits) { return (bits & kExponent) == kExponent; });
  return nans;
}

// Terms that only pad a word or a tile read real data, and a zero weight would not cancel a NaN.
TEST(FewChannels, ANanReachesOnlyItsOwnWindows) {
  const std::string shape = "convfp16 -n 1 -c 1 -H 1 -W 20 -k 2 -y 1 -x 3 -q 1 -v 2";
  const Case forward{.solver = "few_channels_expand", .line = shape + " -F 1"};
  std::vector<bool> only_output_3(20);
  only_output_3[3] = only_output_3[13] = true;
  EXPECT_EQ(nans_of(forward, problem_of(forward.line), 6), only_output_3);

  // The last input is the last output's third tap, and would be the first of an output after it.
  const Case weights{.solver = "few_channels_correlate", .line = shape + " -F 4"};
  EXPECT_EQ(nans_of(weights, problem_of(weights.line), 19),
            (std::vector<bool>{false, false, true, false, false, true}));
}

TEST(MmaSolvers, RefusalsNameTheValueAndTheRule) {
  const auto refusal = [](std::string_view solver, const std::string& line) {
    const ConvProblem problem = problem_of(line);
    return solver_named(problem, solver).refusal(problem, open_device("sim").info()).value_or("");
  };
  EXPECT_EQ(refusal("few_channels_expand", "conv -c 9 -k 64 -F 1"),
            "x has 9 channels; the most is 8");
  EXPECT_EQ(refusal("few_channels_contract", "conv -c 64 -k 3 -u 2 -F 1"),
            "a stride is 2; with few filters it must be 1");
  EXPECT_EQ(refusal("mma_halo", "convfp16 -c 64 -k 64 -y 5 -x 5 -F 1"),
            "the filter has 25 taps; it must have 2 to 9");
  EXPECT_EQ(refusal("mma_igemm", "conv -c 8 -k 8 -y 17 -x 17 -p 8 -q 8 -F 1"),
            "the taps of the axes that reach past an edge add up to 34; the most is 30");
}

}  // namespace
}  // namespace warpsmith::conv
