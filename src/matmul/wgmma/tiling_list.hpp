// The tilings that the kernels over tma_kernel.cuh offer.
#pragma once

#include <vector>

#include "matmul/wgmma/tiling.hpp"

namespace warpsmith::mm::wgmma {

// Every block shape, at each width that registers allow and that suits a result of so many columns.
// Narrow tiles are among them, since they fill the last wave and shorten its stores.
std::vector<Tiling> persistent_tilings(std::int64_t columns, bool in_pieces = false);

// Whether tiles of this width waste little of `columns`, or no narrower ones would be as few.
bool suits_columns(std::int64_t columns, int width);

}  // namespace warpsmith::mm::wgmma
