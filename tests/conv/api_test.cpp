#include <gtest/gtest.h>

#include "warpsmith/context.hpp"
#include "warpsmith/conv.hpp"
#include "warpsmith/error.hpp"

namespace warpsmith {
namespace {

using Values = std::vector<float>;

TensorDesc fp32(std::vector<std::int64_t> shape) {
  return TensorDesc::contiguous(DataType::kFp32, std::move(shape));
}

// Returns the operand at `result`. Each starts one element past an aligned address.
Values run(const Operation& operation, std::vector<Values> operands, std::size_t result) {
  const Context context("sim");
  const Plan plan = context.plan(operation);
  std::vector<std::shared_ptr<void>> memory{context.allocate(plan.workspace_bytes() + 1)};
  std::vector<void*> pointers;
  for (const Values& values : operands) {
    memory.push_back(context.allocate(4 * std::ssize(values) + 4));
    pointers.push_back(static_cast<float*>(memory.back().get()) + 1);
    context.copy_to_device(pointers.back(), values.data(), 4 * std::ssize(values));
  }
  plan.run(pointers, memory[0].get(), plan.workspace_bytes());
  context.copy_to_host(operands[result].data(), pointers[result], 4 * std::ssize(operands[result]));
  return operands[result];
}

TEST(ConvApi, ComputesEachPass) {
  const Convolution convolution{.stride = {2}, .padding = {1}, .dilation = {2}};
  const TensorDesc x = fp32({1, 1, 5});
  const TensorDesc w = fp32({1, 1, 2});
  const TensorDesc y = fp32(conv_output_shape(convolution, x, w));
  const std::vector<Values> data{{1, 2, 3, 4, 5}, {10, -1}, {1, 2, 3}};
  EXPECT_EQ(run(conv_forward(convolution, x, w, y), data, 2), (Values{-2, 16, 40}));
  EXPECT_EQ(run(conv_backward_data(convolution, x, w, y), data, 0), (Values{0, 19, 0, 28, 0}));
  EXPECT_EQ(run(conv_backward_weights(convolution, x, w, y, 2, 1), data, 1), (Values{42, 19}));
  EXPECT_EQ(run(conv_backward_bias(y), {{0}, data[2]}, 0), Values{6});
}

TEST(ConvApi, TransposedOperandsKeepTheirOrder) {
  const Convolution convolution{.stride = {2}, .output_padding = {1}, .transposed = true};
  const TensorDesc x = fp32({1, 1, 2});
  const TensorDesc w = fp32({1, 1, 3});
  const TensorDesc y = fp32(conv_output_shape(convolution, x, w));
  const std::vector<Values> data{{1, 10}, {1, 2, 3}, {1, 2, 3, 4, 5, 6}, {100}};
  EXPECT_EQ(run(conv_forward(convolution, x, w, y, {.bias = true}), data, 2),
            (Values{101, 102, 113, 120, 130, 100}));
  EXPECT_EQ(run(conv_backward_data(convolution, x, w, y), data, 0), (Values{14, 26}));
  EXPECT_EQ(run(conv_backward_weights(convolution, x, w, y), data, 1), (Values{31, 42, 53}));
}

TEST(ConvApi, RefusesAResultThatOverlapsAnInputButNotOneThatInterleaves) {
  const TensorDesc every_other{DataType::kFp32, {1, 1, 3}, {6, 6, 2}};
  const Context context("sim");
  const Plan plan = context.plan(conv_forward({}, every_other, fp32({1, 1, 1}), every_other),
                                 {.workspace_limit = 0});
  Values values{1, 0, 2, 0, 3, 0, 0, 10};
  const std::shared_ptr<void> memory = context.allocate(4 * std::ssize(values));
  auto* const x = static_cast<float*>(memory.get());
  context.copy_to_device(x, values.data(), 4 * std::ssize(values));
  EXPECT_THROW(plan.run({x, x + 7, x + 2}), Error);
  EXPECT_THROW(plan.run({x, x + 5, x + 1}), Error);
  plan.run({x, x + 7, x + 1});
  context.copy_to_host(values.data(), x, 4 * std::ssize(values));
  EXPECT_EQ(values, (Values{1, 10, 2, 20, 3, 30, 0, 10}));
}

TEST(ConvApi, GivesTheCanonicalLine) {
  const TensorDesc x = TensorDesc::channels_last(DataType::kFp16, {2, 8, 9, 9});
  const TensorDesc w = TensorDesc::contiguous(DataType::kFp16, {6, 4, 3, 3});
  const Convolution convolution{.padding = {1, 0}, .padding_after = {2, 0}, .groups = 2};
  const TensorDesc y = TensorDesc::contiguous(DataType::kFp16, {2, 6, 10, 7});
  EXPECT_EQ(conv_forward(convolution, x, w, y).text(),
            "convfp16 -n 2 -c 8 -H 9 -W 9 -k 6 -y 3 -x 3 -p 1 -q 0 -u 1 -v 1 -l 1 -j 1 -g 2 -F 1 "
            "--pad_after_h 2 --in_layout NHWC");
}

TEST(ConvApi, RefusesTensorsThatDoNotMatch) {
  const TensorDesc x = fp32({2, 4, 8, 8});
  const TensorDesc w = fp32({6, 4, 3, 3});
  const TensorDesc y = fp32({2, 6, 6, 6});
  const auto message = [](const Convolution& convolution, const auto&... tensors) -> std::string {
    try {
      return conv_forward(convolution, tensors...).text();
    } catch (const Error& error) {
      return error.what();
    }
  };
  EXPECT_EQ(message({}, x, w, x), "y is 2x4x8x8; for this x and w it must be 2x6x6x6");
  EXPECT_EQ(message({.groups = 2}, x, w, y), "x has 4 channels; w (6x4x3x3) in 2 group(s) needs 8");
  EXPECT_EQ(message({}, fp32({4, 8}), w, y), "x has 2 dimensions; it must have 3, 4 or 5");
  EXPECT_EQ(message({.stride = {1, 1, 1}}, x, w, y),
            "stride has 3 values; it must have 1, or one for each of 2 dimension(s)");
  EXPECT_EQ(message({}, x, TensorDesc::contiguous(DataType::kFp16, w.shape), y),
            "x is fp32 and w is fp16; they must have the same type");
}

}  // namespace
}  // namespace warpsmith
