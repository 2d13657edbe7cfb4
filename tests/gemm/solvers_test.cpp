// Each path of each solver, on the simulator. tests/cases/gemm.txt has more, for `make sweep`.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "ops/gemm/problem.hpp"
#include "ops/operations.hpp"
#include "support/configs.hpp"
#include "tune/verifier.hpp"

namespace warpsmith::gemm {
namespace {

const Solver& solver_named(std::string_view name) {
  return **std::ranges::find(all_solvers(), name,
                             [](const Solver* solver) { return solver->identity().name; });
}

struct Case {
  std::string name;
  std::string solver;
  std::string line;
  std::string fields;  // What the config must have. One above 1 stands for any above 1.
  int sms = 2;         // Few, so that a block takes many tiles.
  std::string device = "sim";
};

bool has_fields(const Config& config, const std::string& fields) {
  if (fields.empty()) return true;
  const Config wanted = Config::parse(fields);
  return std::ranges::all_of(wanted.fields(), [&](const Config::Field& field) {
    const bool is_cut = field.name == "splits" || field.name == "cluster";
    return is_cut ? (config[field.name] > 1) == (field.value > 1)
                  : config[field.name] == field.value;
  });
}

DeviceInfo with_sms(DeviceInfo info, int sms) {
  info.fp32_flops_per_us *= static_cast<double>(sms) / info.sm_count;
  info.tensor_flops_per_us *= static_cast<double>(sms) / info.sm_count;
  info.sm_count = sms;
  return info;
}

class GemmPath : public ::testing::TestWithParam<Case> {};

TEST_P(GemmPath, IsRight) {
  const Case& one = GetParam();
  const auto problem = parse_problems(one.line).at(0);
  Device& device = open_device(one.device);
  const DeviceInfo info = with_sms(device.info(), one.sms);
  const Solver& solver = solver_named(one.solver);
  ASSERT_EQ(solver.refusal(*problem, info), std::nullopt);
  const std::vector<Config> configs = testing::configs_with(solver, *problem, info, one.fields);
  const auto config = std::ranges::find_if(
      configs, [&](const Config& each) { return has_fields(each, one.fields); });
  std::string listed;
  for (const Config& each : configs) listed += each.text() + '\n';
  ASSERT_NE(config, configs.end()) << listed;
  const Verdict verdict = Verifier(device, *problem).check(solver.recipe(*problem, info, *config));
  EXPECT_TRUE(verdict.passed) << config->text() << ": " << verdict.detail;
}

INSTANTIATE_TEST_SUITE_P(
    Gemm, GemmPath,
    ::testing::Values(
        Case{"HopperPairsShareB", "hopper_gemm", "gemmfp16 -m 760 -n 504 -k 264 --add_bias 1",
             "multicast=2,turned=0,tile_n=256"},
        Case{"HopperPairsTurned", "hopper_gemm",
             "gemmbfp16 -b 2 -m 248 -n 504 -k 200 -u 1 -v 1 -A 0.5 --add_bias 1",
             "multicast=2,turned=1"},
        Case{"HopperWidensAndAdds", "hopper_gemm",
             "gemmfp16fp32 -b 3 -m 72 -n 100 -k 72 -u 1 -v 1 -B 2 --stride_a 0 --ldc 104",
             "cluster=1"},
        Case{"HopperKeepsColumns", "hopper_gemm",
             "gemmbfp16 -m 900 -n 256 -k 136 --saved 1 --sums 1 --activation gelu",
             "tile_m=128,tile_n=128,multicast=1,turned=0"},
        Case{"HopperOddColumns", "hopper_gemm", "gemmbfp16 -m 70 -n 67 -k 64 -v 1", "cluster=1"},
        Case{"HopperCluster", "hopper_gemm", "gemmfp16 -m 40 -n 56 -k 1000 -C 1 --add_bias 1",
             "cluster=2", 16},
        Case{"HopperSplits", "hopper_gemm", "gemmbfp16 -m 24 -n 40 -k 16500 -u 1 -B 1", "splits=2",
             132},
        Case{"HopperTf32ThroughRegisters", "hopper_gemm", "gemm -m 100 -n 132 -k 76 --tf32 1",
             "turned=1"},
        Case{"HopperParksAfterTheLastRead", "hopper_gemm",
             "gemm -m 472 -n 96 -k 152 -u 1 -v 1 --tf32 1", "cluster=2,turned=0", 32},
        Case{"HopperRepacksBoth", "hopper_gemm_repacked", "gemmfp16 -b 2 -m 67 -n 45 -k 99 -u 1",
             ""},
        Case{"MmaGathers", "mma_gemm", "gemmfp16 -b 2 -m 131 -n 67 -k 301 -A 2 -B 0.5", "splits=1"},
        Case{"MmaSplitsOnAmpere", "mma_gemm", "gemm -m 36 -n 40 -k 2000 -u 1 --tf32 1 --add_bias 1",
             "splits=2", 16, "sim:a100"},
        Case{"MmaStrictBatch", "mma_gemm", "gemm -b 3 -m 140 -n 132 -k 70 -v 1", "splits=1"},
        Case{"FfmaSharesB", "ffma_gemm",
             "gemm -b 3 -m 33 -n 70 -k 50 -C 1 --stride_b 0 --add_bias 1 -B 1", ""},
        Case{"GemvAlongTerms", "portable_gemv", "gemmbfp16 -m 3 -n 20 -k 40000 -v 1 --add_bias 1",
             "splits=2", 132},
        Case{"GemvAlongRows", "portable_gemv", "gemm -b 2 -m 300 -n 1 -k 77 -u 1 --ldb 3 -B 1", ""},
        Case{"TiledEngineWidens", "portable_tiled_gemm",
             "gemmfp16fp32 -b 2 -m 70 -n 132 -k 52 -u 1 --add_bias 1", ""},
        Case{"TiledLarge", "portable_gemm", "gemmfp16 -m 252 -n 128 -k 52 -u 1", "tile_m=128"},
        Case{"TiledSplitsByColumns", "portable_gemm",
             "gemmbfp16fp32 -b 2 -m 9 -n 5 -k 999 -C 1 --add_bias 1", "splits=2"},
        Case{"NoTerms", "portable_gemm", "gemm -m 5 -n 7 -k 9 -A 0 -B 2 --add_bias 1", ""},
        Case{"NoRows", "portable_gemm", "gemm -m 0 -n 7 -k 9", ""}),
    [](const auto& info) { return info.param.name; });

// Any strides, overlapping ones too. The least alignment keeps the kernels few.
Spec random_spec(std::mt19937& random) {
  const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
  const auto size = [&] { return below(4) == 0 ? below(3) : 1 + below(40); };
  Spec spec{.dtype = DataType::kFp16,
            .result_type = DataType::kFp16,
            .batch = 1 + below(3),
            .m = size(),
            .n = size(),
            .k = size(),
            .epilogue = {.alpha = below(2) == 0 ? 1.0F : -0.5F,
                         .beta = static_cast<float>(below(2)),
                         .bias = below(2) == 0},
            .alignment = 2};
  for (const OperandIndex operand : {kA, kB, kC}) {
    const std::vector<std::int64_t> shape = describe(spec, operand).shape;
    std::array order{0, 1, 2};
    std::ranges::shuffle(order, random);
    std::array<std::int64_t, 3> strides{};
    std::int64_t stride = below(5) == 0 ? 2 : 1;
    for (const int dim : order) {
      strides[dim] = operand != kC && below(8) == 0 ? below(2) : stride;
      stride = stride * std::max<std::int64_t>(shape[dim], 1) + (below(3) == 0 ? below(4) : 0);
    }
    (operand == kA   ? spec.a
     : operand == kB ? spec.b
                     : spec.c) = {strides[0], strides[1], strides[2]};
  }
  return spec;
}

TEST(GemmText, EveryProblemComesBackFromItsLine) {
  std::mt19937 random(1);
  for (int i = 0; i < 2000; ++i) {
    const GemmProblem problem(random_spec(random));
    const auto again = parse_problems(problem.text()).at(0);
    ASSERT_EQ(dynamic_cast<const GemmProblem&>(*again).spec(), problem.spec()) << problem.text();
  }
}

TEST(GemmSolvers, AreRightOnRandomStrides) {
  std::mt19937 random(2);
  Device& device = open_device("sim");
  for (int i = 0; i < 40; ++i) {
    const GemmProblem problem(random_spec(random));
    Verifier verifier(device, problem);
    for (const auto& [name, config] : {std::pair{"portable_gemm", "tile_m=32,tile_n=32,splits=1"},
                                       {"portable_gemv", "team=8,splits=1"}}) {
      const Solver& solver = solver_named(name);
      if (solver.refusal(problem, device.info())) continue;
      const Verdict verdict =
          verifier.check(solver.recipe(problem, device.info(), Config::parse(config)));
      ASSERT_TRUE(verdict.passed) << problem.text() << " by " << name << ": " << verdict.detail;
    }
  }
}

// For `make sweep`: nearly every problem compiles a kernel. With few SMs, small problems get the
// tiles of large ones.
TEST(GemmSolvers, DISABLED_AreRightOnRandomLines) {
  std::mt19937 random(4);
  const auto any_of = [&](const auto& choices) { return choices[random() % choices.size()]; };
  Device& device = open_device("sim");
  for (int i = 0; i < 150; ++i) {
    const auto size = [&] {
      return (1 + random() % 70) * 8 - (random() % 8 == 0 ? random() % 8 : 0);
    };
    std::string line =
        any_of(std::array{"gemmfp16", "gemmbfp16", "gemmbfp16fp32", "gemm --tf32 1"});
    for (const char* flag : {" -m ", " -n ", " -k "}) line += flag + std::to_string(size());
    for (const char* flag : {" -u ", " -v ", " -C ", " --add_bias "})
      line += flag + std::to_string(random() % 2);
    line += any_of(std::array{"", "", "", " -A 2", " -B 1", " -b 2", " -b 2 --stride_b 0"});
    const auto problem = parse_problems(line).at(0);
    const DeviceInfo info = with_sms(device.info(), any_of(std::array{2, 2, 4, 6, 32}));
    const Solver* solver = &solver_named(!info.amd_target.empty() ? "mfma_gemm"
                                         : i % 5 == 0             ? "mma_gemm"
                                                                  : "hopper_gemm");
    if (solver->refusal(*problem, info)) solver = &solver_named("hopper_gemm_repacked");
    const Config config = any_of(solver->configs(*problem, info));
    const Verdict verdict =
        Verifier(device, *problem).check(solver->recipe(*problem, info, config));
    EXPECT_TRUE(verdict.passed) << line << " with " << config.text() << ": " << verdict.detail;
  }
}

TEST(GemmSolvers, EachHasAConfigWithNoSplits) {
  const auto problem = parse_problems("gemm -m 4 -n 64 -k 1000000 -v 1").at(0);
  const DeviceInfo& device = open_device("sim").info();
  for (const Solver* solver : all_solvers()) {
    if (solver->refusal(*problem, device)) continue;
    EXPECT_TRUE(std::ranges::any_of(solver->configs(*problem, device), [&](const Config& config) {
      return solver->recipe(*problem, device, config).workspace_bytes == 0;
    })) << solver->identity().name;
  }
}

// Only the pass with one-hot factors sees dropped bits.
TEST(GemmTrials, CatchTf32PassedOffAsFp32) {
  const auto strict = parse_problems("gemm -m 64 -n 64 -k 64 -v 1").at(0);
  const auto tf32 = parse_problems("gemm -m 64 -n 64 -k 64 -v 1 --tf32 1").at(0);
  Device& device = open_device("sim");
  const Solver& solver = solver_named("mma_gemm");
  const Verdict verdict =
      Verifier(device, *strict)
          .check(solver.recipe(*tf32, device.info(), solver.configs(*tf32, device.info()).at(0)));
  EXPECT_FALSE(verdict.passed);
  EXPECT_TRUE(verdict.detail.starts_with("precision with one-hot a")) << verdict.detail;
}

}  // namespace
}  // namespace warpsmith::gemm
