// Kernels of many kinds, written as programs usually are, for the simulator's speed.
//
//   sim_kernels            lists them
//   sim_kernels NAME       prints the seconds from launch to end, of the clock and of all cores,
//                          and a checksum of the result

#include <cuda_runtime.h>

#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <cub/device/device_radix_sort.cuh>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "sim_kernels/arithmetic.cuh"
#include "sim_kernels/block_algorithms.cuh"
#include "sim_kernels/matrices.cuh"
#include "sim_kernels/streaming.cuh"

namespace {

std::uint32_t scramble(std::uint32_t x) {
  x = (x ^ x >> 16) * 0x45D9F3B;
  return (x ^ x >> 16) * 0x45D9F3B >> 4;
}

template <class T, class Make>
T* input(int count, Make make) {
  std::vector<T> values(count);
  for (int i = 0; i < count; ++i) values[i] = static_cast<T>(make(i));
  T* device = nullptr;
  cudaMalloc(&device, count * sizeof(T));
  cudaMemcpy(device, values.data(), count * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

// Sums of these are exact in any order.
template <class T>
T* small_integers(int count) {
  return input<T>(count, [](int i) { return static_cast<float>(scramble(i) % 5) - 2; });
}

float* fractions(int count) {
  return input<float>(count, [](int i) { return static_cast<float>(scramble(i) % 4096) / 4096; });
}

double size_of(double value) { return std::abs(value); }
double size_of(float2 value) { return size_of(value.x) + 2 * size_of(value.y); }
double size_of(float3 value) { return size_of(float2{value.x, value.y}) + 3 * size_of(value.z); }
double size_of(__half2 value) { return size_of(__half22float2(value)); }

// Times `launch`, which fills `count` elements.
template <class T, class Launch>
int measure(int count, Launch launch) {
  T* out = nullptr;
  cudaMalloc(&out, count * sizeof(T));
  cudaDeviceSynchronize();
  const auto start = std::chrono::steady_clock::now();
  const std::clock_t cpu_start = std::clock();
  launch(out);
  if (cudaGetLastError() != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess) return 1;
  const double cpu = static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
  const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
  std::vector<T> values(count);
  cudaMemcpy(values.data(), out, count * sizeof(T), cudaMemcpyDeviceToHost);
  double checksum = 0;
  for (int i = 0; i < count; ++i) checksum += (i % 251 + 1) * size_of(values[i]);
  std::printf("%.6f %.6f %.17g\n", wall.count(), cpu, checksum);
  return 0;
}

// The arguments are made before the clock starts.
template <class T, class... Parameters, class... Arguments>
int run(void (*kernel)(T*, Parameters...), dim3 grid, dim3 block, int count,
        Arguments... arguments) {
  return measure<T>(count, [&](T* out) { kernel<<<grid, block>>>(out, arguments...); });
}

template <class T>
int run_gemm(void (*kernel)(float*, const T*, const T*, int), int n, int tile, dim3 block) {
  return run(kernel, dim3(n / tile, n / tile), block, n * n, small_integers<T>(n * n),
             small_integers<T>(n * n), n);
}

int run_spmv() {
  constexpr int kRows = 1 << 17;
  int entries = 0;
  const int* starts = input<int>(
      kRows + 1, [&](int row) { return std::exchange(entries, entries + 1 + scramble(row) % 32); });
  const int* columns = input<int>(entries, [](int i) { return scramble(i) % kRows; });
  return run(spmv, kRows / 128, 128, kRows, starts, columns, small_integers<float>(entries),
             small_integers<float>(kRows));
}

int run_radix_sort() {
  constexpr int kKeys = 1 << 19;
  const unsigned* keys = input<unsigned>(kKeys, scramble);
  std::size_t bytes = 0;
  cub::DeviceRadixSort::SortKeys<unsigned>(nullptr, bytes, keys, nullptr, kKeys);
  char* space = input<char>(static_cast<int>(bytes), [](int) { return 0; });
  return measure<unsigned>(kKeys, [&](unsigned* out) {
    cub::DeviceRadixSort::SortKeys(space, bytes, keys, out, kKeys);
  });
}

constexpr int kMega = 1 << 20;

const std::map<std::string, std::function<int()>> kKinds = {
    {"saxpy",
     [] {
       constexpr int kCount = 8 * kMega;
       return run(saxpy, kCount / 256, 256, kCount, fractions(kCount), fractions(kCount), kCount);
     }},
    {"stencil_2d",
     [] { return run(stencil_2d, {128, 128}, {16, 16}, 4 * kMega, fractions(4 * kMega), 2048); }},
    {"stencil_3d_fp64",
     [] {
       return run(stencil_3d, {8, 32}, {32, 8}, 2 * kMega, small_integers<double>(2 * kMega), 256,
                  32);
     }},
    {"transpose",
     [] { return run(transpose, {64, 64}, {32, 8}, 4 * kMega, fractions(4 * kMega), 2048); }},
    {"spmv", run_spmv},
    {"softmax_fp16",
     [] { return run(softmax, 4096, 128, 2 * kMega, small_integers<__half>(4 * kMega), 512); }},
    {"reduction",
     [] { return run(reduction, 8192, 256, 8192, small_integers<float>(8 * kMega), 8 * kMega); }},
    {"scan", [] { return run(scan, 2048, 256, kMega, small_integers<int>(kMega)); }},
    {"histogram",
     [] {
       return run(histogram, 256, 256, 256 * 256, input<unsigned>(2 * kMega, scramble), 2 * kMega);
     }},
    {"bitonic_sort",
     [] { return run(bitonic_sort, 256, 512, kMega / 4, input<unsigned>(kMega / 4, scramble)); }},
    {"fft", [] { return run(fft, 1024, 256, kMega / 2, fractions(kMega)); }},
    {"radix_sort_cub", run_radix_sort},
    {"barrier_copy", [] { return run(barrier_copy, 8, 128, 1024, fractions(2048), 32); }},
    {"black_scholes",
     [] { return run(black_scholes, 8192, 128, kMega, fractions(kMega), fractions(kMega)); }},
    {"n_body", [] { return run(n_body, 16, 256, 4096, fractions(4 * 4096), 4096); }},
    {"mandelbrot", [] { return run(mandelbrot, {40, 40}, {16, 16}, 640 * 640, 640); }},
    {"modular_power", [] { return run(modular_power, 2048, 256, kMega / 2, 65521U); }},
    {"queens", [] { return run(queens, 52, 128, 52 * 128, 9); }},
    {"gemm_naive", [] { return run_gemm(gemm_naive, 320, 16, {16, 16}); }},
    {"gemm_tiled", [] { return run_gemm(gemm_tiled, 512, 16, {16, 16}); }},
    {"gemm_registers", [] { return run_gemm(gemm_registers, 640, 64, 256); }},
    {"gemm_wmma", [] { return run_gemm(gemm_wmma, 512, 32, 128); }},
    {"gemm_mma", [] { return run_gemm(gemm_mma, 1024, 64, 128); }},
    {"wgmma_fp32", [] { return run(wgmma_sums<false>, 32, 128, 32 * 128, 256); }},
    {"wgmma_fp16", [] { return run(wgmma_sums<true>, 32, 128, 32 * 128, 256); }},
};

}  // namespace

int main(int argc, char** argv) {
  if (argc == 1) {
    for (const auto& [name, kind] : kKinds) std::puts(name.c_str());
    return 0;
  }
  const auto kind = kKinds.find(argv[1]);
  if (kind != kKinds.end()) return kind->second();
  std::fprintf(stderr, "there is no kernel named %s\n", argv[1]);
  return 2;
}
