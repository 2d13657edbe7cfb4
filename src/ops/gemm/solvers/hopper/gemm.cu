// GEMM on wgmma: the convolution's block, ring of stages and stores, with TMA loading boxes of
// plain matrices. Blocks are persistent, and -DMULTICAST of them, one above the other, share the
// right factor. Each map is (along the lines in memory, across them, batch).
// clang-format off
// Example options: -DELEMENT=fp16 -DTILE_N=256 -DSLABS=1 -DCONSUMERS=2
//   -DDEPTH_BYTES=128 -DBLOCKS_PER_SM=1 -DPRODUCERS=1 -DPRODUCER_REGISTERS=40
//   -DCONSUMER_REGISTERS=232 -DSTAGES=4 -DCHUNK_BUFFERS=2 -DSTORE=0 -DROWS_INNERMOST=0
//   -DSTORE_VECTOR=4 -DMULTICAST=2 -DLEFT_ALONG_TERMS=1 -DRIGHT_ALONG_TERMS=0
// clang-format on
#include "matmul/wgmma/feed.cuh"
#include "matmul/wgmma/ring.cuh"
#include "matmul/wgmma/store.cuh"
#include "matmul/wgmma/tf32_planes.cuh"
#include "ops/gemm/solvers/result.h"
#include "ops/gemm/solvers/tile_place.cuh"

using LeftOperand = SharedOperand<DEPTH_BYTES, LEFT_ALONG_TERMS ? 0 : 128>;
using RightOperand = SharedOperand<DEPTH_BYTES, RIGHT_ALONG_TERMS ? 0 : kColumnAtomBytes>;
using StageFeed = Feed<kStageBytes, MULTICAST>;

constexpr int kLineElements = 128 / ELEMENT_BYTES;  // In one swizzled line of a box.

// One tile, and this block's share of its steps.
struct Tile {
  u32 split, batch;
  u32 row;  // May be past the end, in the second block of a multicast pair.
  u32 column;
  u32 first_term;
  u32 steps;

  __device__ Tile(const TileOrder& order, const GemmParams& p, u32 index) {
    const TilePlace place(order, index);
    split = place.split;
    batch = place.batch;
    row = (place.row * MULTICAST + (MULTICAST > 1 ? cluster_rank() : 0)) * kTileRows;
    column = place.column * TILE_N;
    first_term = split * p.terms_per_split;
    steps = (min(p.terms_per_split, p.terms - first_term) + kDepth - 1) / kDepth;
    if constexpr (STORE == STORE_REDUCED) {
      const u32 first = steps * cluster_rank() / cluster_size();
      steps = steps * (cluster_rank() + 1) / cluster_size() - first;
      first_term += first * kDepth;
    }
  }
};

template <class Visit>
WS_FUNCTION void for_each_tile(const TileOrder& order, const GemmParams& p, const Visit& visit) {
  if constexpr (STORE == STORE_REDUCED) {
    visit(Tile(order, p, block_y()));
  } else {
    _Pragma("unroll 1") for (u32 index = block_x() / MULTICAST; index < order.count;
                             index += grid_x() / MULTICAST) {
      visit(Tile(order, p, index));
    }
  }
}

// Loads one factor's part of every step: kLines lines from tile.*kFirstLine on, at kOffset in the
// stage, as boxes of kBoxLines. kCopies blocks each load some of the boxes for all.
template <u32 Tile::* kFirstLine, bool kAlongTerms, int kLines, int kBoxLines, int kCopies,
          int kOffset>
WS_FUNCTION void load_factor(const TileOrder& order, const GemmParams& p, const GemmFactor& strides,
                             const TensorMap& map, StageFeed& feed) {
  for_each_tile(order, p, [&](const Tile& tile) {
    const u32 batch = strides.batch == 0 ? 0 : tile.batch;
    _Pragma("unroll 1") for (u32 step = 0; step < tile.steps; ++step) {
      const u32 term = tile.first_term + step * kDepth;
      feed.begin_step(kOffset == 0 ? kStageBytes : 0);
      WS_UNROLL for (int first = 0; first < kLines; first += kCopies * kBoxLines) {
        const u32 skipped = first + (kCopies > 1 ? cluster_rank() : 0) * kBoxLines;
        const u32 line = tile.*kFirstLine + skipped;
        feed.box<kCopies>(kOffset + skipped * DEPTH_BYTES, map, kAlongTerms ? term : line,
                          kAlongTerms ? line : term, batch);
      }
      feed.end_step();
    }
  });
}

// The Destination of store.cuh. Its offsets are rows, since a bias may depend on those.
struct TileWriter {
  const GemmParams& p;
  const Tile& tile;
  Destination to;

  __device__ i64 row_offset(u32 row) const {
    return tile.row + row < p.rows ? i64{tile.row + row} : kNoRow;
  }

  __device__ void write(i64 row, u32 column, float* values) const {
    if (tile.column + column >= p.columns) return;
    finish_results(to, row, tile.column + column, ROWS_INNERMOST, values, STORE_VECTOR);
  }

  __device__ void copy_out(const TensorMap& map, u32 buffer, u32 row, u32 column) const {
    row += tile.row;
    column += tile.column;
    if (row >= p.rows || column >= p.columns) return;
    if constexpr (ROWS_INNERMOST) {
      WS_UNROLL for (int first = 0; first < kSlabRows; first += kLineElements) {
        if (row + first >= p.rows) break;
        tma_store(map, buffer + first * 128, row + first, column, tile.batch);
      }
    } else {
      tma_store(map, buffer, column, row, tile.batch);
    }
  }

  __device__ void store(Sums& sums, ChunkBuffers& buffers, const TensorMap& map) const {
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

HOPPER_KERNEL hopper_gemm(KERNEL_CONSTANT TensorMap left, KERNEL_CONSTANT TensorMap right,
                          KERNEL_CONSTANT TensorMap result_map, KERNEL_CONSTANT TileOrder order,
                          Output* result, KERNEL_CONSTANT GemmParams p, EPILOGUE_PARAMETERS) {
  const u32 warp = uniform_warp_id();
  Ring<MULTICAST> ring = open_ring(warp, left, right, result_map);
  wait_for_earlier_kernels();

  if (warp >= kConsumerWarps) {
    become_producer();
    StageFeed feed{ring};
    if (warp == kConsumerWarps && elect_one()) {
      constexpr int kBoxLines = LEFT_ALONG_TERMS ? kTileRows : kLineElements;
      load_factor<&Tile::row, LEFT_ALONG_TERMS, kTileRows, kBoxLines, 1, 0>(order, p, p.left, left,
                                                                            feed);
      let_later_kernels_start();
      // The block stays until its partner's last releases have reached it.
      for (int i = 0; MULTICAST > 1 && i < STAGES; ++i) feed.begin_step(), feed.end_step();
    }
    if (warp == kConsumerWarps + 1 && elect_one()) {
      constexpr int kBoxLines =
          RIGHT_ALONG_TERMS ? TILE_N / MULTICAST : kColumnAtomBytes / ELEMENT_BYTES;
      load_factor<&Tile::column, RIGHT_ALONG_TERMS, TILE_N, kBoxLines, MULTICAST, kRowOperandBytes>(
          order, p, p.right, right, feed);
    }
    __syncwarp();
    if constexpr (STORE == STORE_REDUCED) attend_reduction();
  } else {
    become_consumer();
    ChunkBuffers buffers{warp / 4};
    for_each_tile(order, p, [&](const Tile& tile) {
      Sums sums{};
#if ELEMENT_IS_FP32 && !LEFT_ALONG_TERMS
      multiply_tf32_planes<RightOperand>(sums, ring, warp, tile.steps);
#else
      multiply_stages<LeftOperand, RightOperand>(sums, ring, warp / 4, tile.steps);
#endif
      TileWriter{p, tile,
                 destination_of(result, EPILOGUE_OF_KERNEL, p.result, tile.split, tile.batch)}
          .store(sums, buffers, result_map);
    });
    // Shared memory must outlive its readers.
    if constexpr (STORE == STORE_TMA) wait_for_store_reads<0>();
  }
}
