// The tensor operations' kernels on the simulator, and their lines.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "ops/operations.hpp"
#include "ops/tensor/elementwise/problem.hpp"
#include "ops/tensor/host_tensor.hpp"
#include "tune/choose.hpp"
#include "tune/verifier.hpp"
#include "warpsmith/context.hpp"

namespace warpsmith::tensor {
namespace {

Recipe chosen_recipe(const Problem& problem, const std::string& solver = {}) {
  const DeviceInfo& device = open_device("sim").info();
  const Candidate best = list_candidates(problem, device, {.solver = solver}).at(0);
  return best.solver->recipe(problem, device, best.config);
}

void expect_right(const Problem& problem, const Recipe& recipe) {
  const Verdict verdict = Verifier(open_device("sim"), problem).check(recipe);
  EXPECT_TRUE(verdict.passed) << problem.text() << ": " << verdict.detail;
  EXPECT_EQ(parse_problems(problem.text()).at(0)->text(), problem.text());
}

TEST(TensorOps, TilesTurnEveryShape) {
  for (const char* line :
       {"transform -x 2x72x8x17,fp16 -y NHWC", "transform -x 2x3x40x36 -y NHWC,bf16",
        "transform -x 2x3x40x36,uint8,NHWC -y fp16 -A 0.5 -B 1", "transform -x 70x33,int64,1x70",
        "transform -x 3x2x35x9,fp64,1x3x7x250 -y int16"}) {
    const auto problem = parse_problems(line).at(0);
    expect_right(*problem, chosen_recipe(*problem, "portable_transpose"));
  }
}

TEST(TensorOps, VectorsCrossLinesAndEndInATail) {
  for (const char* line :
       {"transform -x 5x1x1,fp16 -y 37x5x7x7 -B 1", "transform -x 9001,bf16 -y int8 -A 3",
        "tensor_op -f multiply -a 4x8x16,fp16,NHWC -b 8x1,int32 --alpha_b 0.25",
        "tensor_op -f min -a 3x11 -b 1,bf16 -c 3x11,uint8,40x2 -B -1", "transform -x 0x3"}) {
    const auto problem = parse_problems(line).at(0);
    expect_right(*problem, chosen_recipe(*problem, "portable_elementwise"));
  }
}

TEST(TensorOps, WindowsGoToColumnsAndBack) {
  for (const char* flags :
       {"-x 2x5x9x8,fp16 -k 3 -p 1", "-x 2x3x40,bf16,NHWC -y NHWC -k 9 -s 3 -p 12 -d 2",
        "-x 1x2x4x5x6 -k 2x1x3 -s 1x2x4 -p 0x1x2 --padding_after 1x0x0 -d 2x1x1"}) {
    for (const char* command : {"im2col ", "col2im "}) {
      const auto problem = parse_problems(std::string(command) + flags).at(0);
      expect_right(*problem, chosen_recipe(*problem));
    }
  }
}

// Tensors that need them are too large for a test.
TEST(TensorOps, WideIndicesGiveTheSameResults) {
  for (const char* line : {"transform -x 2x40x5x9 -y NHWC", "tensor_op -a 3x5x7,fp16 -b 5x1",
                           "im2col -x 2x3x6x6 -p 1", "col2im -x 2x3x6x6 -p 1"}) {
    const auto problem = parse_problems(line).at(0);
    Recipe recipe = chosen_recipe(*problem);
    std::ranges::find(recipe.launches.at(0).kernel.defines, "WIDE", &Define::name)->value = "1";
    expect_right(*problem, recipe);
  }
  const Recipe far_apart = chosen_recipe(*parse_problems("transform -x 2x2,2147483648x1").at(0));
  EXPECT_EQ(std::ranges::count(far_apart.launches.at(0).kernel.defines, Define("WIDE", 1)), 1);
}

TEST(TensorOps, AreRightOnRandomTypesAndStrides) {
  std::mt19937 random(3);
  const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
  for (int i = 0; i < 12; ++i) {
    std::vector<std::int64_t> shape(1 + below(4));
    for (std::int64_t& size : shape) size = (1 + below(5)) << below(3);
    const auto tensor = [&](bool broadcasts) {
      TensorDesc desc{static_cast<DataType>(below(9)), shape, shape};
      std::vector<std::size_t> order(shape.size());
      std::iota(order.rbegin(), order.rend(), 0);
      if (below(2) == 0) std::ranges::shuffle(order, random);
      std::int64_t stride = 1;
      for (const std::size_t dim : order) {
        if (broadcasts && below(4) == 0) desc.shape[dim] = 1;
        desc.strides[dim] = stride;
        stride = stride * desc.shape[dim] + (below(4) == 0 ? 4 : 0);
      }
      return desc;
    };
    Elementwise spec{.result = tensor(false), .beta = below(2) == 0 ? 0 : 0.3F};
    for (int input = 0; input <= i % 2; ++input) {
      spec.inputs.push_back({tensor(true), below(2) == 0 ? 1 : -1.7F});
    }
    spec.function = static_cast<TensorFunction>(i / 2 % 4);
    const ElementwiseProblem problem(spec);
    expect_right(problem, chosen_recipe(problem));
  }
}

TEST(TensorTrials, ReachEveryElementOfALargeTensor) {
  constexpr std::int64_t kCount = 100'001;
  std::vector<std::uint64_t> zeros(kCount);
  const Context context("sim");
  const std::shared_ptr<void> data = context.allocate(kCount * 8);
  context.copy_to_device(data.get(), zeros.data(), kCount * 8);
  HostTensor tensor(open_device("sim"), data.get(),
                    TensorDesc::contiguous(DataType::kInt64, {kCount}));
  tensor.fill(1, [&](std::int64_t index, std::uint64_t bits) { tensor.set_bits(index, bits); });
  EXPECT_FALSE(tensor.find_first([&](std::int64_t index) { return tensor.bits(index) == 0; }));
  for (const std::int64_t first : {0L, 32'767L, 32'768L, kCount - 1}) {
    EXPECT_EQ(tensor.find_first([&](std::int64_t index) { return index >= first; }), first);
  }
}

TEST(TensorTrials, CatchAnotherProblemsResult) {
  for (const auto& [wanted, run] :
       {std::pair{"transform -x 8x8,fp16", "transform -x 8x8,fp16,1x8"},
        {"transform -x 64 -A 0.5", "transform -x 64 -A 0.500001"},
        {"col2im -x 2x3x6x6 -p 1", "col2im -x 2x3x6x6 -p 2 --padding_after 0"}}) {
    const auto problem = parse_problems(wanted).at(0);
    const Recipe recipe = chosen_recipe(*parse_problems(run).at(0));
    EXPECT_FALSE(Verifier(open_device("sim"), *problem).check(recipe).passed) << wanted;
  }
}

}  // namespace
}  // namespace warpsmith::tensor
