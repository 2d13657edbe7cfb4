// The shapes and layouts of a problem's tensors. Every predicate ignores dimensions of size 1, so
// a tensor with one channel, or a 1x1 filter, is both dense NCHW and dense NHWC.
#pragma once

#include <string_view>

#include "ops/conv/spec.hpp"
#include "tune/solver.hpp"

namespace warpsmith::conv {

using mm::Dims;

// "x", or "dx" where it is a gradient.
std::string_view operand_name(const Spec& spec, OperandIndex operand);
mm::View tensor_view(const Spec& spec, OperandIndex tensor);
// Five-dimensional.
TensorDesc describe(const Spec& spec, OperandIndex tensor);

Dims shape_of(const Spec& spec, OperandIndex tensor);
const Strides& strides_of(const Spec& spec, OperandIndex tensor);
Strides& strides_of(Spec& spec, OperandIndex tensor);
std::int64_t element_count(const Spec& spec, OperandIndex tensor);

enum class Layout { kNchw, kNhwc, kChwn };
// With 0 for each dimension of size 1, as in a ConvProblem.
Strides dense_strides(const Spec& spec, OperandIndex tensor, Layout layout);
bool is_dense(const Spec& spec, OperandIndex tensor, Layout layout);
// Empty if all three tensors are dense in this layout.
Refusal require_dense(const Spec& spec, Layout layout);

bool channels_innermost(const Spec& spec, OperandIndex tensor);

// Every element of all three tensors has an offset, and an index, below 2^31.
bool offsets_fit_32_bits(const Spec& spec);
// A 1x1 filter with unit strides and no padding: a plain matrix product.
bool is_pointwise(const Spec& spec);
// The most terms that the sum for one element of the result can have.
std::int64_t sum_length(const Spec& spec);

}  // namespace warpsmith::conv
