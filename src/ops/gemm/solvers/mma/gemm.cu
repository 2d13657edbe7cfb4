// GEMM on mma.sync or, with -DSTRICT=1, on FFMA: the convolution's tiles, loaders and warp
// products, over factors of any strides and alignment.
// clang-format off
// Example options: -DELEMENT=bf16 -DSTRICT=0 -DTILE_M=64 -DTILE_N=64
//   -DWARP_ROWS=32 -DDEPTH=64 -DSTAGES=4 -DLEFT_ALONG_TERMS=1 -DLEFT_COPY_BYTES=16
//   -DRIGHT_ALONG_TERMS=0 -DRIGHT_COPY_BYTES=2 -DRESULT_VECTOR=4
// clang-format on
#include "matmul/mma/accumulators.cuh"
#include "matmul/mma/tile_loader.cuh"
#include "ops/conv/solvers/mma/igemm_params.h"
#include "ops/gemm/solvers/result.h"
#include "ops/gemm/solvers/tile_place.cuh"

constexpr BlockShape kBlock{TILE_M, TILE_N, WARP_ROWS};
constexpr TileShape kLeft{TILE_M, DEPTH, ELEMENT_BYTES, LEFT_ALONG_TERMS, LEFT_COPY_BYTES};
constexpr TileShape kRight{TILE_N, DEPTH, ELEMENT_BYTES, RIGHT_ALONG_TERMS, RIGHT_COPY_BYTES};
constexpr int kThreads = kIgemmThreads;
constexpr int kSlices = kBlock.slices();
constexpr int kSliceThreads = kThreads / kSlices;
constexpr int kSliceSteps = DEPTH / kStepK / kSlices;
constexpr int kSumsPitch = kBlock.sums_pitch();
constexpr int kLeftBytes = kLeft.bytes(), kRightBytes = kRight.bytes();

using LeftReader = TileReader<kLeft, WARP_ROWS / 8, Side::kLeft>;
using RightReader = TileReader<kRight, 4, Side::kRight>;

// One factor's way to a ring of tiles in shared memory. Offsets within a tile fit 32 bits.
template <TileShape kTile>
struct Stream {
  static constexpr int kBytes = kTile.bytes();

  u32 tiles;
  const Element* corner;
  const GemmFactor& strides;
  u32 lines;
  u32 terms;
  TileLoader<kTile, kThreads> loader;

  __device__ __forceinline__ void start(u32 round) {
    const u32 first = round * DEPTH;
    if (first >= terms) return;
    const auto line = static_cast<i32>(strides.line), term = static_cast<i32>(strides.term);
    loader.start(
        tiles + round % STAGES * kBytes, corner + first * strides.term,
        [&](u32 i) {
          return MaskedOffset{static_cast<i32>(i) * line, i < lines ? kInsideRow : kOutside};
        },
        [&](u32 i) {
          return MaskedOffset{static_cast<i32>(i) * term, first + i < terms ? kInsideK : kOutside};
        });
  }

  __device__ __forceinline__ void finish(u32 round) const {
    if (round * DEPTH < terms) loader.finish(tiles + round % STAGES * kBytes);
  }
};

WS_KERNEL(kThreads, 2)
mma_gemm(const Element* left, const Element* right, const __grid_constant__ TileOrder order,
         Output* result, const __grid_constant__ GemmParams p, EPILOGUE_PARAMETERS) {
  extern __shared__ __align__(1024) float shared_floats[];
  const u32 tiles = shared_address(shared_floats);
  const TilePlace place(order, block_x());
  const u32 row = place.row * TILE_M, column = place.column * TILE_N;
  const u32 first_term = place.split * p.terms_per_split;
  const u32 terms = min(p.terms_per_split, p.terms - first_term);
  const auto corner = [&](const Element* factor, const GemmFactor& strides, u32 line) {
    return factor + place.batch * strides.batch + line * strides.line + first_term * strides.term;
  };
  Stream<kLeft> rows{tiles, corner(left, p.left, row), p.left, p.rows - row, terms};
  Stream<kRight> columns{tiles + STAGES * kLeftBytes, corner(right, p.right, column), p.right,
                         p.columns - column, terms};
  const auto start = [&](u32 round) {
    rows.start(round);
    columns.start(round);
    commit_copies();
  };
  const auto finish = [&](u32 round) {
    rows.finish(round);
    columns.finish(round);
  };

  wait_for_earlier_kernels();
  let_later_kernels_start();
#pragma unroll 1
  for (u32 round = 0; round < STAGES - 1; ++round) start(round), finish(round);

  const u32 slice = thread_id() / kSliceThreads;
  const u32 warp_row = thread_id() % kSliceThreads / TILE_N * WARP_ROWS;
  const u32 warp_column = thread_id() % TILE_N / 32 * 32;
  const LeftReader left_reader(rows.tiles, warp_row, slice * kSliceSteps);
  const RightReader right_reader(columns.tiles, warp_column, slice * kSliceSteps);
  Accumulators<WARP_ROWS / 8, 4> sums;
#pragma unroll 1
  for (u32 round = 0; round * DEPTH < terms; ++round) {
    wait_for_copies<STAGES - 2>();
    block_barrier();
    // The copies go out while the first products keep the tensor cores busy.
    constexpr int kEarly = kSliceSteps / 2;
    const LeftReader left_tile = left_reader.moved(round % STAGES * kLeftBytes);
    const RightReader right_tile = right_reader.moved(round % STAGES * kRightBytes);
    sums.add_product<kEarly>(left_tile, right_tile);
    start(round + STAGES - 1);
    sums.add_product<kSliceSteps - kEarly>(left_tile.advanced(kEarly * kStepK),
                                           right_tile.advanced(kEarly * kStepK));
    finish(round + STAGES - 1);
  }

  // The sums take the tiles' place, so that they can leave along the result's rows.
  block_barrier();
  add_slices(sums, tiles + 4 * TILE_M * kSumsPitch, kSlices, kSliceThreads);
  if (slice == 0) {
    store_accumulators<LeftReader, RightReader, kSumsPitch>(
        sums, tiles + 4 * (warp_row * kSumsPitch + warp_column));
  }
  block_barrier();
  constexpr int kLanes = TILE_N / RESULT_VECTOR;
  const u32 across = thread_id() % kLanes * RESULT_VECTOR;
  if (column + across >= p.columns) return;
  const Destination to =
      destination_of(result, EPILOGUE_OF_KERNEL, p.result, place.split, place.batch);
  const u32 end = min(p.rows - row, u32{TILE_M});
#pragma unroll 4
  for (u32 down = thread_id() / kLanes; down < end; down += kThreads / kLanes) {
    float values[RESULT_VECTOR];
    load_floats(shared_floats + down * kSumsPitch + across, values, RESULT_VECTOR);
    finish_results(to, row + down, column + across, false, values, RESULT_VECTOR);
  }
}
