// Test data for floating-point tensors. Only elements are written, never the gaps between them.
#pragma once

#include <span>

#include "tune/numeric/site.hpp"

namespace warpsmith::numeric {

struct Target {
  const Site& site;
  void* data;
  TensorDesc desc;
  std::uint64_t seed;
};

// From -largest to largest. A share of `density` is not 0.
void fill_integers(const Target& target, int largest, double density);

// Nearly normal, within three standard deviations of 0, and with full mantissas.
void fill_normal(const Target& target, double deviation);

// Overwrites a share of `density` with infinities and NaNs.
void scatter_non_finite(const Target& target, double density);

// How one dimension is cut into cells.
struct Cell {
  std::int64_t size = 1;
  bool varies = true;  // If not, the hot places along this dimension are exactly `size` apart.
};

// 1 or -1 at one place in each cell, and 0 elsewhere. Elements must not overlap.
void fill_one_hot(const Target& target, std::span<const Cell> cells);

}  // namespace warpsmith::numeric
