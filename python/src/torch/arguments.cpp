#include "torch/arguments.hpp"

#include <bit>

#include "tune/problem.hpp"

namespace warpsmith::python::aten {

Arguments::Arguments(std::span<const Parameter> parameters, Boxed* stack)
    : parameters_(parameters), stack_(stack) {
  for (std::size_t i = 0; i < parameters.size() && are_plain_; ++i) {
    values_[i] = {};
    const bool is_optional = parameters[i].is_optional, is_absent = is_optional && stack[i] == 0;
    if (is_optional) key_.add(is_absent);
    if (is_absent) continue;
    are_plain_ =
        read(parameters[i], is_optional ? *std::bit_cast<Boxed*>(stack[i]) : stack[i], values_[i]);
  }
}

bool Arguments::read(const Parameter& parameter, Boxed boxed, Value& value) {
  if (parameter.kind == Parameter::Kind::kTensor) {
    return read_tensor(std::bit_cast<TensorHandle>(boxed), value);
  }
  value.length = 1;
  auto* const list = std::bit_cast<OpaqueList*>(boxed);
  if (parameter.is_list) abi().list_size(list, &value.length);
  if (value.length > kLongestList) return false;
  for (std::size_t i = 0; i < value.length; ++i) {
    if (parameter.is_list) abi().list_item(list, i, &boxed);
    // Only a bool's first byte is defined.
    value.list[i] = parameter.kind == Parameter::Kind::kBool ? static_cast<std::uint8_t>(boxed)
                                                             : std::bit_cast<std::int64_t>(boxed);
  }
  key_.add(std::span<const std::int64_t>(value.list.data(), value.length));
  return true;
}

bool Arguments::read_tensor(TensorHandle tensor, Value& value) {
  const Abi& torch = abi();
  bool is_defined = false;
  torch.is_defined(tensor, &is_defined);
  key_.add(is_defined);
  if (!is_defined) return true;
  if (torch.has_names != nullptr && torch.has_names(impl_of(tensor))) return false;
  std::int64_t rank = 0, *sizes = nullptr, *strides = nullptr;
  std::int32_t dtype = 0, device = 0;
  if ((torch.dim(tensor, &rank) | torch.sizes(tensor, &sizes) | torch.strides(tensor, &strides) |
       torch.dtype(tensor, &dtype) | torch.device_index(tensor, &device) |
       torch.const_data(tensor, &value.data)) != 0) {
    return false;
  }
  value.tensor = tensor;
  const auto address = reinterpret_cast<std::uintptr_t>(value.data);
  key_.add(dtype, device, std::countr_zero(address | kFullAlignment));
  key_.add(std::span<const std::int64_t>(sizes, rank));
  key_.add(std::span<const std::int64_t>(strides, rank));
  return true;
}

void Arguments::replace_with(std::span<OwnedTensor> results) {
  const Abi& torch = abi();
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const auto [kind, is_list, is_optional] = parameters_[i];
    Boxed boxed = stack_[i];
    if (is_optional) {
      auto* const cell = std::bit_cast<Boxed*>(boxed);
      if (cell == nullptr) continue;
      boxed = *cell;
      torch.delete_boxed(cell);
    }
    if (is_list) torch.delete_list(std::bit_cast<OpaqueList*>(boxed));
    if (kind == Parameter::Kind::kTensor) torch.delete_tensor(std::bit_cast<TensorHandle>(boxed));
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    TensorHandle result = results[i].release();
    if (result == nullptr) torch.new_undefined(&result);
    stack_[i] = std::bit_cast<Boxed>(result);
  }
}

}  // namespace warpsmith::python::aten
