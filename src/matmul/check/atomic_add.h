#ifndef WARPSMITH_MATMUL_CHECK_ATOMIC_ADD_H
#define WARPSMITH_MATMUL_CHECK_ATOMIC_ADD_H

#include "tune/numeric/view.h"

#if defined(__OPENCL_C_VERSION__)
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
// OpenCL adds only integers atomically. The first guess is the zero that most sums still hold.
WS_FUNCTION void add_double(WS_GLOBAL double* sum, double term) {
  for (u64 seen = 0, guess = 1; seen != guess;) {
    guess = seen;
    seen = atom_cmpxchg((volatile WS_GLOBAL u64*)sum, guess, as_ulong(as_double(guess) + term));
  }
}
WS_FUNCTION void add_float(WS_GLOBAL float* sum, float term) {
  for (u32 seen = 0, guess = 1; seen != guess;) {
    guess = seen;
    seen = atomic_cmpxchg((volatile WS_GLOBAL u32*)sum, guess, as_uint(as_float(guess) + term));
  }
}
#else
WS_FUNCTION void add_double(double* sum, double term) { atomicAdd(sum, term); }
WS_FUNCTION void add_float(float* sum, float term) { atomicAdd(sum, term); }
#endif

#endif
