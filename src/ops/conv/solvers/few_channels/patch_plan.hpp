// The host's side of patch.cuh: tiles of pixels, and where each term lies in a tile's patch.
#pragma once

#include <optional>

#include "ops/conv/solvers/few_channels/view.hpp"

namespace warpsmith::conv::few_channels {

// What require_view() asks, rows of the thin tensor that are contiguous, and few enough terms.
Refusal require_patches(const Spec& spec, const DeviceInfo& device, OperandIndex thin);

// The kernel's PatchShape.
Define patch_define(const View& view);

// Whether 16-bit terms can be read two at a time. Each filter row is then padded to whole words.
bool reads_pairs(const View& view);

// For tiles of up to `pixels` pixels, a multiple of 8. Empty if the patch would pass 64 KB.
std::optional<PatchKernelParams> plan_patches(const View& view, std::int64_t pixels, bool pairs);

}  // namespace warpsmith::conv::few_channels
