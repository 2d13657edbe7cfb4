// matmul/split_sum.hpp for the result of a convolution.
#pragma once

#include <array>

#include "matmul/split_sum.hpp"
#include "ops/conv/spec.hpp"

namespace warpsmith::conv {

// The dimensions of a result. kOuter is the image of x or y, or the filter of w within its group,
// and kChannel the channel within the group.
enum class ResultDim { kOuter, kGroup, kChannel, kDepth, kHeight, kWidth };
using DimOrder = std::array<ResultDim, 6>;  // Outermost first.

DimOrder channels_first_order(const Spec& spec);  // NCDHW, or KCZYX with K counted over all groups.
DimOrder channels_last_order(const Spec& spec);   // NDHWC, or KZYXC.
DimOrder result_order(const Spec& spec);          // The result's own, by its strides.

std::vector<mm::SplitResult::Dim> result_dims(const Spec& spec, const DimOrder& order);

// Whether the result is small enough: it must have fewer than 2^31 elements.
bool can_split_sum(const Spec& spec);

BufferRef reserve_partials(Recipe& recipe, const Spec& spec, std::int64_t splits);
void append_split_sum(Recipe& recipe, const Spec& spec, BufferRef partials, std::int64_t splits,
                      const DimOrder& order);
double split_sum_us(const Spec& spec, const DeviceInfo& device, std::int64_t splits);

}  // namespace warpsmith::conv
