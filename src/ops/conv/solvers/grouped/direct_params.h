// What the host tells direct.cu and direct_weights.cu.
#ifndef WARPSMITH_OPS_CONV_SOLVERS_GROUPED_DIRECT_PARAMS_H
#define WARPSMITH_OPS_CONV_SOLVERS_GROUPED_DIRECT_PARAMS_H

#include "ops/conv/solvers/grouped/params.h"

#ifdef __AMDGCN__
#define __grid_constant__
#endif

namespace warpsmith::conv::grouped {

constexpr int kDirectThreads = 128;

// Strides are in elements.
struct DirectParams {
  u32 count;                // Of tiles; for the weight gradient, of one channel's.
  Divisor tiles[kBoxAxes];  // Along each axis of the result.
  u32 source_size[kBoxAxes];
  i32 source_strides[kBoxAxes], result_strides[kBoxAxes];
  u32 result_columns;
  Filter filter;
};

}  // namespace warpsmith::conv::grouped

#endif
