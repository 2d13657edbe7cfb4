// Kernels whose threads work together in shared memory.
#pragma once

#include <cuda/barrier>

// An exclusive sum of 512 numbers, up a tree and down again.
__global__ void scan(int* out, const int* in) {
  constexpr unsigned kCount = 512;
  __shared__ int tree[kCount];
  const unsigned thread = threadIdx.x;
  for (unsigned i = thread; i < kCount; i += blockDim.x) tree[i] = in[blockIdx.x * kCount + i];
  for (unsigned span = 1; span < kCount; span *= 2) {
    __syncthreads();
    const unsigned right = span * (2 * thread + 2) - 1;
    if (right < kCount) tree[right] += tree[right - span];
  }
  __syncthreads();
  if (thread == 0) tree[kCount - 1] = 0;
  for (unsigned span = kCount / 2; span > 0; span /= 2) {
    __syncthreads();
    const unsigned right = span * (2 * thread + 2) - 1;
    if (right >= kCount) continue;
    const int left = tree[right - span];
    tree[right - span] = tree[right];
    tree[right] += left;
  }
  __syncthreads();
  for (unsigned i = thread; i < kCount; i += blockDim.x) out[blockIdx.x * kCount + i] = tree[i];
}

__global__ void histogram(unsigned* out, const unsigned* in, int count) {
  __shared__ unsigned bins[256];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    for (int shift = 0; shift < 24; shift += 8) atomicAdd(&bins[in[i] >> shift & 255], 1);
  }
  __syncthreads();
  out[blockIdx.x * 256 + threadIdx.x] = bins[threadIdx.x];
}

__global__ void bitonic_sort(unsigned* out, const unsigned* in) {
  constexpr unsigned kCount = 1024;
  __shared__ unsigned keys[kCount];
  const unsigned thread = threadIdx.x;
  for (unsigned i = thread; i < kCount; i += blockDim.x) keys[i] = in[blockIdx.x * kCount + i];
  for (unsigned size = 2; size <= kCount; size *= 2) {
    for (unsigned stride = size / 2; stride > 0; stride /= 2) {
      __syncthreads();
      const unsigned low = 2 * thread - (thread & (stride - 1));
      const unsigned a = keys[low];
      const unsigned b = keys[low + stride];
      if ((a > b) == ((low & size) == 0)) {
        keys[low] = b;
        keys[low + stride] = a;
      }
    }
  }
  __syncthreads();
  for (unsigned i = thread; i < kCount; i += blockDim.x) out[blockIdx.x * kCount + i] = keys[i];
}

// 512 points, in radix 2.
__global__ void fft(float2* out, const float* in) {
  constexpr unsigned kCount = 512;
  __shared__ float2 points[kCount];
  const unsigned thread = threadIdx.x;
  for (unsigned i = thread; i < kCount; i += blockDim.x) {
    points[__brev(i) >> 23] = reinterpret_cast<const float2*>(in)[blockIdx.x * kCount + i];
  }
  for (unsigned half = 1; half < kCount; half *= 2) {
    __syncthreads();
    const unsigned k = thread & (half - 1);
    const unsigned low = 2 * thread - k;
    float sine = 0;
    float cosine = 0;
    sincospif(-static_cast<float>(k) / static_cast<float>(half), &sine, &cosine);
    const float2 a = points[low];
    const float2 b = points[low + half];
    const float2 turned{b.x * cosine - b.y * sine, b.x * sine + b.y * cosine};
    points[low] = {a.x + turned.x, a.y + turned.y};
    points[low + half] = {a.x - turned.x, a.y - turned.y};
  }
  __syncthreads();
  for (unsigned i = thread; i < kCount; i += blockDim.x) out[blockIdx.x * kCount + i] = points[i];
}

// Each thread copies single words, which a cuda::barrier awaits.
__global__ void barrier_copy(float* out, const float* in, int steps) {
  __shared__ float tile[16][128];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (threadIdx.x == 0) init(&barrier, 128);
  __syncthreads();
  float sum = 0;
  for (int step = 0; step < steps; ++step) {
    for (int row = 0; row < 16; ++row) {
      cuda::memcpy_async(&tile[row][threadIdx.x], in + row * 128 + threadIdx.x,
                         cuda::aligned_size_t<4>(4), barrier);
    }
    barrier.arrive_and_wait();
    for (int i = 0; i < 256; ++i) sum += tile[i % 16][(threadIdx.x + i) % 128];
    __syncthreads();
  }
  out[blockIdx.x * 128 + threadIdx.x] = sum;
}
