// Pooling, with a result of any size and any padding.
#pragma once

#include "compat/dnn/queue.hpp"
#include "warpsmith/nn.hpp"

namespace warpsmith::dnn {

// A size is 0 where not one window fits.
Sizes pooled_shape(const Pooling& settings, Sizes shape);

// Libraries take a y of any size, as Caffe's rounded-up ones need, and any padding. Warpsmith's
// operation does not, so such a call works on a framed copy of x: one with its padding written out.
class PoolingCall {
 public:
  struct Maximum {
    bool drops_nan = false;
    bool trusts_y = false;  // If not, the backward pass takes a y that was scaled or overwritten.
  };

  // The settings give each spatial dimension a window, a stride and a padding.
  PoolingCall(Pooling given, Maximum maximum, Sizes x_shape, Sizes y_shape);

  bool is_maximum() const { return given_.mode == PoolingMode::kMax; }
  void forward(Queue& queue, const Tensor& given_x, const Tensor& y, Blend blend) const;
  // An average's x and y have no data.
  void backward(Queue& queue, Tensor x, Tensor y, Tensor dy, const Tensor& dx, Blend blend) const;

 private:
  // Views of one buffer: what the windows cover, and the image without and with its padding.
  struct Frame {
    Tensor windows, image, padded;
  };

  bool counts_elements() const { return is_framed_ && !is_maximum(); }
  Pooling settings() const;
  Frame new_frame(Queue& queue, const TensorDesc& image, float padding) const;
  Tensor input(Queue& queue, const Tensor& x) const;
  // The part of each window that an average counts, for one channel.
  Tensor shares(Queue& queue) const;

  Pooling given_;
  Maximum maximum_;
  Sizes x_, y_;
  bool is_framed_;
};

}  // namespace warpsmith::dnn
