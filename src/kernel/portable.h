// The prelude of portable kernels: the C that CUDA, HIP and OpenCL share. Blocks are 1-D, and
// nothing here depends on the width of a warp.
#ifndef WARPSMITH_KERNEL_PORTABLE_H
#define WARPSMITH_KERNEL_PORTABLE_H

#include "kernel/scalars.h"

#define WS_PASTE_NOW(a, b) a##b
#define WS_PASTE(a, b) WS_PASTE_NOW(a, b)
#define WS_UNROLL _Pragma("unroll")

#if defined(__OPENCL_C_VERSION__)

#if defined(__NV_CL_C_VERSION) && defined(MAX_REGISTERS)
// NVIDIA's assembler ignores its limit on registers where it is told the block's size.
#define WS_KERNEL(threads, blocks_per_sm) __kernel void
#else
#define WS_KERNEL(threads, blocks_per_sm) \
  __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#endif
#define WS_FUNCTION static inline __attribute__((always_inline))
#define WS_SHARED_ARRAY __local __attribute__((aligned(16)))
#define WS_SHARED __local
#define WS_GLOBAL __global
#define WS_RESTRICT restrict

WS_FUNCTION u32 thread_id(void) { return get_local_id(0); }
WS_FUNCTION u32 block_x(void) { return get_group_id(0); }
WS_FUNCTION u32 block_y(void) { return get_group_id(1); }
WS_FUNCTION u32 block_z(void) { return get_group_id(2); }
WS_FUNCTION u32 grid_x(void) { return get_num_groups(0); }
WS_FUNCTION void block_barrier(void) { barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }
WS_FUNCTION u32 multiply_high(u32 a, u32 b) { return mul_hi(a, b); }
WS_FUNCTION float multiply_add(float a, float b, float c) { return fma(a, b, c); }
WS_FUNCTION u32 float_bits(float value) { return as_uint(value); }
WS_FUNCTION float bits_float(u32 bits) { return as_float(bits); }

#else

#define WS_KERNEL(threads, blocks_per_sm) \
  extern "C" __global__ __launch_bounds__(threads, blocks_per_sm) void
#define WS_FUNCTION static __device__ __forceinline__
#define WS_SHARED_ARRAY __shared__ __attribute__((aligned(16)))
#define WS_SHARED
#define WS_GLOBAL
#define WS_RESTRICT __restrict__

WS_FUNCTION u32 thread_id() { return threadIdx.x; }
WS_FUNCTION u32 block_x() { return blockIdx.x; }
WS_FUNCTION u32 block_y() { return blockIdx.y; }
WS_FUNCTION u32 block_z() { return blockIdx.z; }
WS_FUNCTION u32 grid_x() { return gridDim.x; }
WS_FUNCTION void block_barrier() { __syncthreads(); }
WS_FUNCTION u32 multiply_high(u32 a, u32 b) { return __umulhi(a, b); }
WS_FUNCTION float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }
WS_FUNCTION u32 float_bits(float value) { return __float_as_uint(value); }
WS_FUNCTION float bits_float(u32 bits) { return __uint_as_float(bits); }

#endif

// For n below 2^31.
WS_FUNCTION u32 divide(u32 n, Divisor by) {
  return (multiply_high(n, by.multiplier) + n) >> by.shift;
}

// Leaves the quotient in *n and returns the remainder: takes the innermost index off a flat one.
WS_FUNCTION u32 divmod(u32* n, Divisor by) {
  const u32 quotient = divide(*n, by);
  const u32 remainder = *n - quotient * by.value;
  *n = quotient;
  return remainder;
}

// The two halves of programmatic dependent launch (LaunchShape::starts_early). Elsewhere kernels
// run in plain stream order, and these do nothing.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
WS_FUNCTION void wait_for_earlier_kernels() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
WS_FUNCTION void let_later_kernels_start() { asm volatile("griddepcontrol.launch_dependents;"); }
#else
WS_FUNCTION void wait_for_earlier_kernels(void) {}
WS_FUNCTION void let_later_kernels_start(void) {}
#endif

#endif
