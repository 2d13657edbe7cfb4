#include "compat/libmiopen/arguments.hpp"

#include <algorithm>
#include <climits>

#include "core/tensor.hpp"
#include "core/text.hpp"

namespace warpsmith::libmiopen {
namespace {

int narrowed(std::int64_t value) {
  if (value > INT_MAX) throw bad_parameter("{} does not fit an int", value);
  return static_cast<int>(value);
}

Argument described(miopenTensorDescriptor_t desc, const char* name) {
  const miopenTensorDescriptor& held = set_descriptor(desc, name);
  return {{{type_of(held.type, name), held.shape, held.strides}}, name};
}

Argument with_data(Argument tensor, const void* data) {
  if (data == nullptr) throw bad_parameter("the pointer to {} is null", tensor.name);
  tensor.data = const_cast<void*>(data);
  return tensor;
}

}  // namespace

void require_within(int value, int least, int most, const char* name) {
  if (value < least || value > most)
    throw bad_parameter("{} is {}; it must be from {} to {}", name, value, least, most);
}

Sizes list_of(const int* values, int count, const char* name, int least) {
  Sizes list(non_null(values, name), values + count);
  if (std::ranges::min(list) < least)
    throw bad_parameter("{} is [{}]; each must be at least {}", name, join(list, ", "), least);
  return list;
}

void write_list(const Sizes& values, int room, int* to) {
  for (int i = 0; to != nullptr && i < room && i < std::ssize(values); ++i)
    to[i] = narrowed(values[i]);
}

void write_each(const Sizes& values, std::initializer_list<int*> places, const char* name) {
  if (values.size() != places.size()) {
    throw bad_parameter("{} has {} dimensions; this function is for {}", name, values.size(),
                        places.size());
  }
  auto value = values.begin();
  for (int* place : places) set_if_wanted(place, narrowed(*value++));
}

const miopenTensorDescriptor& set_descriptor(miopenTensorDescriptor_t desc, const char* name) {
  const miopenTensorDescriptor& held =
      live(desc, fmt::format("the descriptor of {}", name).c_str());
  if (held.shape.empty()) throw bad_parameter("the descriptor of {} has not been set", name);
  return held;
}

DataType type_of(miopenDataType_t type, const char* name) {
  switch (type) {
    case miopenHalf: return DataType::kFp16;
    case miopenFloat: return DataType::kFp32;
    case miopenBFloat16: return DataType::kBf16;
    case miopenDouble: return DataType::kFp64;
    case miopenInt8: return DataType::kInt8;
    case miopenInt32: return DataType::kInt32;
    case miopenInt64: return DataType::kInt64;
    default:
      throw not_implemented("{} has data type {}, which is not implemented", name,
                            static_cast<int>(type));
  }
}

Argument argument(miopenTensorDescriptor_t desc, const char* name) {
  Argument tensor = described(desc, name);
  const DataType type = tensor.desc.dtype;
  if (type == DataType::kFp32 || type == DataType::kFp16 || type == DataType::kBf16) return tensor;
  throw not_implemented("{} is {}; only fp32, fp16 and bf16 are implemented", name, name_of(type));
}

Argument argument(miopenTensorDescriptor_t desc, const void* data, const char* name) {
  return with_data(argument(desc, name), data);
}

Argument argument_of_any_type(miopenTensorDescriptor_t desc, const void* data, const char* name) {
  return with_data(described(desc, name), data);
}

void require_shape(const Argument& tensor, const Sizes& shape) {
  if (tensor.desc.shape == shape) return;
  throw bad_parameter("{} is {}; it must be {}", tensor.name, join(tensor.desc.shape, "x"),
                      join(shape, "x"));
}

void require_rank(const Argument& tensor, int least, int most) {
  require_within(static_cast<int>(tensor.desc.shape.size()), least, most,
                 fmt::format("the rank of {}", tensor.name).c_str());
}

void require_type_of(const Argument& first, const Argument& other) {
  if (first.desc.dtype == other.desc.dtype) return;
  throw bad_parameter("{} is {} and {} is {}; they must have one type", first.name,
                      name_of(first.desc.dtype), other.name, name_of(other.desc.dtype));
}

void require_alike(const Argument& first, std::initializer_list<Argument> others) {
  for (const Argument& other : others) {
    require_shape(other, first.desc.shape);
    require_type_of(first, other);
  }
}

}  // namespace warpsmith::libmiopen
