// The one file that is compiled for each library.
#include "compat/cuda/cudart/export.hpp"
#include "compat/hip/exports/export.hpp"

int warpsmith::hip_runtime::major_version() { return HIP_MAJOR_VERSION; }

// HIP's errors are those of this version.
int warpsmith::cudart::runtime_major_version() { return 12; }
