// Turns the arguments of a cuDNN call into Warpsmith's types, refusing what cuDNN would refuse.
// Messages name an argument as cuDNN's documentation does.
#pragma once

#include "compat/cudnn/objects.hpp"
#include "compat/stand_in/call.hpp"
#include "compat/stand_in/queue.hpp"

namespace warpsmith::cudnn {

using runtime::set_if_wanted;
using stand_in::Blend, stand_in::Order, stand_in::Queue, stand_in::Sizes, stand_in::Tensor;
using stand_in::enqueue;

cudnnStatus_t api_call(const std::function<void()>& body, const char* name = __builtin_FUNCTION());

template <class... Args>
stand_in::Rejection bad_param(fmt::format_string<Args...> format, Args&&... args) {
  return stand_in::rejection(CUDNN_STATUS_BAD_PARAM, format, std::forward<Args>(args)...);
}

template <class... Args>
stand_in::Rejection not_supported(fmt::format_string<Args...> format, Args&&... args) {
  return stand_in::rejection(CUDNN_STATUS_NOT_SUPPORTED, format, std::forward<Args>(args)...);
}

template <class T>
T* non_null(T* pointer, const char* name) {
  if (pointer == nullptr) throw bad_param("{} is null", name);
  return pointer;
}

template <class T>
T& live(T* object, const char* name) {
  return stand_in::Objects<T>::find(object, name, CUDNN_STATUS_BAD_PARAM);
}

template <class T>
cudnnStatus_t create(T** object, const char* call = __builtin_FUNCTION()) {
  return api_call(
      [&] {
        T*& result = *non_null(object, "the result");
        result = stand_in::Objects<T>::create();
      },
      call);
}

template <class T>
cudnnStatus_t destroy(T* object, const char* call = __builtin_FUNCTION()) {
  return api_call(
      [&] {
        if (object != nullptr) live(object, "the argument");
        stand_in::Objects<T>::destroy(object);
      },
      call);
}

void require_within(int value, int least, int most, const char* name);
// The `count` values of a list, each at least `least`.
Sizes list_of(const int* values, int count, const char* name, int least);
// Writes at most `room` of them.
void write_list(const Sizes& values, int room, int* to);
// Writes one to each place, and zeros when they run out.
void write_each(const Sizes& values, std::initializer_list<int*> places);

// A tensor argument, with what its descriptor says.
struct Argument : cudnnTensorStruct {
  const char* name;
  void* data = nullptr;

  // These throw unless Warpsmith's operations take the type: a 16-bit or 32-bit float, or for the
  // second an 8-bit integer too.
  Tensor tensor() const;
  Tensor tensor_of_any_type() const;
};

Argument argument(cudnnTensorDescriptor_t desc, const char* name);
Argument argument(cudnnFilterDescriptor_t desc, const char* name);
Argument with_data(Argument argument, const void* data);
template <class Descriptor>
Argument argument(Descriptor desc, const void* data, const char* name) {
  return with_data(argument(desc, name), data);
}

void require_shape(const Argument& tensor, const Sizes& shape,
                   cudnnStatus_t status = CUDNN_STATUS_BAD_PARAM);
void require_broadcast(const Argument& from, const Argument& to);
void require_type_of(const Argument& first, const Argument& other,
                     cudnnStatus_t status = CUDNN_STATUS_BAD_PARAM);
// The tensors of arguments that must have one shape and type.
std::vector<Tensor> alike(std::initializer_list<Argument> arguments,
                          cudnnStatus_t status = CUDNN_STATUS_BAD_PARAM);
// For two of one shape.
void require_strides_of(const Argument& first, const Argument& other, cudnnStatus_t status);
void require_rank(const Argument& tensor, int least, int most,
                  cudnnStatus_t status = CUDNN_STATUS_BAD_PARAM);

// Call these after tensor(): for fp64 tensors, which it refuses, the scalars are doubles.
float scalar(const void* pointer, const char* name);
Blend blend_of(const void* alpha, const void* beta);

Stream stream_of(cudnnHandle_t handle);

}  // namespace warpsmith::cudnn
