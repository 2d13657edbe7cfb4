// Stores in which the threads finish and write the results. Accumulators go through shared memory,
// a chunk of one slab at a time, so that writes run along the result's innermost dimension.
#pragma once

#include "kernel/nvidia/mma.cuh"
#include "matmul/wgmma/block.cuh"

struct Writes {
  static constexpr bool kDown = ROWS_INNERMOST;  // Down the tile; else across its columns.
  static constexpr int kVector = STORE_VECTOR;   // Elements at once.
};

constexpr i64 kNoRow = -1;

// Within a slab.
WS_FUNCTION u32 first_row_of_warp() { return warp_id() % 4 * 16; }

// A chunk of accumulators is 64 rows by 32 columns, in swizzled lines of 128 bytes.
constexpr int kFloatColumns = 32;
constexpr int kFloatChunks = Block::kColumns / kFloatColumns;

WS_FUNCTION u32 float_offset(u32 row, u32 column) {
  return swizzle<128>(Writes::kDown ? row / 32 * (kChunkBytes / 2) + column * 128 + row % 32 * 4
                                    : row * 128 + column * 4);
}

WS_FUNCTION void stage_accumulators(u32 buffer, const float* values) {
  const u32 first_row = first_row_of_warp() + lane_id() / 4;
  WS_UNROLL for (int i = 0; i < kFloatColumns / 2; i += 2) {
    const u32 row = first_row + i / 2 % 2 * 8;
    const u32 column = i / 4 * 8 + lane_id() % 4 * 2;
    const u32 left = float_bits(values[i]);
    const u32 right = float_bits(values[i + 1]);
    if constexpr (Writes::kDown) {
      store_shared(buffer + float_offset(row, column), left);
      store_shared(buffer + float_offset(row, column + 1), right);
    } else {
      store_shared(buffer + float_offset(row, column), left, right);
    }
  }
}

// A warpgroup reads a chunk back in passes, each thread one vector in each.
struct ChunkVector {
  static constexpr int kPasses = kSlabRows * kFloatColumns / 128 / Writes::kVector;
  static constexpr int kWords = Writes::kVector == 8 ? Writes::kVector / 2 : Writes::kVector;

  u32 row, column;

  __device__ explicit ChunkVector(u32 pass) {
    constexpr u32 kThreadsInLine = (Writes::kDown ? kSlabRows : kFloatColumns) / Writes::kVector;
    const u32 along = thread_id() % kThreadsInLine * Writes::kVector;
    const u32 line = thread_id() % 128 / kThreadsInLine + pass * (128 / kThreadsInLine);
    row = Writes::kDown ? along : line;
    column = Writes::kDown ? line : along;
  }

  template <bool kFromPeer>
  __device__ void read(float (&values)[Writes::kVector], u32 buffer) const {
    WS_UNROLL for (int i = 0; i < Writes::kVector; i += kWords) {
      const u32 address =
          buffer + (Writes::kDown ? float_offset(row + i, column) : float_offset(row, column + i));
      u32 words[kWords];
      if constexpr (kFromPeer) {
        load_peer(words, address);
      } else {
        load_shared(words, address);
      }
      WS_UNROLL for (int j = 0; j < kWords; ++j) values[i + j] = bits_float(words[j]);
    }
  }
};

// One consumer's buffers, taken in turn.
struct ChunkBuffers {
  u32 consumer;
  u32 index = 0;

  __device__ u32 next() const {
    return chunks_address() + (consumer * Block::kChunkBuffers + index) * kChunkBytes;
  }
  __device__ u32 take() {
    const u32 address = next();
    if (++index == Block::kChunkBuffers) index = 0;
    return address;
  }
};

// The functions below write to a Destination, which has:
//   i64 row_offset(u32 row)                         of the tile's row, or kNoRow
//   void write(i64 row_offset, u32 column, float*)  one vector, unless the column is outside

// With two buffers, one barrier for each chunk is enough.
template <class Destination>
WS_FUNCTION void store_direct(const Accumulators& accumulators, ChunkBuffers& buffers,
                              const Destination& to) {
  // Short vectors across the columns take many rows, so the threads of a line each keep one.
  constexpr bool kSharesRows = !Writes::kDown && Writes::kVector < 4;
  constexpr int kRowsOfThread = Writes::kDown || kSharesRows ? 1 : ChunkVector::kPasses;
  WS_UNROLL for (int slab = 0; slab < Block::kSlabs; ++slab) {
    const u32 first_row = buffers.consumer * kConsumerRows + slab * kSlabRows;
    i64 offsets[kRowsOfThread];
    WS_UNROLL for (int pass = 0; pass < kRowsOfThread; ++pass) {
      const u32 own = kSharesRows ? lane_id() % ChunkVector::kPasses : pass;
      offsets[pass] = to.row_offset(first_row + ChunkVector(own).row);
    }
    WS_UNROLL for (int chunk = 0; chunk < kFloatChunks; ++chunk) {
      const u32 buffer = buffers.take();
      stage_accumulators(buffer, accumulators.slabs[slab] + chunk * kFloatColumns / 2);
      sync_warpgroup(buffers.consumer);
      // Reads go out in batches, ahead of the writes that depend on them.
      constexpr int kBatch = ChunkVector::kPasses < 4 ? ChunkVector::kPasses : 4;
      _Pragma("unroll 1") for (int first = 0; first < ChunkVector::kPasses; first += kBatch) {
        float values[kBatch][Writes::kVector];
        WS_UNROLL for (int i = 0; i < kBatch; ++i) {
          ChunkVector(first + i).read<false>(values[i], buffer);
        }
        WS_UNROLL for (int i = 0; i < kBatch; ++i) {
          i64 offset = offsets[i % kRowsOfThread];
          if constexpr (kSharesRows) {
            offset = __shfl_sync(kAllLanes, offset, first + i, kFloatColumns / Writes::kVector);
          }
          const u32 column = chunk * kFloatColumns + ChunkVector(first + i).column;
          if (offset != kNoRow) to.write(offset, column, values[i]);
        }
      }
    }
  }
}

// For a block's only tile. Each block of the cluster parks its accumulators where its stages were,
// then adds up a share of the tile from all of them, in the order of their ranks.
template <class Destination>
WS_FUNCTION void store_reduced(const Accumulators& accumulators, u32 consumer,
                               const Destination& to) {
  constexpr int kMostBlocks = 8;
  const u32 blocks = cluster_size();
  const u32 parked = stages_address() + consumer * Block::kSlabs * kFloatChunks * kChunkBytes;
  sync_consumers();  // Even within a warpgroup, a warp may still be reading its last stage.
  WS_UNROLL for (int i = 0; i < Block::kSlabs * kFloatChunks; ++i) {
    stage_accumulators(parked + i * kChunkBytes,
                       accumulators.slabs[i / kFloatChunks] + i % kFloatChunks * kFloatColumns / 2);
  }
  if (blocks > 1) {
    cluster_barrier_for_shared();
  } else {
    sync_warpgroup(consumer);
  }

  constexpr u32 kPieces = kFloatChunks * ChunkVector::kPasses;
  _Pragma("unroll 1") for (u32 slab = 0; slab < Block::kSlabs; ++slab) {
    const u32 first_row = consumer * kConsumerRows + slab * kSlabRows;
    const i64 only_offset = Writes::kDown ? to.row_offset(first_row + ChunkVector(0).row) : 0;
    const auto finish = [&](u32 piece, float* values) {
      const ChunkVector vector(piece % ChunkVector::kPasses);
      const i64 offset = Writes::kDown ? only_offset : to.row_offset(first_row + vector.row);
      const u32 column = piece / ChunkVector::kPasses * kFloatColumns + vector.column;
      if (offset != kNoRow) to.write(offset, column, values);
    };
    const auto chunk_of = [&](u32 piece) {
      return parked + (slab * kFloatChunks + piece / ChunkVector::kPasses) * kChunkBytes;
    };
    if (blocks == 1) {
      constexpr int kBatch = kPieces % 4 == 0 ? 4 : 2;
      _Pragma("unroll 1") for (u32 first = 0; first < kPieces; first += kBatch) {
        float values[kBatch][Writes::kVector];
        WS_UNROLL for (int i = 0; i < kBatch; ++i) {
          ChunkVector((first + i) % ChunkVector::kPasses)
              .read<false>(values[i], chunk_of(first + i));
        }
        WS_UNROLL for (int i = 0; i < kBatch; ++i) finish(first + i, values[i]);
      }
      continue;
    }
    // A remote read takes hundreds of clocks, so each thread keeps eight under way.
    const auto reduce = [&]<int kBlocks>() {
      constexpr int kBatch = kMostBlocks / kBlocks;
      _Pragma("unroll 1") for (u32 first = cluster_rank(); first < kPieces;
                               first += kBatch * blocks) {
        float values[kBatch][kBlocks][Writes::kVector] = {};
        WS_UNROLL for (int i = 0; i < kBatch; ++i) {
          const u32 piece = first + i * blocks;
          WS_UNROLL for (u32 rank = 0; rank < kBlocks; ++rank) {
            if (piece >= kPieces || rank >= blocks) continue;
            ChunkVector(piece % ChunkVector::kPasses)
                .template read<true>(values[i][rank], peer_address(chunk_of(piece), rank));
          }
        }
        WS_UNROLL for (int i = 0; i < kBatch; ++i) {
          WS_UNROLL for (int j = Writes::kVector; j < kBlocks * Writes::kVector; ++j) {
            values[i][0][j % Writes::kVector] +=
                values[i][j / Writes::kVector][j % Writes::kVector];
          }
          if (first + i * blocks < kPieces) finish(first + i * blocks, values[i][0]);
        }
      }
    };
    if (blocks == 2) {
      reduce.template operator()<2>();
    } else if (blocks <= 4) {
      reduce.template operator()<4>();
    } else {
      reduce.template operator()<kMostBlocks>();
    }
  }
  // With a fence: a read whose value was dropped may still be on its way to a block about to exit.
  if (blocks > 1) cluster_barrier_for_shared();
}

// The producers' part in store_reduced(): cluster barriers count every thread.
WS_FUNCTION void attend_reduction() {
  if (cluster_size() == 1) return;
  WS_UNROLL for (int i = 0; i < 2; ++i) {
    cluster_arrive_relaxed();
    cluster_wait();
  }
}
