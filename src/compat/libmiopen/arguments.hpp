// Turns the arguments of a MIOpen call into Warpsmith's types, refusing those that do not fit.
#pragma once

#include <mutex>

#include "compat/libmiopen/platform.hpp"
#include "compat/stand_in/call.hpp"

namespace warpsmith::libmiopen {

using dnn::Blend, dnn::Queue, dnn::Sizes, dnn::Tensor;
using runtime::set_if_wanted;
using stand_in::Rejection;

template <class... Args>
Rejection bad_parameter(fmt::format_string<Args...> format, Args&&... args) {
  return stand_in::rejection(miopenStatusBadParm, format, std::forward<Args>(args)...);
}

template <class... Args>
Rejection not_implemented(fmt::format_string<Args...> format, Args&&... args) {
  return stand_in::rejection(miopenStatusNotImplemented, format, std::forward<Args>(args)...);
}

template <class T>
T* non_null(T* pointer, const char* name) {
  if (pointer == nullptr) throw bad_parameter("{} is null", name);
  return pointer;
}

// The live objects of a type. The pointer that a program holds is a serial number, so one that was
// destroyed is always noticed.
template <class T>
struct Registry {
  std::mutex mutex;
  std::map<T*, T> objects;
  std::uintptr_t last = 0;
};

template <class T>
T& live(T* object, const char* name) {
  auto& registry = runtime::lasting<Registry<T>>();
  const std::scoped_lock lock(registry.mutex);
  const auto found = registry.objects.find(non_null(object, name));
  if (found != registry.objects.end()) return found->second;
  throw bad_parameter("{} is destroyed, or was never created", name);
}

template <class T>
void create(T** result, T object = {}) {
  non_null(result, "the result");
  auto& registry = runtime::lasting<Registry<T>>();
  const std::scoped_lock lock(registry.mutex);
  *result = reinterpret_cast<T*>(registry.last += alignof(std::max_align_t));
  registry.objects.emplace(*result, std::move(object));
}

template <class T>
void destroy(T* object) {
  if (object == nullptr) return;
  // Ends outside the lock: freeing a handle's memory waits for the GPU.
  [[maybe_unused]] const T last = std::move(live(object, "the argument"));
  auto& registry = runtime::lasting<Registry<T>>();
  const std::scoped_lock lock(registry.mutex);
  registry.objects.erase(object);
}

void require_within(int value, int least, int most, const char* name);
// The `count` values of a list, each at least `least`.
Sizes list_of(const int* values, int count, const char* name, int least);
// Writes at most `room` of them.
void write_list(const Sizes& values, int room, int* to);
// Writes one to each place, of which there must be as many.
void write_each(const Sizes& values, std::initializer_list<int*> places, const char* name);

// A tensor and the name by which messages know it.
struct Argument : Tensor {
  const char* name;
};

const miopenTensorDescriptor& set_descriptor(miopenTensorDescriptor_t desc, const char* name);
// Throws unless the type is one of Warpsmith's.
DataType type_of(miopenDataType_t type, const char* name);
// These three take only fp32, fp16 and bf16, unless the name says otherwise. The first has no data.
Argument argument(miopenTensorDescriptor_t desc, const char* name);
Argument argument(miopenTensorDescriptor_t desc, const void* data, const char* name);
Argument argument_of_any_type(miopenTensorDescriptor_t desc, const void* data, const char* name);

void require_shape(const Argument& tensor, const Sizes& shape);
void require_rank(const Argument& tensor, int least, int most);
void require_type_of(const Argument& first, const Argument& other);
// One shape and one type.
void require_alike(const Argument& first, std::initializer_list<Argument> others);

inline Blend blend_of(const void* alpha, const void* beta) {
  return {scalar(alpha, "alpha"), scalar(beta, "beta")};
}

inline void enqueue(miopenHandle_t handle, std::function<void(Queue&)> body) {
  submit(live(handle, "the handle"), std::move(body));
}

}  // namespace warpsmith::libmiopen
