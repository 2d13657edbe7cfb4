// One operand's tile on its way from global memory, through registers, to LDS. Vectors that run
// along the rows are transposed in the registers, since the matrix cores want runs of k.
#pragma once

#include "kernel/amd/buffer.cuh"
#include "kernel/scalar_registers.h"
#include "matmul/made_operand.h"
#include "matmul/mfma/shape.h"

namespace warpsmith::mm::mfma {

// Where a row lies in a plane, in bytes. Lanes that each hold a vector of rows write rows that far
// apart, so there the rows change places within each eight, which spreads them over the banks.
template <const OperandShape& kShape>
WS_FUNCTION u32 place_of_row(u32 row) {
  return (kShape.piece_rows() > 1 ? row ^ (row / 8 % 8) : row) * kChunkBytes;
}
// The same for `row + later`, with as much of a constant `later` as possible kept a constant.
template <const OperandShape& kShape>
WS_FUNCTION u32 place_of_row(u32 row, u32 later) {
  const u32 within = kShape.piece_rows() > 1 ? later % 64 : 0;
  return place_of_row<kShape>(row + within) + (later - within) * kChunkBytes;
}

// A row's or a k's share of an element's offset, in bytes, and its padding mask.
struct alignas(8) MaskedOffset {
  u32 offset, mask;
};

template <const OperandShape& kShape, bool kIsPadded, bool kIsMade, int kGrain>
class TileLoader {
 public:
  // `rows` has an entry for each row of the tile.
  __device__ __forceinline__ TileLoader(const Element* matrix, OperandParams params,
                                        const MaskedOffset* rows, const Maker& maker)
      : buffer_(matrix, params.bytes), k_stride_(params.k_stride), maker_(maker) {
    // Eight lanes along the rows, then those that share their chunks: together they cover the
    // banks.
    constexpr u32 kParts = kShape.chunk() / kPieceK, kRowLanes = kShape.row_lanes();
    const u32 id = thread_id(), within = id % (kRowLanes * kParts);
    const u32 k_lane = kShape.along_k ? id % kShape.k_lanes()
                                      : id / (kRowLanes * kParts) * kParts + id / 8 % kParts;
    const u32 row_lane =
        kShape.along_k ? id / kShape.k_lanes() : within / (8 * kParts) * 8 + id % 8;
    first_slot_ = k_lane * (kPieceK / kGrain);
    first_row_ = row_lane * kPieceRows;
    k_place_ = k_lane / kParts * kShape.plane_bytes() + k_lane % kParts * kPieceBytes;
    WS_UNROLL for (int p = 0; p < kPieces; ++p) rows_[p] = rows[first_row_ + p * kPieceStep];
  }

  // Reads the entries of step 0 or 1 of the pair that begins at `slot` of the ring.
  __device__ __forceinline__ void look_up(const u32* k_offsets, const u32* k_masks, u32 slot,
                                          int step) {
    constexpr int kSlots = kPieceK / kGrain;
    using Slots = u32 __attribute__((ext_vector_type(kSlots), aligned(4 * least(kSlots, 4))));
    u32 place = (slot + first_slot_) * 4;
    TO_VECTOR_REGISTERS(place);  // So that both steps share one address.
    const auto own = [&](const u32* ring) {
      const u8* entries = reinterpret_cast<const u8*>(ring + step * (kShape.k / kGrain));
      return *reinterpret_cast<const Slots*>(entries + place);
    };
    const Slots offsets = own(k_offsets), masks = kIsPadded ? own(k_masks) : Slots{};
    WS_UNROLL for (int r = 0; r < kRuns; ++r) {
      const int at = r * kShape.run() / kGrain;
      runs_[r] = {offsets[at], masks[at]};
    }
  }

  // Starts that step's loads.
  __device__ __forceinline__ void fetch() {
    constexpr int kRunLoads = kLoads / kRuns;
    WS_UNROLL for (int r = 0; r < kRuns; ++r) {
      WS_UNROLL for (int p = 0; p < kPieces; ++p) {
        const bool is_padding = (runs_[r].mask & rows_[p].mask) != 0;
        const u32 offset = is_padding ? Buffer::kOutside : rows_[p].offset + runs_[r].offset;
        WS_UNROLL for (int l = 0; l < kRunLoads; ++l) {
          held_[p][r * kRunLoads + l] = load(offset, l * kShape.load_k() * k_stride_);
        }
      }
    }
  }

  // Writes what was fetched, with `change` applied to each word.
  template <class Change>
  __device__ __forceinline__ void stash(u8* tile, Change change) const {
    using Piece = u32 __attribute__((ext_vector_type(kPieceBytes / 4)));
    WS_UNROLL for (int p = 0; p < kPieces; ++p) {
      WS_UNROLL for (int row = 0; row < kPieceRows; ++row) {
        Piece piece;
        WS_UNROLL for (int w = 0; w < kPieceBytes / 4; ++w) piece[w] = change(word_of(p, row, w));
        const u32 place = k_place_ + place_of_row<kShape>(first_row_ + row, p * kPieceStep);
        *reinterpret_cast<Piece*>(tile + place) = piece;
      }
    }
  }

 private:
  static constexpr int kPieces = kShape.pieces(), kLoads = kShape.piece_loads();
  static constexpr int kPieceRows = kShape.piece_rows(), kPieceK = kShape.piece_k();
  static constexpr int kRuns = kPieceK / kShape.run();
  static constexpr int kPieceBytes = kPieceK * ELEMENT_BYTES;
  static constexpr int kPieceStep = kShape.row_lanes() * kPieceRows;
  static constexpr int kLoadBytes = kShape.vector() * ELEMENT_BYTES;

  using Loaded = Words<(kLoadBytes + 3) / 4>;

  __device__ __forceinline__ Loaded load(u32 offset, u32 scalar_offset) const {
    if constexpr (!kIsMade) return buffer_.load<kLoadBytes>(offset, scalar_offset);
    float values[8] = {};
    load_made_or_zeros(&maker_, maker_.input + (offset + scalar_offset) / ELEMENT_BYTES,
                       offset >= Buffer::kOutside, values, kShape.vector());
    Loaded loaded;
    WS_UNROLL for (int w = 0; w < (kLoadBytes + 3) / 4; ++w) {
#if ELEMENT_IS_FP32
      loaded.word[w] = float_bits(values[w]);
#else
      loaded.word[w] = pack_pair(values[2 * w], values[2 * w + 1]);
#endif
    }
    return loaded;
  }

  // The wth word along k of one row of a piece.
  __device__ __forceinline__ u32 word_of(int p, int row, int w) const {
    if constexpr (kShape.along_k && kLoadBytes >= 4) {
      return held_[p][w / (kLoadBytes / 4)].word[w % (kLoadBytes / 4)];
    } else if constexpr (ELEMENT_IS_FP32) {
      return held_[p][w].word[row];
    } else if constexpr (kLoadBytes == 2) {
      using Pair = u16 __attribute__((ext_vector_type(2)));
      return __builtin_bit_cast(u32, Pair{static_cast<u16>(held_[p][2 * w].word[0]),
                                          static_cast<u16>(held_[p][2 * w + 1].word[0])});
    } else {
      constexpr u32 kLowHalves = 0x05040100, kHighHalves = 0x07060302;
      return __builtin_amdgcn_perm(held_[p][2 * w + 1].word[row / 2], held_[p][2 * w].word[row / 2],
                                   row % 2 == 0 ? kLowHalves : kHighHalves);
    }
  }

  Buffer buffer_;
  u32 k_stride_;
  Maker maker_;
  u32 first_slot_, first_row_, k_place_;
  MaskedOffset rows_[kPieces], runs_[kRuns];
  Loaded held_[kPieces][kLoads];
};

}  // namespace warpsmith::mm::mfma
