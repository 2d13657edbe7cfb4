// A contraction on mma.sync or, with -DSTRICT=1, on FFMA. Tables of offsets and masks gather its
// operands from the tensors as they lie.
// Example options: -DELEMENT=bf16 -DSTRICT=0 -DTILE_M=64 -DTILE_N=64 -DWARP_ROWS=32 -DTILE_K=64
// -DSTAGES=4 -DA_ALONG_K=1 -DA_COPY_BYTES=16 -DB_ALONG_K=0 -DB_COPY_BYTES=2 -DSCATTERS=1 -DEPILOGUE=4
// Example options: -DELEMENT=fp16 -DSTRICT=0 -DTILE_M=64 -DTILE_N=64 -DWARP_ROWS=32 -DTILE_K=64
// -DSTAGES=4 -DA_ALONG_K=1 -DA_COPY_BYTES=16 -DB_ALONG_K=1 -DB_COPY_BYTES=16 -DSCATTERS=0
// -DMADE_SIDE=0 -DMADE_VECTOR=8 -DPROLOGUE_WRITES=1 -DPROLOGUE_ADDEND=1 -DPROLOGUE_ACTIVATION=3
// -DPROLOGUE_MASK=1
#include "matmul/l2_prefetch.h"
#include "matmul/mma/block.cuh"

using namespace warpsmith::mm;

constexpr MmaShape kShape{{TILE_M, TILE_N, WARP_ROWS},
                          {TILE_M, TILE_K, ELEMENT_BYTES, A_ALONG_K, A_COPY_BYTES},
                          {TILE_N, TILE_K, ELEMENT_BYTES, B_ALONG_K, B_COPY_BYTES},
                          STAGES,
                          WIDE};
constexpr int kM = kShape.block.m, kN = kShape.block.n, kK = kShape.a.k, kStages = kShape.stages;
constexpr int kRing = kShape.ring_size(), kABytes = kShape.a_bytes();
constexpr int kSliceSteps = kK / kStepK / kShape.block.slices();
static_assert(kStages >= 3 && kSliceSteps >= 1 && kRing >= kStages * kK + kMmaThreads);

using Block = MmaBlock<kShape.block>;
using Left = TileReader<kShape.a, kShape.block.warp_rows / 8, Side::kLeft>;
using Right = TileReader<kShape.b, 4, Side::kRight>;

// The offsets of k are a ring, of which each thread refills one at a time.
struct __align__(128) Tables {
  TableEntry a_rows[kM], b_rows[kN];
  TableEntry a_k[kRing], b_k[kRing];
  Block::Places places;
};
static_assert(sizeof(Tables) == kShape.table_bytes());

// One operand's way from global to shared memory, kK at a time.
template <TileShape kTile, int kSide>
class Stream {
 public:
  __device__ Stream(u32 tiles, const Element* matrix, const TableEntry* rows,
                    const TableEntry* ring, u32 rounds, const Maker& maker)
      : tiles_(tiles),
        matrix_(opaque(matrix)),
        rows_(rows),
        ring_(ring),
        rounds_(rounds),
        maker_(maker) {}

  static __device__ u32 stage_offset(u32 round) { return round % kOwnStages * kBytes; }
  __device__ u32 tile(u32 round) const { return tiles_ + stage_offset(round); }

  __device__ __forceinline__ void copy(u32 round) {
    if constexpr (!kGathered) start(loader_, round);
  }

  // The first two rounds' loads overlap, in the registers that the accumulators do not yet need.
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
  using Loader = TileLoader<kTile, kMmaThreads, kSide == MADE_SIDE>;
  static constexpr bool kGathered = kTile.through_registers();
  static constexpr int kOwnStages = kShape.stages_of(kTile);
  static constexpr int kBytes = kTile.bytes();

  __device__ __forceinline__ void start(Loader& loader, u32 round) const {
    if (round >= rounds_) return;
    const TableEntry* k = ring_ + round % (kRing / kK) * kK;
    loader.start(
        tile(round), matrix_, [&](u32 i) { return rows_[i]; }, [&](u32 i) { return k[i]; }, maker_);
  }

  u32 tiles_;
  const Element* matrix_;
  const TableEntry *rows_, *ring_;
  u32 rounds_;
  const Maker& maker_;
  Loader first_, loader_;
};

WS_KERNEL(kMmaThreads, WIDE ? 1 : 2)
mma_gemm(const Element* a, const Element* b, Output* result, L2Prefetch a_prefetch,
         L2Prefetch b_prefetch, MADE_OPERAND_PARAMETERS const __grid_constant__ ContractionParams p,
         EPILOGUE_PARAMETERS) {
  extern __shared__ Tables shared_tables[];
  Tables& tables = shared_tables[0];
  const u32 tiles = shared_address(&tables + 1);
  const u32 thread = thread_id();
  if (thread == kMmaThreads - 1) prefetch_piece(a, a_prefetch), prefetch_piece(b, b_prefetch);
  const Maker maker = MADE_OPERAND_FIELDS;
  write_made_operand(&maker, kMmaThreads);

  const Task task = task_of_block(&p, kM, kN, kK);
  if (task.is_spare) return;
  const u32 rounds = (task.end_k - task.first_k + kK - 1) / kK;
  tables.places.locate(p, task, true, true, [&](int side, u32 row, const RowPlace& place) {
    (side == kSideA ? tables.a_rows : tables.b_rows)[row] = entry_of(place);
  });
  const auto fill_ring = [&](u32 k) {
    if (k >= rounds * kK) return;
    const KPlace place = locate_k(&p, &task, k, true);
    tables.a_k[k % kRing] = entry_of(place.offset[kSideA], place.mask | kInsideK);
    tables.b_k[k % kRing] = entry_of(place.offset[kSideB], place.mask | kInsideK);
  };
  // The first copies need only the start of the ring, so the rest is filled while they fly.
  constexpr int kFirstK = (kStages - 1) * kK;
#pragma unroll 1
  for (u32 k = kMmaThreads - 1 - thread; k < kFirstK; k += kMmaThreads) fill_ring(k);

  Stream<kShape.a, kSideA> a_stream(tiles, a + task.origin[kSideA], tables.a_rows, tables.a_k,
                                    rounds, maker);
  Stream<kShape.b, kSideB> b_stream(tiles + kABytes, b + task.origin[kSideB], tables.b_rows,
                                    tables.b_k, rounds, maker);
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
  for (u32 round = 1; round < kStages - 1; ++round) copy(round);
#pragma unroll 1
  for (u32 k = kFirstK + thread; k < kRing; k += kMmaThreads) fill_ring(k);
  a_stream.finish_first_gather();
  b_stream.finish_first_gather();

  const Left left(a_stream.tile(0), Block::warp_m(), Block::slice() * kSliceSteps);
  const Right right(b_stream.tile(0), Block::warp_n(), Block::slice() * kSliceSteps);
  Block::Warp warp;
#pragma unroll 1
  for (u32 round = 0; round < rounds; ++round) {
    wait_for_copies<kStages - 2>();
    block_barrier();
    // The copies go out while the first products keep the tensor cores busy.
    constexpr int kEarly = (kSliceSteps + 1) / 2;
    const Left a_tile = left.moved(a_stream.stage_offset(round));
    const Right b_tile = right.moved(b_stream.stage_offset(round));
    warp.add_product<kEarly>(a_tile, b_tile);
    copy(round + kStages - 1);
    warp.add_product<kSliceSteps - kEarly>(a_tile.advanced(kEarly * kStepK),
                                           b_tile.advanced(kEarly * kStepK));
    if (round != 0 && round % (kMmaThreads / kK) == 0) {
      fill_ring(round * kK + kRing - kMmaThreads + thread);
    }
    a_stream.gather_after(round);
    b_stream.gather_after(round);
  }
  Block::finish<Left, Right>(warp, reinterpret_cast<float*>(&tables + 1), tables.places, p, result,
                             EPILOGUE_OF_KERNEL);
}
