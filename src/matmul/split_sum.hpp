// The second launch of a sum that is split over blocks: adds fp32 partial results in a fixed
// order, applies the epilogue, and writes the result through its strides.
#pragma once

#include <vector>

#include "device/device_info.hpp"
#include "matmul/epilogue.hpp"
#include "warpsmith/tensor.hpp"

namespace warpsmith::mm {

// The result must have fewer than 2^31 elements.
struct SplitResult {
  struct Dim {
    std::int64_t size;
    std::int64_t stride;
    std::int64_t channel_step = 0;  // How far a step along it moves in the epilogue's vectors.
  };

  BufferRef buffer;
  DataType dtype;
  int alignment;
  std::vector<Dim> dims;  // Up to six, in the order of the dense partial results, outermost first.
  Epilogue epilogue;
};

// Of every `period` elements of the partial results, the first few may have fewer copies.
struct SplitHead {
  std::int64_t period = 1;
  std::int64_t elements = 0;
  std::int64_t splits = 0;
};

// Workspace for `splits` dense fp32 copies of the result, each straight after the one before.
BufferRef reserve_partials(Recipe& recipe, std::int64_t elements, std::int64_t splits);

// Earlier launches must have written every element of every copy. This one starts early, so they
// may call let_later_kernels_start().
void append_split_sum(Recipe& recipe, const SplitResult& result, BufferRef partials,
                      std::int64_t splits, const SplitHead& head = {});

// What that launch adds to a recipe's time. Writing the partial results is not included.
double split_sum_us(const DeviceInfo& device, std::int64_t elements, DataType dtype,
                    std::int64_t splits);

}  // namespace warpsmith::mm
