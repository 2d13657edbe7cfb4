// A device's tensor of any type, copied to the host for a trial to fill or to judge.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "device/device.hpp"
#include "warpsmith/tensor.hpp"

namespace warpsmith::tensor {

// The nearest value that the type holds. An integer type saturates, and takes a NaN as 0.
double rounded(DataType dtype, double value);

// Elements are numbered in row-major order.
class HostTensor {
 public:
  HostTensor(Device& device, void* data, TensorDesc desc);

  std::int64_t count() const;
  double get(std::int64_t index) const;
  void set(std::int64_t index, double value);
  // An element's own bytes.
  std::uint64_t bits(std::int64_t index) const;
  void set_bits(std::int64_t index, std::uint64_t bits);
  // Such as "y[0,3,5]".
  std::string element_name(std::string_view name, std::int64_t index) const;

  // These two use all of the host's threads, and their results do not depend on how many.
  // Calls draw(index, 64 random bits) for each element, which it is to set.
  void fill(std::uint64_t seed, const std::function<void(std::int64_t, std::uint64_t)>& draw);
  std::optional<std::int64_t> find_first(const std::function<bool(std::int64_t)>& test) const;

  void copy_to_device() const;

 private:
  std::int64_t byte_offset(std::int64_t index) const;

  Device& device_;
  void* data_;
  TensorDesc desc_;
  int size_;
  std::vector<std::byte> bytes_;
};

}  // namespace warpsmith::tensor
