// Local response normalization.
#pragma once

#include "compat/dnn/queue.hpp"
#include "warpsmith/nn.hpp"

namespace warpsmith::dnn {

struct LrnCall {
  void forward(Queue& queue, const Tensor& x, const Tensor& y, Blend blend) const {
    queue.produce(y, blend, {x}, [&](const Tensor& result) {
      queue.run(lrn_forward(settings, x.desc, result.desc), {x.data, result.data});
    });
  }

  void backward(Queue& queue, const Tensor& x, const Tensor& dy, const Tensor& dx,
                Blend blend) const {
    queue.produce(dx, blend, {x, dy}, [&](const Tensor& result) {
      queue.run(lrn_backward(settings, x.desc, dy.desc, result.desc),
                {x.data, dy.data, result.data});
    });
  }

  Lrn settings;
};

}  // namespace warpsmith::dnn
