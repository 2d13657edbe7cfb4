// Loaded PTX. Loading only indexes the text, and an error gives its line.
#pragma once

#include <memory>

#include "sim/core/module.hpp"

namespace warpsmith::sim::ptx {

class Linker;

class Module final : public sim::Module {
 public:
  // Several texts are linked with each other, as separately compiled code needs.
  Module(Memory& memory, std::string name, std::vector<std::string> ptx_texts);
  Module(Memory& memory, std::string name, std::string ptx_text);
  ~Module() override;

  std::vector<std::string> kernel_names() const override;
  bool has_kernel(std::string_view name) const override;
  const Kernel& kernel(std::string_view name) override;
  BufferPtr variable(std::string_view name) override;

 private:
  std::unique_ptr<Linker> linker_;
};

}  // namespace warpsmith::sim::ptx
