// Each pass's operands, in the order that warpsmith/norm.hpp gives.
#include "core/tensor.hpp"
#include "ops/nn/norm/problem.hpp"

namespace warpsmith::nn {
namespace {

using enum NormKind;
using enum NormOperand;

TensorDesc dense(DataType dtype, const Place& shape) {
  return TensorDesc::contiguous(dtype, {shape.begin(), shape.end()});
}

}  // namespace

void NormProblem::add_operands() {
  const Norm& norm = spec_.norm;
  const auto add = [&](NormOperand operand, const char* name, const TensorDesc& desc, Access access,
                       bool is_used = true) {
    validate(desc, name);
    if (is_used) slots_[static_cast<int>(operand)] = static_cast<int>(operands_.size());
    operands_.push_back({name, desc, is_used ? access : Access::kUnused});
  };
  using enum Access;
  const TensorDesc parameter = dense(norm.parameter_type, parameters_);
  const auto per_channel = [&](std::int64_t planes) {
    return dense(DataType::kFp32, {planes, groups_[kN], parameters_[kC], 1, 1});
  };
  const TensorDesc mask =
      dense(DataType::kUint8, {1, 1, 1, 1, ceil_div(element_count(tensor(kX)), 8)});
  TensorDesc residual = tensor(result());
  residual.dtype = y_type();
  const auto add_statistics = [&] {
    const TensorDesc desc = norm.evaluation ? parameter : dense(norm.statistics_type, groups_);
    const Access access = norm.evaluation || is_backward() ? kRead : kWrite;
    add(kMean, "mean", desc, access, norm.kind != kRms);
    add(kSpread, norm.evaluation && !spec_.given_inverse_std ? "variance" : "inverse_std", desc,
        access);
  };

  const std::vector<std::int64_t>& y_shape = tensor(is_backward() ? kDy : kY).shape;
  const auto add_selection = [&](Access access, bool has_selected, bool has_indices) {
    add(kSelected, "selected", canonical(TensorDesc::channels_last(dtype(), y_shape)), access,
        has_selected);
    add(kIndices, "indices",
        dense(DataType::kUint8,
              {1, 1, 1, 1, element_count(TensorDesc::contiguous(dtype(), y_shape))}),
        access, has_indices);
  };

  if (!applies()) {
    for (Operand& operand : operands_) operand.access = kUnused;
  }
  if (squeezes()) operands_[buffer(kDx).operand].access = kUnused;
  if (spec_.squeeze == Squeeze::kMeans) operands_[buffer(kDy).operand].access = kUnused;
  const TensorDesc per_plane =
      dense(DataType::kFp32, {tensor(kX).shape[kN], tensor(kX).shape[kC], 1, 1, 1});
  add(kScale, "scale", parameter, kRead, norm.scale);
  if (is_backward()) {
    const bool recomputes_input =
        squeezes() || (!norm.mask && norm.activation != Norm().activation);
    add_statistics();
    add(kDscale, "dscale", parameter, kWrite, spec_.backward.dscale);
    add(kDbias, "dbias", parameter, kWrite, spec_.backward.dbias);
    add(kBias, "bias", parameter, kRead, norm.bias && recomputes_input);
    add(kResidual, "residual", residual, kRead, norm.residual);
    add(kMask, "mask", mask, kRead, norm.mask);
    const bool needs_sums = !norm.evaluation || spec_.backward.dscale || spec_.backward.dbias;
    const bool finds_sums = is_pooled() && needs_sums && !spec_.backward.sums;
    add(finds_sums ? kFoundSums : kTotals, "sums", per_channel(2), finds_sums ? kWrite : kRead,
        finds_sums || spec_.backward.sums);
    add(kDresidual, "dresidual", residual, kWrite, spec_.backward.dresidual);
    add(kCoefficients, "coefficients", per_channel(4), kWrite, !applies());
    add_selection(kRead, finds_sums, is_pooled());
    add(kGate, "gate", per_plane, kRead, norm.gate);
    add(kDmeans, "dmeans", per_plane, kRead, norm.gate);
    add(kSqueezed, "squeezed", per_plane, kWrite, squeezes());
    return;
  }
  const auto& [momentum, out_of_place, moments, coefficients, apply, selection,
               residual_coefficients] = spec_.forward;
  add(kBias, "bias", parameter, kRead, norm.bias);
  add_statistics();
  add(kRunningMean, "running_mean", parameter, out_of_place ? kRead : kUpdate,
      momentum != 0 || out_of_place);
  add(kRunningVariance, "running_variance", parameter, out_of_place ? kRead : kUpdate,
      momentum != 0 || out_of_place);
  add(kResidual, "residual", residual, kRead, norm.residual);
  add(kTotals, "moments", per_channel(2), kRead, moments);
  add(kCoefficients, "coefficients", per_channel(residual_coefficients ? 4 : 3), kWrite,
      coefficients);
  add(kMask, "mask", mask, kWrite, norm.mask);
  add(kNewRunningMean, "new_running_mean", parameter, kWrite, out_of_place);
  add(kNewRunningVariance, "new_running_variance", parameter, kWrite, out_of_place);
  add_selection(kWrite, is_pooled() && selection, is_pooled() && selection);
  add(kResidualCoefficients, "residual_coefficients", per_channel(3), kRead, residual_coefficients);
  add(kGate, "gate", per_plane, kRead, norm.gate);
}

}  // namespace warpsmith::nn
