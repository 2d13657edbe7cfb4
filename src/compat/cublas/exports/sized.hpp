// For the functions that take sizes. Each file here is compiled twice, since each function has a
// twin for 64-bit ones.
#pragma once

#include "compat/cublas/routines.hpp"
#include "compat/cublas/typed.hpp"

#ifdef CUBLAS_WIDE_SIZES
#define SIZED(name) name##_64
using Int = std::int64_t;
#else
#define SIZED(name) name
using Int = int;
#endif
