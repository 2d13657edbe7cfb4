#include "ops/nn/norm/launch.hpp"

#include <fmt/core.h>

#include <bit>

#include "core/tensor.hpp"
#include "kernel/activation.hpp"
#include "kernel/divisor.hpp"

namespace warpsmith::nn {

using enum NormOperand;

KernelSpec norm_kernel(const NormProblem& problem, std::string_view file, std::string entry,
                       int vector, bool with_mask) {
  KernelSpec kernel =
      kernel_of(problem, fmt::format("ops/nn/norm/kernels/{}", file), std::move(entry));
  const Norm& norm = problem.norm();
  const bool x_is_fp32 = problem.dtype() == DataType::kFp32, is_backward = problem.is_backward();
  std::ranges::find(kernel.defines, "ELEMENT", &Define::name)->value =
      name_of(x_is_fp32 ? problem.y_type() : problem.dtype());
  kernel.defines.insert(
      kernel.defines.end(),
      {{"X_IS_FP32", x_is_fp32},
       {"Y_IS_FP32", problem.y_type() == DataType::kFp32},
       {"VECTOR", vector},
       {"ACTIVATION", static_cast<int>(norm.activation.function)},
       {"RESIDUAL", problem.has(kResidual)},
       {"MASK", problem.has(kMask) && (is_backward || with_mask)},
       {"DRESIDUAL", problem.has(kDresidual)},
       {"FROZEN", norm.evaluation},
       {"FP32_PARAMETERS", norm.parameter_type == DataType::kFp32},
       {"FP32_STATISTICS",
        (norm.evaluation ? norm.parameter_type : norm.statistics_type) == DataType::kFp32}});
  if (problem.has(kResidualCoefficients)) kernel.defines.emplace_back("NORMALIZES_RESIDUAL", 1);
  if (norm.gate) kernel.defines.emplace_back("GATE", 1);
  if (problem.squeezes())
    kernel.defines.emplace_back("SQUEEZE", static_cast<int>(problem.spec().squeeze));
  return kernel;
}

std::vector<Argument> norm_arguments(const NormProblem& problem, Value params,
                                     std::optional<BufferRef> totals) {
  const Norm& norm = problem.norm();
  // What the problem lacks points at an operand that it has.
  const BufferRef result =
      problem.uses(problem.result())
          ? problem.buffer(problem.result())
          : BufferRef{problem.slot(problem.squeezes() ? kSqueezed : kCoefficients).value()};
  const auto tensor = [&](Role role) { return problem.uses(role) ? problem.buffer(role) : result; };
  const auto first_of = [&](std::initializer_list<NormOperand> operands) {
    for (const NormOperand operand : operands) {
      if (const std::optional<int> slot = problem.slot(operand)) return BufferRef{*slot};
    }
    return result;
  };
  const std::vector<std::int64_t>& shape = problem.tensor(kX).shape;
  const NormSettings settings{
      .activation = params_of(norm.activation),
      .epsilon = norm.epsilon,
      .momentum = problem.spec().forward.momentum,
      .count = static_cast<float>(volume(problem.group_box())),
      .inverse_count = 1 / static_cast<float>(volume(problem.group_box())),
      .inverse_plane = 1 / static_cast<float>(shape[kD] * shape[kH] * shape[kW]),
      .is_centred = norm.kind != NormKind::kRms,

      .is_given_variance = !problem.spec().given_inverse_std,
      .has_scale = problem.has(kScale),
      .has_bias = problem.has(kBias),

      .writes_running = problem.has(kRunningMean),
      .writes_coefficients = problem.has(kCoefficients),
      .writes_dscale = problem.has(kDscale),
      .writes_dbias = problem.has(kDbias)};
  return {{"x", tensor(kX)},
          {"dy", tensor(kDy)},
          {"result", result},
          {"residual", first_of({kResidual})},
          {"second_result", first_of({kDresidual, kSelected})},
          {"mask", first_of({kMask, kIndices})},
          {"scale", first_of({kScale})},
          {"bias", first_of({kBias})},
          {"mean", first_of({kMean})},
          {"spread", first_of({kSpread})},
          {"running_mean", first_of({kRunningMean})},
          {"running_variance", first_of({kRunningVariance})},
          {"first_update", first_of({kDscale, kNewRunningMean, kRunningMean})},
          {"second_update", first_of({kDbias, kNewRunningVariance, kRunningVariance})},
          {"coefficients", first_of({kCoefficients})},
          {"residual_coefficients", first_of({kResidualCoefficients})},
          {"gate", first_of({kGate})},
          {"dmeans", first_of({kDmeans})},
          {"totals", totals.value_or(first_of({kTotals, kFoundSums}))},
          {"settings", Value(settings)},
          {"params", std::move(params)}};
}

WalkStrides norm_strides(const NormProblem& problem) {
  WalkStrides strides = strides_of(problem, kX);
  if (problem.squeezes()) strides[kResult] = strides[kFirst];
  if (!problem.uses(kDy)) strides[kSecond] = strides[kFirst];
  if (problem.has(kMask)) {
    strides[kParameter] =
        TensorDesc::channels_last(DataType::kUint8, problem.tensor(kX).shape).strides;
  }
  return strides;
}

int widest_norm_vector(const NormProblem& problem) {
  return std::max(
      problem.alignment() / std::max(size_of(problem.dtype()), size_of(problem.y_type())), 1);
}

int vector_along(const Dim& dim, const Dims& others, int widest) {
  if (!has_stride(dim, 1)) return 1;
  std::int64_t bits = dim.size | widest;
  for (const Dim& other : others)
    bits |= other.strides[kFirst] | other.strides[kSecond] | other.strides[kResult];
  return 1 << std::countr_zero(static_cast<u64>(bits));
}

Dim in_vectors(Dim dim, int vector) {
  dim.size /= vector;
  for (std::int64_t& stride : dim.strides) stride *= vector;
  return dim;
}

TotalsLayout whole_totals(const NormProblem& problem) {
  const bool is_over_channels = problem.is_over_channels();
  const std::int64_t group_channels = is_over_channels ? problem.group_box()[kC] : 1;
  const std::int64_t in_channel = volume(problem.group_box()) / group_channels;
  const auto divisor = [](std::int64_t value) {
    return make_divisor(std::clamp<std::int64_t>(value, 1, 0x7FFFFFFF));
  };
  return {.channels = divisor(volume(problem.parameters())),
          .group_channels = divisor(group_channels),
          .images = divisor(is_over_channels ? problem.groups()[kN] : 1),
          .parts = 1,
          .least_count = static_cast<float>(in_channel),
          .is_normalized = !is_over_channels};
}

TotalsLayout with_teams_for(TotalsLayout layout, std::int64_t entries) {
  const u64 lanes = std::bit_ceil(static_cast<u64>(ceil_div(entries, kTotalsAtOnce)));
  layout.teams = static_cast<u32>(std::max<u64>(kLayerThreads / lanes, 4));
  return layout;
}

bool wants_parameter_gradients(const NormProblem& problem) {
  return problem.has(kDscale) || problem.has(kDbias);
}

Launch parameter_gradients_launch(const NormProblem& problem, const TotalsLayout& layout,
                                  std::optional<BufferRef> totals) {
  const TotalsLayout teamed =
      with_teams_for(layout, std::int64_t{layout.parts} * layout.images.value);
  return {norm_kernel(problem, "merge.cu", "norm_parameter_gradients", 1),
          {.grid = {static_cast<u32>(ceil_div(teamed.channels.value, teamed.teams))},
           .block = {kLayerThreads},
           .starts_early = true},
          norm_arguments(problem, Value(teamed), totals)};
}

double copy_us(const NormProblem& problem, const DeviceInfo& device) {
  const Work work = problem.work();
  return static_cast<double>(work.bytes_read + work.bytes_written) / device.memory_bytes_per_us;
}

}  // namespace warpsmith::nn
