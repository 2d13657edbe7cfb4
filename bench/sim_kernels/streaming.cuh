// Kernels that mostly move global memory.
#pragma once

#include <cuda_fp16.h>

__global__ void saxpy(float* out, const float* x, const float* y, int count) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = 3 * x[i] + y[i];
}

__global__ void stencil_2d(float* out, const float* in, int n) {
  const int x = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int y = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  const int i = y * n + x;
  if (x == 0 || y == 0 || x == n - 1 || y == n - 1) {
    out[i] = in[i];
  } else {
    out[i] = 0.2F * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
  }
}

__global__ void stencil_3d(double* out, const double* in, int n, int depth) {
  const int x = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int y = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  const auto at = [&](int i, int j, int k) {
    return in[(min(max(k, 0), depth - 1) * n + min(max(j, 0), n - 1)) * n + min(max(i, 0), n - 1)];
  };
  for (int z = 0; z < depth; ++z) {
    const double around = at(x - 1, y, z) + at(x + 1, y, z) + at(x, y - 1, z) + at(x, y + 1, z) +
                          at(x, y, z - 1) + at(x, y, z + 1);
    out[(z * n + y) * n + x] = 0.4 * at(x, y, z) + 0.1 * around;
  }
}

__global__ void transpose(float* out, const float* in, int n) {
  __shared__ float tile[32][33];
  for (unsigned row = threadIdx.y; row < 32; row += 8) {
    tile[row][threadIdx.x] = in[(blockIdx.y * 32 + row) * n + blockIdx.x * 32 + threadIdx.x];
  }
  __syncthreads();
  for (unsigned row = threadIdx.y; row < 32; row += 8) {
    out[(blockIdx.x * 32 + row) * n + blockIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][row];
  }
}

// A row of a sparse matrix for each thread.
__global__ void spmv(float* out, const int* starts, const int* columns, const float* values,
                     const float* x) {
  const unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int i = starts[row]; i < starts[row + 1]; ++i) sum += values[i] * x[columns[i]];
  out[row] = sum;
}

template <class Combine>
__device__ float across_block(float value, Combine combine) {
  __shared__ float of_warps[32];
  for (int step = 16; step > 0; step /= 2)
    value = combine(value, __shfl_xor_sync(~0U, value, step));
  __syncthreads();
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
  __syncthreads();
  value = of_warps[0];
  for (unsigned warp = 1; warp < blockDim.x / 32; ++warp) value = combine(value, of_warps[warp]);
  return value;
}

__global__ void reduction(float* out, const float* in, int count) {
  float sum = 0;
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    sum += in[i];
  }
  sum = across_block(sum, [](float a, float b) { return a + b; });
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

__global__ void softmax(__half2* out, const __half* in, int pairs) {
  const auto* row = reinterpret_cast<const __half2*>(in) + blockIdx.x * pairs;
  float top = -INFINITY;
  for (unsigned i = threadIdx.x; i < pairs; i += blockDim.x) {
    top = fmaxf(top, __half2float(__hmax(row[i].x, row[i].y)));
  }
  top = across_block(top, [](float a, float b) { return fmaxf(a, b); });
  const auto weights = [&](unsigned i) {
    const float2 pair = __half22float2(row[i]);
    return float2{expf(pair.x - top), expf(pair.y - top)};
  };
  float sum = 0;
  for (unsigned i = threadIdx.x; i < pairs; i += blockDim.x) sum += weights(i).x + weights(i).y;
  sum = across_block(sum, [](float a, float b) { return a + b; });
  for (unsigned i = threadIdx.x; i < pairs; i += blockDim.x) {
    out[blockIdx.x * pairs + i] = __hmul2(__float22half2_rn(weights(i)), __float2half2_rn(1 / sum));
  }
}
