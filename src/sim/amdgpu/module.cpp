#include "sim/amdgpu/module.hpp"

#include <map>
#include <mutex>

#include "core/error.hpp"
#include "sim/amdgpu/load/program.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

class LoadedModule final : public Module {
 public:
  LoadedModule(Memory& memory, const std::string& name, std::string code_object)
      : name_(name), image_(memory, name, std::move(code_object)), host_calls_(memory) {}

  std::vector<std::string> kernel_names() const override {
    std::vector<std::string> names;
    for (const auto& [name, metadata] : image_.object().kernels) names.push_back(name);
    return names;
  }
  bool has_kernel(std::string_view name) const override {
    return image_.object().kernels.contains(name);
  }

  const Kernel& kernel(std::string_view name) override {
    const auto found = image_.object().kernels.find(name);
    if (found == image_.object().kernels.end()) throw bad_input("{} has no kernel {}", name_, name);
    const std::lock_guard lock(mutex_);
    return programs_.try_emplace(found->first, image_, host_calls_, found->first, found->second)
        .first->second.kernel();
  }

  BufferPtr variable(std::string_view name) override { return image_.variable(name); }

 private:
  std::string name_;
  Image image_;
  HostCalls host_calls_;
  std::mutex mutex_;
  std::map<std::string_view, Program> programs_;
};

}  // namespace

std::unique_ptr<Module> load_module(Memory& memory, const std::string& name,
                                    std::string code_object) {
  return std::make_unique<LoadedModule>(memory, name, std::move(code_object));
}

}  // namespace warpsmith::sim::amdgpu
