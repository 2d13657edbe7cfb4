// Plain operations that NVIDIA's compilers need to have spelled out, beside their plain forms.
#pragma once

#include "kernel/scalar_registers.h"
#include "kernel/warp.cuh"

#if defined(__CUDA_ARCH__)

#include "kernel/nvidia/async_copy.cuh"
#include "kernel/nvidia/opaque.cuh"
#include "kernel/nvidia/shared.cuh"

// The same number, but one whose origin ptxas cannot see. It would otherwise read the special
// registers behind it again at each use, and the slow reads add up in a kernel this short.
WS_FUNCTION u32 opaque_to_ptxas(u32 value) { return from_lane(value, lane_id()); }
WS_FUNCTION u8* opaque_to_ptxas(u8* shared) {
  return static_cast<u8*>(__cvta_shared_to_generic(opaque_to_ptxas(shared_address(shared))));
}

// AMD's compiler keeps each comparison's result in two scalar registers for as long as it may be
// needed again. A comparison with this number is made anew.
WS_FUNCTION u32 afresh(u32 value) { return value; }

// For a function on a path that is almost never taken.
#define RARE_FUNCTION static __device__ __noinline__

// Returns what the counter held, or 0. The compiler would branch around an atomicAdd().
WS_FUNCTION u32 add_shared_if(bool adds, u32* counter, u32 amount) {
  u32 held = 0;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p atom.shared.add.u32 %0, [%2], %3; }"
               : "+r"(held)
               : "r"(u32{adds}), "r"(shared_address(counter)), "r"(amount));
  return held;
}

// Counts one in a bin, unless that is kBins or more. There must be one more counter, which takes
// the rest: lanes that count in the same bin cost no more than one, and a branch does.
template <u32 kBins, class Bin>
WS_FUNCTION void count_in_shared(u32* counters, Bin bin) {
  atomicAdd(counters + static_cast<u32>(bin < kBins ? bin : kBins), 1);
}

// The whole part of a product from 0 to 2^23. Adding 2^23 and rounding down leaves it in the lowest
// bits, at four times the rate of a conversion.
WS_FUNCTION u32 whole_product(float a, float b) {
  return float_bits(__fmaf_rd(a, b, 0x1p23f)) - float_bits(0x1p23f);
}

// A vector that will not be read again, and so stays out of the L1 cache.
WS_FUNCTION void stream_vector(u32* to, const void* from) {
  asm volatile("ld.global.L1::no_allocate.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "l"(__cvta_generic_to_global(from)));
}

#else

// AMD's kernels can take the address of any parameter.
#define __grid_constant__

// A call would take a third of the scalar registers.
#define RARE_FUNCTION WS_FUNCTION

WS_FUNCTION u32 afresh(u32 value) {
  asm volatile("" : "+v"(value));
  return value;
}

template <class T>
WS_FUNCTION T opaque(T value) {
  return value;
}
WS_FUNCTION u32 opaque_to_ptxas(u32 value) { return value; }
WS_FUNCTION u8* opaque_to_ptxas(u8* shared) { return shared; }

WS_FUNCTION u32 add_shared_if(bool adds, u32* counter, u32 amount) {
  return adds ? atomicAdd(counter, amount) : 0;
}

template <u32 kBins, class Bin>
WS_FUNCTION void count_in_shared(u32* counters, Bin bin) {
  if (bin < kBins) atomicAdd(counters + static_cast<u32>(bin), 1);
}

WS_FUNCTION u32 whole_product(float a, float b) { return fminf(a * b, 0x1p23f); }

WS_FUNCTION void stream_vector(u32* to, const void* from) {
  const uint4 vector = *static_cast<const uint4*>(from);
  to[0] = vector.x, to[1] = vector.y, to[2] = vector.z, to[3] = vector.w;
}

WS_FUNCTION void prefetch_to_l2(const void* /*global*/, u32 /*bytes*/) {}

#endif
