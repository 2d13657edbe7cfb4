// The lanes of an LDS read mostly stay close together. Then their bytes can be loaded whole, and
// dealt out by the host's permutes.
#pragma once

#include <cstddef>

#include "sim/core/integers.hpp"

namespace warpsmith::sim::amdgpu {

// Reads `words` for all 64 lanes, each at its address plus `offset`. Returns false, having written
// nothing, unless they all are aligned and within `bytes`. `to` may be `addresses`.
using WindowRead = bool (*)(const std::byte* lds, u32 bytes, const u32* addresses, u32 offset,
                            u32* to);
// Null on a host without AVX-512.
WindowRead window_read(u32 words);

}  // namespace warpsmith::sim::amdgpu
