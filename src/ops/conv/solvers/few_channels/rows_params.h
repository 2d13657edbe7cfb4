// What the host tells rows.cu. A row is one pixel's channels, and a vector is 16 bytes of it.
#ifndef WARPSMITH_OPS_CONV_SOLVERS_FEW_CHANNELS_ROWS_PARAMS_H
#define WARPSMITH_OPS_CONV_SOLVERS_FEW_CHANNELS_ROWS_PARAMS_H

#include "kernel/scalars.h"
#include "matmul/l2_prefetch.h"

namespace warpsmith::conv::few_channels {

constexpr int kMostRowsWarps = 16;

struct RowsShape {
  int pixels;      // Of a warp's tile.
  int channels;    // Of the result, that a warp sums at once.
  int transposes;  // Whether the filter's rows run along the result's channels.
};

// The part of a matrix that lies in shared memory.
struct StagedRows {
  Divisor vectors;
  u32 stride;  // In global memory, in vectors.
  u32 pitch;   // In shared memory, in bytes: an odd number of vectors, to spread over the banks.
  u32 bytes;
};

struct RowsParams {
  StagedRows source, filter, result;
  u32 pixels;
  u32 depth, channels;  // Of the source and of the result.
  u32 block_channels;   // Of the result, for each block_y().
  u32 warps, stages;
  mm::L2Prefetch source_prefetch, filter_prefetch;
};

}  // namespace warpsmith::conv::few_channels

#endif
