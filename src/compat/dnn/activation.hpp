// Activations, which batch norm's fused forms use too.
#pragma once

#include "compat/dnn/queue.hpp"
#include "warpsmith/nn.hpp"

namespace warpsmith::dnn {

struct ActivationTensors {
  Tensor x, y, dy, dx;
};

struct ActivationCall {
  void forward(Queue& queue, const Tensor& x, const Tensor& y, Blend blend) const;
  // The gradients of a sigmoid, a tanh and an ELU are found from y, and the others from x.
  void backward(Queue& queue, const ActivationTensors& tensors, Blend blend) const;

  Activation activation;
  bool drops_nan = false;  // A ReLU, clipped or not, turns NaN into 0.
  float silu_slope = 1;    // A SiLU is x * sigmoid(silu_slope * x).
};

}  // namespace warpsmith::dnn
