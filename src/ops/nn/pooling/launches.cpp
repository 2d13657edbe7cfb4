#include "ops/nn/pooling/launches.hpp"

#include <fmt/core.h>

#include <numeric>

#include "core/tensor.hpp"
#include "kernel/divisor.hpp"
#include "ops/nn/pooling/params.h"

namespace warpsmith::nn {
namespace {

Define maximum_define(const PoolingSettings& settings) {
  return {"MAXIMUM", settings.mode == PoolingMode::kMax ? 1 : 0};
}

double plane_size(const LayerProblem& problem) {
  const std::vector<std::int64_t>& shape = problem.tensor(kX).shape;
  return static_cast<double>(shape[kD]) * shape[kH] * shape[kW];
}

// Whether the kernel must find the first largest element of each window.
bool finds_firsts(const LayerProblem& problem, const PoolingSettings& settings) {
  return problem.is_backward() && settings.mode == PoolingMode::kMax;
}

// A thread for each `tile` of the result.
PoolingParams params_of(const LayerProblem& problem, const PoolingSettings& settings,
                        const Place& tile) {
  PoolingParams params{.grid = grid_of(problem, problem.tensor(problem.result()).shape, tile),
                       .counts_padding = settings.mode == PoolingMode::kAverageWithPadding};
  for (const Axis d : {kD, kH, kW}) {
    params.axes[d - kD] = {static_cast<i32>(problem.tensor(kX).shape[d]),
                           static_cast<i32>(problem.tensor(kY).shape[d]),
                           static_cast<i32>(settings.window[d]),
                           static_cast<i32>(settings.padding[d]), make_divisor(settings.stride[d])};
  }
  return params;
}

Launch launch_of(const LayerProblem& problem, const PoolingSettings& settings, KernelSpec kernel,
                 const Place& tile) {
  const PoolingParams params = params_of(problem, settings, tile);
  kernel.defines.insert(kernel.defines.end(), {maximum_define(settings), {"VECTOR", tile[kC]}});
  Launch launch = launch_for(std::move(kernel), static_cast<std::int64_t>(params.grid.count));
  for (const Role role : {kX, kY, kDy, kDx}) {
    if (role > problem.result()) break;
    launch.arguments.push_back(
        {std::string(kRoleNames[role]), problem.buffer(problem.uses(role) ? role : kDy)});
  }
  launch.arguments.push_back({"params", Value(params)});
  return launch;
}

}  // namespace

Launch general_launch(const LayerProblem& problem, const PoolingSettings& settings) {
  return launch_of(problem, settings, kernel_of(problem, "ops/nn/pooling/general.cu", "pooling"),
                   {1, vector_along(problem, kC), 1, 1, 1});
}

Launch indexed_launch(const LayerProblem& problem, const PoolingSettings& settings) {
  const int vector = vector_along(problem, kC);
  PoolingParams params = params_of(problem, settings, {1, vector, 1, 1, 1});
  std::ranges::copy(TensorDesc::channels_last(DataType::kUint8, problem.tensor(kY).shape).strides,
                    params.grid.strides[problem.is_backward() ? kY : kDy]);
  KernelSpec kernel = kernel_of(problem, "ops/nn/pooling/indexed.cu", "indexed_pooling");
  kernel.defines.insert(kernel.defines.end(), {maximum_define(settings), {"VECTOR", vector}});
  Launch launch = launch_for(std::move(kernel), static_cast<std::int64_t>(params.grid.count));
  const BufferRef result = problem.buffer(problem.result());
  launch.arguments = {{"input", problem.buffer(problem.is_backward() ? kDy : kX)},
                      {"result", result},
                      {"indices", BufferRef{result.operand + 1}},
                      {"params", Value(params)}};
  return launch;
}

Refusal refuse_tiles(const LayerProblem& problem, const PoolingSettings& settings) {
  const Place &window = settings.window, &stride = settings.stride;
  if (window[kD] != 1 || stride[kD] != 1) return "the window has a depth or a stride in depth";
  // A tile's patch must fit in registers.
  const std::int64_t largest = std::max({window[kH], window[kW], stride[kH], stride[kW]});
  const bool overlaps = window[kH] > stride[kH] || window[kW] > stride[kW];
  const int limit = finds_firsts(problem, settings) && overlaps ? 3 : 5;
  if (largest > limit)
    return fmt::format("a window or stride is {}; the limit is {}", largest, limit);
  return {};
}

Launch tiled_launch(const LayerProblem& problem, const PoolingSettings& settings) {
  const Place &window = settings.window, &stride = settings.stride, &padding = settings.padding;
  const bool is_large = std::max({window[kH], window[kW], stride[kH], stride[kW]}) > 3;
  const int widest = is_large || finds_firsts(problem, settings) ? 4 : 8;
  const std::int64_t vector = std::min(vector_along(problem, kC), widest);
  const std::int64_t in_row =
      vector > 1 ? 1 : std::min(vector_along(problem, kW, {kX, kDx}), is_large ? 4 : 8);
  const std::int64_t out_row = vector > 1 ? 1 : vector_along(problem, kW, {kY, kDy});
  const std::int64_t tile_w = in_row / std::gcd(in_row, stride[kW]);
  // A thread owns about this many inputs, which is what its registers allow.
  const std::int64_t inputs = is_large                                        ? 8
                              : problem.is_backward() || vector * in_row == 1 ? 32
                                                                              : 64;
  const std::int64_t tile_h =
      std::clamp<std::int64_t>(inputs / (vector * tile_w * stride[kH] * stride[kW]), 1, 4);

  KernelSpec kernel = kernel_of(problem, "ops/nn/pooling/tiled.cu", "tiled_pooling");
  kernel.defines.insert(kernel.defines.end(), {{"IN_ALONG", in_row},
                                               {"OUT_ALONG", std::gcd(out_row, tile_w)},
                                               {"TILE_H", tile_h},
                                               {"TILE_W", tile_w},
                                               {"WINDOW_H", window[kH]},
                                               {"WINDOW_W", window[kW]},
                                               {"STRIDE_H", stride[kH]},
                                               {"STRIDE_W", stride[kW]},
                                               {"PAD_H", padding[kH]},
                                               {"PAD_W", padding[kW]}});
  Place tile{1, vector, 1, tile_h, tile_w};
  if (problem.is_backward()) tile[kH] *= stride[kH], tile[kW] *= stride[kW];
  return launch_of(problem, settings, std::move(kernel), tile);
}

Grouping plane_grouping(const LayerProblem& problem, const PoolingSettings& settings) {
  const Role large = problem.is_backward() ? kDx : kX, pooled = problem.is_backward() ? kDy : kY;
  const std::vector<std::int64_t>& own = problem.tensor(large).strides;
  const WalkStrides strides{own, own, own, problem.tensor(pooled).strides};
  constexpr AxisSet kPlane{false, false, true, true, true};

  const Argument tensor{std::string(kRoleNames[large]), problem.buffer(large)};
  return {.operation = "pooling",
          .groups = dims_of(problem, strides, kPlane, false),
          .terms = dims_of(problem, strides, kPlane, true),
          .tensors = {tensor, tensor, tensor},
          .context = {{std::string(kRoleNames[pooled]), problem.buffer(pooled)},
                      {"share", Value(static_cast<float>(1 / plane_size(problem)))}},
          .defines = {maximum_define(settings)},
          .reduces = !problem.is_backward(),
          .maps = problem.is_backward()};
}

Refusal refuse_spreading(const LayerProblem& problem) {
  if (!problem.is_backward()) return "takes only the backward pass";
  for (const Role role : {kDy, kDx}) {
    const TensorDesc& tensor = problem.tensor(role);
    if (tensor != canonical(TensorDesc::contiguous(tensor.dtype, tensor.shape))) {
      return fmt::format("{} is not contiguous", kRoleNames[role]);
    }
  }
  const double plane = plane_size(problem);
  if (plane < 8 || plane >= 0x1p31) {
    return fmt::format("a plane has {} elements; it must have from 8 to 2^31 - 1", plane);
  }
  return {};
}

Launch spreading_launch(const LayerProblem& problem) {
  const int vector = problem.alignment() / size_of(problem.dtype());
  const std::int64_t count = element_count(problem.tensor(kDx));
  const double plane = plane_size(problem);
  Launch launch =
      launch_for(kernel_of(problem, "ops/nn/pooling/spread.cu", "spread"), count, vector);
  launch.kernel.defines.emplace_back("VECTOR", vector);
  launch.arguments = {{"dy", problem.buffer(kDy)},
                      {"dx", problem.buffer(kDx)},
                      {"count", Value(static_cast<u64>(count))},
                      {"plane", Value(make_divisor(static_cast<std::int64_t>(plane)))},
                      {"share", Value(static_cast<float>(1 / plane))}};
  return launch;
}

}  // namespace warpsmith::nn
