#ifndef WARPSMITH_KERNEL_PREFETCH_H
#define WARPSMITH_KERNEL_PREFETCH_H

#include "kernel/portable.h"

// Starts to bring an address's line into L2. It does nothing outside CUDA.
WS_FUNCTION void prefetch_line(const WS_GLOBAL void* address) {
#if defined(__CUDA_ARCH__)
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#else
  (void)address;
#endif
}

#endif
