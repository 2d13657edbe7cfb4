// The MFMA solvers on the three simulated AMD GPUs. ctest turns every check on.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "conv/random_spec.hpp"
#include "core/half.hpp"
#include "core/tensor.hpp"
#include "device/hip/compiler.hpp"
#include "device/kernel_source.hpp"
#include "matmul/mfma/engine.hpp"
#include "ops/conv/lower.hpp"
#include "ops/conv/problem.hpp"
#include "ops/operations.hpp"
#include "sim/amdgpu/counts/counts.hpp"
#include "sim/amdgpu/load/code_object.hpp"
#include "support/environment.hpp"
#include "support/paths.hpp"
#include "tune/search.hpp"

namespace warpsmith::conv {
namespace {

constexpr std::array kModels{"sim:mi100", "sim:mi200", "sim:mi300"};
constexpr const char* kNhwc = " --in_layout NHWC --fil_layout NHWC --out_layout NHWC";

const Solver& solver_of(const Problem& problem, std::string_view name) {
  return **std::ranges::find(problem.solvers(), name,
                             [](const Solver* solver) { return solver->identity().name; });
}

// All that it accepts with one split, listed or not.
std::vector<Config> every_config(const Problem& problem, const DeviceInfo& device) {
  const mm::MfmaEngine engine(lower(dynamic_cast<const ConvProblem&>(problem).spec()), device);
  return engine.tile_configs();
}

void expect_right(Verifier& verifier, const Problem& problem, const Solver& solver, Device& device,
                  const Config& config) {
  const Recipe recipe = solver.recipe(problem, device.info(), config);
  Verdict verdict = verifier.check(recipe);
  for (const Launch& launch : recipe.launches) {
    if (launch.kernel.entry != "mfma_gemm") continue;
    const sim::amdgpu::CodeObject code(
        hip::compile_kernel(launch.kernel, hip::usual_target(device.info().amd_target)));
    if (code.kernels.at("mfma_gemm").spilled_registers == 0) continue;
    verdict = {.passed = false, .detail = verdict.detail + "spills: " + module_key(launch.kernel)};
  }
  EXPECT_TRUE(verdict.passed) << describe(device.info()) << '\n'
                              << problem.text() << '\n'
                              << solver.identity().name << ':' << config.text() << '\n'
                              << verdict.detail;
}

// A random problem, on a random model, in a random one of all the configs.
void verify_random_problems(int first_seed, int count) {
  for (int seed = first_seed; seed < first_seed + count; ++seed) {
    Random random(seed);
    const ConvProblem problem(random_spec(random, static_cast<Pass>(seed / 3 % 3)));
    Device& device = open_device(kModels[seed % 3]);
    const Solver& direct = solver_of(problem, "mfma_igemm");
    const Solver& repacked = solver_of(problem, "mfma_igemm_repacked");
    Verifier verifier(device, problem);
    if (!repacked.refusal(problem, device.info()) && random.percent(30)) {
      expect_right(verifier, problem, repacked, device,
                   repacked.configs(problem, device.info())[0]);
    } else if (!direct.refusal(problem, device.info())) {
      const std::vector<Config> configs = every_config(problem, device.info());
      const Config& whole = configs[random.between(0, std::ssize(configs) - 1)];
      const Config split = whole.with("splits", random.between(1, 3));
      expect_right(verifier, problem, direct, device,
                   direct.accepts(problem, device.info(), split) ? split : whole);
    }
  }
}

// The matrix cores would use one row of each tile, so these layers have kernels of their own.
void verify_depthwise_problems(int first_seed, int count) {
  for (int seed = first_seed; seed < first_seed + count; ++seed) {
    Random random(seed);
    const auto pass = static_cast<Pass>(seed % 3);
    Device& device = open_device(kModels[(seed + seed / 3) % 3]);
    const char* name =
        pass == Pass::kBackwardWeights ? "depthwise_direct_wgrad" : "depthwise_direct";
    for (;;) {
      Spec spec = random_spec(random, pass);
      spec.epilogue.moments = spec.epilogue.sums = false;
      const ConvProblem problem(spec);
      const Solver& solver = solver_of(problem, name);
      if (solver.refusal(problem, device.info())) continue;
      const std::vector<Config> configs = solver.configs(problem, device.info());
      Verifier verifier(device, problem);
      expect_right(verifier, problem, solver, device,
                   configs[random.between(0, std::ssize(configs) - 1)]);
      break;
    }
  }
}

class Mfma : public ::testing::Test {
  void SetUp() override {
    if (!std::filesystem::exists(testing::binary_dir() / "rocm/lib"))
      GTEST_SKIP() << "`tools/setup test` has installed no toolchain";
  }
};

TEST_F(Mfma, RandomProblemsAreRight) { verify_random_problems(0, 9); }

TEST_F(Mfma, RandomDepthwiseProblemsAreRight) { verify_depthwise_problems(0, 3); }

// For `make test-hip`.
TEST_F(Mfma, DISABLED_ManyRandomDepthwiseProblemsAreRight) { verify_depthwise_problems(3, 90); }
TEST_F(Mfma, DISABLED_ManyRandomProblemsAreRight) { verify_random_problems(9, 180); }

// A sweep of a small problem lists few configs. These have edges in all three sizes.
TEST_F(Mfma, DISABLED_EveryTileIsRight) {
  const std::string sizes = " -n 3 -c 24 -H 10 -W 12 -k 40 -y 3 -x 3 -p 1 -q 1";
  const std::string lines[] = {"conv" + sizes + " -u 2 -v 2 -F 2" + kNhwc,
                               "convfp16" + sizes + " -F 4" + kNhwc,
                               "convbfp16" + sizes + " -F 1 --add_bias 1 --in_layout NHWC"};
  for (std::size_t i = 0; i < kModels.size(); ++i) {
    const auto problem = parse_problems(lines[i]).at(0);
    Device& device = open_device(kModels[i]);
    Verifier verifier(device, *problem);
    const std::vector<Config> configs = every_config(*problem, device.info());
    EXPECT_GE(configs.size(), 40);
    for (const Config& config : configs)
      expect_right(verifier, *problem, solver_of(*problem, "mfma_igemm"), device, config);
  }
}

TEST_F(Mfma, ANarrowLayerGetsANarrowTile) {
  for (const char* model : kModels) {
    for (const auto& problem : parse_problems(
             std::string("convfp16 -n 32 -c 32 -H 96 -W 96 -k 32 -y 3 -x 3 -p 1 -q 1") + kNhwc)) {
      const Config best = list_candidates(*problem, open_device(model).info()).front().config;
      EXPECT_EQ(std::min(best["tile_m"], best["tile_n"]), 32) << model << ' ' << problem->text();
    }
  }
}

TEST_F(Mfma, OtherDevicesAndHugeInputsAreRefused) {
  const auto refusal = [](const char* line, const char* device) {
    const auto problem = parse_problems(line).at(0);
    return solver_of(*problem, "mfma_gemm").refusal(*problem, open_device(device).info());
  };
  EXPECT_CONTAINS(refusal("gemm -m 8 -n 8 -k 8", "sim:h100").value_or(""), "gfx908, gfx90a or");
  EXPECT_CONTAINS(refusal("gemm -m 65536 -n 8 -k 8192", "sim:mi300").value_or(""), "2 GiB");
  EXPECT_EQ(refusal("gemm -m 65000 -n 8 -k 8192", "sim:mi300"), std::nullopt);
}

// The library's own solver, with one more field that says which mistake its kernel has.
class FaultySolver final : public Solver {
 public:
  enum Fault { kNone, kRightWait, kShortWait, kWrongLanes };

  explicit FaultySolver(const Solver& real) : real_(real) {}

  SolverIdentity identity() const override { return {"faulty", 1999, Family::kImplicitGemm}; }
  Refusal refusal(const Problem&, const DeviceInfo&) const override { return {}; }
  std::vector<Config> configs(const Problem& problem, const DeviceInfo& device) const override {
    std::vector<Config> configs;
    for (int fault = kNone; fault <= kWrongLanes; ++fault)
      configs.push_back(real_.configs(problem, device).front().with("fault", fault));
    return configs;
  }
  double estimate_us(const Problem&, const DeviceInfo&, const Config&) const override { return 1; }

  Recipe recipe(const Problem& problem, const DeviceInfo& device,
                const Config& config) const override {
    Recipe recipe = real_.recipe(problem, device, config);
    KernelSpec& kernel = recipe.launches.front().kernel;
    const auto replace = [&](std::string_view right, std::string_view wrong) {
      std::string text = with_headers_inlined(kernel);
      ASSERT_NE(text.find(right), std::string::npos) << right;
      for (std::size_t at = 0; (at = text.find(right, at)) != std::string::npos; at += wrong.size())
        text.replace(at, right.size(), wrong);
      kernel.text = text;
    };
    const std::int64_t fault = config["fault"];
    if (fault == kRightWait || fault == kShortWait) {
      replace("to[i] = *reinterpret_cast<const Words4*>(plane + place);",
              fmt::format(R"c(asm volatile("ds_read_b128 %0, %1\ns_waitcnt lgkmcnt({})" )c"
                          R"c(: "=v"(to[i]) : "v"((u32)(u64)(plane + place)) : "memory");)c",
                          fault == kShortWait ? 8 : 0));
    }
    if (fault == kWrongLanes) replace("lane / 32 * 4 + sum / 4 * 8", "lane / 32 * 8 + sum / 4 * 4");
    return recipe;
  }

 private:
  const Solver& real_;
};

TEST_F(Mfma, ASweepFailsExactlyTheConfigsWithPlantedFaults) {
  struct Quiet : SearchObserver {
    void settled(const Problem&, const Measurement&) override {}
  } observer;
  const auto problem = parse_problems("conv -n 1 -c 64 -H 6 -W 6 -k 48 -y 1 -x 1 -F 2").at(0);
  Device& device = open_device("sim:mi100");
  const FaultySolver solver(solver_of(*problem, "mfma_igemm"));
  std::vector<Candidate> candidates;
  for (const Config& config : solver.configs(*problem, device.info()))
    candidates.push_back({&solver, config});
  const auto results =
      search(device, *problem, candidates, {.verify = VerifyScope::kAll}, observer);

  const std::pair<Outcome, const char*> expected[] = {{Outcome::kOk, ""},
                                                      {Outcome::kOk, ""},
                                                      {Outcome::kFault, "missing-wait"},

                                                      {Outcome::kWrong, ""}};
  ASSERT_EQ(results.size(), std::size(expected));
  for (const Measurement& result : results) {
    const auto& [outcome, words] = expected[result.candidate.config["fault"]];
    EXPECT_EQ(name_of(result.outcome), name_of(outcome))
        << result.candidate.text() << ": " << result.verdict.detail;
    EXPECT_CONTAINS(result.verdict.detail, words);
  }
}

// gfx90a's matrix cores would give zeros. A factor of 64 or more takes its block another way.
TEST_F(Mfma, SubnormalFp16GradientsSurviveOnGfx90a) {
  constexpr std::size_t kRows = 300, kColumns = 32, kTerms = 600;
  const auto problem =
      parse_problems(fmt::format("gemmfp16fp32 -m {} -n {} -k {}", kRows, kColumns, kTerms)).at(0);
  Device& device = open_device("sim:mi200");
  const Solver& solver = solver_of(*problem, "mfma_gemm");
  const Config config = solver.configs(*problem, device.info()).front().with("splits", 1);
  const Executable executable(device, *problem, solver.recipe(*problem, device.info(), config));

  Random random(1);
  const auto subnormal = [&] { return float_to_fp16(0x1p-24F * random.between(-20, 20)); };
  std::vector<std::uint16_t> a(kRows * kTerms), b(kTerms * kColumns);
  std::ranges::generate(a, subnormal);
  std::ranges::generate(b, subnormal);
  // The first rows are large, and exact sums of them still fit in fp32.
  std::generate_n(a.begin(), 2 * kTerms,
                  [&] { return float_to_fp16(1024.0F * random.between(-9, 9)); });
  std::vector<float> c(kRows * kColumns);
  const DeviceBuffer a_buffer(device, 2 * a.size(), "a"), b_buffer(device, 2 * b.size(), "b");
  const DeviceBuffer c_buffer(device, 4 * c.size(), "c");
  device.copy_to_device(a_buffer.data(), a.data(), a_buffer.bytes());
  device.copy_to_device(b_buffer.data(), b.data(), b_buffer.bytes());
  executable.run({std::array{a_buffer.data(), b_buffer.data(), c_buffer.data()}});
  device.copy_to_host(c.data(), c_buffer.data(), c_buffer.bytes());

  for (std::size_t i = 0; i < c.size(); ++i) {
    double sum = 0;
    for (std::size_t k = 0; k < kTerms; ++k) {
      sum += static_cast<double>(fp16_to_float(a[i / kColumns * kTerms + k])) *
             fp16_to_float(b[k * kColumns + i % kColumns]);
    }
    ASSERT_EQ(c[i], sum) << i;
  }
}

struct Counted {
  const char* device;
  std::string line;
  const char* config;
};

class MfmaCounts : public Mfma, public ::testing::WithParamInterface<Counted> {};

TEST_P(MfmaCounts, TheCostModelCountsAsTheSimulatorDoes) {
  const auto problem = parse_problems(GetParam().line).at(0);
  Device& device = open_device(GetParam().device);
  const Config config = Config::parse(GetParam().config).with("splits", 1);
  const mm::MfmaEngine engine(lower(dynamic_cast<const ConvProblem&>(*problem).spec()),
                              device.info());
  ASSERT_TRUE(engine.accepts(config));
  const Executable executable(device, *problem, engine.build(config));
  std::vector<DeviceBuffer> buffers;
  std::vector<void*> pointers;
  for (const Operand& operand : problem->operands()) {
    const DeviceBuffer& buffer = buffers.emplace_back(device, span_bytes(operand.desc), "operand");
    device.fill(buffer.data(), 0, buffer.bytes(), nullptr);
    pointers.push_back(buffer.data());
  }
  const auto kernel = sim::amdgpu::count_work([&] { executable.run({pointers}); }).at(0);

  const mm::mfma::Variant& variant = engine.variant_of(config);
  const mm::mfma::StepCounts model = mm::mfma::count_step(variant);
  const double steps =
      kernel.waves * round_up(ceil_div(engine.product().k.size(), config["tile_k"]), 2);
  const sim::amdgpu::WorkCounts& loop = kernel.main_loop;
  EXPECT_EQ(loop.mfma_cycles / steps, model.mfma_cycles);
  EXPECT_NEAR(loop.issue_cycles / steps, model.issue_cycles, 0.2 * model.issue_cycles);
  EXPECT_NEAR(loop.lds_cycles / steps, model.lds_cycles, 0.1 * model.lds_cycles);
  EXPECT_EQ(loop.lds_conflict_cycles, 0);
  EXPECT_EQ(kernel.occupancy.spilled_registers, 0);
  EXPECT_EQ(kernel.occupancy.lds_bytes, variant.block.shared_bytes(variant.padded != 0));
  EXPECT_EQ(kernel.occupancy.blocks_per_cu, engine.resident_blocks(variant));
}

INSTANTIATE_TEST_SUITE_P(
    Mfma, MfmaCounts,
    ::testing::Values(
        Counted{
            "sim:mi300",
            std::string("convfp16 -n 1 -c 128 -H 8 -W 8 -k 64 -y 3 -x 3 -p 1 -q 1 -F 1") + kNhwc,
            "tile_m=128,tile_n=128,tile_k=32,wave_m=64,wave_n=64,load_bytes=16"},
        Counted{
            "sim:mi200",
            std::string("convfp16 -n 4 -c 8 -H 16 -W 16 -k 64 -y 3 -x 3 -p 1 -q 1 -F 4") + kNhwc,
            "tile_m=256,tile_n=128,tile_k=32,wave_m=128,wave_n=64,load_bytes=16"},
        Counted{"sim:mi100", "conv -n 1 -c 64 -H 8 -W 8 -k 1024 -y 1 -x 1 -F 2",
                "tile_m=64,tile_n=64,tile_k=16,wave_m=32,wave_n=32,load_bytes=8"}));

}  // namespace
}  // namespace warpsmith::conv
