// Patterns that whole programs are made of, and that microbench.cu's steady loops do not show. Each
// is one launch, for validate.py to time from cold caches and to simulate. It prints their names.
#include <cuda_runtime.h>

#include <cstdio>
#include <initializer_list>

using u32 = unsigned int;

constexpr u32 kNever = 0x9E3779B9;

__device__ u32 thread_in_grid() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <int kCount>
__device__ u32 stir(u32 x, u32 by) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) x = x * x + by;
  return x;
}

// Both sides are too long to predicate. `parting` chooses the lanes that take the other.
__global__ void two_ways(u32* out, u32 parting, int trips) {
  u32 x = threadIdx.x;
#pragma unroll 1
  for (int i = 0; i < trips; ++i) {
    x = ((threadIdx.x & parting) + i) % 2 != 0 ? stir<20>(x, i) : stir<20>(x ^ 5, trips) >> 1;
  }
  if (x == kNever) *out = x;
}

__global__ void uneven_loops(u32* out, u32 parting, int trips) {
  u32 x = threadIdx.x;
#pragma unroll 1
  for (int i = 0; i < trips; ++i) {
#pragma unroll 1
    for (u32 j = 0; j <= (threadIdx.x & parting); ++j) x = stir<2>(x, j);
  }
  if (x == kNever) *out = x;
}

__global__ void exchange(u32* out, u32 stride, int trips) {
  __shared__ u32 words[8192];
  u32 x = threadIdx.x;
#pragma unroll 1
  for (int i = 0; i < trips; ++i) {
    words[threadIdx.x * stride % 8192] = x;
    __syncthreads();
    x += words[(threadIdx.x + 1) % blockDim.x * stride % 8192];
    __syncthreads();
  }
  if (x == kNever) *out = x;
}

// No operand is used twice in a row.
template <class T>
__global__ void three_operands(T* out, int trips) {
  T x[12];
  for (int i = 0; i < 12; ++i) x[i] = threadIdx.x + i;
#pragma unroll 8
  for (int trip = 0; trip < trips; ++trip) {
    for (int i = 0; i < 12; ++i) x[i] = x[(i + 3) % 12] * x[(i + 7) % 12] + x[i];
  }
  for (const T each : x) {
    if (each == kNever) *out = each;
  }
}

template <int kInstructions>
__global__ void long_loop(float* out, float k, int trips) {
  float x[4] = {k, k + 1, k + 2, k + threadIdx.x};
#pragma unroll 1
  for (int trip = 0; trip < trips; ++trip) {
#pragma unroll
    for (int i = 0; i < kInstructions; ++i) x[i % 4] = x[i % 4] * k + k;
  }
  if (x[0] + x[1] + x[2] + x[3] == kNever) *out = 0;
}

template <class T, int kFields>
__global__ void write_fields(T* out, u32 stride) {
  for (int i = 0; i < kFields; ++i) out[thread_in_grid() * stride + i] = i + threadIdx.x;
}

template <int kFields>
__global__ void read_fields(u32* in, u32 stride) {
  u32 sum = 0;
  for (int i = 0; i < kFields; ++i) sum += in[thread_in_grid() * stride + i];
  if (sum == kNever) *in = sum;
}

template <int kWork, int kLoads>
__global__ void copy_word(u32* out, const u32* zeros, u32 zero) {
  u32 index = thread_in_grid() + (stir<kWork>(threadIdx.x, zero) & zero);
  for (int i = 0; i < kLoads; ++i) index += zeros[index / (i + 1 < kLoads ? 128 : 1)];
  out[thread_in_grid()] = index;
}

// `sharers` neighbouring warps update the same places.
template <class T>
__global__ void add_to_neighbours(T* sums, u32 sharers, u32 step, int trips) {
  T* own = sums + thread_in_grid() / 32 / sharers * 32 + threadIdx.x % 32;
  for (int i = 0; i < trips; ++i) atomicAdd(own + i * step, T{1});
}

__global__ void add_scattered(u32* sums, u32 places) {
  atomicAdd(sums + (thread_in_grid() * kNever >> 8) % places, 1);
}

// The first `lanes` of each warp update one counter. `zero` keeps ptxas from combining them.
template <class T, bool kReturns>
__global__ void count(T* counter, u32 lanes, u32 zero) {
  if (threadIdx.x % 32 >= lanes) return;
  const T before = atomicAdd(counter + threadIdx.x * zero, static_cast<T>(threadIdx.x + 1));
  if (kReturns && before == static_cast<T>(kNever)) counter[1] = before;
}

// A loop of compare and swap, which all warps of a block try at the same few places.
template <class T>
__global__ void sum_in_shared(T* out, u32 lanes, u32 places) {
  __shared__ T sums[1024];
  sums[threadIdx.x] = 0;
  __syncthreads();
  if (threadIdx.x % 32 < lanes) atomicAdd(sums + threadIdx.x % places, T{1});
  __syncthreads();
  if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

// Each quotient waits for the one before, but the operands stay as they are.
template <class T, bool kTakesRoot>
__global__ void divide(T* out, T dividend, T divisor, T never, int trips) {
#pragma unroll 1
  for (int i = 0; i < trips; ++i) {
    const T result = kTakesRoot ? T(sqrt(dividend * 1.0F)) : dividend / divisor;
    if (result == never + threadIdx.x) dividend += 1, divisor += 1;
  }
  if (dividend == never) *out = dividend;
}

// A program's own loop of compare and swap: a sum, or a maximum that most threads do not raise.
template <bool kSums>
__global__ void swap_in(u32* table, u32 places) {
  const u32 value = thread_in_grid() * kNever >> 8;
  u32* place = table + value % places;
  for (u32 seen = *place; kSums || seen < value;) {
    const u32 found = atomicCAS(place, seen, kSums ? seen + 1 : value);
    if (found == seen) break;
    seen = found;
  }
}

// `spread` chooses how many elements a warp's lanes are at.
template <class T>
__global__ void count_locally(u32* out, u32 spread, int trips) {
  T counts[32] = {};
  for (int i = 0; i < trips; ++i) ++counts[((thread_in_grid() * kNever >> 20 & spread) + i) % 32];
  if (counts[spread] == static_cast<T>(kNever)) *out = 0;
}

int main() {
  constexpr u32 kWords = 1 << 23;
  u32* words = nullptr;
  cudaMalloc(&words, 2 * kWords * sizeof(u32));
  cudaMemset(words, 0, 2 * kWords * sizeof(u32));
  u32* out = words + kWords;
  auto* floats = reinterpret_cast<float*>(out);
  const auto name = [](const char* kind, u32 a = 0, u32 b = 0) {
    std::printf("%s_%u_%u\n", kind, a, b);
  };
  for (const u32 threads : {32, 1024}) {
    for (const u32 parting : {0, 1})
      name("two_ways", threads, parting), two_ways<<<1, threads>>>(out, parting, 200);
    for (const u32 parting : {0, 3})
      name("uneven_loops", threads, parting), uneven_loops<<<1, threads>>>(out, parting, 200);
  }
  for (const u32 threads : {32, 256}) {
    for (const u32 stride : {1, 2, 8, 32})
      name("exchange", threads, stride), exchange<<<1, threads>>>(out, stride, 200);
  }
  name("three_operands", 4), three_operands<<<1, 1024>>>(floats, 400);
  name("three_operands", 8), three_operands<<<1, 1024>>>(reinterpret_cast<double*>(out), 200);
  for (const u32 threads : {32, 512}) {
    name("long_loop", 1024, threads), long_loop<1024><<<1, threads>>>(floats, 0, 24);
    name("long_loop", 4096, threads), long_loop<4096><<<1, threads>>>(floats, 0, 6);
  }
  name("write_fields", 1, 1), write_fields<u32, 1><<<4096, 256>>>(out, 1);
  name("write_fields", 1, 2), write_fields<u32, 1><<<4096, 256>>>(out, 2);
  name("write_fields", 3, 3), write_fields<u32, 3><<<4096, 256>>>(out, 3);
  name("write_fields", 1, 8), write_fields<u32, 1><<<1024, 256>>>(out, 8);
  name("write_fields", 1, 32), write_fields<u32, 1><<<1024, 256>>>(out, 32);
  name("write_fields", 7, 7), write_fields<u32, 7><<<1024, 256>>>(out, 7);
  name("write_bytes", 4, 4), write_fields<char, 4><<<4096, 256>>>(reinterpret_cast<char*>(out), 4);
  name("read_fields", 3, 3), read_fields<3><<<4096, 256>>>(words, 3);
  name("read_fields", 1, 32), read_fields<1><<<1024, 256>>>(words, 32);
  for (const u32 threads : {64, 256, 1024})
    name("copy_word", threads), copy_word<0, 1><<<(2 << 20) / threads, threads>>>(out, words, 0);
  for (const u32 threads : {256, 1024}) {
    name("work_then_write", threads);
    copy_word<16, 0><<<(2 << 20) / threads, threads>>>(out, words, 0);
  }
  name("work_then_two_loads"), copy_word<16, 2><<<8192, 256>>>(out, words, 0);
  name("add_floats", 1, 0), add_to_neighbours<<<1024, 256>>>(floats, 1, 0, 16);
  name("add_floats", 1, 1), add_to_neighbours<<<1024, 256>>>(floats, 1, 1, 16);
  name("add_floats", 64, 1), add_to_neighbours<<<1024, 256>>>(floats, 64, 1, 16);
  name("add_integers", 1, 1), add_to_neighbours<<<1024, 256>>>(out, 1, 1, 16);
  for (const u32 places : {1 << 8, 1 << 14, 1 << 20})
    name("add_scattered", places), add_scattered<<<2048, 256>>>(out, places);
  for (const u32 lanes : {1, 8}) {
    const u32 blocks = 4096 / lanes;
    name("count_integers", lanes, 0), count<u32, false><<<blocks, 256>>>(out, lanes, 0);
    name("count_integers", lanes, 1), count<u32, true><<<blocks, 256>>>(out, lanes, 0);
    name("count_floats", lanes, 0), count<float, false><<<blocks, 256>>>(floats, lanes, 0);
    name("count_floats", lanes, 1), count<float, true><<<blocks, 256>>>(floats, lanes, 0);
  }
  for (const u32 threads : {32, 128, 256, 1024}) {
    name("sum_block", threads), sum_in_shared<<<1, threads>>>(floats, 32, 1);
    name("sum_blocks", threads), sum_in_shared<<<1056, threads>>>(floats, 32, 1);
  }
  name("sum_doubles", 256), sum_in_shared<<<1, 256>>>(reinterpret_cast<double*>(out), 32, 1);
  name("sum_leaders", 1024), sum_in_shared<<<1, 1024>>>(floats, 1, 1);
  for (const u32 places : {8, 32, 256})
    name("sum_places", places), sum_in_shared<<<1056, 256>>>(floats, 32, places);
  auto* doubles = reinterpret_cast<double*>(out);
  auto* longs = reinterpret_cast<long*>(out);
  for (const u32 threads : {32, 1024}) {
    // An ordinary operand, zero, and a subnormal.
    for (const u32 kind : {0, 1, 2}) {
      const float single = kind == 0 ? 3 : kind == 1 ? 0 : 1e-40F;
      const double twofold = kind == 2 ? 1e-310 : single;
      name("divide_floats", threads, kind),
          divide<float, false><<<1, threads>>>(floats, single, 7, 9, 100);
      name("divide_doubles", threads, kind),
          divide<double, false><<<1, threads>>>(doubles, twofold, 7, 9, 100);
      name("root_floats", threads, kind),
          divide<float, true><<<1, threads>>>(floats, single, 7, 9, 100);
      name("root_doubles", threads, kind),
          divide<double, true><<<1, threads>>>(doubles, twofold, 7, 9, 100);
    }
    for (const u32 bits : {20, 40})
      name("divide_longs", threads, bits),
          divide<long, false><<<1, threads>>>(longs, 1L << bits, 7, 9, 100);
  }
  for (const u32 places : {1 << 6, 1 << 10, 1 << 14}) {
    cudaMemset(out, 0, places * sizeof(u32));
    name("swap_maximum", places), swap_in<false><<<256, 256>>>(out, places);
    name("swap_sum", places), swap_in<true><<<places == 1 << 6 ? 8 : 256, 256>>>(out, places);
  }
  for (const u32 spread : {0, 3, 31}) {
    name("count_locally", 1, spread), count_locally<char><<<528, 256>>>(out, spread, 16);
    name("count_locally", 4, spread), count_locally<u32><<<528, 256>>>(out, spread, 16);
  }
  return cudaDeviceSynchronize();
}
