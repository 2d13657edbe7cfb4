#include "compat/stand_in/queue.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <unordered_map>

#include "api/access.hpp"
#include "compat/runtime/call.hpp"
#include "compat/runtime/findings.hpp"
#include "compat/runtime/streams.hpp"
#include "compat/stand_in/pointwise.hpp"
#include "core/settings.hpp"
#include "core/tensor.hpp"
#include "device/device.hpp"
#include "warpsmith/tensor_ops.hpp"

namespace warpsmith::stand_in {
namespace {

// A plan holds its alpha and beta, which a training loop may change in every step.
constexpr std::size_t kMostPlans = 4096;

Plan plan_of(const Operation& operation) {
  auto& plans = runtime::lasting<std::unordered_map<std::string, Plan>>();
  std::string text = operation.text();
  if (const auto found = plans.find(text); found != plans.end())
    return ApiAccess::plan(operation, found->second);
  if (plans.size() == kMostPlans) plans.clear();
  const Plan plan = context().plan(operation, {.find_mode = FindMode::kFast});
  return plans.emplace(std::move(text), plan).first->second;
}

// Ends a call's work early. Like any kernel's fault, it reaches the program when that next waits.
struct Fault {};

// The library lets its kernels use any memory on the simulator, but a GPU would not.
void require_on_device(const void* pointer) {
  const sim::Memory& memory = sim::machine().memory();
  if (pointer == nullptr || memory.find(pointer) || memory.is_device_address(pointer)) return;
  std::vector<sim::Report> reports{
      {.defect = sim::Defect::kOutOfBounds,
       .message = "a tensor is in plain host memory, which kernels cannot reach"}};
  runtime::record_faults(reports);
  runtime::report(std::move(reports));
  throw Fault{};
}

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
  std::ranges::for_each(operands, require_on_device);
  const Plan plan = plan_of(operation);
  plan.run(operands, allocate(plan.workspace_bytes()), plan.workspace_bytes(), stream());
}

void Queue::transform(const Tensor& from, const Tensor& to, Blend blend) {
  if (runs_backwards(from) || runs_backwards(to)) {
    return pointwise(*this, {.function = kSame, .blend = blend}, from, from, to);
  }
  run(tensor_transform(from.desc, to.desc, blend.alpha, blend.beta), {from.data, to.data});
}

void Queue::fill(void* to, unsigned byte, std::size_t bytes) const {
  runtime::run(runtime::fill_work({to, bytes, byte, 1, bytes, 1}), stream_);
}

void Queue::copy_to_host(void* to, const void* from, std::int64_t bytes) const {
  runtime::run(runtime::copy_work(to, from, bytes, runtime::CopyKind::kDeviceToHost), stream_);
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

void* Queue::allocate(std::int64_t bytes) {
  if (bytes == 0) return nullptr;
  Device& device = ApiAccess::device(context());
  void* const data = device.allocate(bytes, "a stand-in's own buffer");
  memory_.emplace_back(data, [&device](void* pointer) { device.release(pointer); });
  return data;
}

const Context& context() {
  static const Context kContext(settings().device.starts_with("sim") ? settings().device : "sim");
  return kContext;
}

void enqueue(Stream stream, std::function<void(Queue&)> body) {
  runtime::submit_for_stand_in(handle_of(stream), [body = std::move(body)](sim::StreamId id) {
    Queue queue(id);
    try {
      body(queue);
    } catch (const Fault&) {
      return;
    }
  });
}

}  // namespace warpsmith::stand_in
