#include "ops/conv/split_sum.hpp"

#include <algorithm>

#include "matmul/split_sum.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/problem.hpp"

namespace warpsmith::conv {
namespace {

using Dim = mm::SplitResult::Dim;

// By ResultDim.
std::array<Dim, 6> result_dims(const Spec& spec) {
  const Dims shape = shape_of(spec, spec.result());
  const Strides& strides = strides_of(spec, spec.result());
  std::array<Dim, 6> dims{};
  if (spec.result() == kW) {
    dims[0] = {spec.k, strides.outer};
    dims[1] = {spec.groups, spec.k * strides.outer};
    dims[2] = {spec.c, strides.channel};
  } else {
    const std::int64_t channels = shape[1] / spec.groups;
    const std::int64_t step = spec.epilogue.uses_channels() ? 1 : 0;
    dims[0] = {spec.batch, strides.outer};
    dims[1] = {spec.groups, channels * strides.channel, channels * step};
    dims[2] = {channels, strides.channel, step};
  }
  for (int axis = 0; axis < 3; ++axis) dims[3 + axis] = {shape[2 + axis], strides.spatial[axis]};
  return dims;
}

}  // namespace

DimOrder channels_first_order(const Spec& spec) {
  using enum ResultDim;
  DimOrder order{kOuter, kGroup, kChannel, kDepth, kHeight, kWidth};
  if (spec.result() == kW) std::swap(order[0], order[1]);
  return order;
}

DimOrder channels_last_order(const Spec& spec) {
  using enum ResultDim;
  if (spec.result() == kW) return {kGroup, kOuter, kDepth, kHeight, kWidth, kChannel};
  return {kOuter, kDepth, kHeight, kWidth, kGroup, kChannel};
}

DimOrder result_order(const Spec& spec) {
  const std::array<Dim, 6> dims = result_dims(spec);
  DimOrder order = channels_first_order(spec);
  std::ranges::stable_sort(order, std::greater(), [&](ResultDim dim) {
    return dims.at(static_cast<std::size_t>(dim)).stride;
  });
  return order;
}

std::vector<Dim> result_dims(const Spec& spec, const DimOrder& order) {
  const std::array<Dim, 6> dims = result_dims(spec);
  std::vector<Dim> ordered;
  for (const ResultDim dim : order) ordered.push_back(dims.at(static_cast<std::size_t>(dim)));
  return ordered;
}

bool can_split_sum(const Spec& spec) { return element_count(spec, spec.result()) <= kMaxSize; }

BufferRef reserve_partials(Recipe& recipe, const Spec& spec, std::int64_t splits) {
  return mm::reserve_partials(recipe, element_count(spec, spec.result()), splits);
}

void append_split_sum(Recipe& recipe, const Spec& spec, BufferRef partials, std::int64_t splits,
                      const DimOrder& order) {
  const mm::SplitResult result{{spec.result()},
                               tensor_view(spec, spec.result()).dtype,
                               spec.alignment,
                               result_dims(spec, order),
                               spec.epilogue};
  mm::append_split_sum(recipe, result, partials, splits);
}

double split_sum_us(const Spec& spec, const DeviceInfo& device, std::int64_t splits) {
  return mm::split_sum_us(device, element_count(spec, spec.result()), spec.dtype, splits);
}

}  // namespace warpsmith::conv
