// A softmax over channels, or over whole images.
#pragma once

#include "compat/dnn/queue.hpp"
#include "warpsmith/nn.hpp"

namespace warpsmith::dnn {

// The largest element is always taken off, so a library's fast form is as safe as its accurate one.
struct SoftmaxCall {
  void forward(Queue& queue, const Tensor& given_x, const Tensor& y, Blend blend) const;
  void backward(Queue& queue, const Tensor& given_y, const Tensor& given_dy, const Tensor& dx,
                Blend blend) const;

  bool log = false;
  bool spans_image = false;
};

}  // namespace warpsmith::dnn
