// How a function becomes a symbol of libcuda.so.1. A CUmodule and a CUlibrary are both the
// runtime's library, a CUfunction and a CUkernel its kernel, and streams, events, graphs and most
// errors have the runtime's numbers.
#pragma once

#include <utility>

#include "compat/cuda/cudart/export.hpp"

#define DRIVER_EXPORT extern "C"

namespace warpsmith::cudart {

// All contexts are one, which holds the runtime's memory and streams.
inline constexpr auto kContext = static_cast<Handle>(0x8000);

// Calls the runtime's functions under the driver's name, and keeps the runtime's last error.
template <class Calls>
Status as_driver(const Calls& calls, const char* name = __builtin_FUNCTION()) {
  const Status before = last_error();
  const char* const outer = std::exchange(call_alias(), name);
  const Status status = calls();
  call_alias() = outer;
  last_error() = before;
  return status;
}

// The form that `name` means in that version of CUDA; null if there is none.
void* find_driver_function(std::string_view name, int version, bool is_per_thread);

}  // namespace warpsmith::cudart
