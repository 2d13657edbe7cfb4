#pragma once

#include "kernel/warp.cuh"
#include "ops/topk/solvers/keys.h"

// How many of a list's items outrank `item`, counted by each run of `lanes` lanes, a power of two.
// The list is aligned to 16 bytes.
WS_FUNCTION u32 count_rank(Item item, const Item* list, u32 count, u32 lanes) {
  constexpr u32 kPerLoad = 16 / sizeof(Item);
  struct alignas(16) Group {
    Item items[kPerLoad];
  };
  const u32 lane = lane_id() & (lanes - 1), groups = count / kPerLoad;
  u32 rank = 0;
  WS_UNROLL for (u32 i = 1; i < kPerLoad; ++i) {
    rank += lane == 0 && i <= count % kPerLoad && list[count - i] > item;
  }
#pragma unroll 4
  for (u32 g = lane; g < groups; g += lanes) {
    const Group group = reinterpret_cast<const Group*>(list)[g];
    WS_UNROLL for (const Item other : group.items) rank += other > item;
  }
  if (lanes == kWarpSize) return warp_sum(rank);
#pragma unroll 1
  for (u32 flip = 1; flip < lanes; flip *= 2) rank += from_partner(rank, flip);
  return rank;
}
