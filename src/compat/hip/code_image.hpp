#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compat/runtime/code.hpp"

namespace warpsmith::hip_runtime {

// Code as AMD's compilers pack it: an offload bundle, or one code object.
class CodeImage final : public runtime::Image {
 public:
  // It stays in the program's memory.
  explicit CodeImage(const void* bundle) : embedded_(bundle) {}
  CodeImage(std::string name, std::string code) : name_(std::move(name)), code_(std::move(code)) {}

  // Throws kBadInput.
  std::vector<std::string> targets() const;

 private:
  std::string name() const override;
  std::unique_ptr<sim::Module> load() override;
  std::string explain_lack_of_code() const override;
  std::string_view bytes() const;

  const void* embedded_ = nullptr;
  std::string name_;
  std::string code_;
};

// Unless the user named a GPU, the machine becomes the newest of AMD's that all the code seen so
// far was built for. That ends when the first of it is loaded.
void choose_gpu_for(const std::vector<std::string>& targets);

}  // namespace warpsmith::hip_runtime
