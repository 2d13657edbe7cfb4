#include "compat/dnn/batch_norm.hpp"

namespace warpsmith::dnn {
namespace {

Order order_of(const NormCall& call) {
  return call.is_per_activation ? Order::kRowMajor : Order::kAny;
}

// Statistics for each activation see an image as one run of channels.
TensorDesc view(const NormCall& call, const Tensor& tensor) {
  if (!call.is_per_activation) return tensor.desc;
  return tensor.reshaped({tensor.desc.shape[0], call.parameters.shape[0]}).desc;
}

BufferPair scratch_pair(Queue& queue, const NormCall& call) {
  return {queue.scratch(call.parameters).data, queue.scratch(call.parameters).data};
}

void normalize(Queue& queue, const NormTraining& pass, const Tensor& to, Blend blend) {
  const NormCall& call = pass.call;
  BatchNorm settings = call.settings;
  if (pass.running.first != nullptr) settings.momentum = static_cast<float>(pass.factor);
  const BufferPair statistics =
      pass.saved.first != nullptr ? pass.saved : scratch_pair(queue, call);
  const Tensor x = queue.readable(call.x, order_of(call));
  const auto compute = [&](const Tensor& y) {
    queue.run(batch_norm_training(settings, view(call, x), view(call, y)),
              {x.data, y.data, pass.affine.first, pass.affine.second, statistics.first,
               statistics.second, pass.running.first, pass.running.second});
  };
  queue.produce(to, blend, {x}, compute, order_of(call));
}

Tensor gradient_of_norm(Queue& queue, const NormBackward& pass) {
  if (!pass.fusion) return pass.dy;
  Tensor masked = queue.scratch(pass.dy.desc);
  // A ReLU's output has the sign of its input.
  pass.fusion->relu.backward(queue, {pass.y, pass.y, pass.dy, masked}, {});
  if (pass.fusion->z.data != nullptr) queue.transform(masked, pass.fusion->z);
  return masked;
}

BufferPair recomputed_statistics(Queue& queue, const NormBackward& pass, const Tensor& x) {
  const BufferPair statistics = scratch_pair(queue, pass.call);
  const Tensor unused = queue.scratch(x.desc);
  queue.run(batch_norm_training(pass.call.settings, view(pass.call, x), view(pass.call, unused)),
            {x.data, unused.data, pass.scale, pass.scale, statistics.first, statistics.second});
  return statistics;
}

}  // namespace

void NormInference::operator()(Queue& queue) const {
  const Tensor x = queue.readable(call.x, order_of(call));
  const auto compute = [&](const Tensor& y) {
    queue.run(batch_norm_inference(call.settings, view(call, x), view(call, y)),
              {x.data, y.data, affine.first, affine.second, statistics.first, statistics.second});
  };
  queue.produce(call.result, blend, {x}, compute, order_of(call));
}

void NormTraining::operator()(Queue& queue) const {
  if (!fusion) return normalize(queue, *this, call.result, blend);
  const Tensor sum = queue.scratch(call.result.desc);
  normalize(queue, *this, sum, {});
  if (fusion->z.data != nullptr) queue.transform(fusion->z, sum, {1, 1});
  fusion->relu.forward(queue, sum, call.result, blend);
}

void NormBackward::operator()(Queue& queue) const {
  const Tensor x = queue.readable(call.x, order_of(call));
  const Tensor incoming = queue.readable(gradient_of_norm(queue, *this), order_of(call));
  const BufferPair statistics =
      saved.first != nullptr ? saved : recomputed_statistics(queue, *this, x);
  const bool is_blended = parameter_blend.alpha != 1 || parameter_blend.beta != 0;
  const BufferPair sums = is_blended ? scratch_pair(queue, call) : gradients;
  const auto compute = [&](const Tensor& dx) {
    queue.run(batch_norm_backward(view(call, x), view(call, incoming), view(call, dx)),
              {x.data, incoming.data, dx.data, scale, statistics.first, statistics.second,
               sums.first, sums.second});
  };
  queue.produce(call.result, blend, {x, incoming}, compute, order_of(call));
  if (!is_blended) return;
  queue.transform({call.parameters, sums.first}, {call.parameters, gradients.first},
                  parameter_blend);
  queue.transform({call.parameters, sums.second}, {call.parameters, gradients.second},
                  parameter_blend);
}

}  // namespace warpsmith::dnn
