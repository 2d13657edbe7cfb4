#pragma once

#include <array>
#include <span>

#include "key.hpp"
#include "torch/abi.hpp"

namespace warpsmith::python::aten {

// The type of one of an operator's parameters.
struct Parameter {
  enum class Kind { kTensor, kNumber, kBool };  // A number is an int or a float.

  Kind kind;
  bool is_list;
  bool is_optional;
};

// The arguments on a kernel's stack.
class Arguments {
 public:
  static constexpr std::size_t kMost = 16;
  static constexpr std::size_t kLongestList = 8;

  Arguments(std::span<const Parameter> parameters, Boxed* stack);

  // False for a tensor that has names or that PyTorch cannot describe, or a list that is too long.
  // Nothing below may then be used.
  bool are_plain() const { return are_plain_; }
  // The values, and each tensor's type, device, layout and alignment.
  Key& key() { return key_; }

  std::size_t size() const { return parameters_.size(); }
  // These three are null or empty for an absent argument.
  TensorHandle tensor(std::size_t i) const { return values_[i].tensor; }
  void* data(std::size_t i) const { return values_[i].data; }
  std::span<const std::int64_t> list(std::size_t i) const {
    return {values_[i].list.data(), values_[i].length};
  }
  std::int64_t integer(std::size_t i) const { return values_[i].list[0]; }

  // A kernel owns its arguments: this frees them, and leaves `results` in their place.
  void replace_with(std::span<OwnedTensor> results);

 private:
  struct Value {
    TensorHandle tensor;
    void* data;
    std::size_t length;
    std::array<std::int64_t, kLongestList> list;
  };

  bool read(const Parameter& parameter, Boxed boxed, Value& value);
  bool read_tensor(TensorHandle tensor, Value& value);

  std::span<const Parameter> parameters_;
  Boxed* stack_;
  std::array<Value, kMost> values_;
  Key key_;
  bool are_plain_ = true;
};

}  // namespace warpsmith::python::aten
