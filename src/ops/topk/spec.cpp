#include "ops/topk/spec.hpp"

#include <algorithm>
#include <limits>

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"

namespace warpsmith::topk {
namespace {

std::int64_t length_along(const TensorDesc& x, std::int64_t dim) {
  const std::size_t place = checked_dim(x, dim);
  return x.shape.empty() ? 1 : x.shape[place];
}

// x's shape, with `size` along the spec's dimension.
TensorDesc resized(const Spec& spec, std::int64_t size, DataType dtype,
                   const std::vector<std::int64_t>& strides, std::string_view name) {
  std::vector<std::int64_t> shape = spec.x.shape;
  if (!shape.empty()) shape[checked_dim(spec.x, spec.dim)] = size;
  if (shape.empty() && size == 0) shape = {0};
  TensorDesc desc = TensorDesc::contiguous(dtype, std::move(shape));
  if (!strides.empty()) desc.strides = strides;
  validate(desc, name);
  return desc;
}

TensorDesc output_desc(const Spec& spec, DataType dtype, const std::vector<std::int64_t>& strides,
                       std::string_view name) {
  if (const std::int64_t n = length_along(spec.x, spec.dim); spec.k < 0 || spec.k > n) {
    throw bad_input("k is {}; it must be from 0 to {}, the size of dimension {}", spec.k, n,
                    checked_dim(spec.x, spec.dim));
  }
  TensorDesc desc = resized(spec, spec.k - spec.first, dtype, strides, name);
  if (may_overlap_itself(desc)) {
    throw bad_input("{} has shape {} and strides {}; an output's elements must not overlap", name,
                    join(desc.shape, "x"), join(desc.strides, ","));
  }
  return desc;
}

void require_index_type(DataType dtype, std::string_view name) {
  if (dtype != DataType::kInt32 && dtype != DataType::kInt64) {
    throw bad_input("{} is {}; it must be int32 or int64", name, name_of(dtype));
  }
}

}  // namespace

std::size_t checked_dim(const TensorDesc& x, std::int64_t dim) {
  validate(x, "x");
  const std::int64_t rank = std::max<std::int64_t>(std::ssize(x.shape), 1);
  if (dim < -rank || dim >= rank) {
    throw bad_input("dim is {}; for a shape of {} it must be from {} to {}", dim,
                    x.shape.empty() ? "no dimensions" : join(x.shape, "x"), -rank, rank - 1);
  }
  return dim < 0 ? dim + rank : dim;
}

Spec sort_spec(const TensorDesc& x, std::int64_t dim, bool descending) {
  return {.x = x, .k = length_along(x, dim), .dim = dim, .largest = descending};
}

Spec kth_value_spec(const TensorDesc& x, std::int64_t k, std::int64_t dim) {
  if (const std::int64_t n = length_along(x, dim); k < 1 || k > n) {
    throw bad_input("k is {}; it must be from 1 to {}, the size of dimension {}", k, n,
                    checked_dim(x, dim));
  }
  return {.x = x, .k = k, .dim = dim, .largest = false, .first = k - 1};
}

Spec median_spec(const TensorDesc& x, std::int64_t dim) {
  const std::int64_t n = length_along(x, dim);
  if (n == 0) {
    throw bad_input("dimension {} has size 0; a median needs an element", checked_dim(x, dim));
  }
  Spec spec = kth_value_spec(x, (n + 1) / 2, dim);
  spec.prefers_nan = is_floating(x.dtype);
  return spec;
}

TensorDesc one_for_each_row(const Spec& spec, TensorDesc tensor, std::string_view name) {
  validate(tensor, name);
  std::vector<std::int64_t> shape = resized(spec, 1, tensor.dtype, {}, name).shape;
  if (tensor.shape == shape) return tensor;
  const std::size_t dim = checked_dim(spec.x, spec.dim);
  if (!shape.empty()) shape.erase(shape.begin() + dim);
  if (tensor.shape != shape) {
    throw bad_input("{} has shape [{}]; it must have [{}], which is x's without dimension {}", name,
                    join(tensor.shape, ", "), join(shape, ", "), dim);
  }
  tensor.shape.insert(tensor.shape.begin() + dim, 1);
  tensor.strides.insert(tensor.strides.begin() + dim, 1);
  return tensor;
}

void set_lengths(Spec& spec, const TensorDesc& lengths) {
  require_index_type(lengths.dtype, "lengths");
  spec.lengths_strides = one_for_each_row(spec, lengths, "lengths").strides;
  spec.lengths_dtype = lengths.dtype;
}

TensorDesc values_desc(const Spec& spec) {
  return output_desc(spec, spec.x.dtype, spec.values_strides, "values");
}

TensorDesc indices_desc(const Spec& spec) {
  require_index_type(spec.indices_dtype, "indices");
  const std::int64_t n = length_along(spec.x, spec.dim);
  if (spec.indices_dtype == DataType::kInt32 && n - 1 > std::numeric_limits<std::int32_t>::max()) {
    throw bad_input("indices is int32, which cannot number a dimension of size {}", n);
  }
  return output_desc(spec, spec.indices_dtype, spec.indices_strides, "indices");
}

TensorDesc lengths_desc(const Spec& spec) {
  const DataType dtype = spec.lengths_dtype.value_or(DataType::kInt32);
  require_index_type(dtype, "lengths");
  return resized(spec, 1, dtype, spec.lengths_strides, "lengths");
}

}  // namespace warpsmith::topk
