#include "warpsmith/topk.hpp"

#include "api/access.hpp"
#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "ops/topk/problem.hpp"

namespace warpsmith {
namespace {

topk::Spec spec_of(const TopK& settings, const TensorDesc& x) {
  return {.x = x,
          .k = settings.k,
          .dim = settings.dim,
          .largest = settings.largest,
          .sorted = settings.sorted};
}

void require_like(const TensorDesc& given, const TensorDesc& wanted, std::string_view name) {
  validate(given, name);
  if (given.dtype != wanted.dtype) {
    throw bad_input("{} is {}; it must be {}", name, name_of(given.dtype), name_of(wanted.dtype));
  }
  if (given.shape != wanted.shape) {
    throw bad_input("{} has shape [{}]; it must have [{}]", name, join(given.shape, ", "),
                    join(wanted.shape, ", "));
  }
}

Operation with_outputs(topk::Spec spec, const std::optional<TensorDesc>& values,
                       const TensorDesc& indices) {
  if (values) require_like(*values, topk::values_desc(spec), "values");
  require_like(indices, topk::indices_desc(spec), "indices");
  spec.has_values = values.has_value();
  if (values) spec.values_strides = values->strides;
  spec.indices_strides = indices.strides;
  return ApiAccess::operation(std::make_shared<topk::TopkProblem>(spec));
}

Operation with_one_result(const topk::Spec& spec, const TensorDesc& values,
                          const TensorDesc& indices) {
  return with_outputs(spec, topk::one_for_each_row(spec, values, "values"),
                      topk::one_for_each_row(spec, indices, "indices"));
}

}  // namespace

std::vector<std::int64_t> top_k_output_shape(const TopK& settings, const TensorDesc& x) {
  return topk::values_desc(spec_of(settings, x)).shape;
}

Operation top_k(const TopK& settings, const TensorDesc& x, const std::optional<TensorDesc>& values,
                const TensorDesc& indices, const std::optional<TensorDesc>& lengths) {
  topk::Spec spec = spec_of(settings, x);
  spec.indices_dtype = indices.dtype;
  if (lengths) topk::set_lengths(spec, *lengths);
  return with_outputs(spec, values, indices);
}

Operation sort(const Sort& settings, const TensorDesc& x, const std::optional<TensorDesc>& values,
               const TensorDesc& indices) {
  topk::Spec spec = topk::sort_spec(x, settings.dim, settings.descending);
  spec.indices_dtype = indices.dtype;
  return with_outputs(spec, values, indices);
}

Operation kth_value(std::int64_t k, std::int64_t dim, const TensorDesc& x, const TensorDesc& values,
                    const TensorDesc& indices) {
  return with_one_result(topk::kth_value_spec(x, k, dim), values, indices);
}

Operation median(std::int64_t dim, const TensorDesc& x, const TensorDesc& values,
                 const TensorDesc& indices) {
  return with_one_result(topk::median_spec(x, dim), values, indices);
}

}  // namespace warpsmith
