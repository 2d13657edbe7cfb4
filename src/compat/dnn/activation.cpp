#include "compat/dnn/activation.hpp"

#include <cmath>

#include "compat/dnn/pointwise.hpp"

namespace warpsmith::dnn {

void ActivationCall::forward(Queue& queue, const Tensor& x, const Tensor& y, Blend blend) const {
  using enum ActivationFunction;
  const bool is_clipped = activation.function == kClippedRelu;
  if (drops_nan && (is_clipped || activation.function == kRelu)) {
    return pointwise(queue, {kClippedNumber, is_clipped ? activation.alpha : INFINITY, blend}, x, x,
                     y);
  }
  if (activation.function == kSilu && silu_slope != 1) {
    return pointwise(queue, {kSwish, silu_slope, blend}, x, x, y);
  }
  queue.produce(y, blend, {x}, [&](const Tensor& result) {
    queue.run(activation_forward(activation, x.desc, result.desc), {x.data, result.data});
  });
}

void ActivationCall::backward(Queue& queue, const ActivationTensors& t, Blend blend) const {
  using enum ActivationFunction;
  const auto from_output = [&](PointwiseFunction function) {
    pointwise(queue, {function, activation.alpha, blend}, t.y, t.dy, t.dx);
  };
  if (activation.function == kSigmoid) return from_output(kSigmoidGradient);
  if (activation.function == kTanh) {
    // y is beta * tanh(alpha * x).
    const float unscale = activation.beta == 0 ? 0 : 1 / activation.beta;
    return pointwise(queue, {kTanhGradient, 0, blend, unscale, activation.alpha * activation.beta},
                     t.y, t.dy, t.dx);
  }
  if (activation.function == kElu) return from_output(kEluGradient);
  if (activation.function == kClippedRelu) {
    return pointwise(queue, {kClippedGradient, activation.alpha, blend}, t.x, t.dy, t.dx);
  }
  if (activation.function == kSilu && silu_slope != 1) {
    return pointwise(queue, {kSwishGradient, silu_slope, blend}, t.x, t.dy, t.dx);
  }
  queue.produce(t.dx, blend, {t.x, t.dy}, [&](const Tensor& result) {
    queue.run(activation_backward(activation, t.x.desc, t.dy.desc, result.desc),
              {t.x.data, t.dy.data, result.data});
  });
}

}  // namespace warpsmith::dnn
