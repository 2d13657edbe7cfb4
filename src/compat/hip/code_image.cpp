#include "compat/hip/code_image.hpp"

#include <algorithm>
#include <cstdlib>

#include "compat/hip/bundle.hpp"
#include "compat/runtime/call.hpp"
#include "core/error.hpp"
#include "core/settings.hpp"
#include "core/text.hpp"
#include "sim/amdgpu/load/code_object.hpp"
#include "sim/amdgpu/module.hpp"
#include "sim/journal_format.hpp"
#include "sim/machine.hpp"

namespace warpsmith::hip_runtime {
namespace {

struct Model {
  std::string_view target;
  std::string_view name;
};
constexpr Model kModels[] = {{"gfx942", "mi300"}, {"gfx90a", "mi200"}, {"gfx908", "mi100"}};

struct Choice {
  std::vector<Model> left{std::begin(kModels), std::end(kModels)};
  bool is_made =
      settings().device.starts_with("sim:") && std::getenv(sim::kUnnamedGpuVariable) == nullptr;
};

bool has(const std::vector<std::string>& targets, const Model& model) {
  return std::ranges::count(targets, model.target) != 0;
}

}  // namespace

void choose_gpu_for(const std::vector<std::string>& targets) {
  auto& choice = runtime::lasting<Choice>();
  if (choice.is_made) return;
  const auto suits = [&](const Model& model) { return has(targets, model); };
  // Code that suits none of them is refused if it is ever launched.
  if (std::ranges::any_of(choice.left, suits)) std::erase_if(choice.left, std::not_fn(suits));
  if (sim::machine().gpu().amd_target != choice.left.front().target) {
    sim::machine().set_gpu(sim::find_gpu_model(choice.left.front().name));
  }
}

std::string_view CodeImage::bytes() const {
  return embedded_ != nullptr ? bundle_at(embedded_) : code_;
}

std::vector<std::string> CodeImage::targets() const {
  if (is_bundle(bytes())) return targets_of_bundle(bytes());
  return {sim::amdgpu::target_of_code_object(bytes())};
}

std::string CodeImage::name() const {
  return embedded_ != nullptr ? runtime::object_holding(embedded_) : name_;
}

std::unique_ptr<sim::Module> CodeImage::load() {
  runtime::lasting<Choice>().is_made = true;
  const std::string target = sim::machine().gpu().amd_target;
  if (std::ranges::count(targets(), target) == 0) refuse_for_lack_of_code();
  return sim::amdgpu::load_module(
      sim::machine().memory(), name(),
      is_bundle(bytes()) ? *unpack_code_object(bytes(), target) : code_);
}

std::string CodeImage::explain_lack_of_code() const {
  const sim::GpuModel gpu = sim::machine().gpu();
  const std::vector<std::string> held = targets();
  std::vector<std::string> remedies;
  for (const Model& model : kModels) {
    if (has(held, model) && model.target != gpu.amd_target)
      remedies.push_back(fmt::format("use --gpu {}", model.name));
  }
  remedies.resize(std::min<std::size_t>(remedies.size(), 1));
  if (gpu.is_amd() || remedies.empty()) {
    remedies.push_back(fmt::format("compile it with --offload-arch={}",
                                   gpu.is_amd() ? gpu.amd_target : kModels[0].target));
  }
  return fmt::format("a kernel of {} has no code that the {} can run (it has {}); {}", name(),
                     gpu.name, held.empty() ? "no code" : join(held, ", "),
                     join(remedies, ", or "));
}

}  // namespace warpsmith::hip_runtime
