#include "ops/nn/layers.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "checks.hpp"
#include "core/text.hpp"
#include "kernel/activation.hpp"
#include "warpsmith/error.hpp"

namespace warpsmith {
namespace {

TEST(Layers, EveryActivation) {
  for (const std::string_view mode : kActivationFunctionNames) {
    if (mode == "clamp") continue;
    check(fmt::format("activ -n 3 -c 3 -H 7 -W 11 -m {} -A 2 -B 0.75 -G 3", mode));
  }
  check("activ -n 3 -c 3 -H 7 -W 11 -m 10 -A -1 -B 2");
  for (const char* mode : {"1", "silu", "gelu", "gelu_tanh"})
    check(fmt::format("activbfp16 -n 3 -c 8 -H 7 -W 11 -m {}", mode));
  check("activfp16 -n 2 -c 8 -H 9 -W 20 -m 8 -A 0.1 -L NHWC");
}

TEST(Layers, Softmax) {
  check("softmax -n 2 -c 9000 -H 1 -W 1");
  check("softmaxfp16 -n 9 -c 49 -H 1 -W 1");
  check("softmax -n 2 -c 9001 -H 1 -W 1 -F 1");
  check("softmax -n 70 -c 12 -H 1 -W 1");
  check("softmaxbfp16 -n 2 -c 300 -H 2 -W 12 -a 2");
  verify_all(*parse_problems("softmaxfp16 -n 2 -c 5 -H 256 -W 256 -F 1")[0], device().info(),
             "portable_softmax");
  check("softmax -n 3 -c 5 -H 3 -W 4 -m 0 -L NHWC");
}

TEST(Layers, Pooling) {
  check("poolfp16 --input 2x16x9x8,NHWC -p 1 -q 1 -v 2 -u 2");
  check("pool --input 2x3x5x6x7 -Z 2 -o 1 -y 2 -v 3 -q 2 -m avg");
  check("pool --input 2x3x1x6x7 -Z 3 -o 1 -p 1 -m avg_in");
  check("poolbfp16 --input 2x3x11x16 -p 1 -q 1 -v 2 -u 2");
  check("pool --input 2x3x9x12 -y 2 -p 1 -q 2 -v 3 -u 1 -m avg");
  check("poolfp16 --input 3x5x7x7 -y 7 -x 7 -m avg");
  check("poolfp16 --input 3x16x2x4 -y 2 -x 4 -m avg -F 2");
  check("pool --input 1x8x40x30,NHWC -y 40 -x 30 -F 1");
}

TEST(Layers, PoolingRoundedUpOrWithIndices) {
  check("poolfp16 --input 2x16x8x10,NHWC -v 2 -u 2 --round_up 1");
  check("pool --input 2x3x8x7 -p 1 -q 1 -v 2 -u 4 -m avg_in --round_up 1");
  check("poolbfp16 --input 2x16x8x9,NHWC -q 1 -v 2 -u 2 --round_up 1 --indices 1");
  check("pool --input 2x3x5x6x7 -Z 2 -o 1 -y 2 -v 3 -q 2 --indices 1");
}

TEST(Layers, Lrn) {
  check("lrn -n 2 -c 19 -H 3 -W 5 -m cross -N 4 -K 2");
  check("lrnfp16 -n 2 -c 3 -H 5 -W 11 -N 2 -A 0.5 -L NHWC");
  check("lrn -n 1 -c 2 -H 37 -W 12 -N 5 -F 2");
  check("lrnbfp16 -n 2 -c 24 -H 3 -W 2 -m cross -B 1.5 -L NHWC");
}

TEST(Layers, Resize) {
  check("resizebfp16 -n 2 -c 16 -H 5 -W 4 -L NHWC --out_h 10 --out_w 9");
  check("resize -n 2 -c 3 -D 2 -H 9 -W 3 --out_d 5 --out_h 4 --out_w 16 -m linear_corners");
  check("resizefp16 -n 2 -c 3 -H 1 -W 41 -L NHWC --out_h 3 --out_w 47 -m nearest");
  check("resize -n 1 -c 2 -H 7 -W 1 --out_h 1 --out_w 6 -m linear_corners");
  check("resizefp16 -n 1 -c 7 -H 1 -W 60000 --out_w 30008 -F 2");
  check("resizefp16 -n 1 -c 7 -H 1 -W 99 --out_w 300000 -m nearest -F 1");
  check("resize --input 2x4x3x3,80x1x24x8 --out_d 2 --out_w 2");
}

TEST(Layers, LrnByRows) {
  for (const char* line :
       {"lrnfp16 -n 3 -c 13 -H 21 -W 56 -N 5", "lrnbfp16 -n 1 -c 2 -H 3 -W 27 -N 9",
        "lrnfp16 -n 2 -c 1 -H 17 -W 10 -N 2 -B 1.5", "lrn -n 1 -c 1 -H 37 -W 128 -N 4"}) {
    const auto problem = parse_problems(fmt::format("{} -A 0.5 -F 2", line))[0];
    verify_all(*problem, device().info(), "row_lrn");
  }
}

// Nine odd runs start at every place within a vector.
TEST(Layers, SlabsOfRaggedRuns) {
  for (const char* line :
       {"softmaxbfp16 -n 9 -c 513 -H 1 -W 1", "softmax -n 3 -c 20002 -H 1 -W 1 -a 2"}) {
    for (const auto& problem : parse_problems(line)) {
      verify_all(*problem, device().info(), "cluster_softmax");
      verify_all(*problem, device().info(), "streamed_softmax");
    }
  }
}

// With little shared memory, these small slabs are only partly held.
TEST(Layers, SlabsThatOutgrowSharedMemory) {
  DeviceInfo cramped = device().info();
  cramped.shared_bytes_per_block = 40'000;
  cramped.shared_bytes_per_sm = 42'000;
  const auto problem = parse_problems("softmaxfp16 -n 1 -c 2503 -H 1 -W 24 -F 2")[0];
  verify_all(*problem, cramped, "streamed_softmax");
  int partly_held = 0, clustered = 0;
  for (const Candidate& candidate : verify_all(*problem, cramped, "cluster_softmax")) {
    const Config& cut = candidate.config;
    partly_held += cut["slots"] * cut["height"] * cut["row_splits"] < 2503;
    clustered += cut["column_splits"] * cut["row_splits"] > 1;
  }
  EXPECT_GT(partly_held, 0);
  EXPECT_GT(clustered, 0);
}

bool is_wide(const Recipe& recipe) {
  return std::ranges::count(recipe.launches[0].kernel.defines, "WIDE", &Define::name) == 1;
}

TEST(Layers, HugeTensorsGetWideIndices) {
  for (const auto& [line, size] :
       {std::pair{"activ -F 1 -c 3 -H 7 -W 11 -L NHWC --output {0}x3x7x11,NCHW -n {0}", 1 << 24},
        {"bnorm -m 1 -c 1 -H 7 -W 11 -n {0}", 1 << 26},
        {"pool -F 1 -y 4 --input {0}x3x7x11", 1 << 26}}) {
    EXPECT_TRUE(is_wide(plain_recipe(*parse_problems(fmt::format(fmt::runtime(line), size))[0])));
    const auto small = parse_problems(fmt::format(fmt::runtime(line), 9))[0];
    Recipe recipe = plain_recipe(*small);
    EXPECT_FALSE(is_wide(recipe));
    recipe.launches[0].kernel.defines.emplace_back("WIDE", 1);
    EXPECT_TRUE(Verifier(device(), *small).check(recipe).passed) << line;
  }
}

TEST(Layers, EmptyTensors) {
  for (const char* line : {"activ -n 0", "softmax -c 0", "pool --input 0x3x4x4", "lrn -W 0",
                           "bnorm -n 0 -F 2", "activ --input 2x3x0x4x4"}) {
    check(line);
  }
}

TEST(Layers, RandomTypesAndStrides) {
  std::mt19937 random(setting("WARPSMITH_TEST_SEED", 1));
  const auto pick = [&](int count) { return static_cast<int>(random() % count); };
  for (int round = 0; round < setting("WARPSMITH_TEST_COUNT", 10); ++round) {
    std::vector<std::int64_t> shape(5);
    for (std::int64_t& size : shape) size = std::array{1, 2, 3, 4, 8}[pick(5)];
    // The windows keep the shape, so that one list of sizes serves all four tensors.
    const std::array<std::pair<const char*, std::string>, 5> layers{
        {{"activ", fmt::format("-m {}", kActivationFunctionNames.at(pick(12)))},
         {"softmax", fmt::format("-a {} -m {}", pick(3), pick(2))},
         {"pool", fmt::format("-Z 3 -o 1 -p 1 -q 1 -m {}", pick(2) == 0 ? "max" : "avg")},
         {"lrn", fmt::format("-N {} -m {}", 1 + pick(5), pick(2) == 0 ? "cross" : "within")},
         {"bnorm", fmt::format("-m {} -r 1 -b {}", pick(2), pick(2))}}};
    const auto& [command, flags] = layers[round % layers.size()];
    std::string line = fmt::format("{}{} {} --alignment {}", command,
                                   std::array{"", "fp16", "bfp16"}[pick(3)], flags, 4 << pick(3));
    std::array order{0, 1, 2, 3, 4};
    const bool orders_differ = pick(2) == 0;
    for (const std::string_view tensor : {"input", "output", "doutput", "dinput"}) {
      if (orders_differ || tensor == "input") std::ranges::shuffle(order, random);
      std::vector<std::int64_t> strides(5);
      std::int64_t step = 1;
      for (const int d : order) {
        const bool is_broadcast = tensor == "doutput" && pick(8) == 0;
        strides[d] = is_broadcast ? 0 : step;
        step = step * shape[d] + (pick(4) == 0 ? 2 : 0);
      }
      line += fmt::format(" --{} {},{}", tensor, join(shape, "x"), join(strides, "x"));
    }
    check(line);
  }
}

TEST(Layers, TheTrialsRejectANeighbouringProblem) {
  for (const auto& [line, change] :
       {std::pair{"activ -n 3 -c 3 -H 7 -W 11 -m 9 -F 1", "-A 1.00001"},
        {"softmax -n 3 -c 4 -H 2 -W 2 -L NHWC -F 2", "-m 0"},
        {"pool --input 2x3x6x7 -p 1 -m avg -F 2", "-m avg_in"},
        {"lrn -n 2 -c 9 -H 3 -W 5 -m cross -N 4 -F 2", "-A 0.0010001"},
        {"bnorm -n 2 -c 2 -H 4 -W 4 -m 1 -r 1", "--epsilon 0.001"},
        {"bnorm -n 2 -c 2 -H 4 -W 4 -m 1 -r 1", "--momentum 0.1001"}}) {
    const auto problem = parse_problems(line)[0];
    const auto other = parse_problems(fmt::format("{} {}", line, change))[0];
    const Verdict verdict = Verifier(device(), *problem).check(plain_recipe(*other));
    EXPECT_FALSE(verdict.passed || verdict.faulted) << line << " " << change;
  }
}

TEST(Layers, BadLinesNameTheRule) {
  for (const auto& [line, part] : {std::pair{"activ -m 11", "from 0 to 10, or a name"},
                                   {"activ -m 7 -A -1", "must not be negative"},
                                   {"activ -m 8 -A 1e60", "finite"},
                                   {"activint8 -n 1", "no operation"},
                                   {"activ -n", "needs a value"},
                                   {"activ -n 65536 -c 65536", "2^38"},
                                   {"activ --output 100x3x32x32,0x0x0x1", "overlap"},
                                   {"activ --alignment 3", "1, 2, 4, 8 or 16"},
                                   {"softmax -B 1", "only 0"},
                                   {"softmax -L CHWN", "NCHW"},
                                   {"pool -P 1", "no flag"},
                                   {"pool -p 3", "less than the window"},
                                   {"pool -y 33", "at least the window"},
                                   {"pool --output 1x1x1x1", "must have 100x3x1x30x30"},
                                   {"lrn -K 0", "above 0"},
                                   {"bnorm -F 1 -b 1", "must be 0"},
                                   {"bnorm -n 0", "at least one value"}}) {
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
