// What the host tells the depthwise and grouped kernels.
//
// A block keeps a few groups and one region of the image for its whole life, and walks over the
// batch in steps. Each step's patch of the source is copied to shared memory while the step before
// is computed. The region is cut into tiles, and a lane slides the filter over its tile in
// registers.
//
// A filter that is 3-D, or too large for the registers, is cut into slices: a band of rows of one
// of its planes. A tile meets them in turn, or for the weight gradient each has lanes of its own.
//
// The source is the tensor that the filter slides over, and the result the one that is cut into
// tiles: x and y, or dy and dx. For the weight gradient they are x and dy, and both are read.
#ifndef WARPSMITH_OPS_CONV_SOLVERS_GROUPED_PARAMS_H
#define WARPSMITH_OPS_CONV_SOLVERS_GROUPED_PARAMS_H

#include "kernel/scalars.h"
#include "matmul/l2_prefetch.h"

#if defined(__CUDACC__) || defined(__CUDA__)
#define WS_CONSTEXPR __host__ __device__ constexpr
#else
#define WS_CONSTEXPR constexpr
#endif

namespace warpsmith::conv::grouped {

WS_CONSTEXPR int quotient_down(int a, int b) { return a / b - (a % b < 0); }
WS_CONSTEXPR int quotient_up(int a, int b) { return -quotient_down(-a, b); }

// How the filter slides along one axis of a tile, with positions counted from the tile's origin.
// The data gradient is a convolution, by the flipped filter, of dy spread out by the stride.
struct Slide {
  int taps, stride, spread, dilation, pad;
  int tile;  // A multiple of `spread`.

  WS_CONSTEXPR int reach(int result, int tap) const {
    return result * stride - pad + tap * dilation;
  }
  WS_CONSTEXPR bool reads(int result, int tap) const { return reach(result, tap) % spread == 0; }
  WS_CONSTEXPR int source(int result, int tap) const { return reach(result, tap) / spread; }
  // The tap that joins the two positions, or -1.
  WS_CONSTEXPR int tap(int result, int source) const {
    const int distance = source * spread - reach(result, 0);
    const bool joined = distance >= 0 && distance % dilation == 0 && distance / dilation < taps;
    return joined ? distance / dilation : -1;
  }
  // The source positions that a tile reads, and how far they move from one tile to the next.
  WS_CONSTEXPR int first() const { return quotient_up(-pad, spread); }
  WS_CONSTEXPR int last() const { return quotient_down(reach(tile - 1, taps - 1), spread); }
  WS_CONSTEXPR int advance() const { return tile * stride / spread; }

  // Under a large dilation a tile reads one run of positions for each tap, and nothing between.
  WS_CONSTEXPR bool has_gaps() const {
    return stride * spread == 1 && dilation > 8 && dilation > tile;
  }
  // The positions less those gaps: how many, the ith, and the number of one.
  WS_CONSTEXPR int count() const { return has_gaps() ? taps * tile : last() + 1 - first(); }
  WS_CONSTEXPR int nth(int i) const {
    return has_gaps() ? source(i % tile, i / tile) : first() + i;
  }
  WS_CONSTEXPR int number(int position) const {
    const int distance = position - first();
    return has_gaps() ? distance / dilation * tile + distance % dilation : distance;
  }

  // As a banded matrix, the filter takes 8 results from this many blocks of 8 source positions,
  // which start on a word.
  WS_CONSTEXPR int band_first() const { return quotient_down(first(), 2) * 2; }
  WS_CONSTEXPR int band_blocks() const {
    return quotient_up(reach(7, taps - 1) + 1 - band_first(), 8);
  }
};

// What does the arithmetic: -DENGINE.
#define WS_ENGINE_FFMA 0
#define WS_ENGINE_MMA 1
#define WS_ENGINE_BANDED 2

// Whether the data gradient of a depthwise layer finds the weight gradient too, and its x.
enum WithDw : int { kNoDw, kDwFromX, kDwFromSaved };

// What a tile finds beyond the image along one axis.
enum Edge : int {
  kEdgePadded,  // Zeros: the patch has a halo.
  kEdgeMasked,  // Other data, because the patch has no halo: accesses are tested.
  kEdgeWhole    // Nothing: one tile spans the axis, so the kernel knows where the image ends.
};

// The positions of one tensor that a tile touches along one axis. Those from 0 up to `safe` are in
// the image whichever the tile, and the last band of the filter reads `beyond` further.
struct Reach {
  int first, last, advance;
  int edge, safe, beyond;

  WS_CONSTEXPR bool doubtful(int position) const { return position < 0 || position >= safe; }
  WS_CONSTEXPR bool absent(int position) const { return edge == kEdgeWhole && doubtful(position); }
  WS_CONSTEXPR bool masked(int position) const { return edge == kEdgeMasked && doubtful(position); }
  WS_CONSTEXPR i64 extent(i64 tiles) const {
    return (tiles - 1) * advance + last + beyond + 1 - first;
  }
};

// How a kernel reads or writes the source or the result.
struct TensorShape {
  int width;        // One group's channels.
  int vector;       // The columns that one NCHW access may take.
  int chunk_bytes;  // Of its copies; 0 if the Box says, at run time.
  Reach down, across;
};

// What data.cu and weights.cu are compiled for, beside their engine. direct.cu has the first few.
struct Shape {
  int channels_last, volume;
  Slide planes, rows, columns;  // The rows are one band's.
  int tile_channels;            // The result channels of one owner.
  int pack;                     // The groups that lie side by side in an owner.
  int filter_rows;              // Of all bands.
  int resident_threads;
  int with_dw;
  TensorShape source, result;
};

enum BoxAxisIndex : int { kImage, kChannel, kPlane, kRow, kColumn, kBoxAxes };

// The axis that is so many from the innermost.
WS_CONSTEXPR int nth_axis(int nth, bool channels_last) {
  if (nth == kBoxAxes - 1) return kImage;
  return !channels_last ? kColumn - nth : nth == 0 ? kChannel : kColumn + 1 - nth;
}

// Along the axis on which memory is contiguous, positions count chunks of 2 to 16 bytes.
struct BoxAxis {
  Divisor items;  // The positions that are dealt out to threads.
  i32 size;       // Of the tensor.
  i32 first;      // The box starts at first + advance * the block's place on this axis.
  i32 advance;
  i32 extent;
  u32 global_bytes;
  u32 shared_bytes;
};

// The part of a tensor that one step moves between global and shared memory. An item is a line of
// chunks along the loop axis, as many positions apart as that axis has `items`.
struct Box {
  BoxAxis axes[kBoxAxes];
  u32 chunk_bytes;
  i64 step_bytes;  // In the tensor, from one step to the next.
  u32 items;
  u32 table_offset;  // In shared memory, 8 bytes for each item.
  u32 loop_axis;
  u32 loop_global_bytes, loop_shared_bytes;
  u32 unused;  // In place of padding.
};

// A box as the tiles see it in shared memory.
struct View {
  i64 origin;  // The byte at which the first tile has its position 0, 0.
  u32 bytes[kBoxAxes];
  u32 size[kBoxAxes];     // Of the tensor.
  i64 strides[kBoxAxes];  // In elements.
};

struct Walk {
  Divisor channel_blocks, column_blocks, row_blocks, plane_blocks;
  // The batch's full steps are dealt to `splits` blocks in turn. If images are left over, one more
  // block takes them.
  u32 steps, splits;
  u32 images;  // In a step.
  u32 stage_bytes;
  u32 clear_bytes;  // Zeroed once. What lies outside the tensors is never copied over it.

  // An owner is a set of weights. Its workers share the step's tiles.
  Divisor owners, workers;
  Divisor slice_owners;  // Of the weight gradient.
  Divisor tile_columns, tile_rows, tile_planes;
  u32 tiles;
};

// In elements. `first` is the tap that meets the lowest source position.
struct Filter {
  i32 first;
  i32 group, result, source, plane, row, column;
  u32 groups;
  u32 block_groups;
};

struct Params {
  Box source_box, result_box;
  View source, result;
  Walk walk;
  Filter filter;
  // What the first steps read of the kernel's two inputs.
  warpsmith::mm::L2Prefetch prefetches[2];

  // Where things lie in shared memory. A stage has the source, and then the patches like the
  // result that are read: dy, or the epilogue's tensors. The first of those is also where the
  // result is staged, if there is one.
  u32 source_bytes,
      result_bytes;  // The first includes a prologue's addend, which is its second half.
  u32 staged_offset, preactivation_offset;
  u32 weights_offset;
  u32 owner_weight_bytes;

  // A block ends by adding `copies` sums for each weight, or statistics for each channel, with a
  // team of lanes.
  u32 copies;
  u32 copy_floats;
  u32 team_bits;
  u32 writes_partials;
  u32 unused;  // In place of padding.
};

#ifdef SHAPE  // In a kernel.
constexpr Shape kShape{SHAPE};
WS_CONSTEXPR Slide planes() { return Shape{kShape}.planes; }
WS_CONSTEXPR Slide rows() { return Shape{kShape}.rows; }
WS_CONSTEXPR Slide columns() { return Shape{kShape}.columns; }
constexpr int kTapsD = planes().taps, kTapsH = rows().taps, kTapsW = columns().taps;
constexpr int kTileD = planes().tile, kTileH = rows().tile, kTileW = columns().tile;
#endif

}  // namespace warpsmith::conv::grouped

#endif
