// The tensor maps through which TMA reads and writes a View.
#pragma once

#include "matmul/view.hpp"
#include "tune/solver.hpp"

namespace warpsmith::mm::wgmma {

// The positions along one axis from which an im2col load may start.
struct Im2colRange {
  std::int64_t lower;
  std::int64_t count;
  std::int64_t traversal;
  std::int64_t largest_offset;
};
using Im2colRanges = std::array<Im2colRange, 3>;

Refusal refuse_im2col(const View& view, const Im2colRanges& ranges, int spatial_rank);

// Each map's boxes have swizzled lines of `line_bytes` along its first dimension, and `lines` of
// them. fp32 is rounded to TF32 as it is loaded; stores leave it alone.
TensorMapRef im2col_map(const View& view, const Im2colRanges& ranges, int spatial_rank,
                        int line_bytes, std::int64_t lines);
TensorMapRef rows_map(const View& view, int line_bytes, std::int64_t lines);  // channel, row, 1
// (Channel in a strip of `width`, row, strip). There is one strip, or the width divides the
// channels.
TensorMapRef strips_map(const View& view, std::int64_t width, int line_bytes, std::int64_t lines);
TensorMapRef planes_map(const View& view, int line_bytes,
                        std::int64_t lines);  // pixel, channel, outer
TensorMapRef filter_map(const View& view, int line_bytes,
                        std::int64_t lines);  // channel, tap, outer

}  // namespace warpsmith::mm::wgmma
