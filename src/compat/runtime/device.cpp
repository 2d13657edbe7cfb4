#include "compat/runtime/device.hpp"

#include "compat/runtime/allocations.hpp"
#include "compat/runtime/call.hpp"
#include "compat/runtime/code.hpp"
#include "compat/runtime/findings.hpp"
#include "compat/runtime/streams.hpp"
#include "compat/runtime/textures.hpp"
#include "sim/core/device_printf.hpp"
#include "sim/machine.hpp"
#include "sim/ptx/exec/device_heap.hpp"

namespace warpsmith::runtime {

void require_device(int device) { require(device == 0, Status::kInvalidDevice); }

Dim3 largest_grid() {
  constexpr std::uint32_t kWidest = 0x7FFFFFFF;
  return sim::machine().gpu().is_amd() ? Dim3{kWidest, kWidest, kWidest}
                                       : Dim3{kWidest, 65535, 65535};
}

Dim3 largest_block() { return {1024, 1024, sim::machine().gpu().is_amd() ? 1024U : 64U}; }

DeviceSettings& device_settings() { return lasting<DeviceSettings>(); }

void reset_device() {
  sim::flush_device_output();
  report_leaks();
  reset_streams();
  reset_textures();
  release_everything();
  sim::ptx::reset_heap();
  clear_faults();
  all<Pool>().clear();
  device_settings() = {};
  for (const auto& [handle, library] : all<Library>()) library->image->reset();
}

}  // namespace warpsmith::runtime
