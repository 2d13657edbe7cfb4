/// Selections along one dimension: top-k, sort, k-th value and median.
///
/// NaN ranks above every number, and the two zeros are equal. Of equal elements the one with the
/// lowest index comes first. Every tensor may have any strides. Values are of x's type and keep
/// their bits.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "warpsmith/plan.hpp"
#include "warpsmith/tensor.hpp"

namespace warpsmith {

/// The settings of torch.topk.
struct TopK {
  std::int64_t k = 1;     ///< From 0 to the size of `dim`.
  std::int64_t dim = -1;  ///< Negative: from the end.
  bool largest = true;
  bool sorted = true;  ///< If not, the order is unspecified, but the same on every run of a plan.
};

/// The shape of both outputs: x's, with k along `dim`.
std::vector<std::int64_t> top_k_output_shape(const TopK& settings, const TensorDesc& x);

/// Operands: x, values, indices, and lengths if it is given. The indices are int64 or int32. With
/// no `values`, that pointer may be null.
///
/// `lengths` is int32 or int64, has x's shape without `dim`, and is read when the plan runs. Only
/// so many of a row's first elements take part; a length counts as at least 0 and at most the size
/// of `dim`. The places that a short row leaves over come last, with index -1 and the worst value:
/// an infinity, or the integer type's limit.
Operation top_k(const TopK& settings, const TensorDesc& x, const std::optional<TensorDesc>& values,
                const TensorDesc& indices, const std::optional<TensorDesc>& lengths = {});

struct Sort {
  std::int64_t dim = -1;
  bool descending = false;
};

/// A stable sort. Operands: x, values, indices, all of one shape. The indices are int64 or int32.
/// With no `values` it is an argsort, and that pointer may be null.
Operation sort(const Sort& settings, const TensorDesc& x, const std::optional<TensorDesc>& values,
               const TensorDesc& indices);

/// The k-th smallest, counted from 1: what a stable sort puts at place k - 1. Operands: x, values,
/// int64 indices. The outputs have x's shape, without `dim` or with 1 along it.
Operation kth_value(std::int64_t k, std::int64_t dim, const TensorDesc& x, const TensorDesc& values,
                    const TensorDesc& indices);

/// The same for the middle element, or the lower of the middle two. A row that has a NaN gives its
/// first.
Operation median(std::int64_t dim, const TensorDesc& x, const TensorDesc& values,
                 const TensorDesc& indices);

}  // namespace warpsmith
