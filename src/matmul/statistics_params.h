#ifndef WARPSMITH_MATMUL_STATISTICS_PARAMS_H
#define WARPSMITH_MATMUL_STATISTICS_PARAMS_H

#include "kernel/anywhere.h"

WS_BEGIN_NAMESPACE(warpsmith::mm)

enum { kStatisticsThreads = 256, kMergeThreads = 512 };

typedef struct {
  u64 size;
  i64 stride;
} StatisticsDim;

typedef struct {
  StatisticsDim dims[4];  // What is summed over, innermost first, counted in vectors.
  u64 vectors;            // Their product.
  i64 image_stride;
  i64 channel_stride;
  u32 rank;
  u32 channels;
  u32 images;
  u32 parts;
  u32 column_bits;  // 2^column_bits threads take different channels; the rest share their sums.
  u32 channel_tiles;
} StatisticsParams;

WS_END_NAMESPACE

#endif
