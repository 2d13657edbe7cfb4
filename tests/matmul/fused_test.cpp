// The kernels' fused paths, on so few SMs that a block takes many tiles.
#include <gtest/gtest.h>

#include <algorithm>

#include "ops/operations.hpp"
#include "support/configs.hpp"
#include "tune/choose.hpp"
#include "tune/solver.hpp"
#include "tune/verifier.hpp"

namespace warpsmith {
namespace {

const std::string kNhwc = " --in_layout NHWC --fil_layout NHWC --out_layout NHWC";
const std::string kNormGradient = " --saved 1 --coefficients 1 --sums 1";

struct Case {
  std::string name;
  std::string solver;
  std::string line;
  std::string fields;  // What the config must have.
  int sms = 5;
  bool needs_pass = false;  // For its statistics.
};

class Fused : public ::testing::TestWithParam<Case> {};

TEST_P(Fused, IsRight) {
  const Case& one = GetParam();
  const auto problem = parse_problems(one.line).at(0);
  Device& device = open_device("sim");
  DeviceInfo info = device.info();
  info.tensor_flops_per_us *= static_cast<double>(one.sms) / info.sm_count;
  info.sm_count = one.sms;
  const Solver& solver = **std::ranges::find(
      problem->solvers(), one.solver, [](const Solver* each) { return each->identity().name; });
  const std::vector<Config> configs = testing::configs_with(solver, *problem, info, one.fields);
  const Config wanted = one.fields.empty() ? Config{} : Config::parse(one.fields);
  const auto config = std::ranges::find_if(configs, [&](const Config& each) {
    return std::ranges::all_of(wanted.fields(), [&](const Config::Field& field) {
      return std::ranges::count(each.fields(), field) > 0;
    });
  });
  ASSERT_NE(config, configs.end());
  const Recipe recipe = solver.recipe(*problem, info, *config);
  const auto is_pass = [](const Launch& launch) {
    return launch.kernel.entry == "find_statistics";
  };
  EXPECT_EQ(std::ranges::any_of(recipe.launches, is_pass), one.needs_pass);
  const Verdict verdict = Verifier(device, *problem).check(recipe);
  EXPECT_TRUE(verdict.passed) << config->text() << ": " << verdict.detail;
}

INSTANTIATE_TEST_SUITE_P(
    Hopper, Fused,
    ::testing::Values(
        Case{"MomentsOfPairsWithALargeMean", "hopper_igemm",
             "convfp16 -n 7 -c 256 -H 9 -W 11 -k 256 -y 1 -x 1 -F 1 --add_bias 1 --moments 1" +
                 kNhwc,
             "tile_m=128,tile_n=256,multicast=2"},
        Case{"MomentsOfEachImage", "hopper_igemm",
             "convbfp16 -n 3 -c 32 -H 32 -W 32 -k 88 -y 1 -x 1 -F 1 --moments 1 --per_image 1" +
                 kNhwc,
             "tile_m=256,tile_n=96", 3},
        Case{"MomentsOfManyImages", "hopper_igemm",
             "convfp16 -n 40 -c 16 -H 8 -W 16 -k 120 -y 1 -x 1 -F 1 --moments 1 --per_image 1" +
                 kNhwc,
             "tile_m=128,tile_n=128"},
        Case{"MaskedPhases", "hopper_igemm",
             "convbfp16 -n 3 -c 120 -H 13 -W 14 -k 32 -p 1 -q 1 -u 2 -v 2 -F 2 --residual 1 --mask "
             "1 "
             "--activation leaky_relu" +
                 kNormGradient + kNhwc,
             "tile_m=128,tile_n=64,consumers=2"},
        Case{"PatchesWithEachImagesCoefficients", "hopper_patch",
             "conv --tf32 1 -n 3 -c 64 -H 32 -W 16 -k 16 -p 1 -q 1 -F 2 --activation silu "
             "--per_image 1" +
                 kNormGradient + kNhwc,
             "tile_m=256,tile_n=64"},
        Case{"PlanesWithANormAndASecondOutput", "hopper_igemm",
             "convfp16 -n 3 -c 32 -H 8 -W 16 -k 72 -y 1 -x 1 -F 1 --norm 1 --norm_affine 1 "
             "--preactivation 1 --activation hard_swish",
             "splits=0"},
        Case{"ALateResidual", "hopper_igemm",
             "convfp16 -n 3 -c 64 -H 8 -W 16 -k 32 -y 1 -x 1 -F 2 --saved 1 --activation relu "
             "--residual 1 --late_residual 1" +
                 kNhwc,
             "splits=0"},
        Case{"GeluGradientAndBiasGradient", "hopper_gemm",
             "gemmbfp16 -m 900 -n 248 -k 40 --saved 1 --sums 1 --activation gelu",
             "turned=0,cluster=1,tile_n=128", 4},
        Case{"SpareBlocksChangeColumns", "hopper_igemm",
             "convbfp16 -n 9 -c 32 -H 8 -W 15 -k 384 -y 1 -x 1 -F 1 --moments 1" + kNhwc,
             "tile_m=192,tile_n=128"},
        Case{"PrologueOfAResidualBlock", "hopper_prologue",
             "convbfp16 -n 5 -c 200 -H 13 -W 15 -k 192 -y 1 -x 1 -F 1 --moments 1 --prologue 1 "
             "--prologue_addend 1 --prologue_activation relu --prologue_mask 1" +
                 kNhwc,
             "tile_m=128,tile_n=128"},
        Case{"PrologueOfANormsGradient", "hopper_prologue",
             "convfp16 -n 5 -c 24 -H 13 -W 15 -k 144 -y 1 -x 1 -F 2 --residual 1 --prologue 1 "
             "--prologue_addend 2" +
                 kNormGradient + kNhwc,
             "tile_m=192"},
        Case{
            "BothGradients", "hopper_both_gradients",
            "convbfp16 -n 7 -c 56 -H 13 -W 15 -k 136 -y 1 -x 1 -F 2 --activation relu --prologue 1 "
            "--prologue_addend 2 --with_dw 1 --fp32_dw 1" +
                kNormGradient + kNhwc,
            "consumers=2"},
        Case{"SeparateGradients", "separate_gradients",
             "convfp16 -n 2 -c 5 -H 7 -W 9 -k 6 -F 2 --sums 1 --prologue 1 --with_dw 1" + kNhwc,
             "lean=1", 5, true},
        Case{"SeparatePrologueOfOddChannels", "separate_prologue",
             "conv -n 3 -c 5 -H 7 -W 9 -k 6 -F 1 --prologue 1 --prologue_activation leaky_relu "
             "--prologue_mask 1" +
                 kNhwc,
             ""},
        Case{"MoreColumnsThanBlocks", "hopper_igemm",
             "convbfp16 -n 2 -c 32 -H 5 -W 5 -k 384 -y 1 -x 1 -F 1 --moments 1" + kNhwc,
             "tile_m=64,tile_n=64", 2, true}),
    [](const auto& info) { return info.param.name; });

// Padding stays zero, whatever the prologue makes of a zero, and inputs that no window reaches are
// still written.
std::vector<Case> engine_cases() {
  const std::string all = " --prologue 1 --prologue_addend 2 --prologue_activation relu" + kNhwc;
  const std::string strided =
      " -n 2 -c 24 -H 8 -W 6 -k 20 -y 2 -x 3 -q 1 -u 3 -F 1 --prologue_mask 1" + all;
  const std::string odd = " -n 2 -c 6 -H 7 -W 6 -k 5 -p 1 -u 2 -F 2" + all;
  const std::string weights = " -n 3 -c 12 -H 6 -W 6 -k 8 -g 2 -p 1 -F 4 --prologue_writes 0" + all;
  return {
      {"MmaVectors", "mma_prologue", "convbfp16" + strided},
      {"MmaSingles", "mma_prologue", "convfp16" + odd + " --prologue_mask 1 --prologue_writes 0"},
      {"MmaWeights", "mma_prologue", "conv --tf32 1" + weights},
      {"GroupedMma", "grouped_mma_prologue",
       "convbfp16 -n 3 -c 32 -H 8 -W 6 -k 16 -g 2 -p 1 -F 1 --prologue_mask 1" + all},
      {"GroupedWeights", "grouped_ffma_prologue", "conv" + weights},
      {"Banded", "depthwise_banded_prologue",
       "convfp16 -n 2 -c 8 -H 8 -W 19 -k 8 -g 8 -x 7 -q 3 -F 2" + all},
      {"Expand", "few_channels_expand_prologue",
       "convfp16 -n 2 -c 3 -H 9 -W 8 -k 24 -p 1 -q 1 -F 1 --prologue_mask 1" + all},
      {"Contract", "few_channels_contract_prologue",
       "convbfp16 -n 2 -c 24 -H 9 -W 8 -k 3 -p 1 -q 1 -F 1" + all},
      {"Correlate", "few_channels_correlate_prologue",
       "conv -n 2 -c 12 -H 6 -W 6 -k 3 -p 1 -F 4 --prologue_writes 0" + all},
      {"Ffma", "ffma_prologue", "conv" + strided},
      {"FfmaWeights", "ffma_prologue", "conv" + weights},
      {"Tiled", "portable_tiled_prologue", "convfp16" + strided},
      {"General", "portable_igemm_prologue", "convbfp16" + odd},
      {"Vectors", "portable_vectors_prologue",
       "convfp16 -n 2 -c 40 -H 1 -W 2 -k 9 -y 1 -x 1 -F 1" + all}};
}

INSTANTIATE_TEST_SUITE_P(Prologue, Fused, ::testing::ValuesIn(engine_cases()),
                         [](const auto& info) { return info.param.name; });

// Only a large result is shared among the parts of the statistics pass.
TEST(FusedLargeLayers, NeedNoWorkspaceBeyondAnInputThatTheyDoNotWrite) {
  const std::string layer = "convbfp16 -n 128 -c 64 -H 56 -W 56 -k 256 -y 1 -x 1" + kNhwc;
  const std::string gradient = " -F 2 --prologue 1 --prologue_addend 2" + kNormGradient;
  constexpr std::int64_t kDyBytes = std::int64_t{128} * 56 * 56 * 256 * 2, kAlignment = 256;
  const std::pair<std::string, std::int64_t> limits[] = {
      {" -F 1 --moments 1", 0},
      {" -F 1 --moments 1 --prologue 1", 0},
      {gradient, 0},
      {gradient + " --with_dw 1", kDyBytes + kAlignment}};
  for (const auto& [flags, limit] : limits) {
    const auto problem = parse_problems(layer + flags).at(0);
    EXPECT_NO_THROW(
        list_candidates(*problem, open_device("sim").info(), {.workspace_limit = limit}))
        << flags;
  }
}

}  // namespace
}  // namespace warpsmith
