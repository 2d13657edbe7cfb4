// Elements of given ranks along one dimension of x, and their indices. Top-k takes the first k
// ranks, a sort all of them, and a k-th value or a median one.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "warpsmith/tensor.hpp"

namespace warpsmith::topk {

// The order of a call's pointers. Only a ragged problem has the last.
enum OperandIndex : int { kX, kValues, kIndices, kLengths };

struct Spec {
  TensorDesc x;
  std::int64_t k = 1;
  std::int64_t dim = -1;  // Negative: from the end.
  bool largest = true;
  bool sorted = true;
  // The ranks before this one are left out. Users ask for 0 or k - 1; the rest serve solvers.
  std::int64_t first = 0;
  bool prefers_nan = false;  // For a median: a row that has a NaN gives its first.
  bool has_values = true;
  DataType indices_dtype = DataType::kInt64;
  std::optional<DataType> lengths_dtype;  // Of ragged rows.
  // The other tensors have x's shape, but for `dim`: along it the outputs have k - first elements,
  // and the lengths one. With no strides here, they are contiguous.
  std::vector<std::int64_t> values_strides, indices_strides, lengths_strides;
  int alignment = 16;
};

// These throw kBadInput, naming the value and the rule.
Spec sort_spec(const TensorDesc& x, std::int64_t dim, bool descending);
// The k-th smallest, counted from 1.
Spec kth_value_spec(const TensorDesc& x, std::int64_t k, std::int64_t dim);
// Of an even number of elements, the lower of the middle two.
Spec median_spec(const TensorDesc& x, std::int64_t dim);

// `dim`, counted from the start. A tensor of no dimensions counts as having one of size 1.
std::size_t checked_dim(const TensorDesc& x, std::int64_t dim);

// A tensor that has x's shape without the dimension, or with 1 along it, in the second form.
TensorDesc one_for_each_row(const Spec& spec, TensorDesc tensor, std::string_view name);
// Makes the rows ragged, with such a tensor.
void set_lengths(Spec& spec, const TensorDesc& lengths);

// The tensors of a spec as it stands, in its own shape.
TensorDesc values_desc(const Spec& spec);
TensorDesc indices_desc(const Spec& spec);
TensorDesc lengths_desc(const Spec& spec);

}  // namespace warpsmith::topk
