// What NVRTC gives a kernel unasked, declared so that clang can parse kernels with no toolkit.
#pragma once
#pragma clang system_header

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __grid_constant__ __attribute__((grid_constant))
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __cluster_dims__(...)
#define __maxnreg__(count)

using size_t = __SIZE_TYPE__;

#define VECTOR_TYPES(name, T)                                \
  struct __align__(2 * sizeof(T)) name##2 { T x, y; };       \
  struct name##3 { T x, y, z; };                             \
  struct __align__(4 * sizeof(T)) name##4 { T x, y, z, w; }; \
  __device__ name##2 make_##name##2(T, T);                   \
  __device__ name##4 make_##name##4(T, T, T, T);
VECTOR_TYPES(uchar, unsigned char)
VECTOR_TYPES(short, short)
VECTOR_TYPES(ushort, unsigned short)
VECTOR_TYPES(int, int)
VECTOR_TYPES(uint, unsigned)
VECTOR_TYPES(longlong, long long)
VECTOR_TYPES(ulonglong, unsigned long long)
VECTOR_TYPES(float, float)
VECTOR_TYPES(double, double)
#undef VECTOR_TYPES

extern const __device__ uint3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = 32;

// clang's own declarations of the scalar intrinsics and the math library, in the order they need.
#ifdef __HIP__
#define __HIPCC_RTC__
using uint32_t = __UINT32_TYPE__;
using uint64_t = __UINT64_TYPE__;
#define INT_MAX __INT_MAX__
#include <__clang_hip_libdevice_declares.h>

#include <__clang_hip_math.h>
__device__ void __syncthreads();
__device__ unsigned __umulhi(unsigned, unsigned);
__device__ unsigned __float_as_uint(float);
__device__ float __uint_as_float(unsigned);
#else
#define CUDA_VERSION 12000
#define HUGE_VAL __builtin_huge_val()
#define HUGE_VALF __builtin_huge_valf()
#include <limits.h>

#include <__clang_cuda_libdevice_declares.h>

#include <__clang_cuda_device_functions.h>

#include <__clang_cuda_math.h>
#endif

#define GENERIC(name) __device__ auto name(auto value, auto...) -> decltype(value);
GENERIC(min)
GENERIC(max)
#undef GENERIC

#define ACROSS_LANES(name) __device__ auto name(unsigned, auto value, auto...) -> decltype(value);
ACROSS_LANES(__shfl_sync)
ACROSS_LANES(__shfl_up_sync)
ACROSS_LANES(__shfl_down_sync)
ACROSS_LANES(__shfl_xor_sync)
ACROSS_LANES(__reduce_add_sync)
ACROSS_LANES(__reduce_min_sync)
ACROSS_LANES(__reduce_max_sync)
ACROSS_LANES(__reduce_and_sync)
ACROSS_LANES(__reduce_or_sync)
#undef ACROSS_LANES

#define THROUGH_POINTER(name) \
  template <class T>          \
  __device__ T name(const T* address, auto...);
THROUGH_POINTER(atomicAdd)
THROUGH_POINTER(atomicSub)
THROUGH_POINTER(atomicInc)
THROUGH_POINTER(atomicMin)
THROUGH_POINTER(atomicMax)
THROUGH_POINTER(atomicAnd)
THROUGH_POINTER(atomicOr)
THROUGH_POINTER(atomicXor)
THROUGH_POINTER(atomicExch)
THROUGH_POINTER(atomicCAS)
THROUGH_POINTER(__ldg)
THROUGH_POINTER(__ldcg)
THROUGH_POINTER(__ldcs)
THROUGH_POINTER(__stcg)
THROUGH_POINTER(__stcs)
#undef THROUGH_POINTER

__device__ unsigned __activemask();
__device__ unsigned __ballot_sync(unsigned, int);
__device__ unsigned __match_any_sync(unsigned, auto);
__device__ int __all_sync(unsigned, int);
__device__ int __any_sync(unsigned, int);
__device__ void __syncwarp(unsigned = ~0U);
__device__ void __nanosleep(unsigned);
__device__ unsigned __fns(unsigned, unsigned, int);
__device__ unsigned __funnelshift_l(unsigned, unsigned, unsigned);
__device__ unsigned __funnelshift_lc(unsigned, unsigned, unsigned);
__device__ unsigned __funnelshift_r(unsigned, unsigned, unsigned);
__device__ unsigned __funnelshift_rc(unsigned, unsigned, unsigned);
__device__ size_t __cvta_generic_to_shared(const void*);
__device__ size_t __cvta_generic_to_global(const void*);
__device__ void* __cvta_shared_to_generic(size_t);
__device__ unsigned __isGlobal(const void*);
__device__ bool isnan(double);
__device__ bool isinf(double);
__device__ bool isfinite(double);
extern "C" __device__ int printf(const char*, ...);
