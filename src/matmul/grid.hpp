// From a contraction and the way that it is cut, to its kernel's parameters.
#pragma once

#include "matmul/contraction.hpp"

namespace warpsmith::mm {

struct Cut {
  std::int64_t tile_m, tile_n, cluster, splits;
};

// The widest of kStoreSingles, kStoreVectors and kStorePairs that the result allows.
int store_of(const Contraction& product);

// `wave` blocks run at one time.
ContractionParams params_of(const Contraction& product, const Cut& cut, std::int64_t wave);
// With the spare ones.
std::int64_t block_count(const ContractionParams& params);

}  // namespace warpsmith::mm
