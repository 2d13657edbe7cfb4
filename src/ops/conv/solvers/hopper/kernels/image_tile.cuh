// One tile of a forward or backward-data pass: where it lies, which filters it needs, and how it is
// written.
#pragma once

#include "matmul/wgmma/feed.cuh"
#include "matmul/wgmma/tile_store.cuh"
#include "ops/conv/solvers/hopper/kernels/pixel.cuh"

// TMA moves planes in boxes this wide, each within one image.
constexpr int kPlaneBoxPixels = 128 / ELEMENT_BYTES;

// What an ImagePass (image_pass.hpp) comes to at compile time.
struct Pass {
  static constexpr bool kFilterIsMnMajor = FILTER_MN_MAJOR;
  static constexpr auto kOrder = static_cast<PhaseOrder>(PHASES);
  static constexpr bool kSpreads = SPREAD;
};

// The filter's map is (channel, tap, filter). Backward, the channels are the tile's columns.
using FilterOperand =
    SharedOperand<Block::kStepBytes, Pass::kFilterIsMnMajor ? kColumnAtomBytes : 0>;

// Reverses every other wave, but not the last, which may not be full.
WS_FUNCTION u32 in_zigzag(const TileSchedule& schedule, u32 index) {
  u32 wave = index;
  const u32 place = divmod(&wave, schedule.wave);
  const bool is_reversed = (divide(schedule.count - 1, schedule.wave) - wave) % 2 != 0;
  return is_reversed ? index + schedule.wave.value - 1 - 2 * place : index;
}

struct ImageTile {
  static constexpr bool kIsTrimmed = Block::kWidth < Block::kColumns;

  const ImageTiles& tiles;
  const StoreOperands& out;
  u32 index;
  u32 row;  // May be past the end, in the lower blocks of a cluster.
  u32 group;
  u32 column;  // Within the group.
  u32 channel;
  u32 columns;
  u32 phase = 0;
  u32 phases[3] = {};  // The same, by axis.

  // Tiles that read the same pixels are neighbours, so that they meet in L2.
  __device__ ImageTile(const ImageTiles& tiles, const StoreOperands& out, u32 index)
      : tiles(tiles), out(out), index(index) {
    const ClusterPlace place(out.schedule);
    u32 rest = Pass::kOrder == kSorted ? in_zigzag(out.schedule, index) : index;
    column = place.first_column(divmod(&rest, tiles.column_tiles));
    group = divmod(&rest, tiles.groups);
    channel = group * tiles.columns + column;
    columns = tiles.columns - column;
    if (kIsTrimmed) columns = min(columns, Block::kWidth);
    if constexpr (Pass::kOrder == kSorted) {
      u32 rank = rest;
      rest = divmod(&rank, tiles.rows_of_phase);
      phase = tiles.last_phase_is_dearest ? tiles.phase_count.value - 1 - rank : rank;
    } else if constexpr (Pass::kOrder == kRotating) {
      u32 rotated = divmod(&rest, tiles.phase_count);
      rotated +=
          divide(rest * tiles.phase_count.value * out.schedule.across.value, out.schedule.wave);
      phase = divmod(&rotated, tiles.phase_count);
    }
    row = tiles.first_row + place.first_row(tiles.bottom != 0 ? tiles.bottom - rest : rest);
    if (Pass::kOrder == kOnePhase) return;
    phases[0] = phase;
    phases[2] = divmod(&phases[0], tiles.phases[2]);
    phases[1] = divmod(&phases[0], tiles.phases[1]);
  }

  // The pixel of one of its rows. A load must start inside the tensor, even if nothing is to come
  // of it, so past the end this is the first.
  __device__ Pixel pixel_to_load(u32 own) const {
    return {tiles.rows, row + own < tiles.rows.count ? row + own : 0};
  }

  // The filters for `tap` and the channels from `first` on, of a group's
  // `depth`.
  template <class AnyFeed>
  __device__ void feed_filters(const AnyFeed& feed, u32 offset, const TensorMap& map, u32 tap,
                               u32 first, u32 depth) const {
    constexpr int kBox =
        Pass::kFilterIsMnMajor ? kColumnAtomBytes / ELEMENT_BYTES : Block::kColumns;
    WS_UNROLL for (int skipped = 0; skipped < Block::kColumns; skipped += kBox) {
      const u32 own = min(column + skipped, tiles.last_box);
      feed.box(offset + skipped * Block::kStepBytes, map, Pass::kFilterIsMnMajor ? own : first, tap,
               Pass::kFilterIsMnMajor ? group * depth + first : group * tiles.columns + own);
    }
  }

  __device__ i64 row_offset(u32 own) const {
    const Pixel pixel(tiles.rows, row + own);
    bool inside = row + own < tiles.rows.count;
    i64 offset = pixel.image * tiles.image_stride;
    WS_UNROLL for (int axis = 0; axis < 3; ++axis) {
      const u32 place = pixel.position[axis] * tiles.phases[axis].value + phases[axis];
      inside &= place < tiles.extents[axis];
      offset += place * tiles.strides[axis];
    }
    return inside ? offset : kNoRow;
  }

  __device__ i64 row_start(u32 own) const {
    const i64 offset = row_offset(own);
    return offset == kNoRow ? kNoRow : offset + channel;
  }

  __device__ void write(i64 row_offset, u32 own_column, float* values) const {
    if (own_column >= columns) return;
    const u32 own = channel + own_column;
    const i64 offset = row_offset + (Writes::kDown ? own * tiles.column_stride : own);
    if constexpr (Pass::kSpreads) {
      spread(offset, own, values);
    } else {
      finish_vector(out.epilogue, out.result, offset, own, !Writes::kDown, values, Writes::kVector);
    }
  }

  // Backward through a 1x1 filter at stride 2, each pixel heads a 2x2 square whose rest no tap
  // reaches.
  __device__ void spread(i64 offset, u32 own_channel, const float* values) const {
    constexpr int kStep = Writes::kDown ? 2 : 1;
    WS_UNROLL for (int corner = 0; corner < 4; corner += kStep) {
      float spaced[kStep * Writes::kVector] = {};
      WS_UNROLL for (int i = 0; i < Writes::kVector; ++i) {
        if (corner == 0) spaced[kStep * i] = values[i];
      }
      const i64 gap = (corner / 2 * tiles.strides[1] + corner % 2 * tiles.strides[2]) >> 1;
      finish_vector(out.epilogue, out.result, offset + gap, own_channel, !Writes::kDown, spaced,
                    kStep * Writes::kVector);
    }
  }

  // The map is (channel, row, 1), or (pixel, channel, image) with a pitch of whole boxes. Trimmed
  // tiles have (column, row, tile), which clips their last chunk.
  __device__ void copy_out(const TensorMap& map, u32 from, u32 own_row, u32 own_column) const {
    WS_UNROLL for (int first = 0; first < kSlabRows;
                   first += Writes::kDown ? kPlaneBoxPixels : kSlabRows) {
      u32 image = row + own_row + first;
      if (image >= tiles.rows.count) break;
      if constexpr (Writes::kDown) {
        const u32 pixel = divmod(&image, tiles.rows.pitch);
        tma_store(map, from + first * 128, pixel, channel + own_column, image);
      } else if constexpr (kIsTrimmed) {
        tma_store(map, from, own_column, row + own_row, channel / Block::kWidth);
      } else {
        tma_store(map, from, channel + own_column, row + own_row, 0);
      }
    }
  }

  // The map is an im2col map that steps from one pixel of a phase to the next.
  __device__ void copy_in(const TensorMap& map, u32 to, Mbarrier done, u32 own_row,
                          u32 own_column) const {
    const Pixel pixel = pixel_to_load(own_row);
    i32 base[3], offsets[3];
    WS_UNROLL for (int axis = 0; axis < 3; ++axis) {
      base[axis] = pixel.position[axis] * tiles.phases[axis].value;
      offsets[axis] = phases[axis];
    }
    tma_load_im2col<kSpatial>(to, map, done, channel + own_column, base, pixel.image, offsets);
  }
};
