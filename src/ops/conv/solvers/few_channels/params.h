// The parameters of the few-channel kernels. Of x and y, the one with few channels is thin and the
// other wide; view.hpp turns every pass into a convolution from the thin tensor to the wide one.
// Strides are in elements.
#ifndef WARPSMITH_OPS_CONV_SOLVERS_FEW_CHANNELS_PARAMS_H
#define WARPSMITH_OPS_CONV_SOLVERS_FEW_CHANNELS_PARAMS_H

#include "kernel/scalars.h"
#include "matmul/l2_prefetch.h"
#include "matmul/mma/tile_shape.h"

namespace warpsmith::conv::few_channels {

struct ImageParams {
  u32 images, channels, depth, height, width;
  i32 image_stride, channel_stride, plane_stride, row_stride, column_stride;
};

// Under tap t of the depth, wide plane z meets thin plane z * stride - pad + t * dilation.
struct DepthParams {
  Divisor taps, stride;
  i32 pad, dilation;
};

// Tiles of the wide tensor's pixels. A tile's width is whole octets: runs of eight pixels.
struct PixelTiles {
  u32 count;
  Divisor across, down, planes;  // In one image.
  u32 height;
  Divisor octets;  // In one row of a tile.
};

// The piece of the thin tensor that one tile reads, kept in shared memory as it lies in global: a
// plane for each tap of the depth and, unless the channels are innermost, for each channel.
struct PatchParams {
  Divisor copies, rows;  // In one row, and in one plane.
  u32 total_copies;
  u16 copy_bytes;
  u16 is_ragged;  // A copy is then eight loads, which the thread waits for.
  u32 pitch, bytes;
  u32 row_elements;  // Of the tensor.
  // The patch of the tile at pixel (y, x) starts at row y * row_step + first_row, and likewise for
  // the element within the row.
  i32 row_step, first_row, element_step, first_element;
};

// The thin channels and the filter's taps as one flat index.
constexpr int kMaxK = 512;
constexpr i32 kPadding = -1;
struct KTable {
  u32 count;
  i32 channel_stride;  // Of the filter, between wide channels.
  i32 filter[kMaxK];   // The offset in the filter, or kPadding for padding.
  u16 patch[kMaxK];    // In bytes, from the pixel's own place in the patch.
};

constexpr int kPatchThreads = 256, kWarps = kPatchThreads / 32;
constexpr int kScratchPitch =
    33;  // Of expand.cu, where each warp transposes 8 channels by 32 pixels.

// The sides of matmul/made_operand.h.
constexpr int kThinSide = 0, kWideSide = 1;

// What patch.cuh is compiled for.
struct PatchShape {
  int volume;
  int pixel_bytes;  // In the patch, from one wide pixel's window to the next.
};

// How expand.cu writes the wide tensor.
enum Stores : int { kSingles, kVectors, kTransposed };

// In the three kernels' shapes, `channels` and `channels_last` are of the wide tensor.
struct ExpandShape {
  int channels, channels_last;
  int steps;  // Of the sum.
  int pairs;  // Whether two terms are one aligned word of the patch.
  int stores;
  // The kernel is bound by its instructions, and a bias takes none as the weight of a spare last
  // term that is 1.
  int bias_is_term;
};

struct CorrelateShape {
  int channels, channels_last, copy_bytes;
  int pixels;        // In a tile.
  int parts, slots;  // So many warps share the terms, with so many slots each.
};

// Of expand.cu and correlate.cu.
struct PatchKernelParams {
  ImageParams thin, wide;
  DepthParams depth;
  PixelTiles tiles;
  PatchParams patch;
  mm::L2Prefetch thin_prefetch, other_prefetch;
  Divisor channel_blocks;  // Of expand.cu: how many a block takes.
  u32 partial_elements;    // Of correlate.cu.
  KTable k_table;
};

constexpr int kContractPixels = 128;  // And as many threads.
constexpr int kContractPitch = kContractPixels + 4;

// The filter as contract.cu holds it: for each of its rows, (thin channel, column) in whole slots.
struct ContractFilter {
  int channels, taps, stride, pad;  // Across.

  constexpr int row_slots() const { return (channels * taps + 7) / 8; }
  // A lane holds places 2 q and 2 q + 1 of a slot. The even ones fill first, so that strict fp32
  // can leave out the odd ones of a half-empty slot.
  constexpr int place(int channel, int tap) const {
    const int term = channel * taps + tap;
    return term / 8 * 8 + term % 4 * 2 + term % 8 / 4;
  }
  constexpr bool has_odd_places(int slot) const { return channels * taps > 8 * slot + 4; }
  // Cell i is `stride` thin columns, from i * stride. Wide columns from i - before() to i + after()
  // reach it.
  constexpr int before() const { return (taps - 1 - pad) / stride; }
  constexpr int after() const { return (stride - 1 + pad) / stride; }
};

struct ContractShape {
  int channels, channels_last, copy_bytes;  // Of a stage.
  int stages;
  int volume;
  int taps_down, stride_down;
  ContractFilter across;
  int thin_last, thin_vector;
};

// Of contract.cu. A block's pixels are the same `segment` columns of one row in several images,
// and it makes some channels of one plane of each.
struct ContractParams {
  ImageParams thin, wide;
  mm::L2Prefetch wide_prefetch;
  DepthParams depth;
  Divisor parts;   // Of the thin channels.
  Divisor planes;  // Of the thin tensor.
  Divisor segment;
  u32 images;
  Divisor pieces, bands;  // Segments across an image, and ranges of rows down it.
  u32 advance;            // From one segment to the next, which overlaps it.
  u32 first_row, band_rows, end_row;
  Divisor channel_chunks;       // Of the wide channels.
  u32 chunks;                   // Over all taps of the depth.
  i32 tap_stride, part_stride;  // Of the filter, along the depth and the thin channels.
  i32 pad_top;
  KTable k_table;
};

}  // namespace warpsmith::conv::few_channels

#endif
