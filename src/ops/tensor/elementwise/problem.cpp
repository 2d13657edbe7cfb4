#include "ops/tensor/elementwise/problem.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "ops/tensor/operands.hpp"

namespace warpsmith::tensor {
namespace {

TensorDesc with_rank(TensorDesc tensor, std::size_t rank) {
  tensor.strides.insert(tensor.strides.begin(), rank - tensor.shape.size(), 0);
  tensor.shape.insert(tensor.shape.begin(), rank - tensor.shape.size(), 1);
  return canonical(std::move(tensor));
}

void check_broadcast(const Operand& input, const Operand& result) {
  const auto& from = input.desc.shape;
  const auto& to = result.desc.shape;
  if (from.size() <= to.size() &&
      std::equal(from.rbegin(), from.rend(), to.rbegin(),
                 [](std::int64_t own, std::int64_t wanted) { return own == 1 || own == wanted; })) {
    return;
  }
  throw bad_input(
      "{} has shape [{}] and {} has [{}]; counted from the last, each size of {} must be 1 or the "
      "same",
      input.name, join(from, ", "), result.name, join(to, ", "), input.name);
}

bool exceeds_fp32(const Operand& operand) {
  return size_of(operand.desc.dtype) == 8 || operand.desc.dtype == DataType::kInt32;
}

// Rounded to the type of the arithmetic, with -0 as 0.
double canonical_scale(double scale, bool is_fp64, std::string_view tensor) {
  if (!std::isfinite(scale) || (!is_fp64 && std::isinf(static_cast<float>(scale)))) {
    throw bad_input("the scale of {} is {}; it must be finite in {}", tensor, scale,
                    is_fp64 ? "fp64" : "fp32");
  }
  return (is_fp64 ? scale : static_cast<float>(scale)) + 0.0;
}

}  // namespace

ElementwiseProblem::ElementwiseProblem(Elementwise spec) : spec_(std::move(spec)) {
  if (spec_.function < TensorFunction::kAdd || spec_.function > TensorFunction::kMax) {
    throw bad_input("the function is {}; it must be a TensorFunction",
                    static_cast<int>(spec_.function));
  }
  const std::vector<Operand> given = operands();
  check_result(spec_.result, given.back().name);
  const bool is_fp64 = std::ranges::any_of(given, exceeds_fp32);
  spec_.beta = canonical_scale(spec_.beta, is_fp64, given.back().name);
  const std::size_t rank = std::max<std::size_t>(spec_.result.shape.size(), 1);
  spec_.result = with_rank(spec_.result, rank);
  for (std::size_t i = 0; i < spec_.inputs.size(); ++i) {
    auto& [desc, scale] = spec_.inputs[i];
    check_tensor(desc, given[i].name);
    check_broadcast(given[i], given.back());
    scale = canonical_scale(scale, is_fp64, given[i].name);
    desc = with_rank(desc, rank);
    for (std::size_t dim = 0; dim < rank && element_count(desc) > 0; ++dim) {
      if (desc.strides[dim] == 0) desc.shape[dim] = 1;
    }
  }
  spec_.alignment = canonical_alignment(spec_.alignment, given);
}

TensorDesc ElementwiseProblem::broadcast(std::size_t input) const {
  const TensorDesc& desc = spec_.inputs[input].desc;
  return {desc.dtype, spec_.result.shape, desc.strides};
}

bool ElementwiseProblem::copies_bits() const {
  return spec_.inputs.size() == 1 && spec_.inputs[0].scale == 1 && spec_.beta == 0 &&
         spec_.inputs[0].desc.dtype == spec_.result.dtype;
}

bool ElementwiseProblem::needs_fp64() const {
  return !copies_bits() && std::ranges::any_of(operands(), exceeds_fp32);
}

std::vector<Operand> ElementwiseProblem::operands() const {
  const Access access = spec_.beta == 0 ? Access::kWrite : Access::kUpdate;
  if (spec_.inputs.size() == 1) return {{"x", spec_.inputs[0].desc}, {"y", spec_.result, access}};
  return {{"a", spec_.inputs[0].desc}, {"b", spec_.inputs[1].desc}, {"c", spec_.result, access}};
}

bool ElementwiseProblem::works_in_place(int /*result*/, int input) const {
  return spec_.inputs.at(input).desc == spec_.result;
}

Work ElementwiseProblem::work() const { return moved_bytes(operands()); }

std::unique_ptr<Problem> ElementwiseProblem::with_alignment(int bytes) const {
  Elementwise changed = spec_;
  changed.alignment = bytes;
  return std::make_unique<ElementwiseProblem>(changed);
}

std::span<const Solver* const> ElementwiseProblem::solvers() const { return elementwise_solvers(); }

}  // namespace warpsmith::tensor
