#include "ops/conv/split_sum.hpp"

#include <algorithm>

namespace warpsmith::conv {

std::vector<mm::SplitResult::Dim> result_dims(const Spec& spec, bool channels_last) {
  const TensorDesc result = describe(spec, spec.result());
  std::vector<mm::SplitResult::Dim> dims(result.shape.size());
  for (std::size_t d = 0; d < dims.size(); ++d) {
    dims[d] = {result.shape[d], result.strides[d], d == 1 && spec.epilogue.uses_channels()};
  }
  if (channels_last) std::rotate(dims.begin() + 1, dims.begin() + 2, dims.end());
  return dims;
}

BufferRef reserve_partials(Recipe& recipe, const Spec& spec, std::int64_t splits) {
  return mm::reserve_partials(recipe, element_count(spec, spec.result()), splits);
}

void append_split_sum(Recipe& recipe, const Spec& spec, BufferRef partials, std::int64_t splits,
                      bool channels_last, const mm::SplitHead& head) {
  const mm::SplitResult result{{spec.result()},
                               tensor_view(spec, spec.result()).dtype,
                               spec.alignment,
                               result_dims(spec, channels_last),
                               spec.epilogue};
  mm::append_split_sum(recipe, result, partials, splits, head);
}

double split_sum_us(const Spec& spec, const DeviceInfo& device, std::int64_t splits) {
  return mm::split_sum_us(device, element_count(spec, spec.result()), spec.dtype, splits);
}

}  // namespace warpsmith::conv
