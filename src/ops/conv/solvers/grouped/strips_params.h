// What the host tells strips.cu.
#ifndef WARPSMITH_OPS_CONV_SOLVERS_GROUPED_STRIPS_PARAMS_H
#define WARPSMITH_OPS_CONV_SOLVERS_GROUPED_STRIPS_PARAMS_H

#include "ops/conv/solvers/grouped/params.h"

namespace warpsmith::conv::grouped {

// A tensor with its channels last. Strides are in elements.
struct Pixels {
  u32 rows, columns;
  i32 image_stride, row_stride, column_stride;
  i32 lattice_row_stride, lattice_column_stride;  // Those times the dilation.
};

struct StripsParams {
  Pixels source, result;
  // A worker is a thread for each of the block's lanes, which have neighbouring channels. All the
  // grid's workers with those channels take the strips in turn.
  Divisor lanes, channel_blocks;
  u32 workers, all_workers;
  // Under a dilation, an image falls into lattices of pixels that far apart, and each is an image
  // under a plain filter.
  Divisor row_dilation, column_dilation;
  Divisor across, down;  // The strips of a lattice.
  u32 strips;
  u32 strip_steps, image_steps;  // A step is a tile's rows.
  Filter filter;
  warpsmith::mm::L2Prefetch prefetches[2];  // Of the kernel's two inputs.
};

}  // namespace warpsmith::conv::grouped

#endif
