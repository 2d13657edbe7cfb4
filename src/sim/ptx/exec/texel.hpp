// From the bytes of texels to what a fetch returns, with an H100's roundings.
#pragma once

#include "sim/ptx/exec/sampler.hpp"

namespace warpsmith::sim::ptx {

// The bits of four floats, or four integers.
using Texel = std::array<u32, 4>;

// The weighted sum of the taps.
Texel filter(const Texture& texture, const Footprint& footprint);
// One channel of each of four taps.
Texel gather(const Texture& texture, const Footprint& footprint, int channel);
// What a formatted store makes of a value.
u32 stored_channel(const TexelFormat& format, u32 value);

}  // namespace warpsmith::sim::ptx
