// Patches: a run of source pixels is loaded once, and serves every tap that reaches it. Each lane
// points ldmatrix at its own pixel's row, or at a row of zeros, so borders and image boundaries
// cost no products. A row holds Patch::kRowBytes of channels. Patches come by TMA, or are gathered
// from any layout and transposed on the way: that is how NCHW runs with no transposing pass.
#pragma once

#include "matmul/wgmma/block.cuh"
#include "matmul/wgmma/gather.cuh"
#include "ops/conv/solvers/hopper/kernels/pixel.cuh"

#ifndef PADDED_GRID
#define PADDED_GRID 0
#endif

// What a PatchGrid (patch_grid.hpp) comes to at compile time.
struct Patch {
  static constexpr bool kIsGathered = SOURCE == kGathers;
  static constexpr bool kIsPadded = PADDED_GRID;       // The grid is larger than the source.
  static constexpr int kGatherPixels = GATHER_PIXELS;  // Of each lane.
  static constexpr int kRowBytes = PATCH_ROW_BYTES;
  static constexpr int kChannels = kRowBytes / ELEMENT_BYTES;
  // Strict fp32 has a plane of rows for each piece.
  static constexpr int kPlanes = Block::kPieces > 1 ? kRowPieces : 1;

  __device__ static u32 plane_bytes(const PatchSource& source) { return source.rows * kRowBytes; }
  __device__ static u32 bytes(const PatchSource& source) { return kPlanes * plane_bytes(source); }
};

WS_FUNCTION u32 patch_barriers_address() { return chunks_address() - kPatchHeaderBytes; }
WS_FUNCTION u32 zeros_address() { return chunks_address() - 128; }

// By one warp, before the first block barrier.
WS_FUNCTION void write_zeros() { store_shared(zeros_address() + 4 * lane_id(), 0); }

// The same row in a later plane. The zeros serve them all.
WS_FUNCTION u32 in_plane(const PatchSource& source, u32 address, u32 plane) {
  return address +
         (plane > 0 && address >= chunks_address() ? plane * Patch::plane_bytes(source) : 0);
}

// The pixel whose row a lane gives to ldmatrix.
struct GridPixel {
  u32 index;
  u32 position[3];

  GridPixel() = default;
  __device__ GridPixel(const PatchSource& source, const Pixel& pixel) : index(pixel.image) {
    WS_UNROLL for (int axis = 3 - kSpatial; axis < 3; ++axis) {
      position[axis] = pixel.position[axis];
      index = index * source.grid[axis].value + position[axis];
    }
  }

  // Where the patch of a segment starts, if this is the first pixel that it serves.
  __device__ i32 patch_start(i32 lead) const {
    if (Patch::kIsPadded) return max(i32(index + lead), 0);
    return (index + lead) & ~(Patch::kGatherPixels - 1u);
  }

  // What `tap` reads for this pixel, from `byte` of its row on. Later bytes follow by XOR.
  __device__ u32 address(const PatchSource& source, const PatchTap& tap, u32 patch, i32 start,
                         u32 byte, bool exists = true) const {
    WS_UNROLL for (int axis = 3 - kSpatial; axis < 3; ++axis) {
      exists &= position[axis] + tap.offsets[axis] < source.grid[axis].value;
    }
    const u32 row = index + (tap.shift - start);
    const u32 offset = swizzle<Patch::kRowBytes>(row * Patch::kRowBytes + byte);
    // The zeros are read from the banks that the pixel would have taken.
    return exists ? patch + offset : zeros_address() + offset % 128;
  }
};

// What one patch holds, and where it goes.
struct PatchOrder {
  const PatchSegment& segment;
  u32 group;
  u32 chunk;
  i32 start;
  u32 to;
};

// A padded grid has an im2col map, whose boxes must start within it. No tap reads those past its
// end.
WS_FUNCTION void load_box(const PatchSource& source, const TensorMap& map, u32 to, Mbarrier done,
                          u32 channel, u32 first) {
  if constexpr (Patch::kIsPadded) {
    u32 image = first < source.grid_pixels ? first : 0;
    i32 base[3] = {0, 0, 0};
    WS_UNROLL for (int axis = 2; axis >= 3 - kSpatial; --axis) base[axis] =
        divmod(&image, source.grid[axis]);
    tma_load_im2col<kSpatial>(to, map, done, channel, base, image, {0, 0, 0});
  } else {
    tma_load(to, map, done, channel, first, 0);
  }
}

// By one thread, which also announces the bytes.
WS_FUNCTION void load_patch(const PatchSource& source, const TensorMap& map,
                            const PatchOrder& order, Ring<>& ring) {
  ring.wait_until_empty();
  ring.full().arrive_expecting(Patch::bytes(source));
  WS_UNROLL for (u32 plane = 0; plane < Patch::kPlanes; ++plane) {
    const u32 channel =
        order.group * source.channels + (order.chunk * Patch::kPlanes + plane) * Patch::kChannels;
    const u32 to = order.to + plane * Patch::plane_bytes(source);
    _Pragma("unroll 1") for (u32 row = 0; row < source.rows; row += kPatchBoxRows) {
      load_box(source, map, to + row * Patch::kRowBytes, ring.full(), channel, order.start + row);
    }
  }
  ring.advance();
}

// One of the gathering warps. Units of 32 loads are dealt out in turn, from one patch into the
// next.
struct PatchGatherer {
  static constexpr int kUnitChannels = Patch::kChannels < 32 ? Patch::kChannels : 32;
  static constexpr int kUnitRows = 32 * Patch::kGatherPixels;
  static constexpr int kUnitsAcross = Patch::kChannels / kUnitChannels;

  const PatchSource& source;
  const Element* elements;
  u32 unit;

  __device__ void gather(const PatchOrder& order, Ring<>& ring) {
    const u32 units = source.rows / kUnitRows * kUnitsAcross;
    _Pragma("unroll 1") for (; unit < units; unit += kGatherWarps) {
      const u32 row = unit / kUnitsAcross * kUnitRows + lane_id() * Patch::kGatherPixels;
      const u32 across = unit % kUnitsAcross * kUnitChannels;
      const u32 channel = order.chunk * Patch::kChannels + across;
      u32 image = order.start + row;
      bool inside = image < source.grid_pixels;
      i64 offset = (order.group * source.channels + channel) * source.channel_stride;
      WS_UNROLL for (int axis = 2; axis >= 3 - kSpatial; --axis) {
        const u32 place =
            order.segment.origin[axis] + divmod(&image, source.grid[axis]) * source.traversal[axis];
        inside &= place < source.extents[axis];
        offset += place * source.strides[axis];
      }
      Gathered<kUnitChannels, Patch::kGatherPixels> gathered;
      gathered.load(elements + offset + image * source.image_stride, source.channel_stride,
                    inside ? source.channels - channel : 0);
      ring.wait_until_empty();
      WS_UNROLL for (u32 i = 0; i < Patch::kGatherPixels; ++i) {
        // Half of the lanes write their odd pixel first, so that eight of them meet all the banks.
        const u32 pixel = (i + lane_id() / 4) % Patch::kGatherPixels;
        gathered.template store<Patch::kRowBytes>(
            order.to, (row + pixel) * Patch::kRowBytes + across * ELEMENT_BYTES, pixel);
      }
    }
    unit -= units;
    finish_gathering(ring);
  }
};
