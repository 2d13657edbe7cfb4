// One operand's tile on its way from global memory, through registers, to LDS. Vectors that run
// along the rows are transposed in the registers, since the matrix cores want runs of k.
#pragma once

#include "kernel/amd/buffer.cuh"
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

// A row's share of an element's offset, in bytes, and its padding mask.
struct alignas(8) RowSource {
  u32 offset, mask;
};

template <const OperandShape& kShape, bool kIsPadded, bool kIsMade, int kGrain>
class TileLoader {
 public:
  // `rows` has an entry for each row of the tile.
  __device__ __forceinline__ TileLoader(const Element* matrix, OperandParams params,
                                        const RowSource* rows, const Maker& maker)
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

  // Starts the loads of the step whose slots in the ring begin at these.
  __device__ __forceinline__ void fetch(const u32* k_offsets, const u32* k_masks) {
    constexpr int kAlignment = 4 * least(kPieceK / kGrain, 4);
    k_offsets =
        static_cast<const u32*>(__builtin_assume_aligned(k_offsets + first_slot_, kAlignment));
    k_masks = static_cast<const u32*>(__builtin_assume_aligned(k_masks + first_slot_, kAlignment));
    WS_UNROLL for (int k = 0; k < kPieceK; k += kShape.run()) {
      const u32 k_offset = k_offsets[k / kGrain], k_mask = kIsPadded ? k_masks[k / kGrain] : 0;
      WS_UNROLL for (int p = 0; p < kPieces; ++p) {
        const bool is_padding = (k_mask & rows_[p].mask) != 0;
        const u32 offset = is_padding ? Buffer::kOutside : rows_[p].offset + k_offset;
        WS_UNROLL for (int later = 0; later < kShape.run(); later += kShape.load_k()) {
          held_[p][(k + later) / kShape.load_k()] = load(offset, later * k_stride_);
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
  RowSource rows_[kPieces];
  Loaded held_[kPieces][kLoads];
};

}  // namespace warpsmith::mm::mfma
