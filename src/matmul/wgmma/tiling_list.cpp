#include "matmul/wgmma/tiling_list.hpp"

namespace warpsmith::mm::wgmma {

std::vector<Tiling> persistent_tilings(std::int64_t columns, bool in_pieces) {
  // Each at its widest. Three consumers fill the last wave where powers of two do not.
  constexpr Tiling kShapes[]{{2, 1, 256}, {3, 1, 256}, {2, 2, 160}, {1, 2, 128, 2}, {1, 1, 128, 2}};
  // Pieces take two sets of accumulators.
  constexpr Tiling kPieceShapes[]{{2, 1, 160}, {3, 1, 64}, {2, 2, 32}, {1, 1, 128, 2}};
  std::vector<Tiling> tilings;
  for (Tiling tiling : in_pieces ? std::span<const Tiling>(kPieceShapes) : kShapes) {
    for (; tiling.columns > 0; tiling.columns -= 32) {
      // Beside three consumers, one product cannot have 224 columns (block.cuh).
      if (tiling.consumers == 3 && tiling.columns == 224) continue;
      if (suits_columns(columns, tiling.columns)) tilings.push_back(tiling);
    }
  }
  return tilings;
}

bool suits_columns(std::int64_t columns, int width) {
  const int narrower = width - (width % 64 == 0 ? 64 : 32);
  return fits_snugly(columns, width) || ceil_div(columns, width) * narrower < columns;
}

}  // namespace warpsmith::mm::wgmma
