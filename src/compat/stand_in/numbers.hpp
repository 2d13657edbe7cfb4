// Real and complex numbers in the device's memory, for the calls that compute on the host.
#pragma once

#include <library_types.h>

#include "compat/linalg/matrix.hpp"
#include "compat/stand_in/queue.hpp"

namespace warpsmith::stand_in {

using linalg::Number, linalg::Numbers;

struct NumberType {
  // NOLINTNEXTLINE(google-explicit-constructor): most types are real.
  NumberType(DataType real, bool is_complex = false) : real(real), is_complex(is_complex) {}
  // Throws a Rejection with `status` unless it is a float of 16 bits or more.
  NumberType(cudaDataType type, const char* argument, int status);
  bool operator==(const NumberType&) const = default;

  int parts() const { return is_complex ? 2 : 1; }
  std::int64_t bytes() const;
  // Whether it is beyond Warpsmith's own operations.
  bool is_wide() const { return is_complex || real == DataType::kFp64; }
  std::string name() const;

  DataType real = DataType::kFp32;
  bool is_complex = false;
};

// The elements at some offsets from `data`. No other is touched, so the checks see what the call
// uses.
struct Elements {
  Numbers read(const Queue& queue) const;
  void write(const Queue& queue, const Numbers& values) const;

  const void* data;
  NumberType type;
  Sizes offsets;
};

// The first `count`.
Elements first_elements(const void* data, NumberType type, std::int64_t count);

}  // namespace warpsmith::stand_in
