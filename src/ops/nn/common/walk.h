// From a thread's number to its elements.
#ifndef WARPSMITH_OPS_NN_COMMON_WALK_H
#define WARPSMITH_OPS_NN_COMMON_WALK_H

#include "ops/nn/common/params.h"
#include "ops/nn/common/vector.h"

#if defined(WIDE)
WS_FUNCTION u32 peel_index(Index* index, Divisor by) {
  if (*index >> 31 == 0) {
    u32 narrow = (u32)*index;
    const u32 place = divmod(&narrow, by);
    *index = narrow;
    return place;
  }
  const u32 remainder = (u32)(*index % by.value);
  *index /= by.value;
  return remainder;
}
#else
WS_FUNCTION u32 peel_index(Index* index, Divisor by) { return divmod(index, by); }
#endif

typedef struct {
  Offset of[kWalkTensors];
} Offsets;

// A flat walk has at most one dimension, as dense tensors of one layout do, and needs no division.
WS_FUNCTION Offsets step_along(const Walk* walk, bool is_flat, Index index, Offsets at) {
  WS_UNROLL for (u32 d = 0; d < kWalkDims; ++d) {
    const bool is_last = is_flat || d + 1 >= walk->rank;
    const u32 place = is_last ? (u32)index : peel_index(&index, walk->sizes[d]);
    WS_UNROLL for (int t = 0; t < kWalkTensors; ++t) at.of[t] +=
        (Offset)place * (Offset)walk->strides[d][t];
    if (is_last) break;
  }
  return at;
}

WS_FUNCTION Offsets offsets_at(const Walk* walk, bool is_flat, Index index) {
  const Offsets origin = {{0, 0, 0, 0}};
  return step_along(walk, is_flat, index, origin);
}

WS_FUNCTION Index thread_number() { return (Index)block_x() * kLayerThreads + thread_id(); }

enum { kOfX, kOfY, kOfDy, kOfDx };

typedef struct {
  i32 n, c, d, h, w;
} Place;

WS_FUNCTION Place place_in(const Grid* grid, Index index) {
  Place at = {0, 0, 0, 0, 0};
  if (grid->channels_innermost) at.c = peel_index(&index, grid->sizes[1]);
  at.w = peel_index(&index, grid->sizes[4]);
  at.h = peel_index(&index, grid->sizes[3]);
  at.d = peel_index(&index, grid->sizes[2]);
  if (!grid->channels_innermost) at.c = peel_index(&index, grid->sizes[1]);
  at.n = (i32)index;
  return at;
}

WS_FUNCTION Offset offset_in(const Grid* grid, int tensor, Place at) {
  const i64* strides = grid->strides[tensor];
  return at.n * (Offset)strides[0] + at.c * (Offset)strides[1] + at.d * (Offset)strides[2] +
         at.h * (Offset)strides[3] + at.w * (Offset)strides[4];
}

#endif
