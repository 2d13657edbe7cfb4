// Trains a small network through MIOpen's C API, beside the same run in float64 on the host:
//   convolution (by Find), batch norm, ReLU, max pooling, convolution (immediate), bias, log-softmax.
// The first step is queued on a stream, and the others are launches of a graph of the same calls.
#include <hip/hip_runtime.h>
#include <miopen/miopen.h>

#include <cstdio>
#include <cstdlib>
#include <random>

#include "miopen_float64.hpp"

#define CHECK(call)                                             \
  if (const int status = (call); status != 0) {                 \
    std::printf("line %d: status %d\n", __LINE__, status);      \
    std::exit(1);                                               \
  }

namespace {

using float64::Array;
using float64::Shape;

constexpr int kImages = 8, kClasses = 4, kChannels = 8, kSteps = 12;
constexpr Shape kInput{kImages, 3, 6, 6}, kHidden{kImages, kChannels, 6, 6};
constexpr Shape kPooled{kImages, kChannels, 3, 3}, kScores{kImages, kClasses, 1, 1};
constexpr Shape kPerChannel{1, kChannels, 1, 1}, kPerClass{1, kClasses, 1, 1};
constexpr double kRate = 0.125, kMomentum = 0.25, kEpsilon = 1e-5, kTolerance = 2e-5;

Array drawn(Shape shape, double spread) {
  static std::mt19937 random(1);
  return map(Array(shape), [&](auto...) { return (static_cast<int>(random() % 2049) - 1024) * spread / 1024; });
}

// Image n is of class n % kClasses.
__host__ __device__ bool is_label(int score) { return score % kClasses == score / kClasses % kClasses; }

double loss_of(const Array& logs) {
  double loss = 0;
  for (int i = 0; i < kImages * kClasses; ++i) loss -= is_label(i) ? logs[i] / kImages : 0;
  return loss;
}

struct HostNetwork {
  void step() {
    const Array z = convolve(x, w1, 1);
    const double count = static_cast<double>(z.size()) / kChannels;
    const Array mean = channel_sums(z, [&](auto i) { return z[i] / count; });
    const Array variance = channel_sums(z, [&](auto i) { return std::pow(z[i] - mean[z.channel_of(i)], 2) / count; });
    const auto spread = [&](int c) { return std::sqrt(variance[c] + kEpsilon); };
    const Array normal = map(z, [&](auto i, int c) { return (z[i] - mean[c]) / spread(c); });
    const Array active = map(z, [&](auto i, int c) { return std::max(normal[i] * scale[c] + shift[c], 0.0); });
    const std::vector<std::size_t> maxima = float64::maxima(active);
    const Array pooled = map(Array(kPooled), [&](auto i, int) { return active[maxima[i]]; });
    const Array products = convolve(pooled, w2, 0);
    logs = log_softmax(map(products, [&](auto i, int c) { return products[i] + bias[c]; }));

    const Array dscores = map(logs, [&](auto i, int) { return (std::exp(logs[i]) - is_label(i)) / kImages; });
    const auto [dpooled, dw2] = convolve_backward(pooled, w2, dscores, 0);
    Array g(kHidden);
    for (std::size_t i = 0; i < maxima.size(); ++i) g[maxima[i]] = pooled[i] > 0 ? dpooled[i] : 0;
    const Array dshift = channel_sums(g, [&](auto i) { return g[i]; });
    const Array dscale = channel_sums(g, [&](auto i) { return g[i] * normal[i]; });
    const Array dz = map(g, [&](auto i, int c) {
      return scale[c] / spread(c) * (g[i] - (dshift[c] + normal[i] * dscale[c]) / count);
    });

    descend(w1, convolve_backward(x, w1, dz, 1)[1]);
    descend(w2, dw2);
    descend(scale, dscale);
    descend(shift, dshift);
    descend(bias, channel_sums(dscores, [&](auto i) { return dscores[i]; }));
    for (int c = 0; c < kChannels; ++c) {
      running_mean[c] += kMomentum * (mean[c] - running_mean[c]);
      running_variance[c] += kMomentum * (variance[c] * count / (count - 1) - running_variance[c]);
    }
  }

  static void descend(Array& values, const Array& gradient) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] -= kRate * gradient[i];
  }

  Array x = drawn(kInput, 1), w1 = drawn({kChannels, 3, 3, 3}, 0.25), w2 = drawn({kClasses, kChannels, 3, 3}, 0.125);
  Array scale{kPerChannel, 1}, shift{kPerChannel}, bias = drawn(kPerClass, 0.5);
  Array running_mean{kPerChannel}, running_variance{kPerChannel, 1};
  Array logs{kScores};
};

// These live until the program ends. Without values, the memory is left as it comes.
struct Tensor {
  explicit Tensor(Shape shape) : shape(shape) {
    CHECK(miopenCreateTensorDescriptor(&desc));
    CHECK(miopenSet4dTensorDescriptor(desc, miopenFloat, shape[0], shape[1], shape[2], shape[3]));
    CHECK(hipMalloc(&data, Array(shape).size() * sizeof(float)));
  }
  explicit Tensor(const Array& from) : Tensor(from.shape) {
    const std::vector<float> values(from.values.begin(), from.values.end());
    CHECK(hipMemcpy(data, values.data(), values.size() * sizeof(float), hipMemcpyHostToDevice));
  }

  Array fetch() const {
    Array array(shape);
    std::vector<float> values(array.size());
    CHECK(hipMemcpy(values.data(), data, values.size() * sizeof(float), hipMemcpyDeviceToHost));
    array.values.assign(values.begin(), values.end());
    return array;
  }

  Shape shape;
  miopenTensorDescriptor_t desc = nullptr;
  float* data = nullptr;
};
#define PASS(tensor) (tensor).desc, (tensor).data

// Of exactly the size that a query gives, so that the simulator finds any access past it.
struct Workspace {
  void allocate() { CHECK(hipMalloc(&data, bytes)); }
  void* data = nullptr;
  std::size_t bytes = 0;
};

__global__ void loss_gradient(float* dlogs) { dlogs[threadIdx.x] = is_label(threadIdx.x) ? -1.0f / kImages : 0; }

class DeviceNetwork {
 public:
  DeviceNetwork(const HostNetwork& host, hipStream_t stream)
      : x(host.x), w1(host.w1), w2(host.w2), scale(host.scale), shift(host.shift), bias(host.bias),
        running_mean(host.running_mean), running_variance(host.running_variance), stream_(stream) {
    CHECK(miopenCreateWithStream(&handle_, stream));
    CHECK(miopenCreateConvolutionDescriptor(&first_));
    CHECK(miopenInitConvolutionDescriptor(first_, miopenConvolution, 1, 1, 1, 1, 1, 1));
    CHECK(miopenCreateConvolutionDescriptor(&second_));
    CHECK(miopenInitConvolutionDescriptor(second_, miopenConvolution, 0, 0, 1, 1, 1, 1));
    CHECK(miopenCreateActivationDescriptor(&relu_));
    CHECK(miopenSetActivationDescriptor(relu_, miopenActivationRELU, 0, 0, 0));
    CHECK(miopenCreatePoolingDescriptor(&pooling_));
    CHECK(miopenSet2dPoolingDescriptor(pooling_, miopenPoolingMax, 2, 2, 0, 0, 2, 2));
    find_algorithms();
    choose_solutions();
  }
  ~DeviceNetwork() { CHECK(miopenDestroy(handle_)); }

  void step() {
    forward();
    loss_gradient<<<1, kImages * kClasses, 0, stream_>>>(dlogs_.data);
    backward();
    const float rate = -kRate;
    for (const auto& [values, gradient] : {std::pair{&w1, &dw1_}, {&w2, &dw2_}, {&scale, &dscale_}, {&shift, &dshift_}, {&bias, &dbias_}}) {
      CHECK(miopenOpTensor(handle_, miopenTensorOpAdd, &one_, PASS(*values), &rate, PASS(*gradient), &zero_, PASS(*values)));
    }
  }

  const Tensor x, w1, w2, scale, shift, bias, running_mean, running_variance, logs{kScores};

 private:
  void find_algorithms() {
    int count = 0;
    auto& [for_y, for_dw] = found_spaces_;
    CHECK(miopenConvolutionForwardGetWorkSpaceSize(handle_, w1.desc, x.desc, first_, z_.desc, &for_y.bytes));
    for_y.allocate();
    CHECK(miopenFindConvolutionForwardAlgorithm(handle_, PASS(x), PASS(w1), first_, PASS(z_), 1, &count, &found_[0], for_y.data, for_y.bytes, false));
    CHECK(miopenConvolutionBackwardWeightsGetWorkSpaceSize(handle_, dz_.desc, x.desc, first_, dw1_.desc, &for_dw.bytes));
    for_dw.allocate();
    CHECK(miopenFindConvolutionBackwardWeightsAlgorithm(handle_, PASS(dz_), PASS(x), first_, PASS(dw1_), 1, &count, &found_[1], for_dw.data, for_dw.bytes, false));
  }

  void choose_solutions() {
    std::size_t count = 0;
    CHECK(miopenConvolutionForwardGetSolution(handle_, w2.desc, pooled_.desc, second_, scores_.desc, 1, &count, &solutions_[0]));
    CHECK(miopenConvolutionBackwardDataGetSolution(handle_, dscores_.desc, w2.desc, second_, dpooled_.desc, 1, &count, &solutions_[1]));
    CHECK(miopenConvolutionBackwardWeightsGetSolution(handle_, dscores_.desc, pooled_.desc, second_, dw2_.desc, 1, &count, &solutions_[2]));
    for (int i = 0; i < 3; ++i) {
      spaces_[i].bytes = solutions_[i].workspace_size;
      spaces_[i].allocate();
    }
  }

  void forward() {
    CHECK(miopenConvolutionForward(handle_, &one_, PASS(x), PASS(w1), first_, found_[0].fwd_algo, &zero_, PASS(z_), found_spaces_[0].data, found_[0].memory));
    CHECK(miopenBatchNormalizationForwardTraining(handle_, miopenBNSpatial, &one_, &zero_, PASS(z_), PASS(normal_), PASS(scale), shift.data, kMomentum, running_mean.data, running_variance.data, kEpsilon, mean_.data, inverse_std_.data));
    CHECK(miopenActivationForward(handle_, relu_, &one_, PASS(normal_), &zero_, PASS(active_)));
    CHECK(miopenPoolingForward(handle_, pooling_, &one_, PASS(active_), &zero_, PASS(pooled_), true, nullptr, 0));
    CHECK(miopenConvolutionForwardImmediate(handle_, PASS(w2), PASS(pooled_), second_, PASS(scores_), spaces_[0].data, spaces_[0].bytes, solutions_[0].solution_id));
    CHECK(miopenConvolutionForwardBias(handle_, &one_, PASS(bias), &zero_, PASS(scores_)));
    CHECK(miopenSoftmaxForward_V2(handle_, &one_, PASS(scores_), &zero_, PASS(logs), MIOPEN_SOFTMAX_LOG, MIOPEN_SOFTMAX_MODE_CHANNEL));
  }

  void backward() {
    CHECK(miopenSoftmaxBackward_V2(handle_, &one_, PASS(logs), PASS(dlogs_), &zero_, PASS(dscores_), MIOPEN_SOFTMAX_LOG, MIOPEN_SOFTMAX_MODE_CHANNEL));
    CHECK(miopenConvolutionBackwardBias(handle_, &one_, PASS(dscores_), &zero_, PASS(dbias_)));
    CHECK(miopenConvolutionBackwardDataImmediate(handle_, PASS(dscores_), PASS(w2), second_, PASS(dpooled_), spaces_[1].data, spaces_[1].bytes, solutions_[1].solution_id));
    CHECK(miopenConvolutionBackwardWeightsImmediate(handle_, PASS(dscores_), PASS(pooled_), second_, PASS(dw2_), spaces_[2].data, spaces_[2].bytes, solutions_[2].solution_id));
    CHECK(miopenPoolingBackward(handle_, pooling_, &one_, PASS(pooled_), PASS(dpooled_), PASS(active_), &zero_, PASS(dactive_), nullptr));
    CHECK(miopenActivationBackward(handle_, relu_, &one_, PASS(active_), PASS(dactive_), PASS(normal_), &zero_, PASS(dactive_)));
    CHECK(miopenBatchNormalizationBackward(handle_, miopenBNSpatial, &one_, &zero_, &one_, &zero_, PASS(z_), PASS(dactive_), PASS(dz_), PASS(scale), dscale_.data, dshift_.data, kEpsilon, mean_.data, inverse_std_.data));
    CHECK(miopenConvolutionBackwardWeights(handle_, &one_, PASS(dz_), PASS(x), first_, found_[1].bwd_weights_algo, &zero_, PASS(dw1_), found_spaces_[1].data, found_[1].memory));
  }

  const Tensor z_{kHidden}, normal_{kHidden}, active_{kHidden}, pooled_{kPooled}, scores_{kScores};
  const Tensor mean_{kPerChannel}, inverse_std_{kPerChannel};
  const Tensor dlogs_{kScores}, dscores_{kScores}, dpooled_{kPooled}, dactive_{kHidden}, dz_{kHidden};
  const Tensor dw1_{w1.shape}, dw2_{w2.shape}, dscale_{kPerChannel}, dshift_{kPerChannel}, dbias_{kPerClass};
  float one_ = 1, zero_ = 0;
  hipStream_t stream_;
  miopenHandle_t handle_ = nullptr;
  miopenConvolutionDescriptor_t first_ = nullptr, second_ = nullptr;
  miopenActivationDescriptor_t relu_ = nullptr;
  miopenPoolingDescriptor_t pooling_ = nullptr;
  miopenConvAlgoPerf_t found_[2]{};
  miopenConvSolution_t solutions_[3]{};
  Workspace found_spaces_[2], spaces_[3];
};

// The largest error, as a share of the largest value. A NaN counts as infinite.
double error_of(const Tensor& tensor, const Array& exact) {
  const Array got = tensor.fetch();
  double error = 0, largest = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    error = std::isnan(got[i]) ? INFINITY : std::max(error, std::abs(got[i] - exact[i]));
    largest = std::max(largest, std::abs(exact[i]));
  }
  return error / largest;
}

}  // namespace

int main() {
  hipStream_t stream = nullptr;
  CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  HostNetwork host;
  DeviceNetwork device(host, stream);
  CHECK(hipDeviceSynchronize());
  device.step();

  hipGraph_t graph = nullptr;
  hipGraphExec_t steps = nullptr;
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  device.step();
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiateWithFlags(&steps, graph, 0));

  double worst = 0, first_loss = 0;
  for (int step = 0; step < kSteps; ++step) {
    if (step > 0) CHECK(hipGraphLaunch(steps, stream));
    host.step();
    if (step == 0) first_loss = loss_of(host.logs);
    CHECK(hipStreamSynchronize(stream));
    worst = std::max({worst, error_of(device.logs, host.logs), error_of(device.w1, host.w1), error_of(device.w2, host.w2),
                      error_of(device.scale, host.scale), error_of(device.shift, host.shift), error_of(device.bias, host.bias),
                      error_of(device.running_mean, host.running_mean), error_of(device.running_variance, host.running_variance)});
  }
  const double last_loss = loss_of(device.logs.fetch());
  const bool is_right = worst <= kTolerance && last_loss < first_loss / 4;
  std::printf("loss %.4f to %.4f, at most %.1e from float64: %s\n", first_loss, last_loss, worst, is_right ? "right" : "WRONG");
  return is_right ? 0 : 1;
}
