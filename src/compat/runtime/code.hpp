// The program's GPU code. Registering it stores pointers; nothing is unpacked until it is used.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compat/runtime/types.hpp"
#include "sim/core/module.hpp"

namespace warpsmith::runtime {

class Image;

// A kernel, and what cudaFuncSetAttribute has set. Its address is its cudaKernel_t.
struct Function {
  struct Settings {
    std::optional<int> max_dynamic_shared_bytes;
    int shared_carveout = -1;
    Dim3 cluster{0, 0, 0};
    int cluster_policy = 0;
    bool large_clusters_allowed = false;
  };

  Image* image = nullptr;
  const void* stub = nullptr;  // The host function of the same name.
  std::string name;
  Settings settings;

  // Parsed on first use. If it cannot be, says why and throws.
  const sim::Kernel& kernel() const;
  int max_dynamic_shared_bytes() const;
  // Of a thread; 0 where no machine code for this GPU says.
  int registers() const;
  // How many threads an SM has registers for.
  int threads_by_registers() const;
  int max_threads() const;
};

// The code of one source file, one device link or one loaded module. Each vendor has its own
// containers.
class Image {
 public:
  Image() = default;
  virtual ~Image();
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;

  Function& add_function(const void* stub, std::string name);
  // For a loaded library, which registers nothing.
  Function& function_named(std::string_view name);
  void add_variable(const void* host_twin, std::string name);
  void add_managed_variable(void** host_pointer, std::string name);

  sim::Module& module();
  virtual int registers_of(const std::string& /*kernel*/) { return 0; }
  [[noreturn]] void refuse_for_lack_of_code() const;
  // Points the host's code at the managed variables.
  void bind_managed_variables();
  // Forgets the variables' values and the kernels' settings, as a reset of the device does.
  void reset();
  sim::BufferPtr find_variable(const void* symbol);

 private:
  struct Variable {
    const void* host_twin = nullptr;
    void** host_pointer = nullptr;  // Only a managed variable has one.
    std::string name;
  };

  virtual std::string name() const = 0;
  // Throws kBadInput for damaged code.
  virtual std::unique_ptr<sim::Module> load() = 0;
  // What it holds, and which flags give code for this GPU.
  virtual std::string explain_lack_of_code() const = 0;

  std::list<Function> functions_;
  std::vector<Variable> variables_;
  std::unique_ptr<sim::Module> module_;
  std::optional<Status> failure_;
  bool is_bound_ = false;
};

struct Library {
  Handle handle{};
  std::unique_ptr<Image> image;
};

// The file name of the program or library that holds the address.
std::string object_holding(const void* address);

// By its host function or its cudaKernel_t.
Function& find_function(const void* address);
// By the address that the host's code has for it.
sim::BufferPtr find_symbol(const void* symbol);

}  // namespace warpsmith::runtime
