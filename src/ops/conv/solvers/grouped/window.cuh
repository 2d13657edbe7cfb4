// A tile's window on a patch in shared memory, read a row at a time. Every index here is a
// constant once the loops are unrolled, so rows live in registers and unused loads disappear.
#pragma once

#include "ops/conv/solvers/grouped/walk.cuh"

namespace warpsmith::conv::grouped {

// A tile has one plane for each phase of the spread, and takes them in turn.
// A slice has kTapsH of the filter's rows. The last band may overhang dw.
constexpr int kBands = quotient_up(kShape.filter_rows, kTapsH), kSlices = kTapsD * kBands;
constexpr int kTaps = kTapsH * kTapsW, kFilterTaps = kTapsD * kShape.filter_rows * kTapsW;

// kVector is the number of columns that one NCHW access may take. corner() is where a lane's window
// starts, for plane z of a tile, if the lane starts at `channel` and `shift` columns into the tile.
struct Source {
  static constexpr int kVector = kShape.source.vector;
  static constexpr bool kHasGaps = ENGINE == WS_ENGINE_FFMA && columns().has_gaps();
  WS_FUNCTION Position corner(const Tile& tile, u32 z, u32 channel, u32 shift, u32 slice) {
    return {tile.image, channel,
            tile.plane * planes().advance() + planes().source(z, slice / kBands),
            tile.row * rows().advance() + slice % kBands * kTapsH * rows().dilation,
            tile.column * columns().advance() + shift};
  }
  static WS_CONSTEXPR Reach down() { return Shape{kShape}.source.down; }
  static WS_CONSTEXPR Reach across() { return Shape{kShape}.source.across; }
};

struct Result {
  static constexpr int kVector = kShape.result.vector;
  static constexpr bool kHasGaps = false;
  WS_FUNCTION Position corner(const Tile& tile, u32 z, u32 channel, u32 shift) {
    return {tile.image, channel, tile.plane * kTileD + z, tile.row * kTileH,
            tile.column * kTileW + shift};
  }
  static WS_CONSTEXPR Reach down() { return Shape{kShape}.result.down; }
  static WS_CONSTEXPR Reach across() { return Shape{kShape}.result.across; }
};

// A lane's window on the patch of a Source or Result.
template <class Tensor>
struct Window {
  __device__ Window(const View& view, char* patch, const Position& corner)
      : view(view),
        // A flat volume's rows are all tested, so those of a plane that it lacks can fail the test.
        row(kShape.volume && Tensor::down().edge != kEdgePadded && corner.plane >= view.size[kPlane]
                ? 1u << 30
                : corner.row),
        column(corner.column),
        origin(patch + static_cast<i32>(
                           static_cast<u32>(view.origin) + corner.image * view.bytes[kImage] +
                           corner.channel * channel_bytes() + corner.plane * view.bytes[kPlane] +
                           corner.row * view.bytes[kRow] + column * column_bytes())) {}

  __device__ i32 channel_bytes() const {
    return kShape.channels_last ? ELEMENT_BYTES : view.bytes[kChannel];
  }
  __device__ i32 column_bytes() const {
    return kShape.channels_last ? view.bytes[kColumn] : ELEMENT_BYTES;
  }

  __device__ char* at(int channel, int y, int x) const {
    return origin + channel * channel_bytes() + y * static_cast<i32>(view.bytes[kRow]) +
           x * column_bytes();
  }

  __device__ bool has(int y, int x) const {
    if (Tensor::down().absent(y) || Tensor::across().absent(x)) return false;
    return (!Tensor::down().masked(y) || row + y < view.size[kRow]) &
           (!Tensor::across().masked(x) || column + x < view.size[kColumn]);
  }

  const View& view;
  u32 row, column;
  char* origin;
};

// From a place in the block's patch of the result to that in the tensor.
WS_FUNCTION Position in_result(const Params& p, const Position& place, u32 step,
                               const Position& at) {
  const Walk& walk = p.walk;
  return {step * walk.images + at.image,
          place.channel * p.filter.block_groups * kShape.result.width + at.channel,
          place.plane * walk.tile_planes.value * kTileD + at.plane,
          place.row * walk.tile_rows.value * kTileH + at.row,
          place.column * walk.tile_columns.value * kTileW + at.column};
}

// From the filter's first tap to the one with this number, counted over all of its slices.
WS_FUNCTION i32 tap_offset(const Filter& filter, int tap) {
  return (kTapsD > 1 ? tap / (kShape.filter_rows * kTapsW) * filter.plane : 0) +
         (kTapsD > 1 ? tap / kTapsW % kShape.filter_rows : tap / kTapsW) * filter.row +
         tap % kTapsW * filter.column;
}

template <int kBytes>
WS_FUNCTION void load_words(u32* words, const char* from, bool wanted) {
  Chunk<kBytes> chunk{};
  if (wanted) chunk = *reinterpret_cast<const Chunk<kBytes>*>(from);
  if constexpr (kBytes == 2) {
    words[0] = chunk.half;
  } else {
    WS_UNROLL for (int i = 0; i < kBytes / 4; ++i) words[i] = chunk.words[i];
  }
}

// One row of a window, for kChannels adjacent channels, as it lay in memory.
template <class Tensor, int kChannels>
class Row {
 public:
  __device__ __forceinline__ void load(const Window<Tensor>& window, int y) {
    if constexpr (Tensor::kHasGaps) {
      WS_UNROLL for (int channel = 0; channel < (kShape.channels_last ? 1 : kChannels); ++channel) {
        WS_UNROLL for (int i = 0; i < kColumns; i += kVector) {
          load_run<kShape.channels_last ? kChannels : kVector>(window, channel, y,
                                                               columns().nth(i));
        }
      }
    } else if constexpr (kShape.channels_last) {
      WS_UNROLL for (int x = kFirst; x <= kLast; ++x) load_run<kChannels>(window, 0, y, x);
    } else {
      WS_UNROLL for (int channel = 0; channel < kChannels; ++channel) {
        load_vectors<kFirst, kColumns / kVector>(window, channel, y);
      }
    }
  }

  __device__ __forceinline__ u32 word(int channel, int x) const {
    return words_[index(channel, x) / kPerWord];
  }

  __device__ __forceinline__ float value(int channel, int x) const {
#if ELEMENT_IS_FP32
    return bits_float(word(channel, x));
#else
    return is_high(channel, x) ? pair_high(word(channel, x)) : pair_low(word(channel, x));
#endif
  }

  // Any two 16-bit elements in one word.
  __device__ __forceinline__ u32 pair(int channel0, int x0, int channel1, int x1) const {
    const bool high0 = is_high(channel0, x0), high1 = is_high(channel1, x1);
    if (high1 && index(channel0, x0) + 1 == index(channel1, x1)) return word(channel0, x0);
    return __byte_perm(word(channel0, x0), word(channel1, x1),
                       (high0 ? 0x32 : 0x10) | (high1 ? 0x7600 : 0x5400));
  }

 private:
  static constexpr int kVector = kShape.channels_last ? 1 : Tensor::kVector;
  static constexpr int kPerWord =
      ELEMENT_BYTES == 2 && (kShape.channels_last ? kChannels : kVector) > 1 ? 2 : 1;
  static constexpr int kFirst = quotient_down(Tensor::across().first, kVector) * kVector;
  static constexpr int kLast = Tensor::across().last;
  static constexpr int kColumns =
      Tensor::kHasGaps ? columns().count() : quotient_up(kLast + 1 - kFirst, kVector) * kVector;

  static WS_CONSTEXPR int index(int channel, int x) {
    const int column = Tensor::kHasGaps ? columns().number(x) : x - kFirst;
    return kShape.channels_last ? column * kChannels + channel : channel * kColumns + column;
  }
  static WS_CONSTEXPR bool is_high(int channel, int x) { return index(channel, x) % kPerWord != 0; }

  template <int kCount>
  __device__ __forceinline__ void load_run(const Window<Tensor>& window, int channel, int y,
                                           int x) {
    load_words<kCount * ELEMENT_BYTES>(words_ + index(channel, x) / kPerWord,
                                       window.at(channel, y, x), window.has(y, x));
  }

  // Loads kCount columns from kX on, or just the half that the window needs.
  template <int kX, int kCount>
  __device__ __forceinline__ void load_columns(const Window<Tensor>& window, int channel, int y) {
    constexpr int kHalf = kCount / 2;
    if constexpr (kCount > kPerWord && Tensor::across().first >= kX + kHalf) {
      load_columns<kX + kHalf, kHalf>(window, channel, y);
    } else if constexpr (kCount > kPerWord && kLast < kX + kHalf) {
      load_columns<kX, kHalf>(window, channel, y);
    } else {
      load_run<kCount>(window, channel, y, kX);
    }
  }

  // By halves, since templates nest only so deep.
  template <int kX, int kVectors>
  __device__ __forceinline__ void load_vectors(const Window<Tensor>& window, int channel, int y) {
    constexpr int kHalf = kVectors / 2;
    if constexpr (kVectors > 1) {
      load_vectors<kX, kHalf>(window, channel, y);
      load_vectors<kX + kHalf * kVector, kVectors - kHalf>(window, channel, y);
    } else {
      load_columns<kX, kVector>(window, channel, y);
    }
  }

  u32 words_[kChannels * kColumns / kPerWord];
};

// Streams the source's rows through registers, each of them once. Calls prepare(row) for each,
// and then meet(prepared, y, tap row) for every row y of the tile that it contributes to.
template <int kChannels, class Prepare, class Meet>
WS_FUNCTION void slide_down(const Window<Source>& window, Prepare prepare, Meet meet) {
  WS_UNROLL for (int i = 0; i < rows().count(); ++i) {
    const int source = rows().nth(i);
    if (Source::down().absent(source)) continue;
    Row<Source, kChannels> row;
    row.load(window, source);
    const auto prepared = prepare(row);
    WS_UNROLL for (int y = 0; y < kTileH; ++y) {
      const int tap = rows().tap(y, source);
      if (tap >= 0 && !Result::down().absent(y)) meet(prepared, y, tap);
    }
  }
}

// A row as floats, so that each element is converted once.
template <int kChannels>
struct FloatRow {
  float values[kChannels][columns().count()];

  __device__ __forceinline__ explicit FloatRow(const Row<Source, kChannels>& row) {
    WS_UNROLL for (int channel = 0; channel < kChannels; ++channel) {
      WS_UNROLL for (int i = 0; i < columns().count(); ++i) {
        values[channel][i] = row.value(channel, columns().nth(i));
      }
    }
  }

  // Whether a tap of column x meets the image at all.
  static WS_CONSTEXPR bool meets(int x, int tap) {
    return columns().reads(x, tap) && !Source::across().absent(columns().source(x, tap)) &&
           !Result::across().absent(x);
  }
  __device__ __forceinline__ float under(int channel, int x, int tap) const {
    return values[channel][columns().number(columns().source(x, tap))];
  }
};

}  // namespace warpsmith::conv::grouped
