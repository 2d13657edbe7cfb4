// A kernel's printf.
#pragma once

#include <string>
#include <string_view>

#include "sim/core/integers.hpp"

namespace warpsmith::sim {

// Each instruction set passes them in its own way.
class PrintfArguments {
 public:
  virtual ~PrintfArguments() = default;

  virtual u64 next(u32 bytes) = 0;
  // No more than `most` bytes of it are printed, so it need not end within them.
  virtual std::string next_string(std::size_t most) = 0;
};

struct Formatted {
  std::string text;
  int arguments_taken = 0;
};
Formatted format_as_printf(const std::string& format, PrintfArguments& arguments);

void print_from_device(std::string_view text);

// Kernels print to standard output at once, unless it is held. A GPU's runtime holds it until the
// host next waits, and programs' output is ordered by that.
void hold_device_output();
void flush_device_output();

}  // namespace warpsmith::sim
