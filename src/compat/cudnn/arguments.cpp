#include "compat/cudnn/arguments.hpp"

#include <algorithm>

#include "core/tensor.hpp"
#include "core/text.hpp"

namespace warpsmith::cudnn {
namespace {

template <class T>
const T& set_descriptor(T* desc, const char* name) {
  const T& held = live(desc, fmt::format("the descriptor of {}", name).c_str());
  if (held.shape.empty()) throw bad_param("the descriptor of {} has not been set", name);
  return held;
}

DataType type_of(const Argument& tensor) {
  switch (tensor.type) {
    case CUDNN_DATA_FLOAT: return DataType::kFp32;
    case CUDNN_DATA_HALF: return DataType::kFp16;
    case CUDNN_DATA_BFLOAT16: return DataType::kBf16;
    case CUDNN_DATA_INT8: return DataType::kInt8;
    case CUDNN_DATA_UINT8: return DataType::kUint8;

    case CUDNN_DATA_DOUBLE:
      throw not_supported("{} is CUDNN_DATA_DOUBLE; the simulator's cuDNN computes in fp32",
                          tensor.name);
    default:
      throw not_supported("{} has data type {}, which is not implemented", tensor.name,
                          static_cast<int>(tensor.type));
  }
}

}  // namespace

cudnnStatus_t api_call(const std::function<void()>& body, const char* name) {
  return static_cast<cudnnStatus_t>(stand_in::library_call(
      {CUDNN_STATUS_NOT_SUPPORTED, CUDNN_STATUS_EXECUTION_FAILED}, body, name));
}

void require_within(int value, int least, int most, const char* name) {
  if (value >= least && value <= most) return;
  throw bad_param("{} is {}; it must be from {} to {}", name, value, least, most);
}

Sizes list_of(const int* values, int count, const char* name, int least) {
  non_null(values, name);
  Sizes list(values, values + count);
  if (std::ranges::any_of(list, [&](std::int64_t value) { return value < least; })) {
    throw bad_param("{} is [{}]; each must be at least {}", name, join(list, ", "), least);
  }
  return list;
}

void write_list(const Sizes& values, int room, int* to) {
  if (to != nullptr)
    std::copy_n(values.begin(), std::min<std::int64_t>(room, std::ssize(values)), to);
}

void write_each(const Sizes& values, std::initializer_list<int*> places) {
  std::size_t i = 0;
  for (int* place : places) {
    set_if_wanted(place, i < values.size() ? values[i] : 0);
    ++i;
  }
}

Tensor Argument::tensor() const {
  Tensor tensor = tensor_of_any_type();
  if (!is_floating(tensor.desc.dtype)) {
    throw not_supported("{} is {}; only fp32, fp16 and bf16 are implemented", name,
                        name_of(tensor.desc.dtype));
  }
  return tensor;
}

Tensor Argument::tensor_of_any_type() const {
  if (std::ranges::min(strides) < 0) {
    throw not_supported("{} has strides [{}]; none may be negative", name, join(strides, ", "));
  }
  return {{type_of(*this), shape, strides}, data};
}

Argument argument(cudnnTensorDescriptor_t desc, const char* name) {
  return {set_descriptor(desc, name), name};
}

Argument argument(cudnnFilterDescriptor_t desc, const char* name) {
  return {set_descriptor(desc, name), name};
}

Argument with_data(Argument argument, const void* data) {
  if (data == nullptr) throw bad_param("the pointer to {} is null", argument.name);
  argument.data = const_cast<void*>(data);
  return argument;
}

void require_shape(const Argument& tensor, const Sizes& shape, cudnnStatus_t status) {
  if (tensor.shape == shape) return;
  throw stand_in::rejection(status, "{} is {}; it must be {}", tensor.name, join(tensor.shape, "x"),
                            join(shape, "x"));
}

void require_broadcast(const Argument& from, const Argument& to) {
  const auto fits = [](std::int64_t size, std::int64_t whole) {
    return size == whole || size == 1;
  };
  if (std::ranges::equal(from.shape, to.shape, fits)) return;
  throw bad_param("{} is {} and {} is {}; each size of the first must be the second's, or 1",
                  from.name, join(from.shape, "x"), to.name, join(to.shape, "x"));
}

void require_type_of(const Argument& first, const Argument& other, cudnnStatus_t status) {
  if (other.type == first.type) return;
  throw stand_in::rejection(status, "{} has data type {} and {} has {}; they must be the same",
                            first.name, static_cast<int>(first.type), other.name,
                            static_cast<int>(other.type));
}

std::vector<Tensor> alike(std::initializer_list<Argument> arguments, cudnnStatus_t status) {
  std::vector<Tensor> tensors;
  for (const Argument& other : arguments) {
    require_shape(other, arguments.begin()->shape, status);
    require_type_of(*arguments.begin(), other, status);
    tensors.push_back(other.tensor());
  }
  return tensors;
}

void require_strides_of(const Argument& first, const Argument& other, cudnnStatus_t status) {
  for (std::size_t axis = 0; axis < first.shape.size(); ++axis) {
    if (first.shape[axis] == 1 || first.strides[axis] == other.strides[axis]) continue;
    throw stand_in::rejection(status, "{} has strides [{}] and {} has [{}]; they must be the same",
                              first.name, join(first.strides, ", "), other.name,
                              join(other.strides, ", "));
  }
}

void require_rank(const Argument& tensor, int least, int most, cudnnStatus_t status) {
  const auto rank = std::ssize(tensor.shape);
  if (rank >= least && rank <= most) return;
  throw stand_in::rejection(status, "{} has {} dimensions; it must have from {} to {}", tensor.name,
                            rank, least, most);
}

float scalar(const void* pointer, const char* name) {
  return static_cast<float>(
      stand_in::host_scalar(pointer, DataType::kFp32, name, CUDNN_STATUS_BAD_PARAM));
}

Blend blend_of(const void* alpha, const void* beta) {
  return {scalar(alpha, "alpha"), scalar(beta, "beta")};
}

Stream stream_of(cudnnHandle_t handle) { return live(handle, "the handle").stream; }

}  // namespace warpsmith::cudnn
