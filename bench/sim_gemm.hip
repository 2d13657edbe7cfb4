// The simulator's speed on GEMMs, in billions of multiply-adds a second. It builds as HIP and,
// without its MFMA kernel, as CUDA, so that the two instruction sets can be timed in one run:
//
//   hipcc -O2 --offload-arch=gfx908,gfx90a,gfx942 sim_gemm.hip -o hip_gemm
//   nvcc -x cu -cudart shared -arch=compute_90 sim_gemm.hip -o cuda_gemm
//   WARPSMITH_SIM_THREADS=1 warpsmith sim --gpu mi300 -- ./hip_gemm
#ifdef __HIP__
#include <hip/hip_runtime.h>
#define API(name) hip##name
#else
#define API(name) cuda##name
#endif

#include <algorithm>
#include <cstdio>
#include <ctime>

constexpr int kSize = 512, kTile = 64, kStep = 16;

// c = a^T b, with one element for each thread.
__global__ __launch_bounds__(256) void simple_sgemm(const float* a, const float* b, float* c) {
  __shared__ float left[kStep][kStep], right[kStep][kStep];
  const int x = threadIdx.x % 16, y = threadIdx.x / 16;
  float sum = 0;
  for (int k0 = 0; k0 < kSize; k0 += kStep) {
    left[x][y] = a[(k0 + y) * kSize + blockIdx.y * kStep + x];
    right[y][x] = b[(k0 + y) * kSize + blockIdx.x * kStep + x];
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kStep; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[(blockIdx.y * kStep + y) * kSize + blockIdx.x * kStep + x] = sum;
}

// c = a^T b, with a 4x4 piece for each of 256 threads.
__global__ __launch_bounds__(256) void sgemm(const float* a, const float* b, float* c) {
  __shared__ float4 left[kStep][kTile / 4], right[kStep][kTile / 4];
  const int x = threadIdx.x % 16, y = threadIdx.x / 16;
  float sums[4][4] = {};
  for (int k0 = 0; k0 < kSize; k0 += kStep) {
    left[y][x] = reinterpret_cast<const float4*>(a + (k0 + y) * kSize + blockIdx.y * kTile)[x];
    right[y][x] = reinterpret_cast<const float4*>(b + (k0 + y) * kSize + blockIdx.x * kTile)[x];
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kStep; ++k) {
      const float4 u = left[k][y], v = right[k][x];
      const float rows[] = {u.x, u.y, u.z, u.w}, columns[] = {v.x, v.y, v.z, v.w};
      for (int i = 0; i < 16; ++i) sums[i / 4][i % 4] += rows[i / 4] * columns[i % 4];
    }
    __syncthreads();
  }
  for (int i = 0; i < 16; ++i) {
    c[(blockIdx.y * kTile + 4 * y + i / 4) * kSize + blockIdx.x * kTile + 4 * x + i % 4] =
        sums[i / 4][i % 4];
  }
}

#ifdef __HIP__
using Halves = _Float16 __attribute__((ext_vector_type(4)));
using Sums = float __attribute__((ext_vector_type(16)));

// c = a b^T, with a 32x32 piece for each of four waves.
__global__ __launch_bounds__(256) void hgemm(const _Float16* a, const _Float16* b, float* c) {
  __shared__ Halves left[kTile][kStep / 4 + 1], right[kTile][kStep / 4 + 1];
  const int line = threadIdx.x / 4, part = threadIdx.x % 4;
  const int lane = threadIdx.x % 32, half = threadIdx.x / 32 % 2, row = threadIdx.x / 128 * 32,
            column = threadIdx.x / 64 % 2 * 32;
  Sums sums = 0;
  for (int k0 = 0; k0 < kSize; k0 += kStep) {
    left[line][part] =
        reinterpret_cast<const Halves*>(a + (blockIdx.y * kTile + line) * kSize + k0)[part];
    right[line][part] =
        reinterpret_cast<const Halves*>(b + (blockIdx.x * kTile + line) * kSize + k0)[part];
    __syncthreads();
    for (int step = 0; step < kStep / 8; ++step) {
      const int k = 2 * step + half;
      sums = __builtin_amdgcn_mfma_f32_32x32x8f16(left[row + lane][k], right[column + lane][k],
                                                  sums, 0, 0, 0);
    }
    __syncthreads();
  }
  for (int r = 0; r < 16; ++r) {
    c[(blockIdx.y * kTile + row + r % 4 + 4 * half + r / 4 * 8) * kSize + blockIdx.x * kTile +
      column + lane] = sums[r];
  }
}
#endif

template <class T>
bool measure(const char* name, void (*kernel)(const T*, const T*, float*), int tile,
             bool k_is_inner) {
  T *a, *b;
  float* c;
  API(MallocManaged)(&a, sizeof(T) * kSize * kSize);
  API(MallocManaged)(&b, sizeof(T) * kSize * kSize);
  API(MallocManaged)(&c, sizeof(float) * kSize * kSize);
  for (int i = 0; i < kSize * kSize; ++i) a[i] = i % 7 - 3, b[i] = i % 11 - 5;
  // The processor's time, and the best of several, since other work may share the machine.
  double best = 1e9;
  for (int run = 0; run < 7; ++run) {
    const std::clock_t start = std::clock();
    kernel<<<dim3(kSize / tile, kSize / tile), 256>>>(a, b, c);
    API(DeviceSynchronize)();
    best = std::min(best, double(std::clock() - start) / CLOCKS_PER_SEC);
  }
  bool is_right = true;
  for (int at = 0; at < kSize * kSize; at += 997) {
    const auto place = [&](int line, int k) {
      return k_is_inner ? line * kSize + k : k * kSize + line;
    };
    float sum = 0;
    for (int k = 0; k < kSize; ++k)
      sum += float(a[place(at / kSize, k)]) * float(b[place(at % kSize, k)]);
    is_right &= sum == c[at];
  }
  std::printf("%s: %.2f%s\n", name, 1e-9 * kSize * kSize * kSize / best, is_right ? "" : ", WRONG");
  return is_right;
}

int main() {
  bool is_right = measure("simple SGEMM", simple_sgemm, kStep, false);
  is_right &= measure("SGEMM", sgemm, kTile, false);
#ifdef __HIP__
  is_right &= measure("fp16 MFMA", hgemm, kTile, true);
#endif
  return is_right ? 0 : 1;
}
