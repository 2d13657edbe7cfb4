// One tile of a forward or backward-data pass: where it lies, which filters it needs, and how it is
// written. -DMULTICAST blocks of a cluster take neighbouring tiles of pixels and share the filters.
#pragma once

#include "matmul/epilogue.h"
#include "matmul/wgmma/feed.cuh"
#include "matmul/wgmma/store.cuh"
#include "ops/conv/solvers/hopper/kernels/pixel.cuh"

// TMA moves planes in boxes this wide, each within one image.
constexpr int kPlaneBoxPixels = 128 / ELEMENT_BYTES;

struct ImageTile {
  u32 row;  // May be past the end, in the second block of a multicast pair.
  u32 group;
  u32 column;
  u32 phase;

  // Tiles that read the same pixels are neighbours, so that they meet in L2.
  __device__ ImageTile(const ImageTiles& tiles, u32 index) {
    const u32 whole = index;
    column = divmod(&index, tiles.column_tiles) * TILE_N;
    group = divmod(&index, tiles.groups);
    const u32 turn = divmod(&index, tiles.phase_count);
    row = (index * MULTICAST + (MULTICAST > 1 ? cluster_rank() : 0)) * kTileRows;
    // Phases differ in cost. Rotating them from wave to wave gives each block its share of each.
    const u32 first =
        whole - (turn * tiles.groups.value + group) * tiles.column_tiles.value - column / TILE_N;
    u32 rotated = turn + divide(first, tiles.wave);
    phase = divmod(&rotated, tiles.phase_count);
  }

  __device__ void split_phase(const ImageTiles& tiles, u32 (&phases)[3]) const {
    phases[0] = phase;
    phases[2] = divmod(&phases[0], tiles.phases[2]);
    phases[1] = divmod(&phases[0], tiles.phases[1]);
  }
};

// Calls visit(tile) for each of this block's tiles.
template <class Visit>
WS_FUNCTION void for_each_tile(const ImageTiles& tiles, const Visit& visit) {
  if constexpr (STORE == STORE_REDUCED) {
    visit(ImageTile(tiles, block_y()));
  } else {
    _Pragma("unroll 1") for (u32 index = block_x() / MULTICAST; index < tiles.tiles;
                             index += tiles.wave.value) {
      visit(ImageTile(tiles, index));
    }
  }
}

// The filter's map is (channel, tap, filter). Backward, the channels are the tile's columns.
using FilterOperand = SharedOperand<DEPTH_BYTES, FILTER_MN_MAJOR ? kColumnAtomBytes : 0>;
constexpr int kFilterBoxes =
    FILTER_MN_MAJOR ? TILE_N * ELEMENT_BYTES / kColumnAtomBytes : MULTICAST;

// This block's share of the filters for `tap` and the channels from `first` on, of a group's
// `depth`.
template <class AnyFeed>
WS_FUNCTION void feed_filters(const AnyFeed& feed, u32 offset, const TensorMap& map,
                              const ImageTiles& tiles, const ImageTile& tile, u32 tap, u32 first,
                              u32 depth) {
  WS_UNROLL for (int i = 0; i < kFilterBoxes; i += MULTICAST) {
    const u32 skipped = (i + (MULTICAST > 1 ? cluster_rank() : 0)) * (TILE_N / kFilterBoxes);
    const u32 column = tile.column + skipped;
    feed.template box<MULTICAST>(
        offset + skipped * DEPTH_BYTES, map, FILTER_MN_MAJOR ? column : first, tap,
        FILTER_MN_MAJOR ? tile.group * depth + first : tile.group * tiles.columns + column);
  }
}

struct ImageDestination {
  const ImageTiles& tiles;
  const ImageTile& tile;
  Element* result;
  Epilogue epilogue;

  __device__ i64 row_offset(u32 row) const {
    const Pixel pixel(tiles.rows, tile.row + row);
    u32 phases[3];
    tile.split_phase(tiles, phases);
    bool inside = tile.row + row < tiles.rows.count;
    i64 offset = pixel.image * tiles.image_stride;
    WS_UNROLL for (int axis = 0; axis < 3; ++axis) {
      const u32 place = pixel.position[axis] * tiles.phases[axis].value + phases[axis];
      inside &= place < tiles.extents[axis];
      offset += place * tiles.strides[axis];
    }
    return inside ? offset : kNoRow;
  }

  __device__ void write(i64 row_offset, u32 column, float* values) const {
    if (tile.column + column >= tiles.columns) return;
    const u32 channel = tile.group * tiles.columns + tile.column + column;
    const i64 offset = row_offset + (ROWS_INNERMOST ? channel * tiles.column_stride : channel);
    if constexpr (SPREAD) {
      spread(offset, channel, values);
    } else {
      finish_vector(epilogue, result, offset, channel, !ROWS_INNERMOST, values, STORE_VECTOR);
    }
  }

  // Backward through a 1x1 filter at stride 2, each pixel heads a 2x2 square whose rest no tap
  // reaches.
  __device__ void spread(i64 offset, u32 channel, const float* values) const {
    constexpr int kStep = ROWS_INNERMOST ? 2 : 1;
    WS_UNROLL for (int corner = 0; corner < 4; corner += kStep) {
      float sums[kStep * STORE_VECTOR] = {};
      WS_UNROLL for (int i = 0; i < STORE_VECTOR; ++i) {
        if (corner == 0) sums[kStep * i] = values[i];
      }
      const i64 gap = (corner / 2 * tiles.strides[1] + corner % 2 * tiles.strides[2]) >> 1;
      finish_vector(epilogue, result, offset + gap, channel, !ROWS_INNERMOST, sums,
                    kStep * STORE_VECTOR);
    }
  }

  // The result's map is (channel, row, 1), or (pixel, channel, image) with a pitch of whole boxes.
  __device__ void copy_out(const TensorMap& map, u32 buffer, u32 row, u32 column) const {
    row += tile.row;
    column += tile.column;
    if (row >= tiles.rows.count || column >= tiles.columns) return;
    const u32 channel = tile.group * tiles.columns + column;
    if constexpr (ROWS_INNERMOST) {
      WS_UNROLL for (int first = 0; first < kSlabRows; first += kPlaneBoxPixels) {
        u32 image = row + first;
        const u32 pixel = divmod(&image, tiles.rows.pitch);
        if (row + first >= tiles.rows.count) break;
        tma_store(map, buffer + first * 128, pixel, channel, image);
      }
    } else {
      tma_store(map, buffer, channel, row, 0);
    }
  }

  __device__ void store(const Sums& sums, ChunkBuffers& buffers, const TensorMap& map) const {
    if constexpr (STORE == STORE_TMA) {
      store_by_tma(sums, buffers,
                   [&](u32 buffer, u32 row, u32 column) { copy_out(map, buffer, row, column); });
    } else if constexpr (STORE == STORE_DIRECT) {
      store_direct(sums, buffers, *this);
    } else {
      store_reduced(sums, buffers.consumer, *this);
    }
  }
};

// What each role does after its last tile: shared memory must outlive its readers.
WS_FUNCTION void finish_producer() {
  __syncwarp();
  if constexpr (STORE == STORE_REDUCED) attend_reduction();
}

WS_FUNCTION void finish_consumer() {
  if constexpr (STORE == STORE_TMA) wait_for_store_reads<0>();
}
