// What the host tells direct.cu.
#ifndef WARPSMITH_OPS_CONV_SOLVERS_GROUPED_DIRECT_PARAMS_H
#define WARPSMITH_OPS_CONV_SOLVERS_GROUPED_DIRECT_PARAMS_H

#include "ops/conv/solvers/grouped/params.h"

namespace warpsmith::conv::grouped {

constexpr int kDirectThreads = 128;

// Strides are in elements.
struct DirectParams {
  u32 count;                // Of tiles, which is of threads.
  Divisor tiles[kBoxAxes];  // Along each axis of the result.
  u32 source_size[kBoxAxes];
  i32 source_strides[kBoxAxes], result_strides[kBoxAxes];
  u32 result_columns;
  Filter filter;
};

}  // namespace warpsmith::conv::grouped

#endif
