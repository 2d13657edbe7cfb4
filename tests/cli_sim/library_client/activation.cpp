#include "client.hpp"

namespace {

constexpr double kCoefficient = 1.5;

struct Settings {
  cudnnActivationMode_t mode;
  Format format;
  float alpha = 1, beta = 0;
  double swish_beta = 1;
  cudnnNanPropagation_t nan = CUDNN_PROPAGATE_NAN;
  bool is_in_place = false;
  Ints shape = {2, 3, 5, 7};

  double value(double x) const {
    const bool keeps_nan = std::isnan(x) && nan == CUDNN_PROPAGATE_NAN;
    switch (mode) {
      case CUDNN_ACTIVATION_SIGMOID: return 1 / (1 + std::exp(-x));
      case CUDNN_ACTIVATION_TANH: return std::tanh(x);
      case CUDNN_ACTIVATION_RELU: return keeps_nan ? x : std::fmax(x, 0);
      case CUDNN_ACTIVATION_CLIPPED_RELU:
        return keeps_nan ? x : std::fmin(std::fmax(x, 0), kCoefficient);
      case CUDNN_ACTIVATION_ELU: return x > 0 ? x : kCoefficient * std::expm1(x);
      default: return x / (1 + std::exp(-swish_beta * x));
    }
  }

  // At a corner, the slope on the left; at ELU's, that on the right. In place, x is overwritten, so
  // what was clipped lies on the corner.
  double slope(double x) const {
    if (is_in_place && mode == CUDNN_ACTIVATION_CLIPPED_RELU) x = value(x);
    const double step = mode == CUDNN_ACTIVATION_ELU ? 1e-7 : -1e-7;
    return (value(x + step) - value(x)) / step;
  }
};

void judge_passes(cudnnHandle_t handle, const std::string& name, const Settings& s,
                  const Floats& inputs = {}) {
  const Activation activation(s.mode, kCoefficient, s.nan);
  cudnnSetActivationDescriptorSwishBeta(activation.desc, s.swish_beta);
  const Tensor x(s.shape, 1, s.format), own_y(s.shape, 2, s.format), dy(s.shape, 3, s.format),
      own_dx(s.shape, 4, s.format);
  const Tensor& y = s.is_in_place ? x : own_y;
  const Tensor& dx = s.is_in_place ? dy : own_dx;
  if (!inputs.empty()) x.write(inputs);
  Doubles values = x.elements(), gradients = dy.elements();
  for (std::size_t i = 0; i < values.size(); ++i) {
    gradients[i] *= s.slope(values[i]);
    values[i] = s.value(values[i]);
  }
  const auto forward = [&](float alpha, float beta) {
    return cudnnActivationForward(handle, activation.desc, &alpha, x.desc, x, &beta, y.desc, y);
  };
  values = blended(s.alpha, values, s.beta, y);
  judge(name, forward(s.alpha, s.beta), {{y, values}});
  // Swish's gradient needs the input, and those at NaN are not documented.
  if (!inputs.empty() || (s.is_in_place && s.mode == CUDNN_ACTIVATION_SWISH)) return;
  if (!s.is_in_place) forward(1, 0);
  gradients = blended(s.alpha, gradients, s.beta, dx);
  judge(name + " backward",
        cudnnActivationBackward(handle, activation.desc, &s.alpha, y.desc, y, dy.desc, dy, x.desc,
                                x, &s.beta, dx.desc, dx),
        {{dx, gradients}});
}

CASE(activation) {
  const Cudnn h;
  for (const int number : {0, 1, 2, 3, 4, 6}) {
    const std::string name = numbered("mode", number);
    const auto mode = unknown<cudnnActivationMode_t>(number);
    judge_passes(h, name, {mode});
    judge_passes(h, name + " blended", {mode, {}, kAlpha, kBeta, 0.75});
    judge_passes(h, name + " in place", {.mode = mode, .is_in_place = true});
    if (mode != CUDNN_ACTIVATION_RELU && mode != CUDNN_ACTIVATION_CLIPPED_RELU) continue;
    for (const cudnnNanPropagation_t nan : {CUDNN_NOT_PROPAGATE_NAN, CUDNN_PROPAGATE_NAN}) {
      judge_passes(h, numbered(name + " with nan option", nan), {.mode = mode, .nan = nan},
                   {NAN, -INFINITY, INFINITY, 0, 1.5, -1, 0.5});
    }
  }
  judge_passes(h, "nhwc", {CUDNN_ACTIVATION_RELU, {kFloat, kChannelsLast}});
  judge_passes(h, "padded", {CUDNN_ACTIVATION_TANH, {kFloat, kPadded}, kAlpha, kBeta});
  judge_passes(h, "5d", {.mode = CUDNN_ACTIVATION_RELU, .shape = {2, 3, 1, 5, 7}});
  judge_passes(h, "fp16", {CUDNN_ACTIVATION_SIGMOID, {kHalf}});
  judge_passes(h, "bf16", {CUDNN_ACTIVATION_RELU, {kBfloat}});

  const Activation relu(CUDNN_ACTIVATION_RELU);
  const Tensor x({2, 3, 5, 7}, 1);
  const auto forward = [&](cudnnActivationDescriptor_t desc, const Tensor& y) {
    return cudnnActivationForward(h, desc, &kOne, x.desc, x, &kZero, y.desc, y);
  };
  show("identity", forward(Activation(CUDNN_ACTIVATION_IDENTITY).desc, x));
  show("into other channels", forward(relu.desc, Tensor({2, 4, 5, 7}, 2)));
  show("into another type", forward(relu.desc, Tensor({2, 3, 5, 7}, 2, {kDouble})));
  show("null descriptor", forward(nullptr, x));
}

}  // namespace
