// AMD's compiler reads a kernel's parameters once, and keeps them and all that follows from them in
// about a hundred scalar registers. Three ways to keep those from spilling, which change nothing
// for other compilers:
// - Through REREAD(Type, pointer), parameters are read again at this point of the kernel.
// - What follows from RECOMPUTED(number) is worked out at this point, and not kept from earlier.
// - TO_VECTOR_REGISTERS(variable) moves a number or a pointer, and all that follows from it.
// It also starts all of an unrolled loop's loads first, which UNROLL_SPARINGLY limits.
#ifndef WARPSMITH_KERNEL_SCALAR_REGISTERS_H
#define WARPSMITH_KERNEL_SCALAR_REGISTERS_H

#include "kernel/portable.h"

#if defined(__AMDGCN__)
WS_FUNCTION u32 unknown_zero(void) {
  u32 zero = 0;
  __asm__ volatile("" : "+s"(zero));
  return zero;
}
#define REREAD(Type, pointer) ((const Type*)(pointer) + unknown_zero())
#define UNROLL_SPARINGLY _Pragma("unroll 4")
#define RECOMPUTED(number) ((number) + unknown_zero())
#define TO_VECTOR_REGISTERS(variable) __asm__("" : "+v"(variable))
#else
#define REREAD(Type, pointer) (pointer)
#define UNROLL_SPARINGLY WS_UNROLL
#define RECOMPUTED(number) (number)
#define TO_VECTOR_REGISTERS(variable) (void)(variable)
#endif

#endif
