// A thread's place in its warp, and its warp's in a 1-D block.
#pragma once

#include "kernel/portable.h"

constexpr u32 kAllLanes = 0xFFFFFFFF;

WS_FUNCTION u32 lane_id() { return thread_id() % 32; }
WS_FUNCTION u32 warp_id() { return thread_id() / 32; }

// By the whole warp. The shuffle tells the compiler that all its lanes have one value.
WS_FUNCTION u32 uniform_warp_id() { return __shfl_sync(kAllLanes, warp_id(), 0); }
