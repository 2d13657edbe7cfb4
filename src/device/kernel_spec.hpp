#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/dim3.hpp"

namespace warpsmith {

// A macro given to the kernel's compiler.
struct Define {
  Define(std::string name, std::string_view value) : name(std::move(name)), value(value) {}
  Define(std::string name, std::int64_t value) : Define(std::move(name), std::to_string(value)) {}
  bool operator==(const Define&) const = default;

  std::string name;
  std::string value;
};

// One kernel to compile. Specs that differ only in `entry` share one compilation.
struct KernelSpec {
  std::string file;   // An embedded file, such as "ops/conv/solvers/portable/igemm.cu".
  std::string entry;  // Its extern "C" name.
  std::vector<Define> defines;
  std::string text;  // If not empty, the source itself; `file` then only names it.

  bool operator==(const KernelSpec&) const = default;
};

struct LaunchShape {
  Dim3 grid;
  Dim3 block;
  std::uint32_t shared_bytes = 0;  // Dynamic shared memory.
  std::uint32_t cluster = 1;       // Blocks in a cluster, along x.
  // Programmatic dependent launch, where the device has it. The kernel must call
  // wait_for_earlier_kernels() before it touches global memory.
  bool starts_early = false;
  // All blocks are resident at once, and so may wait for each other. For NVIDIA's GPUs.
  bool is_cooperative = false;
};

}  // namespace warpsmith
