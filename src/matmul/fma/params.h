// What the host and the FMA kernels agree on.
#ifndef WARPSMITH_MATMUL_FMA_PARAMS_H
#define WARPSMITH_MATMUL_FMA_PARAMS_H

#include "kernel/anywhere.h"

WS_BEGIN_NAMESPACE(warpsmith::mm)

// The k in shared memory at once. In tiled.cu more would hide no more latency, and take registers.
WS_CONSTANT(int, kTiledStep, 8);
WS_CONSTANT(int, kGeneralStep, 16);
WS_CONSTANT(int, kGeneralRing, 64);
WS_CONSTANT(int, kGemvThreads, 256);
WS_CONSTANT(int, kGemvLoads, 4);

// How an operand's tile is copied, which is whichever way runs along memory. The last needs a
// kernel that copies through registers.
enum { kCopyAlongK, kCopyAlongRows, kCopyRowVectors, kCopyKVectors };

WS_END_NAMESPACE

#endif
