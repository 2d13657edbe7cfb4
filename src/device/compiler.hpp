// CUDA C++ to PTX or machine code, through the kernel cache on disk. Needs no GPU.
#pragma once

#include <string>

#include "device/kernel_source.hpp"

namespace warpsmith {

enum class CodeKind {
  kPtx,           // With line information, for the simulator.
  kCubin,         // For a GPU.
  kPtxForDriver,  // What a GPU that is newer than the compiler gets when it asks for kCubin.
};

struct Target {
  int compute_capability = 90;
  CodeKind kind = CodeKind::kPtx;
  int newest_cuda = 99;  // The newest major version whose code the driver accepts.
};

// A hash of the code (see KernelSource), the options, the target and the compiler's version.
std::string kernel_fingerprint(const KernelSpec& spec, const Target& target);

// From the disk cache, else the compiler; may be called from many threads. Throws kUnavailable,
// with the compiler's messages. Those of a success (registers, spills) are logged at level 6.
std::string compile_kernel(const KernelSpec& spec, const Target& target);

}  // namespace warpsmith
