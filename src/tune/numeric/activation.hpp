// The float64 references of kernel/activation.h, with bounds on its errors.
#pragma once

#include "tune/numeric/bounded.hpp"
#include "warpsmith/activation.hpp"

namespace warpsmith::numeric {

// x may be inexact. Where a corner lies within its error, the bounds allow for either side.
struct ActivationReference {
  Activation settings;
  bool is_precise = true;  // As PRECISE_ACTIVATIONS.

  Bounded activate(Bounded x) const;
  Bounded gradient(Bounded x, Bounded dy) const;
  // As activation_passes(): 1 or 0.
  Bounded passes(Bounded x) const;
  Bounded masked_gradient(bool passes, Bounded dy) const;
};

}  // namespace warpsmith::numeric
