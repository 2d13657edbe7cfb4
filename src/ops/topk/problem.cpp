#include "ops/topk/problem.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "ops/topk/check/trials.hpp"
#include "ops/topk/solvers/list.hpp"
#include "ops/topk/text.hpp"

namespace warpsmith::topk {
namespace {

struct Dims {
  RowDim along{1, {1, 1, 1, 1}};
  std::vector<RowDim> across;  // Outermost first.
};

Dims dims_of(const Spec& spec) {
  const std::size_t dim = checked_dim(spec.x, spec.dim);
  const TensorDesc indices = indices_desc(spec);
  // An absent tensor takes the strides of another, so that it keeps no dimensions apart.
  const TensorDesc values = spec.has_values ? values_desc(spec) : indices;
  const TensorDesc lengths = spec.lengths_dtype ? lengths_desc(spec) : indices;
  if (element_count(indices) == 0) return {{0, {1, 1, 1, 1}}, {}};

  Dims dims;
  std::vector<RowDim> across;
  for (std::size_t d = 0; d < spec.x.shape.size(); ++d) {
    const RowDim each{
        spec.x.shape[d],
        {spec.x.strides[d], values.strides[d], indices.strides[d], lengths.strides[d]}};
    if (each.size == 1) continue;
    (d == dim ? dims.along : across.emplace_back()) = each;
  }
  std::ranges::sort(across, std::greater{},
                    [](const RowDim& d) { return std::tuple(d.stride.x, d.stride.indices); });
  for (const RowDim& inner : across) {
    const Offsets* outer = dims.across.empty() ? nullptr : &dims.across.back().stride;
    if (outer != nullptr && outer->x == inner.size * inner.stride.x &&
        outer->values == inner.size * inner.stride.values &&
        outer->indices == inner.size * inner.stride.indices &&
        outer->lengths == inner.size * inner.stride.lengths) {
      dims.across.back() = {dims.across.back().size * inner.size, inner.stride};
    } else {
      dims.across.push_back(inner);
    }
  }
  if (dims.across.size() > TOPK_MAX_ROW_DIMS) {
    throw bad_input(
        "x ({}, strides {}) has {} dimensions beside `dim` that cannot be merged; the limit is {}",
        join(spec.x.shape, "x"), join(spec.x.strides, ","), dims.across.size(), TOPK_MAX_ROW_DIMS);
  }
  return dims;
}

Spec canonical(const Spec& given, const Dims& dims) {
  const bool is_empty = dims.along.size == 0;
  Spec spec{.x = {given.x.dtype, {}, {}},
            .k = is_empty ? 0 : given.k,
            .largest = given.largest,
            .sorted = given.sorted || given.k <= 1 || is_empty,
            .first = is_empty ? 0 : given.first,
            .prefers_nan = given.prefers_nan && !is_empty,
            .has_values = given.has_values,
            .indices_dtype = given.indices_dtype,
            .lengths_dtype = given.lengths_dtype,
            .alignment = std::max(given.alignment, size_of(given.x.dtype))};
  std::vector<RowDim> all = dims.across;
  const auto place = std::ranges::find_if(all, [&](const RowDim& d) {
    return dims.along.size > 1 && d.stride.x < dims.along.stride.x;
  });
  spec.dim = place - all.begin();
  all.insert(place, dims.along);
  for (const RowDim& each : all) {
    spec.x.shape.push_back(each.size);
    spec.x.strides.push_back(each.stride.x);
    spec.values_strides.push_back(each.stride.values);
    spec.indices_strides.push_back(each.stride.indices);
    spec.lengths_strides.push_back(each.stride.lengths);
  }
  // No stride is taken along a dimension of size 1, so it is given a contiguous tensor's.
  std::int64_t inner = 1;
  for (std::size_t d = spec.dim + 1; d < all.size(); ++d) inner *= all[d].size;
  if (spec.k - spec.first == 1)
    spec.values_strides[spec.dim] = spec.indices_strides[spec.dim] = inner;
  spec.lengths_strides[spec.dim] = inner;
  if (!spec.lengths_dtype) spec.lengths_strides.clear();
  return spec;
}

Layout layout_of(const Spec& spec, const Dims& dims) {
  Layout layout{};
  layout.rows = 1;
  layout.n = dims.along.size;
  layout.first = spec.first;
  layout.k = spec.k;
  layout.step = {dims.along.stride.x, spec.values_strides[spec.dim], spec.indices_strides[spec.dim],
                 0};
  layout.index_bits = std::bit_width(static_cast<u64>(std::max<i64>(layout.n, 1) - 1));
  for (std::size_t d = dims.across.size(); d-- > 0;) {
    layout.rows *= dims.across[d].size;
    if (d == 0) {
      layout.outer = dims.across[d].stride;
    } else {
      layout.inner[layout.inner_count++] = dims.across[d];
    }
  }
  return layout;
}

}  // namespace

TopkProblem::TopkProblem(const Spec& spec) {
  if (spec.alignment < 1 || spec.alignment > kFullAlignment ||
      !std::has_single_bit(static_cast<unsigned>(spec.alignment))) {
    throw bad_input("the alignment is {}; it must be 1, 2, 4, 8 or 16", spec.alignment);
  }
  const Dims dims = dims_of(spec);
  spec_ = canonical(spec, dims);
  layout_ = layout_of(spec_, dims);
}

std::string TopkProblem::text() const { return format_line(spec_); }

std::vector<Operand> TopkProblem::operands() const {
  std::vector<Operand> operands{
      {"x", spec_.x, Access::kRead},
      {"values", values_desc(spec_), spec_.has_values ? Access::kWrite : Access::kUnused},
      {"indices", indices_desc(spec_), Access::kWrite}};
  if (is_ragged()) {
    operands.push_back(
        {"lengths", lengths_desc(spec_), is_empty() ? Access::kUnused : Access::kRead});
  }
  return operands;
}

Work TopkProblem::work() const {
  const int bytes = size_of(dtype());
  return {.bytes_read = layout_.rows * layout_.n * bytes,
          .bytes_written = layout_.rows * written() *
                           ((spec_.has_values ? bytes : 0) + size_of(spec_.indices_dtype))};
}

std::unique_ptr<Problem> TopkProblem::with_alignment(int bytes) const {
  Spec spec = spec_;
  spec.alignment = bytes;
  return std::make_unique<TopkProblem>(spec);
}

std::span<const Solver* const> TopkProblem::solvers() const {
  return is_empty() ? all_solvers().last(1) : all_solvers();
}

std::vector<std::unique_ptr<Trial>> TopkProblem::trials(std::uint64_t seed) const {
  return make_trials(*this, seed);
}

}  // namespace warpsmith::topk
