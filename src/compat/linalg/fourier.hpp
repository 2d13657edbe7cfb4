#pragma once

#include "compat/linalg/matrix.hpp"

namespace warpsmith::linalg {

// Transforms a row-major array along one axis, with no scaling. `sign` is that of the exponent.
void fourier_transform(Numbers& values, const std::vector<Index>& shape, std::size_t axis,
                       int sign);

}  // namespace warpsmith::linalg
