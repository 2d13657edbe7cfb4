// Tiles of pixels, and the raw rows of the thin tensor that they read.
#pragma once

#include "kernel/element.h"
#include "kernel/nvidia/async_copy.cuh"
#include "matmul/made_operand.h"
#include "ops/conv/solvers/few_channels/gather.cuh"
#include "ops/conv/solvers/few_channels/params.h"

namespace warpsmith::conv::few_channels {

constexpr PatchShape kPatch{PATCH};

struct PixelTile {
  __device__ __forceinline__ PixelTile(const PatchKernelParams& p, u32 number) {
    const u32 width = 8 * p.tiles.octets.value;
    x = divmod(&number, p.tiles.across) * width;
    y = divmod(&number, p.tiles.down) * p.tiles.height;
    const u32 z = kPatch.volume ? divmod(&number, p.tiles.planes) : 0;
    image = number;
    first_plane = z * p.depth.stride.value - p.depth.pad;
    rows = min(p.tiles.height, p.wide.height - y);
    columns = min(width, p.wide.width - x);
    wide_offset = image * p.wide.image_stride + z * p.wide.plane_stride + y * p.wide.row_stride +
                  x * p.wide.column_stride;
  }

  u32 image, y, x;
  u32 first_plane;    // Of the thin tensor.
  u32 rows, columns;  // Those inside the image.
  i32 wide_offset;
};

// Eight pixels in a row, placed relative to their tile.
struct __align__(16) Octet {
  Octet() = default;
  __device__ __forceinline__ Octet(const PatchKernelParams& p, u32 number) {
    x = 8 * divmod(&number, p.tiles.octets);
    y = number;
    // Past the tile's last row, any place inside the patch will do.
    patch =
        (y < p.tiles.height ? y * p.patch.row_step * p.patch.pitch : 0) + x * kPatch.pixel_bytes;
    wide = y * p.wide.row_stride + x * p.wide.column_stride;
  }

  // Its first so many pixels are in the image; the count may pass either end of 0 to 8.
  __device__ i32 inside(const PixelTile& tile) const {
    return y < tile.rows ? tile.columns - x : 0;
  }

  u32 x, y;
  u32 patch;  // In bytes.
  i32 wide;
};

// Where a row of a tile's patch lies in the thin tensor, if `exists`.
struct PatchRow {
  __device__ __forceinline__ PatchRow(const PatchKernelParams& p, const PixelTile& tile,
                                      u32 number) {
    const u32 row = tile.y * p.patch.row_step + p.patch.first_row + divmod(&number, p.patch.rows);
    const u32 plane =
        kPatch.volume ? tile.first_plane + divmod(&number, p.depth.taps) * p.depth.dilation : 0;
    exists = row < p.thin.height && (!kPatch.volume || plane < p.thin.depth);
    offset = tile.image * p.thin.image_stride + number * p.thin.channel_stride +
             plane * p.thin.plane_stride + row * p.thin.row_stride;
  }

  i32 offset;
  bool exists;
};

// With kRagged, the 16-bit rows are aligned to less than cp.async needs, and may end within a copy.
template <int kCopyBytes, bool kRagged = false>
WS_FUNCTION void copy_patch_by(u32 to, const Element* thin, const PatchKernelParams& p,
                               const PixelTile& tile, const Maker& maker) {
  const PatchParams& patch = p.patch;
  const u32 left = tile.x * patch.element_step + patch.first_element;
  constexpr int kCount = kCopyBytes / ELEMENT_BYTES;
#pragma unroll 2
  for (u32 i = thread_id(); i < patch.total_copies; i += kPatchThreads) {
    u32 number = i;
    const u32 copy = divmod(&number, patch.copies);
    const u32 address = to + number * patch.pitch + copy * kCopyBytes;
    const PatchRow row(p, tile, number);
    const u32 element = left + copy * kCount;
    const auto has = [&](u32 e) {
      return row.exists && element + kRagged * e < patch.row_elements;
    };
    const Element* from = thin + static_cast<i32>(row.offset + element);
    if constexpr (MADE_SIDE == kThinSide) {  // A copy may span pixels, which a made vector may not.
      WS_UNROLL for (int e = 0; e < kCount; ++e) {
        copy_made<ELEMENT_BYTES>(maker, address + e * ELEMENT_BYTES, from + e, !has(e));
      }
    } else if constexpr (kRagged) {
      u32 halves[kCount], words[4];
      WS_UNROLL for (int e = 0; e < kCount; ++e) halves[e] = has(e) ? from[e] : 0;
      WS_UNROLL for (int e = 0; e < kCount; e += 2) words[e / 2] = halves[e] | halves[e + 1] << 16;
      store_shared(address, words[0], words[1], words[2], words[3]);
    } else {
      copy_async<kCopyBytes>(address, from, has(0));
    }
  }
}

// Padding becomes zeros. The caller commits the copies.
WS_FUNCTION void copy_patch(u32 to, const Element* thin, const PatchKernelParams& p,
                            const PixelTile& tile, const Maker& maker) {
  if (!ELEMENT_IS_FP32 && p.patch.is_ragged) {
    copy_patch_by<16, !ELEMENT_IS_FP32>(to, thin, p, tile, maker);
  } else if (p.patch.copy_bytes == 16) {
    copy_patch_by<16>(to, thin, p, tile, maker);
  } else if (p.patch.copy_bytes == 8) {
    copy_patch_by<8>(to, thin, p, tile, maker);
  } else {
    copy_patch_by<4>(to, thin, p, tile, maker);
  }
}

}  // namespace warpsmith::conv::few_channels
