// Copies by the tensor memory accelerator (sm_90). One thread issues each; coordinates start with
// the innermost dimension.
#pragma once

#include "kernel/nvidia/mbarrier.cuh"

// Take it as a `const __grid_constant__` kernel parameter.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

WS_FUNCTION void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// A box of a 3-D tiled map. If `blocks` has bits, it lands at the same place, and signals the same
// barrier, in the cluster's blocks of those ranks.
WS_FUNCTION void tma_load(u32 to, const TensorMap& map, Mbarrier done, i32 x, i32 y, i32 z,
                          u16 blocks = 0) {
  if (blocks == 0) {
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%3, %4, %5}], [%2];" ::"r"(to),
        "l"(&map), "r"(done.address), "r"(x), "r"(y), "r"(z)
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster [%0], [%1, {%3, %4, %5}], [%2], %6;" ::"r"(to),
        "l"(&map), "r"(done.address), "r"(x), "r"(y), "r"(z), "h"(blocks)
        : "memory");
  }
}

// A column of pixels of an im2col map with kSpatial (2 or 3) spatial dimensions. `base` is the
// first pixel's place in the bounding box and `tap` is added to every pixel's; both are depth
// first.
template <int kSpatial>
WS_FUNCTION void tma_load_im2col(u32 to, const TensorMap& map, Mbarrier done, i32 channel,
                                 const i32 (&base)[3], i32 image, const i32 (&tap)[3],
                                 u16 blocks = 0) {
#define WS_LOAD_IM2COL(rank, multicast, place)                                           \
  asm volatile("cp.async.bulk.tensor." rank                                              \
               ".shared::cluster.global.im2col.mbarrier::complete_tx::bytes" multicast   \
               " [%0], " place ";" ::"r"(to),                                            \
               "l"(&map), "r"(done.address), "r"(channel), "r"(base[2]), "r"(base[1]),   \
               "r"(base[0]), "r"(image), "h"(static_cast<u16>(tap[2])),                  \
               "h"(static_cast<u16>(tap[1])), "h"(static_cast<u16>(tap[0])), "h"(blocks) \
               : "memory")
#define WS_IN_IMAGE "[%1, {%3, %4, %5, %7}], [%2], {%8, %9}"
#define WS_IN_VOLUME "[%1, {%3, %4, %5, %6, %7}], [%2], {%8, %9, %10}"
  if constexpr (kSpatial == 2) {
    if (blocks == 0) WS_LOAD_IM2COL("4d", "", WS_IN_IMAGE);
    if (blocks != 0) WS_LOAD_IM2COL("4d", ".multicast::cluster", WS_IN_IMAGE ", %11");
  } else {
    if (blocks == 0) WS_LOAD_IM2COL("5d", "", WS_IN_VOLUME);
    if (blocks != 0) WS_LOAD_IM2COL("5d", ".multicast::cluster", WS_IN_VOLUME ", %11");
  }
}

// Clipped at the tensor's far edges, but along x only to the next 16 bytes.
WS_FUNCTION void tma_store(const TensorMap& map, u32 from, i32 x, i32 y, i32 z) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%2, %3, %4}], [%1];" ::"l"(&map),
      "r"(from), "r"(x), "r"(y), "r"(z)
      : "memory");
}

WS_FUNCTION void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Until all but this thread's last kPending groups of stores have read their shared memory.
template <int kPending>
WS_FUNCTION void wait_for_store_reads() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}
