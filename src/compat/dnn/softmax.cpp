#include "compat/dnn/softmax.hpp"

#include "core/tensor.hpp"

namespace warpsmith::dnn {
namespace {

Order order_of(const SoftmaxCall& call) {
  return call.spans_image ? Order::kRowMajor : Order::kAny;
}

// A softmax over whole images sees each as one run of channels.
TensorDesc view(const SoftmaxCall& call, const Tensor& tensor) {
  if (!call.spans_image) return tensor.desc;
  const std::int64_t images = tensor.desc.shape[0];
  return tensor.reshaped({images, element_count(tensor.desc) / images}).desc;
}

}  // namespace

void SoftmaxCall::forward(Queue& queue, const Tensor& given_x, const Tensor& y, Blend blend) const {
  const Tensor x = queue.readable(given_x, order_of(*this));
  const auto compute = [&](const Tensor& result) {
    queue.run(softmax_forward({.dim = 1, .log = log}, view(*this, x), view(*this, result)),
              {x.data, result.data});
  };
  queue.produce(y, blend, {x}, compute, order_of(*this));
}

void SoftmaxCall::backward(Queue& queue, const Tensor& given_y, const Tensor& given_dy,
                           const Tensor& dx, Blend blend) const {
  const Tensor y = queue.readable(given_y, order_of(*this));
  const Tensor dy = queue.readable(given_dy, order_of(*this));
  const auto compute = [&](const Tensor& result) {
    queue.run(softmax_backward({.dim = 1, .log = log}, view(*this, y), view(*this, dy),
                               view(*this, result)),
              {y.data, dy.data, result.data});
  };
  queue.produce(dx, blend, {y, dy}, compute, order_of(*this));
}

}  // namespace warpsmith::dnn
