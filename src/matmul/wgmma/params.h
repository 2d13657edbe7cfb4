// What the host and the wgmma kernels agree on.
#pragma once

#include "kernel/scalars.h"

namespace warpsmith::mm::wgmma {

enum {
  kMaxTraversal = 8,    // The largest stride that TMA can step by.
  kMaxStages = 16,      // In one ring.
  kMaxInputStages = 8,  // In the ring of the epilogue's tensors.
  kBarrierBytes = 512,  // The start of shared memory: those two rings' barriers, and some counts.
  kPatchHeaderBytes = 512,  // The end of the header, where patches need a ring and a row of zeros.
  kChunkBytes = 8192,       // One buffer through which results leave.
  kRowPieces = 3,           // Of strict fp32 (pieces.cuh). The columns have a stage each.
  kColumnPieces = 4,
  kRepackDims = 5,
  kRepackRows = 128,  // By 128 bytes of channels: one block's share.
};

// How a tile of accumulators becomes results. kTma and kRows finish it in registers.
enum class Store {
  kTma,      // Copied out by TMA.
  kDirect,   // Finished and written by the threads: any strides, and any epilogue.
  kReduced,  // The same, after adding the tiles of a cluster's blocks.
  kRows,     // Copied out by the threads, in rows that may lie anywhere.
};

// How tiles are dealt out. Their numbers run across the columns first. With multicast, each number
// is a cluster's rectangle of tiles.
struct TileSchedule {
  Divisor wave;  // Tiles that run at one time.
  u32 count;
  // The first `regular_blocks`, a multiple of `across`, keep their columns through the first
  // `regular_count` tiles, and so have one part of the statistics in each image. Any other blocks
  // take the other tiles, of which each row is a part.
  u32 regular_blocks;
  u32 regular_count;
  Divisor across;
  Divisor rows_of_image;  // Of tiles. The whole batch is one image, unless they are told apart.
  Divisor rows_of_wave;
  u32 parts;
  Divisor cluster_across;
  u32 cluster_down;
  u32 first_column_ranks;  // A bit for each.
};

// A copy of `rows` by `channels` elements into the workspace. A row's place in the source is found
// by dividing its index, innermost dimension first.
typedef struct {
  Divisor sizes[kRepackDims];
  Divisor channel_tiles;
  u32 dims;
  u32 rows;
  u32 channels;  // Of a group.
  u32 blocks;
  u32 channels_last;
  Divisor piece_channels;  // If it is cut into pieces, so many channels of each follow in turn.
  u32 pieces;
  u32 padding;
  u32 padded_channels;
  Divisor group_pitch;  // Between the copy's groups of channels.
  i64 strides[kRepackDims];
  i64 channel_stride;
  i64 pitch;  // Of the copy: between rows if it has its channels last, else between channels.
} RepackParams;

}  // namespace warpsmith::mm::wgmma
