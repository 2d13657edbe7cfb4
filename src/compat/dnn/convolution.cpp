#include "compat/dnn/convolution.hpp"

#include "compat/dnn/pointwise.hpp"

namespace warpsmith::dnn {
namespace {

void run_forward(Queue& queue, const ConvolutionCall& call, const ConvEpilogue& epilogue,
                 void* bias = nullptr, void* residual = nullptr) {
  const Tensor w = queue.readable(call.correlated_filter());
  queue.run(conv_forward(call.settings, call.x.desc, w.desc, call.y.desc, epilogue),
            {call.x.data, w.data, call.y.data, bias, residual});
}

}  // namespace

Tensor ConvolutionCall::correlated_filter() const {
  Tensor view = w;
  for (std::size_t axis = 2; flips && axis < view.desc.shape.size(); ++axis)
    view = view.reversed(axis);
  return view;
}

void ConvolutionCall::forward(Queue& queue, Blend blend) const {
  run_forward(queue, *this, {blend.alpha, blend.beta});
}

void ConvolutionCall::forward_fused(Queue& queue, const ConvolutionFusion& fusion) const {
  ConvEpilogue epilogue{
      .alpha = fusion.alpha, .beta = fusion.z_scale, .bias = true, .activation = fusion.activation};
  const bool adds_another = fusion.z_scale != 0 && fusion.z.data != y.data;
  if (adds_another && fusion.z_scale == 1) {
    epilogue.residual = true;
    epilogue.beta = 0;
  } else if (adds_another) {
    queue.transform(fusion.z, y);  // The epilogue scales only what the result held.
  }
  run_forward(queue, *this, epilogue, queue.readable(fusion.bias, Order::kRowMajor).data,
              epilogue.residual ? fusion.z.data : nullptr);
  if (fusion.activation == ConvActivation::kRelu && fusion.drops_nan)
    pointwise(queue, {kAtLeast, 0}, y, y, y);
}

void ConvolutionCall::backward_data(Queue& queue, Blend blend) const {
  const Tensor filter = queue.readable(correlated_filter());
  queue.run(conv_backward_data(settings, x.desc, filter.desc, y.desc, {blend.alpha, blend.beta}),
            {x.data, filter.data, y.data});
}

void ConvolutionCall::backward_filter(Queue& queue, Blend blend) const {
  queue.update(correlated_filter(), blend.beta != 0, [&](const Tensor& gradient) {
    queue.run(
        conv_backward_weights(settings, x.desc, gradient.desc, y.desc, blend.alpha, blend.beta),
        {x.data, gradient.data, y.data});
  });
}

void bias_gradient(Queue& queue, const Tensor& dy, const Tensor& db, Blend blend) {
  if (db.is_row_major()) {
    return queue.run(conv_backward_bias(dy.desc, blend.alpha, blend.beta), {db.data, dy.data});
  }
  const Tensor sums = queue.scratch(db.desc);
  queue.run(conv_backward_bias(dy.desc), {sums.data, dy.data});
  queue.transform(sums, db, blend);
}

}  // namespace warpsmith::dnn
