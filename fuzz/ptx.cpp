#include <string>

#include "fuzz.hpp"
#include "sim/ptx/module.hpp"

// Indexes the text, then parses and decodes every kernel in it.
void fuzz_one(std::string_view input) {
  using namespace warpsmith;
  static sim::Memory memory;
  require(memory.live_buffers().empty(), "a module frees its variables");
  try {
    sim::ptx::Module module(memory, "input", std::string(input));
    for (const std::string& name : module.kernel_names()) {
      const sim::Kernel& kernel = module.kernel(name);
      for (const sim::Parameter& parameter : kernel.parameters) {
        require(parameter.offset + parameter.bytes <= kernel.parameter_bytes, "parameters fit");
      }
    }
  } catch (const Error& error) {
    // A variable may be larger than the host's memory.
    if (error.kind() != ErrorKind::kUnavailable) throw;
  }
}
