#include "compat/dnn/queue.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "compat/dnn/pointwise.hpp"
#include "core/tensor.hpp"
#include "warpsmith/tensor_ops.hpp"

namespace warpsmith::dnn {
namespace {

void* element_at(const Tensor& tensor, std::int64_t offset) {
  return static_cast<char*>(tensor.data) + offset * size_of(tensor.desc.dtype);
}

bool runs_backwards(const Tensor& tensor) {
  return std::ranges::any_of(tensor.desc.strides, [](std::int64_t stride) { return stride < 0; });
}

bool overlap(const Tensor& a, const Tensor& b) {
  const auto start = [](const Tensor& tensor) {
    return reinterpret_cast<std::intptr_t>(tensor.data);
  };
  return start(a) < start(b) + span_bytes(b.desc) && start(b) < start(a) + span_bytes(a.desc);
}

}  // namespace

Tensor Tensor::reversed(std::size_t axis) const {
  if (desc.shape[axis] <= 1) return *this;
  Tensor view{desc, element_at(*this, (desc.shape[axis] - 1) * desc.strides[axis])};
  view.desc.strides[axis] = -desc.strides[axis];
  return view;
}

Tensor Tensor::block(const Sizes& corner, const Sizes& shape) const {
  const std::int64_t offset =
      std::inner_product(corner.begin(), corner.end(), desc.strides.begin(), std::int64_t{0});
  return {{desc.dtype, shape, desc.strides}, element_at(*this, offset)};
}

Tensor Tensor::reshaped(const Sizes& shape) const {
  return {TensorDesc::contiguous(desc.dtype, shape), data};
}

bool Tensor::is_row_major() const {
  std::int64_t step = 1;
  for (std::size_t axis = desc.shape.size(); axis-- > 0;) {
    if (desc.shape[axis] > 1 && desc.strides[axis] != step) return false;
    step *= desc.shape[axis];
  }
  return true;
}

void Queue::run(const Operation& operation, std::initializer_list<void*> operands) {
  for (const void* operand : operands) check_pointer(operand);
  if (!lent_) {
    const Plan plan = plans_.find(operation);
    return plan.run(operands, allocate(plan.workspace_bytes()), plan.workspace_bytes(), stream_);
  }
  const Plan plan =
      plans_.find(operation, {.workspace_limit = lent_->bytes, .solver = lent_->solver});
  if (plan.workspace_bytes() > 0) check_pointer(lent_->data);
  plan.run(operands, lent_->data, lent_->bytes, stream_);
}

void Queue::transform(const Tensor& from, const Tensor& to, Blend blend) {
  if (runs_backwards(from) || runs_backwards(to)) {
    return pointwise(*this, {.function = kSame, .blend = blend}, from, from, to);
  }
  run(tensor_transform(from.desc, to.desc, blend.alpha, blend.beta), {from.data, to.data});
}

Tensor Queue::scratch(const TensorDesc& like, Order order) {
  std::vector<std::size_t> inner_first(like.shape.size());
  std::iota(inner_first.rbegin(), inner_first.rend(), 0);
  if (order == Order::kAny) {
    std::ranges::stable_sort(inner_first, {},
                             [&](std::size_t axis) { return std::abs(like.strides[axis]); });
  }
  TensorDesc desc{like.dtype, like.shape, Sizes(like.shape.size())};
  std::int64_t count = 1;
  for (const std::size_t axis : inner_first) {
    desc.strides[axis] = count;
    count *= desc.shape[axis];
  }
  return {desc, allocate(count * size_of(desc.dtype))};
}

Tensor Queue::readable(const Tensor& tensor, Order order) {
  if (order == Order::kAny ? !runs_backwards(tensor) : tensor.is_row_major()) return tensor;
  Tensor copy = scratch(tensor.desc, order);
  transform(tensor, copy);
  return copy;
}

void Queue::update(const Tensor& result, bool is_read, const Compute& compute) {
  if (!runs_backwards(result)) return compute(result);
  const Tensor copy = is_read ? readable(result) : scratch(result.desc);
  compute(copy);
  transform(copy, result);
}

void Queue::produce(const Tensor& result, Blend blend, std::initializer_list<Tensor> inputs,
                    const Compute& compute, Order order) {
  if (blend.alpha == 1 && blend.beta == 0 && (order == Order::kAny || result.is_row_major()) &&
      std::ranges::none_of(inputs, [&](const Tensor& input) { return overlap(input, result); })) {
    return compute(result);
  }
  const Tensor value = scratch(result.desc, order);
  compute(value);
  transform(value, result, blend);
}

}  // namespace warpsmith::dnn
