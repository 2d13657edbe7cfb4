// A contraction on AMD's matrix cores, fed from two stages in LDS. The main loop has no index
// arithmetic: each thread keeps the offsets of its rows, and a ring in LDS has those of k.
// clang-format off
// Example options: --offload-arch=gfx90a -DELEMENT=fp16 -DTILE_M=128 -DTILE_N=256 -DTILE_K=32
//   -DWAVE_M=64 -DWAVE_N=64 -DA_ALONG_K=1 -DA_VECTOR=8 -DB_ALONG_K=0 -DB_VECTOR=4 -DPADDED=1
//   -DA_RUN=8 -DB_RUN=4 -DSCATTERS=1 -DEPILOGUE=4
// clang-format on
#include "kernel/scalar_registers.h"
#include "matmul/mfma/wave_tile.cuh"

using namespace warpsmith::mm::mfma;

constexpr int kThreads = TILE_M / WAVE_M * (TILE_N / WAVE_N) * kLanes;
constexpr OperandShape kA{TILE_M, TILE_K, ELEMENT_BYTES, kThreads, A_ALONG_K != 0, A_VECTOR, A_RUN};
constexpr OperandShape kB{TILE_N, TILE_K, ELEMENT_BYTES, kThreads, B_ALONG_K != 0, B_VECTOR, B_RUN};
constexpr BlockShape kBlock{kA, kB, WAVE_M, WAVE_N};
constexpr u32 kGrain = kBlock.grain(), kHalfSlots = kBlock.half_slots(), kHalfK = kBlock.half_k();
static_assert(kBlock.is_valid());

using Sums = WaveTile<kA, kB, WAVE_M, WAVE_N>;

// PADDED says which operand is the padded image: 1 a, 2 b, 0 neither.
constexpr u32 kMaskRing = PADDED ? 2 : 0;
struct alignas(16) Shared {
  u8 tiles[kBlock.tile_bytes()];
  u32 ring[PADDED ? 3 : 2][2 * kHalfSlots];  // The offsets by side, in bytes, and then the masks.
  OutputPlace results[TILE_M + TILE_N];      // The rows', and then the columns'.
  i64 result_origin;
  u32 overflowed;

  __device__ u8* stage(int index) { return tiles + index * kBlock.stage_bytes(); }
  // Until the main loop starts.
  __device__ MaskedOffset* row_sources() { return reinterpret_cast<MaskedOffset*>(stage(1)); }
};
static_assert(sizeof(Shared) == kBlock.shared_bytes(PADDED != 0));

WS_FUNCTION void locate_rows(Shared& shared, const ContractionParams* p, const Task& task,
                             int side) {
  const u32 first = side == kSideA ? 0 : TILE_M, count = side == kSideA ? TILE_M : TILE_N;
  _Pragma("unroll 1") for (u32 row = thread_id(); row < count; row += kThreads) {
    const RowPlace place =
        locate_row(REREAD(ContractionParams, p), &task, side, row, PADDED == side + 1);
    const u32 offset = static_cast<u32>(task.origin[side]) + place.offset;
    shared.row_sources()[first + row] = {offset * ELEMENT_BYTES, place.mask};
    shared.results[first + row] = place.result;
  }
}

// `first` counts from the block's first k. Past the last, every load gives zeros.
WS_FUNCTION void fill_half_ring(Shared& shared, const ContractionParams* p, const Task& task,
                                u32 first) {
  if (kThreads > kHalfSlots && thread_id() >= kHalfSlots) return;
  const KPlace place =
      locate_k(REREAD(ContractionParams, p), &task, first + thread_id() * kGrain, PADDED != 0);
  const u32 slot = first / kGrain % (2 * kHalfSlots) + thread_id();
  WS_UNROLL for (int side = kSideA; side <= kSideB; ++side) {
    const bool is_past = PADDED != side + 1 && (place.mask & PAST_K_BIT) != 0;
    shared.ring[side][slot] = is_past ? Buffer::kOutside : place.offset[side] * ELEMENT_BYTES;
  }
  if constexpr (PADDED != 0) shared.ring[kMaskRing][slot] = place.mask;
}

// Where the matrix cores flush subnormal fp16, both factors are multiplied by 2^10, which makes
// every one normal. A factor of 64 or more overflows, and its block starts again in fp32.
constexpr float kLift = MFMA_FLUSHES_FP16 ? 0x1p10f : 1;

WS_FUNCTION u32 unchanged(u32 word) { return word; }
WS_FUNCTION u32 lifted(u32 word) {
  using Pair = _Float16 __attribute__((ext_vector_type(2)));
  if (!MFMA_FLUSHES_FP16) return word;
  return __builtin_bit_cast(u32, __builtin_bit_cast(Pair, word) * static_cast<_Float16>(kLift));
}

struct Loaders {
  TileLoader<kA, PADDED == 1, MADE_SIDE == kSideA, kGrain> a;
  TileLoader<kB, PADDED == 2, MADE_SIDE == kSideB, kGrain> b;

  // `from` is the k of a pair of steps, and `step` is 0 or 1.
  __device__ __forceinline__ void look_up(const Shared& shared, u32 from, int step) {
    const u32 slot = from / kGrain % (2 * kHalfSlots);
    a.look_up(shared.ring[kSideA], shared.ring[kMaskRing], slot, step);
    b.look_up(shared.ring[kSideB], shared.ring[kMaskRing], slot, step);
  }
  __device__ __forceinline__ void fetch() { a.fetch(), b.fetch(); }
  __device__ __forceinline__ void stash(u8* stage, u32 (*change)(u32)) const {
    a.stash(stage, change);
    b.stash(stage + kA.bytes(), change);
  }
};

// Each step multiplies one stage, fills the other and starts the loads of the step after, whose k
// is `from` or one step on. Its last products hide the barrier and the first reads that follow.
// Steps go in pairs, so that every address in LDS is a register and a constant.
WS_FUNCTION void multiply_pair(Shared& shared, u32 from, Loaders& loaders, Sums& sums,
                               Sums::Fragments& fragments) {
  WS_UNROLL for (int step = 0; step < 2; ++step) {
    loaders.look_up(shared, from, step);
    WS_UNROLL for (int slice = 1; slice <= Sums::kSlices; ++slice) {
      const bool is_last = slice == Sums::kSlices;
      if (is_last) {
        loaders.stash(shared.stage(1 - step), lifted);
        loaders.fetch();
        keep_order();
        lds_barrier();
      }
      const Sums::Fragments next =
          sums.read(shared.stage(is_last ? 1 - step : step), slice % Sums::kSlices);
      keep_order();
      sums.multiply(fragments);
      fragments = next;
    }
  }
}

WS_FUNCTION void multiply_tiles(Shared& shared, const ContractionParams* p, const Task& task,
                                Loaders& loaders, Sums& sums) {
  loaders.look_up(shared, 0, 0);
  loaders.fetch();
  loaders.look_up(shared, 0, 1);
  loaders.stash(shared.stage(0), lifted);
  loaders.fetch();
  lds_barrier();
  Sums::Fragments fragments = sums.read(shared.stage(0), 0);
  sums.clear();

  // The outer loop goes by halves of the ring, which keeps its tests out of the inner one.
  const u32 length = task.end_k - task.first_k;
  _Pragma("unroll 1") for (u32 done = 0; done < length;) {
    const u32 next_half = done + kHalfK, stop = min(next_half, length);
    if (next_half < length + 2 * TILE_K) fill_half_ring(shared, p, task, next_half);
    _Pragma("unroll 1") do {
      done += 2 * TILE_K;
      multiply_pair(shared, done, loaders, sums, fragments);
    }
    while (done < stop);
  }
}

#if MFMA_FLUSHES_FP16
WS_FUNCTION void multiply_tiles_in_fp32(Shared& shared, const ContractionParams* p,
                                        const Task& task, Loaders& loaders, Sums& sums) {
  sums.clear();
  _Pragma("unroll 1") for (u32 from = 0; from < task.end_k - task.first_k; from += TILE_K) {
    if (from % kHalfK == 0) fill_half_ring(shared, p, task, from);
    lds_barrier();
    loaders.look_up(shared, from, 0);
    loaders.fetch();
    loaders.stash(shared.stage(0), unchanged);
    lds_barrier();
    _Pragma("unroll 1") for (int slice = 0; slice < Sums::kSlices; ++slice) {
      sums.multiply<mfma_in_fp32>(sums.read(shared.stage(0), slice));
    }
  }
  lds_barrier();
}
#endif

template <int kStore>
WS_FUNCTION void store_round(Shared& shared, const ContractionParams* p, Epilogue epilogue,
                             Output* result, int round, float scale) {
  constexpr int kWidth = kStore == kStoreVectors ? 4 : 1;
  Sums::store_round<kWidth>(
      reinterpret_cast<float*>(shared.tiles), round, [&](u32 row, u32 column, float* values) {
        WS_UNROLL for (int i = 0; i < kWidth; ++i) values[i] *= scale;
        store_results_at(p, epilogue, result, shared.result_origin, shared.results[row],
                         shared.results[TILE_M + column], values, kStore);
      });
}

WS_KERNEL(kThreads, 1)
mfma_gemm(const Element* a, const Element* b, Output* result, OperandParams a_params,
          OperandParams b_params, MADE_OPERAND_PARAMETERS const ContractionParams p,
          EPILOGUE_PARAMETERS) {
  __shared__ Shared shared;
  const Maker maker = MADE_OPERAND_FIELDS;
  write_made_operand(&maker, kThreads);
  const Task task = task_of_block(&p, TILE_M, TILE_N, 2 * TILE_K);
  locate_rows(shared, &p, task, kSideA);
  locate_rows(shared, &p, task, kSideB);
  fill_half_ring(shared, &p, task, 0);
  if (thread_id() == 0) shared.result_origin = task.origin[2], shared.overflowed = 0;
  lds_barrier();

  Loaders loaders{{a, a_params, shared.row_sources(), maker},
                  {b, b_params, shared.row_sources() + TILE_M, maker}};
  Sums sums;
  multiply_tiles(shared, &p, task, loaders, sums);
  float scale = 1 / (kLift * kLift);
#if MFMA_FLUSHES_FP16
  if (!sums.are_finite()) atomicOr(&shared.overflowed, 1u);
  lds_barrier();
  if (__builtin_amdgcn_readfirstlane(shared.overflowed) != 0) {
    multiply_tiles_in_fp32(shared, &p, task, loaders, sums);
    scale = 1;
  }
#else
  lds_barrier();
#endif

  _Pragma("unroll 1") for (int round = 0; round < Sums::kRounds; ++round) {
    sums.stage_round(reinterpret_cast<float*>(shared.tiles), round);
    if (p.store == kStoreVectors) {
      store_round<kStoreVectors>(shared, &p, EPILOGUE_OF_KERNEL, result, round, scale);
    } else if (!SCATTERS || p.store == kStoreSingles) {
      store_round<kStoreSingles>(shared, &p, EPILOGUE_OF_KERNEL, result, round, scale);
    } else {
      store_round<kStorePairs>(shared, &p, EPILOGUE_OF_KERNEL, result, round, scale);
    }
  }
}
