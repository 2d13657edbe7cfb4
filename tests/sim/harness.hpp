#pragma once

#include <optional>
#include <span>
#include <string>

#include "device/compiler.hpp"
#include "sim/machine.hpp"
#include "sim/ptx/module.hpp"

namespace warpsmith::sim {

constexpr int kDataWords = 4096;

// A machine of its own, with a zeroed buffer called "data".
class Bench {
 public:
  explicit Bench(std::string ptx, std::string_view checks = "none", int threads = 0) {
    machine.set_options({.checks = parse_checks(checks), .host_threads = threads});
    module.emplace(machine.memory(), "test", std::move(ptx));
    data = allocate("data");
    machine.fill(data, 0, kDataWords * sizeof(int), 0);
    machine.synchronize();
  }

  static std::string compile(const char* cuda) {
    return compile_kernel({.file = "test.cu", .text = cuda}, {});
  }

  int* allocate(const char* label) {
    return static_cast<int*>(machine.memory().allocate(kDataWords * sizeof(int),
                                                       MemoryKind::kDevice, label, "test.cpp:1"));
  }

  // For kernels that take (int*, int).
  LaunchResult run(std::string_view kernel, Launch launch, int number = 0, int* buffer = nullptr) {
    const struct {
      int* buffer;
      long number;
    } parameters{buffer != nullptr ? buffer : data, number};
    launch.parameters = std::as_bytes(std::span(&parameters, 1));
    return machine.launch(module->kernel(kernel), launch);
  }

  Machine machine;
  std::optional<ptx::Module> module;
  int* data;
};

}  // namespace warpsmith::sim
