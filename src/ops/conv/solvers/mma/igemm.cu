// Convolution as a matrix product whose operands are gathered from the tensors as they lie.
// A block multiplies one tile over a range of the depth; a cluster adds its blocks' tiles.
// Example options: -DELEMENT=bf16 -DSTRICT=0 -DTILE_M=64 -DTILE_N=64 -DWARP_ROWS=32 -DDEPTH=64
// -DSTAGES=4 -DA_ALONG_DEPTH=1 -DA_COPY_BYTES=16 -DB_ALONG_DEPTH=0 -DB_COPY_BYTES=2 -DEPILOGUE=1
#include "ops/conv/solvers/mma/igemm_block.cuh"

constexpr TileShape kA{TILE_M, DEPTH, ELEMENT_BYTES, A_ALONG_DEPTH, A_COPY_BYTES};
constexpr TileShape kB{TILE_N, DEPTH, ELEMENT_BYTES, B_ALONG_DEPTH, B_COPY_BYTES};
constexpr IgemmShape kShape{kBlock, kA, kB, STAGES};
constexpr int kThreads = kIgemmThreads;
constexpr int kRing = kShape.ring_terms();
constexpr int kSliceSteps = DEPTH / kStepK / kSlices;
constexpr int kABytes = kShape.a_bytes();
static_assert(STAGES >= 3 && kSliceSteps >= 1 && kRing >= STAGES * DEPTH + kThreads);

using Left = TileReader<kA, WARP_ROWS / 8, Side::kLeft>;
using Right = TileReader<kB, 4, Side::kRight>;

// The depth's terms are a ring, refilled kThreads at a time.
struct __align__(128) Tables {
  MaskedOffset a_rows[TILE_M], b_rows[TILE_N];
  MaskedOffset a_depth[kRing], b_depth[kRing];
  Places places;
};
static_assert(sizeof(Tables) == kShape.table_bytes());

// One operand's way from global to shared memory, DEPTH at a time.
template <TileShape kTile>
class Stream {
 public:
  __device__ Stream(u32 tiles, const Element* matrix, const MaskedOffset* rows,
                    const MaskedOffset* ring, u32 rounds)
      : tiles_(tiles), matrix_(opaque(matrix)), rows_(rows), ring_(ring), rounds_(rounds) {}

  static __device__ u32 stage_offset(u32 round) { return round % kStages * kBytes; }
  __device__ u32 tile(u32 round) const { return tiles_ + stage_offset(round); }

  __device__ __forceinline__ void copy(u32 round) {
    if constexpr (!kGathered) start(loader_, round);
  }

  // The first two rounds' loads overlap, in the registers that the sums do not yet need.
  __device__ __forceinline__ void start_gathers() {
    if constexpr (kGathered) start(first_, 0), start(loader_, 1);
  }
  __device__ __forceinline__ void finish_first_gather() {
    if (rounds_ > 0) first_.finish(tile(0));
  }
  __device__ __forceinline__ void gather_after(u32 round) {
    if (kGathered && round + 1 < rounds_) {
      loader_.finish(tile(round + 1));
      start(loader_, round + 2);
    }
  }

 private:
  using Loader = TileLoader<kTile, kThreads>;
  static constexpr bool kGathered = kTile.through_registers();
  static constexpr int kStages = kShape.stages_of(kTile);
  static constexpr int kBytes = kTile.bytes();

  __device__ __forceinline__ void start(Loader& loader, u32 round) const {
    if (round >= rounds_) return;
    const MaskedOffset* depth = ring_ + round % (kRing / DEPTH) * DEPTH;
    loader.start(
        tile(round), matrix_, [&](u32 i) { return rows_[i]; }, [&](u32 i) { return depth[i]; });
  }

  u32 tiles_;
  const Element* matrix_;
  const MaskedOffset *rows_, *ring_;
  u32 rounds_;
  Loader first_, loader_;
};

WS_KERNEL(kThreads, 2)
igemm(const Element* a, const Element* b, Element* result, float* partials,
      const __grid_constant__ IgemmParams p, EPILOGUE_PARAMETERS) {
  extern __shared__ Tables shared_tables[];
  Tables& tables = shared_tables[0];
  const u32 tiles = shared_address(&tables) + sizeof(Tables);
  const u32 thread = thread_id();
  if (thread == kThreads - 1) prefetch_piece(a, p.a.prefetch), prefetch_piece(b, p.b.prefetch);

  const Share share(p);
  const u32 rounds = (share.depth + DEPTH - 1) / DEPTH;
  find_places(
      tables.places, p, share,
      [&](u32 i, const Digits& m) {
        tables.a_rows[i] = operand_term(m, p.a.row, p.windows, kInsideRow);
      },
      [&](u32 i, const Digits& n) {
        tables.b_rows[i] = operand_term(n, p.b.row, p.windows, kInsideRow);
      });
  const auto fill_ring = [&](u32 i) {
    if (i >= rounds * DEPTH) return;
    const Digits k(p.k, share.first_k + i, share.first_k + share.depth);
    tables.a_depth[i % kRing] = operand_term(k, p.a.depth, p.windows, kInsideK);
    tables.b_depth[i % kRing] = operand_term(k, p.b.depth, p.windows, kInsideK);
  };
#pragma unroll 1
  for (u32 i = kThreads - 1 - thread; i < kRing; i += kThreads) fill_ring(i);

  Stream<kA> a_stream(tiles, a + p.a.origin + share.group * p.a.group_stride, tables.a_rows,
                      tables.a_depth, rounds);
  Stream<kB> b_stream(tiles + kABytes, b + p.b.origin + share.group * p.b.group_stride,
                      tables.b_rows, tables.b_depth, rounds);
  const auto copy = [&](u32 round) {
    a_stream.copy(round);
    b_stream.copy(round);
    commit_copies();
  };
  block_barrier();
  wait_for_earlier_kernels();
  let_later_kernels_start();
  copy(0);
  a_stream.start_gathers();
  b_stream.start_gathers();
#pragma unroll 1
  for (u32 round = 1; round < STAGES - 1; ++round) copy(round);
  a_stream.finish_first_gather();
  b_stream.finish_first_gather();

  const Left left(a_stream.tile(0), warp_m(), warp_slice() * kSliceSteps);
  const Right right(b_stream.tile(0), warp_n(), warp_slice() * kSliceSteps);
  Accumulators<WARP_ROWS / 8, 4> sums;
#pragma unroll 1
  for (u32 round = 0; round < rounds; ++round) {
    wait_for_copies<STAGES - 2>();
    block_barrier();
    // The copies go out while the first products keep the tensor cores busy.
    constexpr int kEarly = (kSliceSteps + 1) / 2;
    const Left a_tile = left.moved(Stream<kA>::stage_offset(round));
    const Right b_tile = right.moved(Stream<kB>::stage_offset(round));
    sums.add_product<kEarly>(a_tile, b_tile);
    copy(round + STAGES - 1);
    sums.add_product<kSliceSteps - kEarly>(a_tile.advanced(kEarly * kStepK),
                                           b_tile.advanced(kEarly * kStepK));
    if (round != 0 && round % (kThreads / DEPTH) == 0) {
      fill_ring(round * DEPTH + kRing - kThreads + thread);
    }
    a_stream.gather_after(round);
    b_stream.gather_after(round);
  }
  deliver<Left, Right>(sums, tiles, tables.places, p, share, result, partials, EPILOGUE_OF_KERNEL);
}
