#include "compat/dnn/pooling.hpp"

#include <algorithm>
#include <cfloat>

#include "compat/dnn/pointwise.hpp"

namespace warpsmith::dnn {

Sizes pooled_shape(const Pooling& settings, Sizes shape) {
  for (std::size_t i = 0; i < settings.window.size(); ++i) {
    const std::int64_t room = shape[i + 2] + 2 * settings.padding[i] - settings.window[i];
    shape[i + 2] = room < 0 ? 0 : room / settings.stride[i] + 1;
  }
  return shape;
}

PoolingCall::PoolingCall(Pooling given, Maximum maximum, Sizes x_shape, Sizes y_shape)
    : given_(std::move(given)),
      maximum_(maximum),
      x_(std::move(x_shape)),
      y_(std::move(y_shape)),
      is_framed_(y_ != pooled_shape(given_, x_) ||
                 !std::ranges::equal(given_.padding, given_.window, std::less{})) {}

void PoolingCall::forward(Queue& queue, const Tensor& given_x, const Tensor& y, Blend blend) const {
  const Tensor x = input(queue, given_x);
  queue.produce(y, blend, {x}, [&](const Tensor& result) {
    queue.run(pooling_forward(settings(), x.desc, result.desc), {x.data, result.data});
    if (counts_elements()) pointwise(queue, {kQuotient}, result, shares(queue), result);
  });
}

void PoolingCall::backward(Queue& queue, Tensor x, Tensor y, Tensor dy, const Tensor& dx,
                           Blend blend) const {
  if (is_maximum()) x = input(queue, x);
  if (is_maximum() && !maximum_.trusts_y) {
    y = queue.scratch(y.desc);
    queue.run(pooling_forward(settings(), x.desc, y.desc), {x.data, y.data});
  }
  if (counts_elements()) {
    const Tensor scaled = queue.scratch(dy.desc);
    pointwise(queue, {kQuotient}, dy, shares(queue), scaled);
    dy = scaled;
  }
  const auto compute = [&](const Tensor& result) {
    queue.run(pooling_backward(settings(), is_maximum() ? x.desc : result.desc, y.desc, dy.desc,
                               result.desc),
              {x.data, y.data, dy.data, result.data});
  };
  if (!is_framed_) return queue.produce(dx, blend, {x, y, dy}, compute);
  const Frame frame = new_frame(queue, dx.desc, 0);
  compute(frame.windows);
  queue.transform(frame.image, dx, blend);
}

Pooling PoolingCall::settings() const {
  if (!is_framed_) return given_;
  return {is_maximum() ? PoolingMode::kMax : PoolingMode::kAverageWithPadding, given_.window,
          given_.stride};
}

PoolingCall::Frame PoolingCall::new_frame(Queue& queue, const TensorDesc& image,
                                          float padding) const {
  TensorDesc whole = image;
  Sizes covered = image.shape;
  Sizes padded = image.shape;
  Sizes corner(image.shape.size());
  for (std::size_t i = 0; i < given_.window.size(); ++i) {
    corner[i + 2] = given_.padding[i];
    covered[i + 2] = (y_[i + 2] - 1) * given_.stride[i] + given_.window[i];
    padded[i + 2] += 2 * given_.padding[i];
    whole.shape[i + 2] = std::max(covered[i + 2], padded[i + 2]);
  }
  const Tensor buffer = queue.scratch(whole);
  fill(queue, buffer, padding);
  return {buffer.block({}, covered), buffer.block(corner, image.shape), buffer.block({}, padded)};
}

Tensor PoolingCall::input(Queue& queue, const Tensor& x) const {
  const bool drops_nan = is_maximum() && maximum_.drops_nan;
  if (!is_framed_ && !drops_nan) return x;
  Frame frame;
  if (is_framed_) {
    frame = new_frame(queue, x.desc, is_maximum() ? -FLT_MAX : 0);
  } else {
    frame.windows = frame.image = queue.scratch(x.desc);
  }
  pointwise(queue, {drops_nan ? kAtLeast : kSame, -FLT_MAX}, x, x, frame.image);
  return frame.windows;
}

Tensor PoolingCall::shares(Queue& queue) const {
  const auto one_channel = [&](Sizes shape) {
    shape[0] = shape[1] = 1;
    return TensorDesc::contiguous(DataType::kFp32, shape);
  };
  const Frame mask = new_frame(queue, one_channel(x_), 0);
  fill(queue, given_.mode == PoolingMode::kAverageWithPadding ? mask.padded : mask.image, 1);
  Tensor result = queue.scratch(one_channel(y_));
  queue.run(pooling_forward(settings(), mask.windows.desc, result.desc),
            {mask.windows.data, result.data});
  return result;
}

}  // namespace warpsmith::dnn
