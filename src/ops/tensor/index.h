// Flat indices and offsets in a tensor. With -DWIDE=1 they have 64 bits, and divide slowly.
#ifndef WARPSMITH_OPS_TENSOR_INDEX_H
#define WARPSMITH_OPS_TENSOR_INDEX_H

#include "kernel/portable.h"
#include "ops/tensor/params.h"

#if WIDE
typedef u64 Index;
WS_FUNCTION Index block_index(void) { return (u64)block_y() * grid_x() + block_x(); }
WS_FUNCTION Index take_digit(Index* number, Radix radix) {
  const Index digit = *number % radix.value;
  *number /= radix.value;
  return digit;
}
#else
typedef u32 Index;
WS_FUNCTION Index block_index(void) { return block_x(); }
WS_FUNCTION Index take_digit(Index* number, Radix radix) { return divmod(number, radix.divisor); }
#endif

// For a constant `rank` of at least 1.
WS_FUNCTION Index offset_in(const Walk* walk, int rank, Index index) {
  Index offset = 0;
  WS_UNROLL for (int d = 0; d + 1 < rank; ++d) {
    offset += take_digit(&index, walk->sizes[d]) * (Index)walk->strides[d];
  }
  return offset + index * (Index)walk->strides[rank - 1];
}

#endif
