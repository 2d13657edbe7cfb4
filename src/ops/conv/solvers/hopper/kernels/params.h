// What the host tells the Hopper kernels. Axes are depth, height and width, in that order.
#ifndef WARPSMITH_OPS_CONV_SOLVERS_HOPPER_KERNELS_PARAMS_H
#define WARPSMITH_OPS_CONV_SOLVERS_HOPPER_KERNELS_PARAMS_H

#include "matmul/wgmma/params.h"

namespace warpsmith::conv::hopper {

enum {
  kMaxPhases = mm::wgmma::kMaxTraversal,  // Along one axis.
  kMaxPatchTaps = 64,
  kMaxPatchSegments = 32,
  kPatchBoxRows = 32,
  kShiftedBoxLines = 32,
};

// -DSOURCE: how activations reach shared memory.
enum Load {
  kLoadsRows,    // By TMA, with the channels last.
  kLoadsPlanes,  // By TMA, from NCHW planes that the filter does not shift.
  kGathers,      // By warps, through their registers: any strides.
};

// The pixels of a batch as the rows of a matrix.
typedef struct {
  Divisor positions[3];
  Divisor pitch;  // Rows from one image to the next: its pixels, perhaps padded.
  u32 count;      // The pitch times the batch.
} PixelRows;

// Phases differ in cost, and each block should get its share of each.
enum PhaseOrder {
  kOnePhase,
  kRotating,  // A pixel's phases are neighbours, in an order that turns from wave to wave.
  kSorted,    // They follow each other, the dearest first, and every other wave runs backwards.
};

// The result of a forward or backward-data pass, as tiles of pixels by channels. A strided backward
// pass has several phases: the pixel at `position` of one is position * phases + phase of the axis.
typedef struct {
  Divisor column_tiles;  // In one group.
  Divisor groups;
  Divisor phase_count;
  Divisor phases[3];
  Divisor rows_of_phase;  // Of tiles.
  u32 last_phase_is_dearest;
  PixelRows rows;  // Of one phase.
  u32 columns;
  u32 extents[3];
  u32 last_box;   // The first column of the filters'.
  u32 first_row;  // Of this launch.
  u32 bottom;     // If not 0, the rows of tiles are walked from this one up.
  i64 strides[3];
  i64 image_stride;
  i64 column_stride;
} ImageTiles;

// The filter taps that reach one phase along one axis, evenly spaced.
typedef struct {
  u32 count;
  u32 first_tap;  // Its share of the tap's index in the whole filter.
  i32 first_offset;
} PhaseTaps;

typedef struct {
  i32 lower;  // Of the im2col map's bounding box.
  i32 traversal;
  i32 offset_step;
  u32 tap_step;
  PhaseTaps phases[kMaxPhases];
} Im2colAxis;

typedef struct {
  ImageTiles tiles;
  Im2colAxis axes[3];
  u32 depth;       // The channels that one group sums over.
  u32 chunks;      // The stages that they take.
  i64 strides[3];  // From here on, of a source that is copied.
  i64 image_stride;
  i64 channel_stride;
} IgemmParams;

// Some tiles of a weight gradient, each of whose sums is split among the same number of clusters.
typedef struct {
  Divisor tiles;
  u32 steps_per_block;
  // From one block's first step to the next one's, and between a block's steps. One of them is 1.
  u32 block_stride, step_stride;
} SplitTiles;

// The weight gradient's tiles have (tap, channel of x) down the rows and filters across.
typedef struct {
  u32 columns;  // In one group.
  u32 steps;
  u32 is_partial;
  u32 head_clusters;
  SplitTiles head, tail;  // The tail's tiles are the last ones, which fill the last wave.
  i64 split_stride;       // These are of the partial sums, or else of dw.
  i64 column_stride;
  i64 channel_stride;
} WgradResult;

typedef struct {
  WgradResult result;
  Divisor column_tiles;
  Divisor row_tiles;
  Divisor tap_rows;  // The channels of x in one group, padded to whole boxes.
  Divisor taps[3];
  Divisor out[3];
  Divisor plane_steps;  // Where dy is in planes, the steps that one image takes.
  i32 lower[3];
  i32 stride[3];
  i32 dilation[3];
  u32 rows;
  u32 channels;
  u32 x_piece_channels, dy_piece_channels;  // From one piece of strict fp32 to the next.
  // Boxes that would reach past the last channel are moved back (block.cuh). x's is moved from
  // where it would start, and by so many channels; dy's start at `last_dy_box` at the latest.
  u32 moved_from, moved_by;
  u32 last_dy_box;
  i64 tap_strides[3];
  i64 x_image_stride;  // From here on, for gathering.
  i64 x_channel_stride;
  i64 x_strides[3];
  u32 in[3];
  u32 plane_pixels;
} WgradParams;

// A tile has lines, each a channel under one row of the filter, by some taps along the width.
typedef struct {
  WgradResult result;
  Divisor column_tiles;
  Divisor tap_tiles;
  Divisor line_tiles;
  Divisor tap_lines;  // The channels of x in one group, padded to whole boxes.
  Divisor taps_down;
  Divisor plane_stages;
  Divisor sizes[3];  // Of an image, in x and dy alike. A plane may hold many.
  i32 lower[3];
  i32 dilation[3];
  u32 taps_across;
  u32 lines;
  u32 channels;
  u32 plane_pixels;
  u32 padding;
  i64 tap_strides[3];
} ShiftedWgradParams;

// A patch is a run of consecutive pixels of a grid laid over the source, with the channels of one
// step. A tap reads it shifted by whole rows. Strided forward passes have a grid for each
// remainder.
typedef struct {
  i32 offsets[3];  // From the result's position, in the grid.
  i32 shift;       // The same in rows.
  i32 lead;        // Its segment's.
  u16 filter_tap;
  u8 starts_patch;
  u8 ends_patch;
} PatchTap;

// The taps that share a patch.
typedef struct {
  u32 first_tap;
  u32 end_tap;
  i32 lead;       // Where the patch starts, in rows from the tile's first pixel.
  u32 origin[3];  // The grid's first point in the source.
} PatchSegment;

typedef struct {
  Divisor grid[3];
  u32 grid_pixels;   // Over the whole batch.
  u32 channels;      // In one group.
  u32 rows;          // Of a patch: whole boxes or gathering units.
  u32 traversal[3];  // These five are for gathering.
  u32 extents[3];
  i64 strides[3];
  i64 image_stride;
  i64 channel_stride;
  PatchSegment segments[kMaxPatchSegments];
  PatchTap taps[kMaxPatchTaps];
} PatchSource;

typedef struct {
  ImageTiles tiles;
  u32 chunks;
  u32 patch_stages;
  u32 filter_stages;
  u32 padding;
  u8 first_segment[kMaxPatchTaps + 4];  // Both by phase, and one past the last.
  u8 first_tap[kMaxPatchTaps + 4];
  PatchSource source;
} PatchParams;

// A tile has one segment's taps of one chunk of channels down its rows.
typedef struct {
  WgradResult result;
  PixelRows pixels;
  Divisor column_tiles;
  Divisor chunks;
  Divisor segments;
  Divisor dy_pitch;  // Where dy is in planes.
  u32 stages;
  u32 channels;  // Of x in one group, before any padding.
  u32 dy_piece_channels;
  i64 tap_stride;
  PatchSource source;
} PatchWgradParams;

}  // namespace warpsmith::conv::hopper

#endif
