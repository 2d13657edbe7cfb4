// Products of square matrices, from the plainest to Hopper's.
#pragma once

#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

__global__ void gemm_naive(float* c, const float* a, const float* b, int n) {
  const unsigned row = blockIdx.y * blockDim.y + threadIdx.y;
  const unsigned column = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}

__global__ void gemm_tiled(float* c, const float* a, const float* b, int n) {
  __shared__ float left[16][16];
  __shared__ float right[16][16];
  const unsigned x = threadIdx.x;
  const unsigned y = threadIdx.y;
  const unsigned row = blockIdx.y * 16 + y;
  const unsigned column = blockIdx.x * 16 + x;
  float sum = 0;
  for (int first = 0; first < n; first += 16) {
    left[y][x] = a[row * n + first + x];
    right[y][x] = b[(first + y) * n + column];
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

// Each thread holds 4 by 4 sums. `a` is transposed.
__global__ void gemm_registers(float* c, const float* a, const float* b, int n) {
  __shared__ float4 left[16][16];
  __shared__ float4 right[16][16];
  const unsigned x = threadIdx.x % 16;
  const unsigned y = threadIdx.x / 16;
  float4 sums[4] = {};
  for (int first = 0; first < n; first += 16) {
    left[y][x] = *reinterpret_cast<const float4*>(a + (first + y) * n + blockIdx.y * 64 + 4 * x);
    right[y][x] = *reinterpret_cast<const float4*>(b + (first + y) * n + blockIdx.x * 64 + 4 * x);
    __syncthreads();
    for (int k = 0; k < 16; ++k) {
      const float4 column = left[k][y];
      const float4 row = right[k][x];
      const float scales[] = {column.x, column.y, column.z, column.w};
      for (int i = 0; i < 4; ++i) {
        sums[i] = {sums[i].x + scales[i] * row.x, sums[i].y + scales[i] * row.y,
                   sums[i].z + scales[i] * row.z, sums[i].w + scales[i] * row.w};
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < 4; ++i) {
    float* row = c + (blockIdx.y * 64 + 4 * y + i) * n + blockIdx.x * 64;
    reinterpret_cast<float4*>(row)[x] = sums[i];
  }
}

__global__ void gemm_wmma(float* c, const __half* a, const __half* b, int n) {
  namespace wmma = nvcuda::wmma;
  const unsigned row = blockIdx.y * 32 + threadIdx.x / 64 * 16;
  const unsigned column = blockIdx.x * 32 + threadIdx.x / 32 % 2 * 16;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::row_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
  wmma::fill_fragment(sums, 0);
  for (int k = 0; k < n; k += 16) {
    wmma::load_matrix_sync(left, a + row * n + k, n);
    wmma::load_matrix_sync(right, b + k * n + column, n);
    wmma::mma_sync(sums, left, right, sums);
  }
  wmma::store_matrix_sync(c + row * n + column, sums, n, wmma::mem_row_major);
}

inline __device__ uint4 load_matrices(const __half* row) {
  uint4 parts;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(parts.x), "=r"(parts.y), "=r"(parts.z), "=r"(parts.w)
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row))));
  return parts;
}

inline __device__ void multiply_add(float4& sums, uint4 a, uint2 b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}

// Two stages of cp.async feed ldmatrix and mma.sync. `b` is transposed.
__global__ void gemm_mma(float* c, const __half* a, const __half* b, int n) {
  __shared__ alignas(16) __half tiles[2][2][64][40];
  const unsigned warp = threadIdx.x / 32;
  const unsigned lane = threadIdx.x % 32;
  const auto fetch = [&](int k) {
    for (unsigned row = threadIdx.x / 4; row < 64 && k < n; row += 32) {
      const unsigned at = lane % 4 * 8;
      auto& stage = tiles[k / 32 % 2];
      __pipeline_memcpy_async(&stage[0][row][at], a + (blockIdx.y * 64 + row) * n + k + at, 16);
      __pipeline_memcpy_async(&stage[1][row][at], b + (blockIdx.x * 64 + row) * n + k + at, 16);
    }
    __pipeline_commit();
  };
  float4 sums[8] = {};
  fetch(0);
  for (int k = 0; k < n; k += 32) {
    fetch(k + 32);
    __pipeline_wait_prior(1);
    __syncthreads();
    const auto& stage = tiles[k / 32 % 2];
    for (unsigned at = lane / 16 * 8; at < 32; at += 16) {
      const uint4 left = load_matrices(&stage[0][warp * 16 + lane % 16][at]);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const uint4 right = load_matrices(&stage[1][j * 16 + lane % 16][at]);
        multiply_add(sums[2 * j], left, {right.x, right.z});
        multiply_add(sums[2 * j + 1], left, {right.y, right.w});
      }
    }
    __syncthreads();
  }
  float* corner = c + (blockIdx.y * 64 + warp * 16 + lane / 4) * n + blockIdx.x * 64 + lane % 4 * 2;
#pragma unroll
  for (int j = 0; j < 8; ++j) {
    *reinterpret_cast<float2*>(corner + 8 * j) = {sums[j].x, sums[j].y};
    *reinterpret_cast<float2*>(corner + 8 * j + 8 * n) = {sums[j].z, sums[j].w};
  }
}

#define SUMS_0_TO_15 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define SUMS_16_TO_31 "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define FOUR_SUMS(i) "+r"(sums[i]), "+r"(sums[(i) + 1]), "+r"(sums[(i) + 2]), "+r"(sums[(i) + 3])
#define SIXTEEN_SUMS(i) FOUR_SUMS(i), FOUR_SUMS((i) + 4), FOUR_SUMS((i) + 8), FOUR_SUMS((i) + 12)

// Multiplies one tile by itself, again and again, with sums in fp32 or fp16.
template <bool kHalf>
__global__ void wgmma_sums(unsigned* out, int steps) {
  __shared__ alignas(1024) __half tile[1024];
  for (unsigned i = threadIdx.x; i < 1024; i += 128) tile[i] = static_cast<float>(i % 7 == 0);
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  const unsigned long long descriptor =
      (__cvta_generic_to_shared(tile) & 0x3FFFF) >> 4 | 8ULL << 16 | 16ULL << 32;
  unsigned sums[32] = {};
  asm volatile("wgmma.fence.sync.aligned;");
  for (int step = 0; step < steps; ++step) {
    if constexpr (kHalf) {
      asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f16.f16.f16 {" SUMS_0_TO_15
                   "}, %16, %16, 1, 1, 1, 0, 0;"
                   : SIXTEEN_SUMS(0)
                   : "l"(descriptor));
    } else {
      asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {" SUMS_0_TO_15
                   "," SUMS_16_TO_31 "}, %32, %32, 1, 1, 1, 0, 0;"
                   : SIXTEEN_SUMS(0), SIXTEEN_SUMS(16)
                   : "l"(descriptor));
    }
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
  }
  unsigned hash = 0;
  for (const unsigned sum : sums) hash = hash * 31 + sum;
  out[blockIdx.x * 128 + threadIdx.x] = hash;
}
