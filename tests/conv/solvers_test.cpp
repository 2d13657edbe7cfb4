// Every listed solver, on random problems that it takes. docs/convolution.md lists the settings.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <set>

#include "conv/random_spec.hpp"
#include "core/parallel.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/problem.hpp"
#include "ops/conv/solvers/list.hpp"
#include "ops/conv/solvers/sliced.hpp"
#include "ops/conv/text.hpp"
#include "support/paths.hpp"
#include "tune/planner.hpp"
#include "tune/verifier.hpp"

namespace warpsmith::conv {
namespace {

std::string setting(const std::string& name) {
  const char* value = std::getenv(("WARPSMITH_TEST_" + name).c_str());
  return value == nullptr ? "" : value;
}

std::int64_t setting(const std::string& name, std::int64_t otherwise) {
  return setting(name).empty() ? otherwise : parse_integer(setting(name), name);
}

bool tests_amd_solver() {
  const std::string_view test = ::testing::UnitTest::GetInstance()->current_test_info()->name();
  return test.find("/mfma") != std::string_view::npos || test.ends_with("/depthwise_direct_wgrad");
}

Device& test_device() {
  if (!setting("DEVICE").empty()) return open_device(setting("DEVICE"));
  return open_device(tests_amd_solver() ? "sim:mi300" : "sim");
}

// Solvers are told of fewer SMs at times, so that small problems too give a block several tiles.
DeviceInfo device_with(std::int64_t sms) {
  DeviceInfo info = test_device().info();
  info.sm_count = static_cast<int>(std::min<std::int64_t>(sms, info.sm_count));
  return info;
}

struct Case {
  Spec spec;
  DeviceInfo info;
  Config config;
};

// Runs a recipe twice on typical data, the second time with one image and group of an input
// replaced by NaNs. All other images and groups of the result must keep their bits.
class NanProbe {
 public:
  NanProbe(const ConvProblem& problem, const Executable& executable)
      : problem_(problem), spec_(problem.spec()), executable_(executable) {
    for (const Operand& operand : problem.operands()) {
      buffers_.emplace_back(device_, span_bytes(operand.desc), operand.name);
      pointers_.push_back(buffers_.back().data());
    }
  }

  // The first element that changed and should not have; empty if there is none.
  std::string leak(Random& random) {
    const OperandIndex source = spec_.pass == Pass::kBackwardData ? kY : kX;
    const OperandIndex input = random.percent(75) ? source : spec_.result() == kW ? kY : kW;
    image_ = random.between(0, spec_.batch - 1);
    group_ = random.between(0, spec_.groups - 1);
    every_image_ = input == kW;

    fill();
    const std::vector<std::byte> clean = run();
    fill();
    std::vector<std::byte> data = download(input);
    for_each_element(input, [&](std::int64_t byte, bool chosen, const Dims&) {
      if (chosen) std::fill_n(&data[byte], size_of(spec_.dtype), std::byte{0xFF});
    });
    device_.copy_to_device(pointers_[input], data.data(), std::ssize(data));
    const std::vector<std::byte> spoiled = run();

    std::string found;
    const int bytes = size_of(describe(spec_, spec_.result()).dtype);
    for_each_element(spec_.result(), [&](std::int64_t byte, bool chosen, const Dims& place) {
      if (chosen || !found.empty() || std::memcmp(&clean[byte], &spoiled[byte], bytes) == 0) return;
      found = fmt::format("NaNs in image {}, group {} of {} changed the result at [{}]", image_,
                          group_, operand_name(spec_, input), join(place, ","));
    });
    return found;
  }

 private:
  void fill() {
    for (const DeviceBuffer& buffer : buffers_) {
      device_.fill(buffer.data(), 0, buffer.bytes(), nullptr);
    }
    problem_.trials(1).back()->fill(device_, pointers_);
  }

  std::vector<std::byte> download(OperandIndex tensor) {
    std::vector<std::byte> data(buffers_[tensor].bytes());
    device_.copy_to_host(data.data(), pointers_[tensor], std::ssize(data));
    return data;
  }

  std::vector<std::byte> run() {
    const DeviceBuffer workspace(device_, executable_.workspace_bytes() + 1, "workspace");
    executable_.run({pointers_, workspace.data(), workspace.bytes()});
    return download(spec_.result());
  }

  template <class Visit>
  void for_each_element(OperandIndex tensor, Visit visit) const {
    const TensorDesc desc = describe(spec_, tensor);
    const std::int64_t count = warpsmith::element_count(desc);
    for (std::int64_t index = 0; index < count; ++index) {
      Dims place{};
      std::int64_t offset = 0;
      for (std::int64_t dim = 4, rest = index; dim >= 0; rest /= desc.shape[dim--]) {
        place[dim] = rest % desc.shape[dim];
        offset += place[dim] * desc.strides[dim];
      }
      const bool chosen = tensor == kW
                              ? place[0] / spec_.k == group_
                              : (every_image_ || place[0] == image_) &&
                                    place[1] / (tensor == kX ? spec_.c : spec_.k) == group_;
      visit(offset * size_of(desc.dtype), chosen, place);
    }
  }

  Device& device_ = test_device();
  const ConvProblem& problem_;
  const Spec& spec_;
  const Executable& executable_;
  std::vector<DeviceBuffer> buffers_;
  std::vector<void*> pointers_;
  std::int64_t image_ = 0;
  std::int64_t group_ = 0;
  bool every_image_ = false;
};

void check(const Solver& listed, const Case& one, Random& random) {
  const ConvProblem problem(one.spec);
  // With the pass that finds any statistics.
  const Solver& solver =
      **std::ranges::find(problem.solvers(), listed.identity().id,
                          [](const Solver* each) { return each->identity().id; });
  const std::string replay =
      fmt::format("WARPSMITH_TEST_SMS={} WARPSMITH_TEST_CONFIG={} WARPSMITH_TEST_LINE='{}'",
                  one.info.sm_count, one.config.text(), problem.text());
  if (setting("VERBOSE", 0) != 0) fmt::print(stderr, "{}\n", replay);
  try {
    const double estimate = solver.estimate_us(problem, one.info, one.config);
    EXPECT_TRUE(estimate > 0 && estimate < 1e9) << replay << "\nestimate: " << estimate;
    const Executable executable(test_device(), problem,
                                solver.recipe(problem, one.info, one.config));
    const Verdict verdict = Verifier(test_device(), problem).check(executable);
    ASSERT_TRUE(verdict.passed) << replay << "\n" << verdict.detail;
    if (one.spec.batch * one.spec.groups == 1) return;
    EXPECT_EQ(NanProbe(problem, executable).leak(random), "") << replay;
  } catch (const std::exception& error) {
    ADD_FAILURE() << replay << "\n" << error.what();
  }
}

std::optional<Case> draw_case(const Solver& solver, Random& random, Pass pass, int attempts) {
  const DeviceInfo info = device_with(setting("SMS", random.one_of({1000, 1000, 16, 4})));
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const ConvProblem problem(random_spec(random, pass));
    if (solver.refusal(problem, info)) continue;
    if (problem.text().find(setting("CONTAINS")) == std::string::npos) continue;
    const std::vector<Config> configs = solver.configs(problem, info);
    return Case{problem.spec(), info, configs.at(random.between(0, std::ssize(configs) - 1))};
  }
  return std::nullopt;
}

std::set<std::string> modules_of(const Solver& solver, const Case& one) {
  std::set<std::string> modules;
  for (const Launch& launch : solver.recipe(ConvProblem(one.spec), one.info, one.config).launches) {
    std::string key = launch.kernel.file + launch.kernel.text;
    for (const Define& define : launch.kernel.defines) key += define.name + define.value;
    if (launch.kernel.file != "matmul/split_sum.cu") modules.insert(key);
  }
  return modules;
}

// Compiling costs more than running, so `count` cases may bring new kernels, and twice as many
// again must make do with those.
std::vector<Case> draw_cases(const Solver& solver, Random& random, std::int64_t count) {
  std::vector<Pass> passes;
  for (const Pass pass : {Pass::kForward, Pass::kBackwardData, Pass::kBackwardWeights}) {
    if (draw_case(solver, random, pass, 3000)) passes.push_back(pass);
  }
  std::vector<Case> cases;
  std::set<std::string> compiled;
  for (std::int64_t i = 0; i < 40 * count && std::ssize(cases) < 3 * count && !passes.empty();
       ++i) {
    const std::optional<Case> one = draw_case(solver, random, passes[i % passes.size()], 3000);
    if (!one) continue;
    std::set<std::string> modules = modules_of(solver, *one);
    if (std::ssize(cases) >= count && !std::ranges::includes(compiled, modules)) continue;
    compiled.merge(modules);
    cases.push_back(*one);
  }
  return cases;
}

std::vector<Case> cases_of_line(const Solver& solver, const std::string& line,
                                std::int64_t sms = 1000) {
  const DeviceInfo info = device_with(setting("SMS", sms));
  std::vector<Case> cases;
  for (const Line::Step& step : parse_line(split_words(line)).steps) {
    const ConvProblem problem(step.spec);
    if (solver.refusal(problem, info)) continue;
    for (const Config& config : solver.configs(problem, info)) {
      if (setting("CONFIG").empty() || config == Config::parse(setting("CONFIG"))) {
        cases.push_back({step.spec, info, config});
      }
    }
  }
  return cases;
}

class EverySolver : public ::testing::TestWithParam<const Solver*> {};

TEST_P(EverySolver, IsRightOnRandomProblems) {
  // No random problem is large enough for `sliced`, so a twin that cuts small ones stands in.
  static const PlannerSolver<ConvProblem, SmallSlices, std::int64_t> kTwin(
      {"sliced", 1070, Family::kOther}, 1500);
  const Solver& solver = GetParam()->identity().name == "sliced" ? kTwin : *GetParam();
  if (solver.identity().name.find(setting("SOLVER")) == std::string::npos) GTEST_SKIP();
  if (tests_amd_solver() && !std::filesystem::exists(testing::binary_dir() / "rocm/lib")) {
    GTEST_SKIP() << "`tools/setup test` has installed no toolchain";
  }
  const std::uint64_t seed = setting("SEED", 1) * 10'000 + solver.identity().id;
  Random random(seed);
  const bool replays = !setting("LINE").empty();
  const std::vector<Case> cases = replays ? cases_of_line(solver, setting("LINE"))
                                          : draw_cases(solver, random, setting("COUNT", 6));
  if (cases.empty() && (replays || !setting("CONTAINS").empty())) GTEST_SKIP();
  ASSERT_FALSE(cases.empty()) << "random_spec() finds no problem that this solver takes";

  parallel_for(std::ssize(cases), [&](std::int64_t i) {
    const Case& one = cases[i];
    for (const Launch& launch :
         solver.recipe(ConvProblem(one.spec), one.info, one.config).launches) {
      test_device().kernel(launch.kernel);
    }
  });
  for (const Case& one : cases) check(solver, one, random);
}

// Their last boxes are moved back over channels that the box before has too.
TEST(HopperSolvers, CountEveryChannelOnceWhereBoxesOverlap) {
  const std::string line =
      "convfp16 -n 2 -c 112 -H 6 -W 6 -k 168 -p 1 -q 1 -F 7 --in_layout NHWC --fil_layout NHWC "
      "--out_layout NHWC";
  Random random(1);
  for (const Solver* solver : all_solvers()) {
    const std::string_view name = solver->identity().name;
    if (name != "hopper_igemm" && name != "hopper_patch" && name != "hopper_wgrad") continue;
    std::set<Pass> passes;
    for (const Case& one : cases_of_line(*solver, line)) {
      if (one.config["tile_n"] >= 64 && passes.insert(one.spec.pass).second) {
        check(*solver, one, random);
      }
    }
  }
}

const Solver& solver_named(std::string_view name) {
  return **std::ranges::find(all_solvers(), name,
                             [](const Solver* each) { return each->identity().name; });
}

// A slice's best solver, few_channels_unfold, hands the work on in its turn.
TEST(ConvSolvers, SliceAPatchEmbedding) {
  const Solver& solver = solver_named("sliced");
  const std::vector<Case> cases = cases_of_line(
      solver, "convfp16 -n 8192 -c 3 -H 224 -W 224 -k 768 -y 16 -x 16 -u 16 -v 16", 132);
  ASSERT_FALSE(cases.empty());
  for (const Case& one : cases) {
    EXPECT_GT(solver.recipe(ConvProblem(one.spec), one.info, one.config).launches.size(), 2);
  }
}

std::string channels_last(const std::string& flags) {
  return "convfp16 " + flags + " --in_layout NHWC --fil_layout NHWC --out_layout NHWC";
}

// Checks the first config of a channels-last fp16 layer that compiles with this option set.
void check_path(std::string_view name, const std::string& flags, std::int64_t sms,
                std::string_view option) {
  const Solver& solver = solver_named(name);
  const std::vector<Case> cases = cases_of_line(solver, channels_last(flags), sms);
  const auto found = std::ranges::find_if(cases, [&](const Case& one) {
    const Recipe recipe = solver.recipe(ConvProblem(one.spec), one.info, one.config);
    return std::ranges::any_of(recipe.launches.at(0).kernel.defines, [&](const Define& define) {
      return define.name + "=" + define.value == option;
    });
  });
  ASSERT_NE(found, cases.end()) << flags;
  Random random(1);
  check(solver, *found, random);
}

TEST(HopperSolvers, KeepASmallFilterFromTileToTile) {
  check_path("hopper_igemm", "-n 3 -c 136 -H 21 -W 23 -k 40 -y 1 -x 1 -F 1", 2, "RESIDENT_STEPS=3");
  check_path("hopper_igemm", "-n 3 -c 48 -H 21 -W 23 -k 32 -g 1 -F 2", 2, "RESIDENT_STEPS=9");
}

TEST(HopperSolvers, ClipTheStoresOfTrimmedTiles) {
  check_path("hopper_igemm", "-n 3 -c 64 -H 15 -W 17 -k 208 -F 1", 4, "TILE_WIDTH=104");
  check_path("hopper_igemm", "-n 3 -c 144 -H 9 -W 23 -k 64 -F 2", 9, "TILE_WIDTH=72");
}

TEST(HopperSolvers, TakeTurnsToLoadForTheirCluster) {
  const Solver& solver = solver_named("hopper_igemm");
  const std::string line =
      channels_last("-n 2 -c 120 -H 13 -W 15 -k 248 -p 1 -q 1 -F 1 --moments 1");
  const DeviceInfo info = device_with(20);
  const Spec spec = cases_of_line(solver, line).at(0).spec;
  Random random(1);
  for (const std::string shape :
       {"multicast=4", "multicast=1,row_multicast=4", "multicast=2,row_multicast=2"}) {
    const Config config = Config::parse(
        "tile_m=128,tile_n=64,depth_bytes=128,consumers=2,blocks_per_sm=1,splits=0," + shape);
    check(solver, {spec, info, config}, random);
  }
}

TEST(HopperSolvers, LeavePiecesTwoMoreStagesThanBlocksTakeTurns) {
  const Solver& solver = solver_named("hopper_igemm_pieces");
  const std::string line = "conv -n 16 -c 64 -H 48 -W 48 -k 256 -p 1 -q 1 -F 2";
  const ConvProblem problem(cases_of_line(solver, line).at(0).spec);
  const Config five_stages = Config::parse(
      "tile_m=192,tile_n=64,depth_bytes=128,consumers=3,blocks_per_sm=1,multicast=2,splits=0");
  EXPECT_TRUE(solver.accepts(problem, device_with(132), five_stages));
  EXPECT_FALSE(solver.accepts(problem, device_with(132), five_stages.with("multicast", 4)));
}

TEST(HopperSolvers, RunBlocksInTurnWhereMemoryIsTheLimit) {
  const Solver& solver = solver_named("hopper_igemm");
  const Config config = Config::parse(
      "tile_m=128,tile_n=64,depth_bytes=128,consumers=2,blocks_per_sm=1,multicast=1,splits=0");
  DeviceInfo info = device_with(4);
  info.memory_bytes_per_us /= 1000;
  Random random(1);
  for (const std::string epilogue : {"", " --moments 1"}) {
    const std::string line =
        channels_last("-n 3 -c 64 -H 21 -W 23 -k 192 -y 1 -x 1 -F 1" + epilogue);
    const Spec spec = cases_of_line(solver, line).at(0).spec;
    EXPECT_GT(solver.recipe(ConvProblem(spec), info, config).launches.at(0).shape.grid.x, 4U);
    check(solver, {spec, info, config}, random);
  }
}

TEST(HopperSolvers, PadThePatchesOfMoreOutputsThanInputs) {
  check_path("hopper_patch", "-n 3 -c 64 -H 17 -W 15 -k 96 -F 2", 2, "PADDED_GRID=1");
  check_path("hopper_patch_wgrad", "-n 3 -c 64 -H 9 -W 11 -k 64 -p 2 -q 3 -F 4", 2,
             "PADDED_GRID=1");
}

TEST(HopperSolvers, DealOutSortedPhasesInAZigzag) {
  const std::string layer = "-n 9 -c 128 -H 13 -W 13 -k 64 -u 2 -v 2 -F 2";
  check_path("hopper_igemm", layer, 5, "PHASES=2");
  check_path("hopper_igemm", layer + " -p 1 -q 1 --residual 1", 7, "PHASES=2");
  check_path("hopper_patch", layer + " -p 1 -q 1", 3, "PHASES=2");
}

TEST(HopperSolvers, TakeAVolumesStepsInTurn) {
  const std::string line =
      "convfp16 -n 2 -c 32 --in_d 5 -H 13 -W 14 -k 32 --fil_d 3 --pad_d 1 -p 1 -q 1 --spatial_dim "
      "3 -F 4";
  Random random(1);
  for (const std::string_view name :
       {"hopper_wgrad_repacked", "hopper_patch_wgrad", "hopper_shifted_wgrad"}) {
    const std::vector<Case> cases = cases_of_line(solver_named(name), line, 24);
    const auto found =
        std::ranges::find_if(cases, [](const Case& one) { return one.config["splits"] > 2; });
    ASSERT_NE(found, cases.end()) << name;
    Case one = *found;
    one.info.l2_bytes = 1024;
    check(solver_named(name), one, random);
  }
}

TEST(HopperSolvers, FoldPixelsWhoseRowsAreNotWholeVectors) {
  check_path("hopper_wgrad", "-n 4 -c 58 -H 30 -W 11 -k 70 -y 1 -x 1 -F 4", 16, "STORE_VECTOR=2");
  check_path("hopper_wgrad", "-n 8 -c 75 -H 9 -W 11 -k 20 -y 1 -x 1 -F 4", 16, "STORE_VECTOR=1");
}

// On four SMs, with five tiles of 128 rows.
void check_tail(std::string_view name, const std::string& line, const std::string& fields) {
  const Solver& solver = solver_named(name);
  const Case one{cases_of_line(solver, line).at(0).spec, device_with(4),
                 Config::parse("tile_m=128," + fields)};
  ASSERT_TRUE(solver.accepts(ConvProblem(one.spec), one.info, one.config)) << line;
  Random random(1);
  check(solver, one, random);
}

TEST(HopperSolvers, SplitTheSumsOfALastWaveMoreFinely) {
  const std::string block = "depth_bytes=128,consumers=2,blocks_per_sm=1,";
  const std::string in_clusters = "tile_n=128," + block + "multicast=1,splits=0,tail_splits=8";
  check_tail("hopper_igemm_pieces", "conv -n 2 -c 128 -H 17 -W 16 -k 64 -p 1 -q 1 -F 2",
             in_clusters);
  check_tail("hopper_igemm_pieces",
             "conv -n 1 -c 64 -H 23 -W 23 -k 128 -p 1 -q 1 -F 1 --add_bias 1 --out_layout NHWC",
             in_clusters);
  const std::string in_workspace = block + "cluster=1,splits=1,partials=1,tail_splits=4";
  check_tail("hopper_wgrad", channels_last("-n 2 -c 56 -H 66 -W 66 -k 32 -p 1 -q 1 -F 4"),
             "tile_n=32," + in_workspace);
  check_tail("hopper_wgrad_pieces", "conv -n 1 -c 54 -H 42 -W 42 -k 64 -p 1 -q 1 -F 4",
             "tile_n=64," + in_workspace);
}

INSTANTIATE_TEST_SUITE_P(Conv, EverySolver,
                         ::testing::ValuesIn(all_solvers().begin(), all_solvers().end()),
                         [](const auto& info) { return std::string(info.param->identity().name); });

}  // namespace
}  // namespace warpsmith::conv
