#pragma once

#include <cstdint>

#include "compat/cuda/driver/export.hpp"

// The functions that are passed on take only integers and pointers, and at most twelve. So one
// signature serves all: words that the caller did not give are passed on too, and never read.
#define WORD_PARAMETERS \
  Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l
#define WORD_ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l

namespace warpsmith::cudart {

using Word = std::uintptr_t;

}  // namespace warpsmith::cudart
