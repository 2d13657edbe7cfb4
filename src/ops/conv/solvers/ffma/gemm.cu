// The fp32 implicit GEMM: a cp.async pipeline that feeds 8 x 8 FFMA sums in each thread.
//
// A sum can be cut three ways. SLICES sets of warps share each step, the blocks of a cluster take
// pieces that they add through shared memory, and each split writes a partial result.
// clang-format off
// Example options: -DTILE_M=64 -DTILE_N=64 -DSLICES=2 -DSTEP=32 -DSTAGES=3 -DBLOCKS=4 -DPARTS=2 -DCOPY_A=0 -DCOPY_B=1 -DPADDED=2 -DEPILOGUE=1
// clang-format on
#define ELEMENT fp32
#include "kernel/nvidia/async_copy.cuh"
#include "kernel/nvidia/cluster.cuh"
#include "matmul/epilogue.h"
#include "ops/conv/solvers/ffma/tile_copier.cuh"

constexpr int kEach = 8;
constexpr int kWarpsM = TILE_M / (4 * kEach);
constexpr int kWarpsN = TILE_N / (8 * kEach);
constexpr int kThreads = 32 * kWarpsM * kWarpsN * SLICES;
constexpr int kSliceTerms = STEP / SLICES;
constexpr int kSumsPitch = TILE_N + 4;

// PADDED says which factor is the padded image: 1 a, 2 b, 0 neither.
using CopierA = TileCopier<TILE_M, STEP, kThreads, COPY_A, PADDED == 1>;
using CopierB = TileCopier<TILE_N, STEP, kThreads, COPY_B, PADDED == 2>;
constexpr int kStageBytes = (CopierA::kFloats + CopierB::kFloats) * 4;

// Terms are located kThreads at a time, into one half of a ring while the other is in use.
constexpr int kRing = 2 * kThreads;
static_assert(kThreads % STEP == 0 && STAGES * STEP <= kThreads && kSliceTerms % 2 == 0);

struct Tables {
  CopierA::Lines a_lines;
  CopierB::Lines b_lines;
  u32 a_terms[kRing];
  u32 b_terms[kRing];
  u32 term_bits[kRing];
  i32 result_rows[TILE_M];  // Negative outside the result.
  i32 result_columns[TILE_N];
};

// Lines past the last one read the first again, which needs no test; their sums are not stored.
WS_FUNCTION void locate_lines(Tables& tables, const FfmaParams& p, const Task& task) {
  const FfmaPhase& phase = p.phases[task.phase];
  for (u32 line = threadIdx.x; line < TILE_M + TILE_N; line += kThreads) {
    if (line < TILE_N) {
      const bool inside = task.column + line < p.columns.count;
      const Digits digits = digits_of(&p.columns, task.column + (inside ? line : 0));
      tables.b_lines.set(line, offset_at(&digits, p.b.first),
                         PADDED == 2 ? padding_bits(&digits, &p, &phase, !p.taps_are_terms) : 0);
      tables.result_columns[line] =
          inside && is_in_result(&digits, &phase) ? i32(offset_at(&digits, p.result.second)) : -1;
    } else {
      const u32 row = line - TILE_N;
      const bool inside = task.row + row < p.rows.count;
      const Digits digits = digits_of(&p.rows, task.row + (inside ? row : 0));
      tables.a_lines.set(row, offset_at(&digits, p.a.first),
                         PADDED == 1 ? padding_bits(&digits, &p, &phase, !p.taps_are_terms) : 0);
      const i32 origin = phase.result_origin + task.group * p.result.group_stride;
      tables.result_rows[row] = inside && is_in_result(&digits, &phase)
                                    ? i32(origin + offset_at(&digits, p.result.first))
                                    : -1;
    }
  }
}

// `from` counts from the block's first term.
WS_FUNCTION void locate_terms(Tables& tables, const FfmaParams& p, const Task& task, u32 from) {
  const FfmaPhase& phase = p.phases[task.phase];
  const u32 term = task.first_term + from + threadIdx.x;
  const bool inside = term < task.end_term;
  const Digits digits = digits_of(&phase.terms, inside ? term : 0);
  const u32 slot = from % kRing + threadIdx.x;
  tables.a_terms[slot] = p.a.second_bias + offset_at(&digits, p.a.second);
  tables.b_terms[slot] = p.b.second_bias + offset_at(&digits, p.b.second);
  const u32 bits = PADDED ? padding_bits(&digits, &p, &phase, p.taps_are_terms) : 0;
  tables.term_bits[slot] = inside ? bits : PAST_END_BIT;
}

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

  __device__ __forceinline__ void read(u32 a_tile, u32 b_tile, int term) {
    WS_UNROLL for (int i = 0; i < kEach / 4; ++i) {
      load_shared(a[i], a_tile + (term * CopierA::kPitch + 16 * i) * 4);
    }
    WS_UNROLL for (int j = 0; j < kEach / 4; ++j) {
      load_shared(b[j], b_tile + (term * CopierB::kPitch + 32 * j) * 4);
    }
  }

  // Back and forth, so that every FFMA finds one factor in the operand cache.
  __device__ __forceinline__ void multiply(float (&sums)[kEach][kEach]) const {
    WS_UNROLL for (int i = 0; i < kEach; ++i) {
      WS_UNROLL for (int turn = 0; turn < kEach; ++turn) {
        const int j = i % 2 ? kEach - 1 - turn : turn;
        sums[i][j] = fmaf(bits_float(a[i / 4][i % 4]), bits_float(b[j / 4][j % 4]), sums[i][j]);
      }
    }
  }
};

WS_FUNCTION void multiply_tiles(float (&sums)[kEach][kEach], float* stages, Tables& tables,
                                const char* a, const char* b, const FfmaParams& p,
                                const Task& task) {
  const CopierA a_copier(stages, tables.a_lines, tables.a_terms);
  const CopierB b_copier(stages + CopierA::kFloats, tables.b_lines, tables.b_terms);
  // A step's copies go out in turns, because loads from shared memory queue up behind them.
  constexpr int kTurns = 2 * PARTS;
  constexpr int kTurnTerms = kSliceTerms / 4;
  const auto copy_turn = [&](u32 from, u32 stage, int turn) {
    if (turn % 2 == 0) a_copier.copy<2 * kRing * 4, PARTS>(a, stage, from % kRing * 4, turn / 2);
    if (turn % 2 == 1) b_copier.copy<kRing * 4, PARTS>(b, stage, from % kRing * 4, turn / 2);
    if (turn == kTurns - 1) commit_copies();
  };
  _Pragma("unroll 1") for (u32 step = 0; step < STAGES - 1; ++step) {
    WS_UNROLL for (int turn = 0; turn < kTurns; ++turn)
        copy_turn(step * STEP, step * kStageBytes, turn);
  }
  wait_for_copies<STAGES - 2>();
  __syncthreads();

  const Corner corner = corner_of_thread();
  const u32 first = corner.slice * kSliceTerms;
  const u32 a_tile = pinned(shared_address(stages + first * CopierA::kPitch + corner.row));
  const u32 b_tile =
      pinned(shared_address(stages + CopierA::kFloats + first * CopierB::kPitch + corner.column));
  u32 reading = 0, writing = (STAGES - 1) * kStageBytes;
  Fragment fragments[2];
  fragments[0].read(a_tile, b_tile, 0);

  // Steps past the end are copied too, as zeros: that keeps the loop free of branches.
  const u32 end = task.end_term - task.first_term + (STAGES - 1) * STEP;
  _Pragma("unroll 1") for (u32 copied = (STAGES - 1) * STEP; copied < end; copied += STEP) {
    if ((copied + STEP) % kThreads == 0) locate_terms(tables, p, task, copied + STEP);
    WS_UNROLL for (int term = 0; term < kSliceTerms; ++term) {
      if (term == kSliceTerms - 1) {
        wait_for_copies<STAGES - 2>();
        __syncthreads();
        writing = reading;
        reading = reading == (STAGES - 1) * kStageBytes ? 0 : reading + kStageBytes;
      }
      fragments[(term + 1) % 2].read(a_tile + reading, b_tile + reading, (term + 1) % kSliceTerms);
      if (term % kTurnTerms == 0 && term / kTurnTerms < kTurns)
        copy_turn(copied, writing, term / kTurnTerms);
      fragments[term % 2].multiply(sums);
    }
  }
  wait_for_copies();
  __syncthreads();
}

WS_FUNCTION void add(float4& sum, const float4& term) {
  sum = {sum.x + term.x, sum.y + term.y, sum.z + term.z, sum.w + term.w};
}

WS_FUNCTION float4& vector_at(float* tile, u32 row, u32 column) {
  return *reinterpret_cast<float4*>(tile + row * kSumsPitch + column);
}

// Leaves the block's sums in `tile`; a barrier must follow. Odd and even columns change places
// there, which makes ptxas keep each sum in the other register bank than its factor from b.
WS_FUNCTION void gather_slices(const float (&sums)[kEach][kEach], float* tile) {
  const Corner corner = corner_of_thread();
  WS_UNROLL for (int i = 0; i < kEach; ++i) {
    WS_UNROLL for (int j = 0; j < kEach; j += 4) {
      vector_at(tile, corner.slice * TILE_M + corner.row + i / 4 * 16 + i % 4,
                corner.column + j * 8) = {sums[i][j + 1], sums[i][j], sums[i][j + 3],
                                          sums[i][j + 2]};
    }
  }
  if (SLICES == 1) return;
  __syncthreads();
  WS_UNROLL for (u32 i = 0; i < TILE_M * TILE_N / 4; i += kThreads) {
    const u32 row = (i + threadIdx.x) / (TILE_N / 4), column = threadIdx.x % (TILE_N / 4) * 4;
    float4 sum = vector_at(tile, row, column);
    WS_UNROLL for (int slice = 1; slice < SLICES; ++slice) {
      add(sum, vector_at(tile, slice * TILE_M + row, column));
    }
    vector_at(tile, row, column) = sum;
  }
}

#if __CUDA_ARCH__ >= 900
// Each block of the cluster finishes the rows that equal its rank modulo the cluster's size.
WS_FUNCTION void gather_cluster(float* tile, u32 rank, u32 size) {
  cluster_barrier();
  constexpr int kLanes = TILE_N / 4;
  const u32 column = threadIdx.x % kLanes * 4;
  for (u32 row = rank + threadIdx.x / kLanes * size; row < TILE_M;
       row += kThreads / kLanes * size) {
    const u32 address = shared_address(&vector_at(tile, row, column));
    u32 terms[kFfmaMaxCluster][4] = {};
    WS_UNROLL for (u32 peer = 0; peer < kFfmaMaxCluster; ++peer) {
      if (peer < size) load_peer(terms[peer], peer_address(address, peer));
    }
    float4 sum = {};
    WS_UNROLL for (const auto& term : terms) {
      add(sum,
          {bits_float(term[0]), bits_float(term[1]), bits_float(term[2]), bits_float(term[3])});
    }
    vector_at(tile, row, column) = sum;
  }
  cluster_arrive();
}
#endif

// Neighbouring threads take neighbouring columns. Rows are read in batches, to hide the latency.
template <int kStore>
WS_FUNCTION void store_tile(float* tile, const Tables& tables, float* result, const FfmaParams& p,
                            const Task& task, Epilogue epilogue) {
  constexpr int kWidth = kStore == kStoreVectors ? 4 : 1;
  constexpr int kLanes = TILE_N / kWidth < kThreads ? TILE_N / kWidth : kThreads;
  constexpr int kBatch = kStore == kStoreSingles ? 8 : 4;
  const u32 step = kThreads / kLanes * p.cluster.value;
  _Pragma("unroll 1") for (u32 column = threadIdx.x % kLanes * kWidth; column < TILE_N;
                           column += kLanes * kWidth) {
    const i32 column_offset = tables.result_columns[column];
    if (column_offset < 0) continue;
    _Pragma("unroll 1") for (u32 top = task.rank + threadIdx.x / kLanes * p.cluster.value;
                             top < TILE_M; top += kBatch * step) {
      i32 offsets[kBatch];
      float values[kBatch][4];
      WS_UNROLL for (int i = 0; i < kBatch; ++i) {
        const u32 row = top + i * step < TILE_M ? top + i * step : top;
        offsets[i] = top + i * step < TILE_M ? tables.result_rows[row] : -1;
        if constexpr (kWidth == 4) {
          const float4 swapped = vector_at(tile, row, column);
          values[i][0] = swapped.y, values[i][1] = swapped.x;
          values[i][2] = swapped.w, values[i][3] = swapped.z;
        } else {
          values[i][0] = tile[row * kSumsPitch + (column ^ 1)], values[i][1] = 0;
        }
      }
      WS_UNROLL for (int i = 0; i < kBatch; ++i) {
        if (offsets[i] < 0) continue;
        const u32 offset = offsets[i] + column_offset;
        const u32 channel = p.columns_are_channels
                                ? task.group * p.columns.count + task.column + column
                                : task.group * p.rows.count + task.row + top + i * step;
        finish_vector(epilogue, result, offset, channel, p.columns_are_channels, values[i],
                      kStore == kStoreWithZeros ? 2 : kWidth);
        const u32 skipped_rows = kStore == kStoreWithZeros ? p.skipped_rows : 0;
        _Pragma("unroll 1") for (u32 skipped = 0; skipped != skipped_rows; ++skipped) {
          float zeros[2] = {};
          finish_vector(epilogue, result, offset + p.skipped_row_offsets[skipped], channel, 0,
                        zeros, 2);
        }
      }
    }
  }
}

WS_KERNEL(kThreads, BLOCKS)
ffma_gemm(const char* a, const char* b, float* result, const __grid_constant__ FfmaParams p,
          EPILOGUE_PARAMETERS) {
  __shared__ Tables tables;
  extern __shared__ __align__(16) float tiles[];  // The stages, and then the sums.
  const Task task = task_of_block(&p, TILE_M, TILE_N);
  if (task.split >= p.splits) return;  // The last chunk has fewer tiles.
  locate_lines(tables, p, task);
  locate_terms(tables, p, task, 0);
  __syncthreads();
  wait_for_earlier_kernels();

  a += p.phases[task.phase].a_origin + task.group * p.a.group_stride;
  b += p.phases[task.phase].b_origin + task.group * p.b.group_stride;
  asm("" : "+l"(a), "+l"(b));  // Or those two additions move into the loop.
  float sums[kEach][kEach] = {};
  if (task.first_term < task.end_term) multiply_tiles(sums, tiles, tables, a, b, p, task);
  let_later_kernels_start();

  gather_slices(sums, tiles);
#if __CUDA_ARCH__ >= 900
  if (p.cluster.value > 1) gather_cluster(tiles, task.rank, p.cluster.value);
#endif
  __syncthreads();
  result += u64{task.split} * p.split_stride;
  if (p.store == kStoreVectors) {
    store_tile<kStoreVectors>(tiles, tables, result, p, task, EPILOGUE_OF_KERNEL);
  } else if (PADDED || p.store == kStoreSingles) {
    store_tile<kStoreSingles>(tiles, tables, result, p, task, EPILOGUE_OF_KERNEL);
  } else {
    store_tile<kStoreWithZeros>(tiles, tables, result, p, task, EPILOGUE_OF_KERNEL);
  }
#if __CUDA_ARCH__ >= 900
  if (p.cluster.value > 1) cluster_wait();
#endif
}
