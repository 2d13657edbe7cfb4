#include <fmt/core.h>

#include <random>

#include "checks.hpp"
#include "support/paths.hpp"
#include "warpsmith/error.hpp"

namespace warpsmith {
namespace {

// Each config is a few kernels to compile, so each solver shows only one of its own, drawn by seed.
void check_sample(const std::string& line, std::mt19937& random) {
  SCOPED_TRACE(line);
  for (const auto& problem : parse_problems(line)) {
    check_text(*problem);
    Verifier verifier(device(), *problem);
    for (const Solver* solver : problem->solvers()) {
      if (solver->refusal(*problem, device().info())) continue;
      const std::vector<Config> configs = solver->configs(*problem, device().info());
      const Config& config = configs[random() % configs.size()];
      const Verdict verdict = verifier.check(solver->recipe(*problem, device().info(), config));
      EXPECT_TRUE(verdict.passed) << problem->text() << " " << solver->identity().name << ":"
                                  << config.text() << ": " << verdict.detail;
    }
  }
}

void check_samples(std::initializer_list<const char*> lines) {
  std::mt19937 random(setting("WARPSMITH_TEST_SEED", 1));
  for (const char* line : lines) check_sample(line, random);
}

TEST(Norms, BatchNorm) {
  check_samples({"bnormfp16fp32 -n 5 -c 24 -H 11 -W 13 -m 1 -L NHWC -F 1 -r 1",
                 "bnormfp16fp32 -n 5 -c 24 -H 11 -W 13 -m 1 -L NHWC -b 1",
                 "bnormfp16 -n 37 -c 16 -H 7 -W 7 -m 1 -r 1",
                 "bnormfp16 -n 37 -c 16 -H 7 -W 7 -m 1 -b 1",
                 "bnorm -n 9 -c 2 -H 30 -W 34 -m 1 -F 2 --epsilon 0.01",
                 "bnorm -n 5 -c 8 -H 2 -W 3 -m 0", "bnorm -n 1 -c 1 -H 1 -W 1 -m 1 -r 1"});
}

TEST(Norms, TheFormsOfAResidualBlock) {
  check_samples(
      {"bnormbfp16 -n 3 -c 264 -H 5 -W 7 -m 1 -L NHWC -r 1 -f relu --residual 1 --mask 1 --moments "
       "1 --coefficients 1 --residual_coefficients 1",
       "bnormbfp16 -n 3 -c 264 -H 5 -W 7 -m 1 -L NHWC -b 1 --sums 1",
       "bnormbfp16 -n 3 -c 40 -H 5 -W 7 -m 1 -L NHWC -b 1 -f relu --mask 1 --dresidual 1"});
}

TEST(Norms, CoefficientsAlone) {
  check_samples(
      {"bnormbfp16 -n 3 -c 264 -H 5 -W 7 -m 1 -r 1 --moments 1 --apply 0",
       "groupnorm -n 3 -c 6 -g 2 --moments 1 --sums 1 --residual_coefficients 1 --apply 0"});
}

TEST(Norms, Pooling) {
  check_samples(
      {"bnormbfp16 -n 3 -c 16 -H 45 -W 22 -m 1 -L NHWC -r 1 -f relu --moments 1 --pool 3x2x1",
       "bnormbfp16 -n 3 -c 16 -H 45 -W 22 -m 1 -L NHWC -b 1 -f relu --pool 3x2x1",
       "groupnorm -n 2 -c 6 -g 2 -H 7 -W 8 -f silu --moments 1 --pool 2x3x0"});
}

TEST(Norms, SqueezeAndExcite) {
  check_samples({"bnormbfp16 -n 3 -c 24 -H 25 -W 22 -m 1 -L NHWC -f silu -r 1 --moments 1 --gate 1",
                 "bnormbfp16 -n 3 -c 24 -H 25 -W 22 -m 1 -L NHWC -f silu -b 1 --gate 1",
                 "bnormbfp16 -n 3 -c 24 -H 25 -W 22 -m 1 -L NHWC -f silu -b 1 --squeeze products",
                 "bnorm -n 4 -c 3 -H 7 -W 7 -m 1 -b 1 --squeeze means"});
}

TEST(Norms, GroupNorm) {
  check_samples(
      {"groupnormbfp16 -n 2 -c 320 -H 6 -W 7 -g 32 -L NHWC -f silu",
       "groupnormfp16 -n 2 -c 4 -H 23 -W 25 -g 2 --parameter_type fp16 --statistics_type fp16",
       "groupnormfp16 -n 2 -c 6 -D 4 -H 10 -W 28 -g 6 -f leaky_relu -x 0.01"});
}

TEST(Norms, LayerNorm) {
  check_samples({"layernormbfp16 -n 700 -c 96 -H 1 -W 1",
                 "rmsnormfp16 -n 5 -c 20000 -H 1 -W 1 --bias 0",
                 "layernormfp16 -n 3 -c 40008 -H 1 -W 1 -F 1",
                 "layernormfp16 -n 2 -c 50 -H 12 -W 10 --over C -f gelu"});
}

// `fields` replace those of the solver's best config.
void check_config(const char* model, const char* line, std::string_view name, const char* fields) {
  SCOPED_TRACE(line);
  Device& device = open_device(model);
  const auto problem = parse_problems(line).at(0);
  const Solver& solver = **std::ranges::find(
      problem->solvers(), name, [](const Solver* each) { return each->identity().name; });
  Config config = solver.configs(*problem, device.info()).at(0);
  const Config wanted = Config::parse(fields);
  for (const auto& [field, value] : wanted.fields()) config = config.with(field, value);
  ASSERT_TRUE(solver.accepts(*problem, device.info(), config)) << config.text();
  const Verdict verdict =
      Verifier(device, *problem).check(solver.recipe(*problem, device.info(), config));
  EXPECT_TRUE(verdict.passed) << verdict.detail;
}

TEST(Norms, ResidentStripsFollowEachOtherAndOverflowTheRing) {
  // Five rounds, with a narrow last strip.
  check_config("sim:h100-4sm", "groupnormfp16 -n 3 -c 40 -H 39 -W 15 -g 5 -L NHWC -f relu -F 2",
               "resident_group_norm", "channels=16,splits=2");
  check_config("sim:h100-4sm", "bnorm -n 36 -c 5 -H 41 -W 39 -m 1 -r 1", "resident_batch_norm",
               "channels=1,splits=1");
}

TEST(Norms, ALargeResidentTeamMergesInTwoSteps) {
  check_config("sim:h100", "bnormbfp16 -n 3 -c 256 -H 10 -W 10 -m 1 -L NHWC -r 1",
               "resident_batch_norm", "channels=256,splits=5");
}

TEST(Norms, ParameterGradientsNeedNoSecondLaunch) {
  check_config("sim:h100-4sm", "layernormbfp16 -n 197 -c 776 -H 1 -W 1 -f silu -F 2",
               "row_layer_norm", "lanes=64,stages=2,run=0,columns=4");
  check_config("sim:h100-4sm", "rmsnorm -n 3 -c 4100 -H 1 -W 1 --bias 0 -F 2", "row_layer_norm",
               "lanes=512,stages=1,run=0,columns=64");
}

TEST(Norms, RowsRunOnWavesOf64Lanes) {
  if (!std::filesystem::exists(testing::binary_dir() / "rocm/lib"))
    GTEST_SKIP() << "`tools/setup test` has installed no toolchain";
  check_config("sim:mi200", "layernormfp16 -n 9 -c 1000 -H 1 -W 1 -F 2", "row_layer_norm",
               "lanes=128,stages=1,run=0,columns=16");
}

TEST(Norms, RandomForms) {
  std::mt19937 random(setting("WARPSMITH_TEST_SEED", 1));
  const auto pick = [&](const auto& choices) { return choices[random() % std::size(choices)]; };
  const auto one_in = [&](unsigned count) { return random() % count == 0; };
  for (int round = 0; round < setting("WARPSMITH_TEST_COUNT", 4); ++round) {
    const std::string command = std::array{"bnorm", "groupnorm", "layernorm", "rmsnorm"}[round % 4];
    const int type = pick(std::array{0, 1, 2}), groups = pick(std::array{1, 2, 3, 8});
    std::string line = fmt::format(
        "{}{} -n {} -c {} -D {} -H {} -W {} -L {} --scale {:d} --bias {:d} --dscale {:d}", command,
        kTypeSuffixes[type], pick(std::array{1, 2, 9}), groups * pick(std::array{1, 4, 5, 40}),
        pick(std::array{1, 1, 2}), pick(std::array{1, 3, 8}), pick(std::array{1, 2, 7, 12}),
        pick(std::array{"NCHW", "NHWC"}), !one_in(4), !one_in(4), !one_in(4));
    const std::string activation = pick(std::array{"identity", "relu", "relu6", "leaky_relu -x 0.2",
                                                   "silu", "gelu_tanh", "hard_swish"});
    line += " -f " + activation;
    if (one_in(4)) line += type == 0 ? " --out_type bf16" : " --out_type fp32";
    if (one_in(2))
      line += fmt::format(" --parameter_type {}", std::array{"fp32", "fp16", "bf16"}[type]);
    if (one_in(8)) line += " --alignment 4";
    if (round % 4 >= 2) {
      line += fmt::format(" --over {}", pick(std::array{"C", "W", "HW", "CDHW"}));
    } else {
      const bool evaluation = command == "bnorm" && one_in(4), has_totals = one_in(2);
      line += fmt::format(
          " --residual {:d} --mask {:d} --coefficients {:d} --moments {:d} --sums {:d} --dresidual "
          "{:d}",
          one_in(2), activation.find("relu") != std::string::npos && one_in(2), one_in(2),
          has_totals && !evaluation, has_totals, !has_totals && one_in(2));
      line += fmt::format(" --residual_coefficients {:d}",
                          line.find("--residual 1") != std::string::npos && one_in(2));
      line +=
          command == "groupnorm"
              ? fmt::format(" -g {}", groups)
              : fmt::format(" -m 1 -b {:d} --evaluation {:d} -I {:d} -r {:d} --out_of_place {:d}",
                            one_in(2), evaluation, one_in(2), one_in(2), !evaluation && one_in(2));
    }
    check_sample(line, random);
  }
}

TEST(Norms, EmptyBatches) {
  check_samples({"groupnorm -n 0 -c 4 -g 2", "layernorm -n 0 -c 4 -H 1 -W 1",
                 "bnorm -n 0 -m 1 -b 1 --evaluation 1"});
}

TEST(Norms, TheTrialsRejectANeighbouringProblem) {
  for (const auto& [line, change] :
       {std::pair{"groupnorm -n 2 -c 4 -H 4 -W 4 -g 2 -F 1", "--epsilon 0.00001001"},
        {"groupnorm -n 2 -c 4 -H 4 -W 4 -g 2 -F 2 -f leaky_relu -x 0.1 --mask 1", "-x 0.1001"},
        {"layernorm -n 2 -c 4 -H 4 -W 4 --over C -F 1", "--over W"}}) {
    const auto problem = parse_problems(line)[0];
    const auto other = parse_problems(fmt::format("{} {}", line, change))[0];
    const Verdict verdict = Verifier(device(), *problem).check(plain_recipe(*other));
    EXPECT_FALSE(verdict.passed || verdict.faulted) << line << " " << change;
  }
}

TEST(Norms, BadLinesNameTheRule) {
  for (const auto& [line, part] : {std::pair{"groupnorm -c 6 -g 4", "must divide the 6 channels"},
                                   {"groupnorm -f silu --mask 1", "only for the ReLUs"},
                                   {"groupnorm --sums 1 --dresidual 1", "dy itself"},
                                   {"groupnormfp16 --out_type bf16", "y is bf16"},
                                   {"layernormfp16 --parameter_type bf16", "parameters are bf16"},
                                   {"layernorm --over CC", "each once"},
                                   {"layernorm -W 0", "at least one value"},
                                   {"bnorm -m 1 -F 2 --moments 1", "only for training"}}) {
    try {
      parse_problems(line);
      ADD_FAILURE() << line;
    } catch (const Error& error) {
      EXPECT_NE(std::string(error.what()).find(part), std::string::npos) << error.what();
    }
  }
}

}  // namespace
}  // namespace warpsmith
