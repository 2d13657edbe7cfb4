// A batch of Fourier transforms as cuFFT describes it. They are computed on the host.
#pragma once

#include <cufft.h>

#include "compat/stand_in/call.hpp"
#include "compat/stand_in/numbers.hpp"

namespace warpsmith::cufft {

using stand_in::NumberType, stand_in::Queue, stand_in::Sizes;

// The input or the output.
struct Side {
  NumberType type;
  Sizes embedding;  // The sizes of the array that holds a signal. Empty for the default layout.
  std::int64_t stride = 1, distance = 0;
};

struct Plan {
  // Throws unless it is one that cuFFT takes.
  void check() const;
  void run(const Queue& queue, const void* from, void* to, int direction) const;

  Sizes shape;
  std::int64_t batch;
  Side input, output;
};

}  // namespace warpsmith::cufft
