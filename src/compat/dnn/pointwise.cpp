#include "compat/dnn/pointwise.hpp"

#include <array>
#include <limits>

#include "api/access.hpp"
#include "core/error.hpp"
#include "core/math.hpp"
#include "core/tensor.hpp"
#include "device/device.hpp"
#include "kernel/divisor.hpp"
#include "tune/declared_tensors.hpp"

namespace warpsmith::dnn {
namespace {

Tensor fp32_scratch(Queue& queue, TensorDesc like) {
  like.dtype = DataType::kFp32;
  return queue.scratch(like);
}

// The bytes from its lowest element to its highest.
Extent extent_of(Tensor tensor) {
  for (std::size_t axis = 0; axis < tensor.desc.shape.size(); ++axis) {
    if (tensor.desc.strides[axis] < 0) tensor = tensor.reversed(axis);
  }
  return {tensor.data, span_bytes(tensor.desc), "a tensor of the call"};
}

void launch(Queue& queue, const Pointwise& step, const std::array<Tensor, 3>& tensors) {
  const TensorDesc& result = tensors[2].desc;
  const std::int64_t count = element_count(result);
  if (count == 0) return;
  if (count > std::numeric_limits<std::int32_t>::max()) {
    throw bad_input("a tensor has {} elements; it must have fewer than 2^31", count);
  }
  PointwiseParams params{.count = static_cast<u32>(count),
                         .function = step.function,
                         .coefficient = step.coefficient,
                         .scale_a = step.scale_a,
                         .scale_b = step.scale_b,
                         .alpha = step.blend.alpha,
                         .beta = step.blend.beta};
  for (std::size_t axis = result.shape.size(); axis-- > 0;) {
    if (result.shape[axis] == 1) continue;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const TensorDesc& desc = tensors[i].desc;
      params.strides[params.rank][i] = desc.shape[axis] == 1 ? 0 : desc.strides[axis];
    }
    params.sizes[params.rank++] = make_divisor(result.shape[axis]);
  }
  const KernelArgument arguments[] = {{&tensors[0].data, sizeof(void*), true},
                                      {&tensors[1].data, sizeof(void*), true},
                                      {&tensors[2].data, sizeof(void*), true},
                                      {&params, sizeof params, false}};
  Device& device = ApiAccess::device(queue.context());
  const Kernel& kernel =
      device.kernel({"compat/dnn/pointwise.cu", "pointwise", {{"ELEMENT", name_of(result.dtype)}}});
  const auto blocks = static_cast<u32>(ceil_div(count, kPointwiseThreads));
  const std::array extents{extent_of(tensors[0]), extent_of(tensors[1]), extent_of(tensors[2])};
  const DeclaredTensors declared(device, extents);
  device.launch(kernel, {.grid = {blocks}, .block = {kPointwiseThreads}}, arguments,
                queue.stream());
}

}  // namespace

void pointwise(Queue& queue, const Pointwise& step, const Tensor& a, const Tensor& b,
               const Tensor& result) {
  if (a.desc.dtype == result.desc.dtype && b.desc.dtype == result.desc.dtype) {
    return launch(queue, step, {a, b, result});
  }
  const std::array wide{fp32_scratch(queue, a.desc), fp32_scratch(queue, b.desc),
                        fp32_scratch(queue, result.desc)};
  queue.transform(a, wide[0]);
  queue.transform(b, wide[1]);
  Pointwise unblended = step;
  unblended.blend = {};
  launch(queue, unblended, wide);
  queue.transform(wide[2], result, step.blend);
}

}  // namespace warpsmith::dnn
