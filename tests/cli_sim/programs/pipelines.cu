// Two features that take paths of their own through the simulator. bench/sim_kernels.cu times them.
#include <cuda_runtime.h>

#include <cuda/barrier>

#include "cases.hpp"

// Every operand is 1, so each product adds 16 to every sum.
__global__ void sum_in_halves(unsigned* out, int products) {
  __shared__ alignas(1024) unsigned tile[512];
  for (unsigned i = threadIdx.x; i < 512; i += blockDim.x) tile[i] = 0x3C003C00;
  asm volatile("fence.proxy.async;");
  __syncthreads();
  const auto matrix = (__cvta_generic_to_shared(tile) & 0x3FFFF) >> 4 | 8ULL << 16 | 16ULL << 32;
  unsigned low = 0;
  unsigned high = 0;
  for (int i = 0; i < products; ++i) {
    asm volatile(
        "wgmma.fence.sync.aligned;"
        "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%0, %1}, %2, %2, 1, 1, 1, 0, 0;"
        "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
        : "+r"(low), "+r"(high)
        : "l"(matrix));
  }
  out[threadIdx.x] = low == high ? low : 0;
}

CASE(half_accumulator) {
  unsigned* out = managed<unsigned>(128);
  sum_in_halves<<<1, 128>>>(out, 100);
  OK(cudaDeviceSynchronize());
  EXPECT(std::count(out, out + 128, 0x66406640), 128);  // Two halves of 1,600.
  OK(cudaFree(out));
}

__global__ void copy_on_barrier(const int* in, int* out) {
  __shared__ int tile[4][128];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (threadIdx.x == 0) init(&barrier, blockDim.x);
  __syncthreads();
  for (int step = 0; step < 16; ++step) {
    for (int row = 0; row < 4; ++row) {
      cuda::memcpy_async(&tile[row][threadIdx.x], in + step, cuda::aligned_size_t<4>(4), barrier);
    }
    barrier.arrive_and_wait();
    out[threadIdx.x] += tile[step % 4][127 - threadIdx.x];
    __syncthreads();
  }
}

CASE(barrier_copy) {
  int* in = managed<int>(16);
  int* out = managed<int>(128);
  for (int i = 0; i < 16; ++i) in[i] = i;
  copy_on_barrier<<<1, 128>>>(in, out);
  OK(cudaDeviceSynchronize());
  EXPECT(std::count(out, out + 128, 120), 128);
  OK(cudaFree(in));
  OK(cudaFree(out));
}

int main(int argc, char** argv) { return run_cases(argc, argv); }
