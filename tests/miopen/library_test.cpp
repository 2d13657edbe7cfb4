// libMIOpen as it is built for GPUs. Here its device is the simulator, whose kernels can reach the
// host's memory. tests/cli_hip trains a network through the stand-in.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <utility>
#include <vector>

#include "core/half.hpp"
#include "core/settings.hpp"
#include "warpsmith/miopen/miopen.h"

namespace warpsmith {
namespace {

using Floats = std::vector<float>;

#define ASSERT_OK(call) ASSERT_EQ(call, miopenStatusSuccess)
#define PASS(tensor) (tensor).desc, (tensor).values.data()

template <class T = float>
struct Tensor {
  Tensor(std::vector<int> shape, std::vector<T> given = {}, miopenDataType_t type = miopenFloat)
      : values(std::move(given)) {
    std::size_t bytes = 0;
    EXPECT_EQ(miopenCreateTensorDescriptor(&desc), 0);
    EXPECT_EQ(miopenSetTensorDescriptor(desc, type, static_cast<int>(shape.size()), shape.data(),
                                        nullptr),
              0);
    EXPECT_EQ(miopenGetTensorNumBytes(desc, &bytes), 0);
    values.resize(bytes / sizeof(T));
  }
  Tensor(const Tensor&) = delete;
  Tensor& operator=(const Tensor&) = delete;
  ~Tensor() { miopenDestroyTensorDescriptor(desc); }

  miopenTensorDescriptor_t desc = nullptr;
  std::vector<T> values;
};

void expect_near(const Tensor<>& tensor, const Floats& expected) {
  ASSERT_EQ(tensor.values.size(), expected.size());
  for (std::size_t i = 0; i < expected.size(); ++i)
    EXPECT_NEAR(tensor.values[i], expected[i], 1e-5) << i;
}

template <class Call>
void expect_refusal(miopenStatus_t status, const std::string& words, const Call& call) {
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(call(), status);
  const std::string message = ::testing::internal::GetCapturedStderr();
  EXPECT_NE(message.find(words), std::string::npos) << message;
}

class Miopen : public ::testing::Test {
 protected:
  void SetUp() override {
    setenv("WARPSMITH_DEVICE", "sim", 1);
    reload_settings();
    ASSERT_OK(miopenCreate(&handle));
    ASSERT_OK(miopenCreateConvolutionDescriptor(&convolution));
  }
  void TearDown() override {
    miopenDestroyConvolutionDescriptor(convolution);
    miopenDestroy(handle);
  }

  miopenHandle_t handle = nullptr;
  miopenConvolutionDescriptor_t convolution = nullptr;
  float one = 1, zero = 0;
};

TEST_F(Miopen, StructsHaveMiopensLayout) {
  EXPECT_EQ(sizeof(miopenConvAlgoPerf_t), 16);
  EXPECT_EQ(sizeof(miopenConvSolution_t), 32);
  EXPECT_EQ(offsetof(miopenConvSolution_t, solution_id), 16);
}

TEST_F(Miopen, ATransposedConvolutionNeedsNoFindAndNoWorkspace) {
  ASSERT_OK(miopenInitConvolutionDescriptor(convolution, miopenTranspose, 0, 0, 1, 2, 1, 1));
  ASSERT_OK(miopenSetTransposeConvOutputPadding(convolution, 0, 1));
  Tensor x({1, 1, 1, 2}, {1, 10}), w({1, 1, 1, 2}, {2, 3}), y({1, 1, 1, 5}, {1, 1, 1, 1, 1});
  int width = 0;
  ASSERT_OK(miopenGetConvolutionForwardOutputDim(convolution, x.desc, w.desc, nullptr, nullptr,
                                                 nullptr, &width));
  EXPECT_EQ(width, 5);
  ASSERT_OK(miopenConvolutionForward(handle, &one, PASS(x), PASS(w), convolution,
                                     miopenConvolutionFwdAlgoGEMM, &one, PASS(y), nullptr, 0));
  expect_near(y, {3, 4, 21, 31, 1});
}

TEST_F(Miopen, AFusedConvolutionAddsItsBiasAndResidual) {
  ASSERT_OK(miopenSetConvolutionGroupCount(convolution, 2));
  miopenActivationDescriptor_t relu = nullptr;
  ASSERT_OK(miopenCreateActivationDescriptor(&relu));
  ASSERT_OK(miopenSetActivationDescriptor(relu, miopenActivationRELU, 0, 0, 0));
  Tensor x({1, 2, 1, 2}, {1, 2, 3, 4}), w({2, 1, 1, 1}, {2, -1}), z({1, 2, 1, 2}, {0, 1, 2, 0});
  Tensor bias({1, 2, 1, 1}, {10, 2}), y({1, 2, 1, 2});
  ASSERT_OK(miopenConvolutionBiasActivationForward(handle, &one, PASS(x), PASS(w), convolution,
                                                   miopenConvolutionFwdAlgoDirect, nullptr, 0, &one,
                                                   PASS(z), PASS(bias), relu, PASS(y)));
  expect_near(y, {12, 15, 1, 0});
  // Unlike cuDNN's, this call keeps y with a beta of 0.
  ASSERT_OK(miopenConvolutionForwardBias(handle, &one, PASS(bias), &zero, PASS(y)));
  expect_near(y, {22, 25, 3, 2});
}

TEST_F(Miopen, SolutionsAreFewAndHeedMiopensVariables) {
  const Tensor x({8, 64, 14, 14}), w({64, 64, 1, 1}), other({32, 64, 1, 1}),
      narrow({8, 32, 14, 14});
  std::vector<miopenConvSolution_t> solutions(16);
  std::size_t count = 0, bytes = 0;
  ASSERT_OK(miopenConvolutionForwardGetSolution(handle, w.desc, x.desc, convolution, x.desc,
                                                solutions.size(), &count, solutions.data()));
  ASSERT_GE(count, 2);
  EXPECT_LE(count, 10);
  const miopenConvSolution_t last = solutions[count - 1];
  ASSERT_OK(miopenConvolutionForwardGetSolutionWorkspaceSize(handle, w.desc, x.desc, convolution,
                                                             x.desc, last.solution_id, &bytes));
  EXPECT_EQ(bytes, last.workspace_size);

  setenv("MIOPEN_DEBUG_FIND_ONLY_SOLVER", std::to_string(last.solution_id).c_str(), 1);
  reload_settings();
  const miopenStatus_t status =
      miopenConvolutionForwardGetSolution(handle, other.desc, x.desc, convolution, narrow.desc,
                                          solutions.size(), &count, solutions.data());
  unsetenv("MIOPEN_DEBUG_FIND_ONLY_SOLVER");
  reload_settings();
  ASSERT_OK(status);
  EXPECT_EQ(count, 1);
  EXPECT_EQ(solutions[0].solution_id, last.solution_id);
}

TEST_F(Miopen, BatchNormTakesHalfParametersAndTheProgramsAllocator) {
  static int live = 0, made = 0;
  const auto allocate = [](void*, std::size_t bytes) {
    return ++live, ++made, std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  };
  ASSERT_OK(miopenSetAllocator(
      handle, allocate, [](void*, void* memory) { --live, std::free(memory); }, nullptr));
  const auto half = [](float value) {
    return Tensor<std::uint16_t>({1, 1, 1}, {float_to_fp16(value)}, miopenHalf);
  };
  auto scale = half(2), bias = half(1), mean = half(0), variance = half(4);
  Tensor x({2, 1, 1}, {1, 5}), y({2, 1, 1});
  const auto train = [&] {
    return miopenBatchNormalizationForwardTraining(
        handle, miopenBNSpatial, &one, &zero, PASS(x), PASS(y), PASS(scale), bias.values.data(),
        0.5, mean.values.data(), variance.values.data(), 0, nullptr, nullptr);
  };
  ASSERT_OK(train());
  expect_near(y, {-1, 3});
  EXPECT_EQ(fp16_to_float(mean.values[0]), 1.5);
  EXPECT_EQ(fp16_to_float(variance.values[0]), 6);
  const int first_calls = made;
  ASSERT_OK(train());
  EXPECT_GT(first_calls, 0);
  EXPECT_EQ(made, first_calls);
  ASSERT_OK(miopenDestroy(std::exchange(handle, nullptr)));
  EXPECT_EQ(live, 0);
}

TEST_F(Miopen, BatchNormInfersForEachActivation) {
  Tensor x({1, 1, 1, 2}, {3, 8}), y({1, 1, 1, 2}), scale({1, 1, 1, 2}, {1, 2});
  Floats bias{0, 1}, mean{1, 2}, variance{4, 9};
  ASSERT_OK(miopenBatchNormalizationForwardInference(handle, miopenBNPerActivation, &one, &zero,
                                                     PASS(x), PASS(y), PASS(scale), bias.data(),
                                                     mean.data(), variance.data(), 0));
  expect_near(y, {1, 5});
}

TEST_F(Miopen, TanhHasTwoScalesAndWorksInPlace) {
  miopenActivationDescriptor_t tanh = nullptr;
  ASSERT_OK(miopenCreateActivationDescriptor(&tanh));
  ASSERT_OK(miopenSetActivationDescriptor(tanh, miopenActivationTANH, 0.5, 3, 0));
  Tensor y({1, 2}, {1, -2}), dy({1, 2}, {1, 2});
  ASSERT_OK(miopenActivationForward(handle, tanh, &one, PASS(y), &zero, PASS(y)));
  expect_near(y, {3 * std::tanh(0.5F), 3 * std::tanh(-1.F)});
  ASSERT_OK(
      miopenActivationBackward(handle, tanh, &one, PASS(y), PASS(dy), PASS(y), &zero, PASS(dy)));
  expect_near(dy, {1.5F / std::pow(std::cosh(0.5F), 2.F), 3 / std::pow(std::cosh(1.F), 2.F)});
}

TEST_F(Miopen, AveragesAndLrnFollowTheirModes) {
  miopenPoolingDescriptor_t pooling = nullptr;
  ASSERT_OK(miopenCreatePoolingDescriptor(&pooling));
  Tensor x({1, 1, 1, 2}, {2, 4}), y({1, 1, 1, 2});
  for (const auto& [mode, mean] :
       {std::pair{miopenPoolingAverage, 3.F}, {miopenPoolingAverageInclusive, 2.F}}) {
    ASSERT_OK(miopenSet2dPoolingDescriptor(pooling, mode, 1, 3, 0, 1, 1, 1));
    ASSERT_OK(
        miopenPoolingForward(handle, pooling, &one, PASS(x), &zero, PASS(y), false, nullptr, 0));
    expect_near(y, {mean, mean});
  }
  miopenLRNDescriptor_t lrn = nullptr;
  ASSERT_OK(miopenCreateLRNDescriptor(&lrn));
  ASSERT_OK(miopenSetLRNDescriptor(lrn, miopenLRNWithinChannel, 3, 9, 0.5, 5));
  ASSERT_OK(miopenLRNForward(handle, lrn, &one, PASS(x), &zero, PASS(y), false, nullptr));
  expect_near(y, {0.4F, 0.8F});
}

TEST_F(Miopen, TensorsChangeLayoutAndScalarsHaveTheirType) {
  Tensor x({1, 2, 1, 2}, {1, 2, 3, 4}), y({1, 2, 1, 2});
  ASSERT_OK(miopenSetNdTensorDescriptorWithLayout(y.desc, miopenFloat, miopenTensorNHWC,
                                                  std::array{1, 2, 1, 2}.data(), 4));
  ASSERT_OK(miopenTransformTensor(handle, &one, PASS(x), &zero, PASS(y)));
  expect_near(y, {1, 3, 2, 4});
  Tensor<std::uint16_t> halves({3}, {}, miopenHalf);
  const std::uint16_t value = float_to_fp16(1.5);
  ASSERT_OK(miopenSetTensor(handle, PASS(halves), &value));
  EXPECT_EQ(halves.values, std::vector(3, value));
}

TEST_F(Miopen, BadCallsNameTheRule) {
  Tensor x({1, 4, 5, 5}), w({2, 4, 3, 3}), y({1, 2, 3, 3});
  const auto forward = [&](miopenTensorDescriptor_t y_desc, std::uint64_t id) {
    return [=, this, &x, &w, &y] {
      return miopenConvolutionForwardImmediate(handle, PASS(w), PASS(x), convolution, y_desc,
                                               y.values.data(), nullptr, 0, id);
    };
  };
  expect_refusal(miopenStatusBadParm, "y is 1x4x5x5; it must be 1x2x3x3", forward(x.desc, 1000));
  expect_refusal(miopenStatusBadParm, "the solution's id is 85", forward(y.desc, 85));
  ASSERT_OK(miopenDestroyTensorDescriptor(y.desc));
  expect_refusal(miopenStatusBadParm, "the descriptor of y is destroyed",
                 forward(std::exchange(y.desc, nullptr), 1000));
  expect_refusal(miopenStatusBadParm, "size -1",
                 [&] { return miopenSet4dTensorDescriptor(x.desc, miopenFloat, 1, -1, 1, 1); });
  expect_refusal(miopenStatusBadParm, "fewer than 2^56", [&] {
    return miopenSet4dTensorDescriptor(x.desc, miopenFloat, 1 << 30, 1 << 30, 1 << 30, 1);
  });
  ASSERT_OK(miopenSet4dTensorDescriptor(x.desc, miopenInt8, 1, 4, 5, 5));
  expect_refusal(miopenStatusNotImplemented, "is int8; only fp32",
                 [&] { return miopenSoftmaxForward(handle, &one, PASS(x), &zero, PASS(x)); });
}

TEST_F(Miopen, OtherFunctionsRefuseByName) {
  const auto function = reinterpret_cast<miopenStatus_t (*)()>(
      dlvsym(RTLD_DEFAULT, "miopenRNNForward", "MIOPEN_HIP_1"));
  ASSERT_NE(function, nullptr);
  expect_refusal(miopenStatusNotImplemented, "miopenRNNForward: ", function);
}

}  // namespace
}  // namespace warpsmith
