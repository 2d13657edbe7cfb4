// Loaded code. A kernel is decoded when it is first asked for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/dim3.hpp"
#include "sim/core/memory.hpp"

namespace warpsmith::sim {

class Program;

struct Parameter {
  std::uint32_t offset = 0;
  std::uint32_t bytes = 0;
  std::string type;  // "u64", "f32"; "b8" for a struct.
};

// A decoded kernel. It lives as long as its module.
struct Kernel {
  std::string name;  // Mangled.
  std::vector<Parameter> parameters;
  std::uint32_t parameter_bytes = 0;
  std::uint32_t static_shared_bytes = 0;
  std::uint32_t local_bytes = 0;
  std::uint32_t max_threads = 0;  // From __launch_bounds__; 0 if it has none.
  std::optional<Dim3> required_block;
  std::optional<Dim3> required_cluster;
  int registers = 0;    // Of a thread; 0 where the code does not say.
  int target = 0;       // 90 for sm_90 and sm_90a.
  int ptx_version = 0;  // 90 for 9.0.
  Program* program = nullptr;
};

// Every method may be called from any thread. Code that is malformed, past a limit or not supported
// throws kBadInput, and spoils only the kernels that use it.
class Module {
 public:
  virtual ~Module() = default;

  virtual std::vector<std::string> kernel_names() const = 0;
  virtual bool has_kernel(std::string_view name) const = 0;
  virtual const Kernel& kernel(std::string_view name) = 0;

  // A __device__, __managed__ or __constant__ variable, allocated and initialised on first use;
  // null if there is none of that name.
  virtual BufferPtr variable(std::string_view name) = 0;
};

}  // namespace warpsmith::sim
