#include "ops/conv/check/reference.hpp"

#include <algorithm>

#include "ops/conv/layout.hpp"

namespace warpsmith::conv {
namespace {

namespace model = mm::model;
using model::Matrix;
using model::Product;

// Rows are pixels for x and y, and filters for w. `strides` has the five dimensions of describe().
Matrix matrix_of(const Spec& spec, OperandIndex tensor, const std::vector<std::int64_t>& strides) {
  Matrix matrix{};
  model::Index pixels{};
  model::Index columns{};
  for (int digit = 0; digit < 3; ++digit) {
    const Axis& axis = spec.axes[2 - digit];
    const i64 stride = strides[4 - digit];
    pixels.digits[digit] = {static_cast<u64>(axis.out), stride, 0};
    columns.digits[digit] = {static_cast<u64>(axis.taps), stride, 0};
    matrix.extent[digit] = 1;
    if (tensor != kX) continue;
    pixels.digits[digit].offset *= axis.stride;
    pixels.digits[digit].coordinate = axis.stride;
    columns.digits[digit].offset *= axis.dilation;
    columns.digits[digit].coordinate = axis.dilation;
    matrix.origin -= axis.pad * stride;
    matrix.pad[digit] = axis.pad;
    matrix.extent[digit] = axis.in;
  }
  pixels.digits[3] = {static_cast<u64>(spec.batch), strides[0], 0};
  pixels.count = spec.batch * spec.out_pixels();
  columns.digits[3] = {static_cast<u64>(spec.c), strides[1], 0};
  columns.count = spec.c * spec.taps();
  const i64 filter_stride = strides[tensor == kW ? 0 : 1];
  const auto k = static_cast<u64>(spec.k);
  const model::Index filters{{{1, 0, 0}, {1, 0, 0}, {1, 0, 0}, {k, filter_stride, 0}}, k};

  matrix.first = tensor == kW ? filters : pixels;
  matrix.second = tensor == kY ? filters : columns;
  matrix.group_stride = tensor == kX ? spec.c * strides[1] : spec.k * filter_stride;
  return matrix;
}

// The tensors that are the factors a and b.
std::array<OperandIndex, 2> factors_of(Pass pass) {
  return {pass == Pass::kBackwardData ? kY : kX, pass == Pass::kBackwardWeights ? kY : kW};
}

Product product_of(const Spec& spec) {
  const auto [a, b] = factors_of(spec.pass);
  const TensorDesc sums = numeric::without_gaps(describe(spec, spec.result()));
  Product p{.a = matrix_of(spec, a, describe(spec, a).strides),
            .b = matrix_of(spec, b, describe(spec, b).strides),
            .sums = matrix_of(spec, spec.result(), sums.strides),
            .groups = static_cast<u64>(spec.groups),
            .type = static_cast<numeric::Type>(spec.dtype)};
  const auto transpose = [](Matrix& matrix) { std::swap(matrix.first, matrix.second); };
  if (spec.pass != Pass::kForward) transpose(p.b);
  if (spec.pass == Pass::kBackwardWeights) {
    transpose(p.a);
    transpose(p.sums);
  }
  return p;
}

}  // namespace

mm::Factors factors_for_reference(const Spec& spec) {
  const auto [a, b] = factors_of(spec.pass);
  return {{a, b}, {describe(spec, a), describe(spec, b)}, product_of(spec)};
}

}  // namespace warpsmith::conv
