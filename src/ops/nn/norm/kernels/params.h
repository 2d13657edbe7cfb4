// What the host tells the norms' kernels.
#ifndef WARPSMITH_OPS_NN_NORM_KERNELS_PARAMS_H
#define WARPSMITH_OPS_NN_NORM_KERNELS_PARAMS_H

#include "kernel/activation_params.h"
#include "ops/nn/common/params.h"

WS_BEGIN_NAMESPACE(warpsmith::nn)
WS_USING_NAMESPACE(warpsmith::kernel)

// The part of a problem that costs nothing to decide at run time.
typedef struct {
  ActivationParams activation;
  float epsilon, momentum;
  float count, inverse_count;  // Of a group's elements.
  float inverse_plane;         // 1 / (D H W).
  u32 is_centred;              // All but RMS norm.
  u32 is_given_variance;       // In evaluation mode, and not inverse_std.
  u32 has_scale, has_bias;
  u32 writes_running, writes_coefficients, writes_dscale, writes_dbias;
} NormSettings;

// A tensor [parts, 2, images, channels] of moments, or in the backward pass of sums. The caller's
// has one part. Rows were dealt to the parts in batches, so the first parts may have more elements.
typedef struct {
  Divisor channels, group_channels, images;
  u32 parts;
  float least_count;              // Of a channel's elements in a part.
  float batch_count, left_count;  // In one batch, and in the last round of batches.
  u32 teams;                      // Channels that a block takes when it merges parts.
  u32 is_normalized;              // The second sum is already of g * (x - mean) * inverse_std.
} TotalsLayout;

enum { kTotalsAtOnce = 8 };  // That a thread loads from such a tensor.

// Equal boxes that fill a tensor. They are numbered in row-major order.
typedef struct {
  Divisor extents[kWalkDims], counts[kWalkDims];
  u64 members, count;
  u32 teams;  // Boxes that a block takes.
  u32 padding;
} Boxes;

typedef struct {
  i64 strides[kWalkTensors][kWalkDims];
  Boxes groups;   // Elements that share statistics.
  Boxes sharers;  // Elements that share a scale and a bias; in a squeeze, a plane.
  Boxes whole;
  TotalsLayout totals;  // No parts, unless the caller gives them.
  u32 channels_innermost, applies;
  u32 padding;
} BoxParams;

// What a vector of tiles.cu holds: channels, a piece of several planes, or a piece of one. Ragged
// planes start anywhere within a vector.
enum { kAcrossChannels, kAcrossPlanes, kAlongPlane, kAlongRaggedPlane };
// To conclude is to write all but the results of the shape of x.
enum { kSummarizeStage, kApplyStage, kBothStages, kConcludeStage };
enum { kTileChannels = kLayerThreads, kTileRowDims = 4, kRingDepth = 2 };

// In each walk of a norm, the fourth tensor is the mask, whose strides count bits.
typedef struct {
  i64 image_strides[kWalkTensors], column_strides[kWalkTensors];
  i64 row_strides[kTileRowDims][kWalkTensors];
  Divisor row_sizes[kTileRowDims];
  Divisor width, height;  // Of a block, in threads.
  Divisor strips, splits;
  Divisor plane;  // A channel's elements in a row.
  Divisor slots;  // The batches that the ring holds.
  u32 images, columns, rows, strip_channels;
  u32 ragged_plane;                // Its elements.
  u32 x_sizes[2], y_sizes[2];      // W and H, for pooling.
  Divisor batch_step;              // In rows, as are the next two.
  u32 split_step, split_rows;      // A split has the batches within split_rows of its first.
  u32 channel_teams, group_teams;  // Powers of two that cover a strip's.
  TotalsLayout totals;
  u32 padding;
} TileParams;

typedef struct {
  TileParams tile;
  u32 tiles;        // Of all strips, each of which has tile.splits.
  u32 owned;        // The channels of a strip that one split merges for all; 0 if each merges all.
  u32 owner_teams;  // A power of two that covers those.
  u32 padding;
} ResidentParams;

// Of the threads of a block, those whose ids differ only in some adjacent bits.
typedef struct {
  u32 step, size;  // Powers of two.
} ThreadSet;

typedef struct {
  Walk groups;  // The fourth tensor is the statistics.
  i64 member_strides[kWalkTensors];
  u32 members;      // Vectors in a group.
  u32 tiles;        // Of as many groups as a block takes at once.
  ThreadSet team;   // The threads of a block that share a group.
  ThreadSet peers;  // Those that share parameters.
  u32 cluster_log2;
  u32 worker_step, tile_step,
      worker_tiles;  // A worker has the tiles within worker_tiles of its first.
  TotalsLayout totals;
  ThreadSet column_peers;  // In those below, the threads that share parameters.
  u32 column_blocks;  // The first of the grid, which find the parameters' gradients by themselves.
} RowParams;

WS_END_NAMESPACE

#endif
