// What the host and the wgmma kernels agree on.
#pragma once

#include "kernel/scalars.h"

namespace warpsmith::mm::wgmma {

enum {
  kMaxTraversal = 8,     // The largest stride that TMA can step by.
  kMaxStages = 16,       // In one ring.
  kBarrierBytes = 1024,  // The start of shared memory: two rings' barriers, then a row of zeros.
  kChunkBytes = 8192,    // One buffer through which results leave.
  kRepackDims = 5,
  kRepackRows = 128,  // By 128 bytes of channels: one block's share.
};

// -DSTORE: how a tile of sums becomes results.
#define STORE_TMA 0      // Converted, and copied out by TMA.
#define STORE_DIRECT 1   // By the threads: any strides, and the epilogue.
#define STORE_REDUCED 2  // The same, after adding the tiles of a cluster's blocks.

// A copy of `rows` by `channels` elements into the workspace. A row's place in the source is found
// by peeling its index, innermost dimension first.
typedef struct {
  Divisor sizes[kRepackDims];
  Divisor channel_tiles;
  u32 dims;
  u32 rows;
  u32 channels;
  u32 blocks;
  u32 channels_last;
  i64 strides[kRepackDims];
  i64 channel_stride;
  i64 pitch;  // Of the copy: between rows if it has its channels last, else between channels.
} RepackParams;

}  // namespace warpsmith::mm::wgmma
