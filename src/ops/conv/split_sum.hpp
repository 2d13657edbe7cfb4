// matmul/split_sum.hpp for the result of a convolution.
#pragma once

#include "matmul/split_sum.hpp"
#include "ops/conv/layout.hpp"

namespace warpsmith::conv {

// Outermost first, for partial results that are dense with their channels last or first.
std::vector<mm::SplitResult::Dim> result_dims(const Spec& spec, bool channels_last);

BufferRef reserve_partials(Recipe& recipe, const Spec& spec, std::int64_t splits);
void append_split_sum(Recipe& recipe, const Spec& spec, BufferRef partials, std::int64_t splits,
                      bool channels_last, const mm::SplitHead& head = {});
double split_sum_us(const Spec& spec, const DeviceInfo& device, std::int64_t splits);

}  // namespace warpsmith::conv
