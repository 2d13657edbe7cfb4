// A convolution's passes and its bias.
#pragma once

#include "compat/dnn/queue.hpp"
#include "warpsmith/conv.hpp"

namespace warpsmith::dnn {

// result = activation(alpha * convolution + z_scale * z + bias).
struct ConvolutionFusion {
  float alpha = 1;
  float z_scale = 0;
  Tensor z;  // With the result's strides. It may be the result.
  Tensor bias;
  ConvActivation activation = ConvActivation::kNone;
  bool drops_nan = false;  // A ReLU turns NaN into 0.
};

// In a backward pass, a gradient takes the place of its tensor.
struct ConvolutionCall {
  void forward(Queue& queue, Blend blend) const;
  void forward_fused(Queue& queue, const ConvolutionFusion& fusion) const;
  void backward_data(Queue& queue, Blend blend) const;
  void backward_filter(Queue& queue, Blend blend) const;
  // Warpsmith correlates, so a true convolution reads its filter backwards.
  Tensor correlated_filter() const;

  Convolution settings;
  bool flips = false;  // A true convolution, not a correlation.
  Tensor x, w, y;
};

// db has dy's rank, and one value for each channel.
void bias_gradient(Queue& queue, const Tensor& dy, const Tensor& db, Blend blend);

}  // namespace warpsmith::dnn
