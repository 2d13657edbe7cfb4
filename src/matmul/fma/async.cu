// A contraction in strict fp32: a cp.async pipeline feeds 8 x 8 FFMA accumulators in each thread.
// clang-format off
// Example options: -DELEMENT=fp32 -DTILE_M=64 -DTILE_N=64 -DTILE_K=32 -DTHREADS=128 -DSTAGES=3
//   -DBLOCKS=4 -DCOPY_A=0 -DCOPY_B=1 -DPADDED=2 -DSCATTERS=1 -DEPILOGUE=4
// clang-format on
#include "kernel/nvidia/async_copy.cuh"
#include "kernel/nvidia/opaque.cuh"
#include "matmul/fma/async_copier.cuh"
#include "matmul/fma/async_shape.h"
#include "matmul/fma/lanes.h"
#include "matmul/result_tile.cuh"

using namespace warpsmith::mm;

constexpr AsyncShape kShape{TILE_M, TILE_N, THREADS, TILE_K, STAGES, BLOCKS};
constexpr int kEach = 8;
constexpr int kWarpsM = kShape.m / (4 * kEach);
constexpr int kWarpsN = kShape.n / (8 * kEach);
constexpr int kThreads = kShape.threads, kSlices = kShape.slices();
constexpr int kSliceK = kShape.k / kSlices;
constexpr int kResultPitch = kShape.result_pitch();

// PADDED says which operand is the padded image: 1 a, 2 b, 0 neither.
using CopierA = TileCopier<kShape.m, kShape.k, kThreads, COPY_A, PADDED == 1, MADE_SIDE == kSideA>;
using CopierB = TileCopier<kShape.n, kShape.k, kThreads, COPY_B, PADDED == 2, MADE_SIDE == kSideB>;
constexpr int kStageBytes = (CopierA::kFloats + CopierB::kFloats) * 4;

// Each thread locates one k at a time, into one half of a ring while the other is in use.
constexpr int kRing = 2 * kThreads;
static_assert(kThreads % kShape.k == 0 && kShape.stages * kShape.k <= kThreads && kSliceK % 2 == 0);

// Offsets count bytes and are never negative, since a bias makes up for k's negative strides: such
// a pair takes the fewest instructions to add to a pointer.
struct Tables {
  CopierA::Rows a_rows;
  CopierB::Rows b_rows;
  Offset a_k[kRing], b_k[kRing], k_masks[kRing];
  ResultTile<kShape.m, kShape.n, kResultPitch, kThreads, true> places;
};

// A thread's first row and column.
struct Corner {
  u32 slice, row, column;
};

WS_FUNCTION Corner corner_of_thread() {
  const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  return {warp / (kWarpsM * kWarpsN), warp / kWarpsN % kWarpsM * 4 * kEach + first_row_of(lane),
          warp % kWarpsN * 8 * kEach + first_column_of(lane)};
}

struct Fragment {
  u32 a[kEach / 4][4];
  u32 b[kEach / 4][4];

  __device__ __forceinline__ void read(u32 a_tile, u32 b_tile, int k) {
    WS_UNROLL for (int i = 0; i < kEach / 4; ++i) {
      load_shared(a[i], a_tile + (k * CopierA::kPitch + 16 * i) * 4);
    }
    WS_UNROLL for (int j = 0; j < kEach / 4; ++j) {
      load_shared(b[j], b_tile + (k * CopierB::kPitch + 32 * j) * 4);
    }
  }

  // Back and forth, so that every FFMA finds one factor in the operand cache.
  __device__ __forceinline__ void multiply(float (&acc)[kEach][kEach]) const {
    WS_UNROLL for (int i = 0; i < kEach; ++i) {
      WS_UNROLL for (int n = 0; n < kEach; ++n) {
        const int j = i % 2 ? kEach - 1 - n : n;
        acc[i][j] = fmaf(bits_float(a[i / 4][i % 4]), bits_float(b[j / 4][j % 4]), acc[i][j]);
      }
    }
  }
};

// fill_ring(first) locates the next kThreads values of k, counted from the block's first.
template <class FillRing>
WS_FUNCTION void multiply_tiles(float (&acc)[kEach][kEach], float* stages, Tables& tables,
                                const Maker& maker, const char* a, const char* b, Offset k_count,
                                FillRing fill_ring) {
  const CopierA a_copier(stages, tables.a_rows, tables.a_k);
  const CopierB b_copier(stages + CopierA::kFloats, tables.b_rows, tables.b_k);
  const auto copy_a = [&](u32 first, u32 stage) {
    a_copier.copy<2 * kRing * sizeof(Offset)>(maker, a, stage, first % kRing * sizeof(Offset));
  };
  const auto copy_b = [&](u32 first, u32 stage) {
    b_copier.copy<kRing * sizeof(Offset)>(maker, b, stage, first % kRing * sizeof(Offset));
    commit_copies();
  };
  _Pragma("unroll 1") for (u32 step = 0; step < kShape.stages - 1; ++step) {
    copy_a(step * kShape.k, step * kStageBytes);
    copy_b(step * kShape.k, step * kStageBytes);
  }
  wait_for_copies<kShape.stages - 2>();
  __syncthreads();

  const Corner corner = corner_of_thread();
  const u32 first = corner.slice * kSliceK;
  const u32 a_tile = in_register(shared_address(stages + first * CopierA::kPitch + corner.row));
  const u32 b_tile = in_register(
      shared_address(stages + CopierA::kFloats + first * CopierB::kPitch + corner.column));
  u32 reading = 0, writing = (kShape.stages - 1) * kStageBytes;
  Fragment fragments[2];
  fragments[0].read(a_tile, b_tile, 0);

  // Steps past the end are copied too, as zeros: that keeps the loop free of branches.
  const Offset end = k_count + (kShape.stages - 1) * kShape.k;
  _Pragma("unroll 1") for (Offset copied = (kShape.stages - 1) * kShape.k; copied < end;
                           copied += kShape.k) {
    if ((copied + kShape.k) % kThreads == 0) fill_ring(copied + kShape.k);
    WS_UNROLL for (int k = 0; k < kSliceK; ++k) {
      if (k == kSliceK - 1) {
        wait_for_copies<kShape.stages - 2>();
        __syncthreads();
        writing = reading;
        reading = reading == (kShape.stages - 1) * kStageBytes ? 0 : reading + kStageBytes;
      }
      fragments[(k + 1) % 2].read(a_tile + reading, b_tile + reading, (k + 1) % kSliceK);
      // A step's copies go out in two turns, because loads from shared memory queue behind them.
      if (k == 0) copy_a(copied, writing);
      if (k == kSliceK / 4) copy_b(copied, writing);
      fragments[k % 2].multiply(acc);
    }
  }
  wait_for_copies();
  __syncthreads();
}

WS_FUNCTION void add(float4& sum, const float4& part) {
  sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
}

WS_FUNCTION float4& vector_at(float* tile, u32 row, u32 column) {
  return *reinterpret_cast<float4*>(tile + row * kResultPitch + column);
}

// Leaves the block's results in `tile`. Odd and even columns change places
// there, which makes ptxas keep each accumulator in the other register bank than its factor from b.
WS_FUNCTION void gather_slices(const float (&acc)[kEach][kEach], float* tile) {
  const Corner corner = corner_of_thread();
  WS_UNROLL for (int i = 0; i < kEach; ++i) {
    WS_UNROLL for (int j = 0; j < kEach; j += 4) {
      vector_at(tile, corner.slice * kShape.m + corner.row + i / 4 * 16 + i % 4,
                corner.column + j * 8) = {acc[i][j + 1], acc[i][j], acc[i][j + 3], acc[i][j + 2]};
    }
  }
  if (kSlices == 1) return;
  __syncthreads();
  WS_UNROLL for (u32 i = 0; i < kShape.m * kShape.n / 4; i += kThreads) {
    const u32 row = (i + threadIdx.x) / (kShape.n / 4), column = threadIdx.x % (kShape.n / 4) * 4;
    float4 sum = vector_at(tile, row, column);
    WS_UNROLL for (int slice = 1; slice < kSlices; ++slice) {
      add(sum, vector_at(tile, slice * kShape.m + row, column));
    }
    vector_at(tile, row, column) = sum;
  }
}

WS_KERNEL(kThreads, kShape.most_blocks(WIDE))
ffma_gemm(const float* a, const float* b, Output* result, u64 a_bias, u64 b_bias,
          MADE_OPERAND_PARAMETERS const __grid_constant__ ContractionParams p,
          EPILOGUE_PARAMETERS) {
  __shared__ Tables tables;
  extern __shared__ __align__(128) float tiles[];  // The stages, and then the results.
  const Maker maker = MADE_OPERAND_FIELDS;
  write_made_operand(&maker, kThreads);
  const Task task = task_of_block(&p, kShape.m, kShape.n, kShape.k);
  if (task.is_spare) return;
  tables.places.locate(p, task, CopierA::kIsPadded, CopierB::kIsPadded,
                       [&](int side, u32 row, const RowPlace& place) {
                         if (side == kSideA) tables.a_rows.set(row, 4 * place.offset, place.mask);
                         if (side == kSideB) tables.b_rows.set(row, 4 * place.offset, place.mask);
                       });
  const auto fill_ring = [&](Offset first) {
    const KPlace place =
        locate_k(&p, &task, first + threadIdx.x, CopierA::kIsPadded || CopierB::kIsPadded);
    const u32 slot = first % kRing + threadIdx.x;
    tables.a_k[slot] = 4 * (static_cast<Offset>(a_bias) + place.offset[kSideA]);
    tables.b_k[slot] = 4 * (static_cast<Offset>(b_bias) + place.offset[kSideB]);
    tables.k_masks[slot] = place.mask;
  };
  fill_ring(0);
  __syncthreads();
  wait_for_earlier_kernels();

  // Opaque, or these additions move into the loop.
  a = opaque(a + task.origin[kSideA] - a_bias);
  b = opaque(b + task.origin[kSideB] - b_bias);
  float acc[kEach][kEach] = {};
  if (task.first_k < task.end_k) {
    multiply_tiles(acc, tiles, tables, maker, reinterpret_cast<const char*>(a),
                   reinterpret_cast<const char*>(b), task.end_k - task.first_k, fill_ring);
  }
  let_later_kernels_start();
  gather_slices(acc, tiles);
  tables.places.write(tiles, p, result, EPILOGUE_OF_KERNEL);
}
