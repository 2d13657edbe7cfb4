// What the solvers over direct.cu and direct_weights.cu share.
#pragma once

#include "device/kernel_spec.hpp"
#include "ops/conv/solvers/grouped/direct_params.h"
#include "ops/conv/solvers/grouped/geometry.hpp"

namespace warpsmith::conv::grouped {

constexpr int kMostDirectTaps = 81;  // All are unrolled.

Refusal refuse_direct(const Spec& spec);
// A thread's channels are one access, of a word if it can be.
Int channels_in_a_word(const Geometry& geometry);
// -DSHAPE, for tiles of so many columns and channels.
Define direct_shape(const Geometry& geometry, Int columns, Int channels);
DirectParams direct_params(const Geometry& geometry, const PerAxis& tiles, Int count);

}  // namespace warpsmith::conv::grouped
