// What the library needs to know of element types and tensor descriptions.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "warpsmith/tensor.hpp"

namespace warpsmith {

int size_of(DataType dtype);
bool is_floating(DataType dtype);
// "fp32", "bf16", "int64": the name in problem lines and in kernels' ELEMENT option.
std::string_view name_of(DataType dtype);
std::optional<DataType> parse_data_type(std::string_view name);

// The largest element count, and the largest span in bytes, that a tensor may have.
inline constexpr std::int64_t kMaxTensorExtent = std::int64_t{1} << 48;

// Refuses negative sizes or strides, mismatched ranks and sizes past kMaxTensorExtent.
// The functions below expect a description that has passed.
void validate(const TensorDesc& tensor, std::string_view name);

std::int64_t element_count(const TensorDesc& tensor);
// From the first element to the end of the last, gaps included; 0 for an empty tensor.
std::int64_t span_bytes(const TensorDesc& tensor);
// False when each dimension steps over all those with smaller strides, as an output's must.
bool may_overlap_itself(const TensorDesc& tensor);
// Whether two tensors share a byte, when b starts `distance` bytes after a. Exact, except that it
// says true for strides so tangled that a million steps do not settle the question.
bool overlap(const TensorDesc& a, const TensorDesc& b, std::int64_t distance);
// Whether two tensors with one pointer have the same type and cover the same memory.
bool have_same_elements(const TensorDesc& a, const TensorDesc& b);

}  // namespace warpsmith
