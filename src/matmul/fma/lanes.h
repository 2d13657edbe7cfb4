#ifndef WARPSMITH_MATMUL_FMA_LANES_H
#define WARPSMITH_MATMUL_FMA_LANES_H

#include "kernel/portable.h"

// Each 32 threads have 32 x 64 accumulators. A thread has four rows and columns from these on, and
// four more 16 rows and 32 columns further. Lanes that differ in bit 0 share their rows, and in bit
// 1 their columns: with such pairs NVIDIA's 16-byte loads from shared memory take two passes, not
// four.
WS_FUNCTION u32 first_row_of(u32 lane) { return ((lane >> 1 & 1) | (lane >> 3 & 2)) * 4; }
WS_FUNCTION u32 first_column_of(u32 lane) { return ((lane & 1) | (lane >> 1 & 6)) * 4; }

#endif
