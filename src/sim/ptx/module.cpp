#include "sim/ptx/module.hpp"

#include <algorithm>

#include "sim/ptx/decode/linker.hpp"

namespace warpsmith::sim::ptx {
namespace {

std::vector<std::string> only(std::string text) {
  std::vector<std::string> texts;
  texts.push_back(std::move(text));
  return texts;
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param)
Module::Module(Memory& memory, std::string name, std::vector<std::string> ptx_texts)
    : linker_(std::make_unique<Linker>(memory, name, std::move(ptx_texts))) {}

Module::Module(Memory& memory, std::string name, std::string ptx_text)
    : Module(memory, std::move(name), only(std::move(ptx_text))) {}

Module::~Module() = default;

std::vector<std::string> Module::kernel_names() const {
  std::vector<std::string> names;
  for (const ast::Unit& unit : linker_->units()) {
    for (const auto& [name, function] : unit.functions) {
      if (function.is_kernel) names.emplace_back(name);
    }
  }
  std::ranges::sort(names);
  return names;
}

bool Module::has_kernel(std::string_view name) const {
  const Symbol symbol = linker_->find(nullptr, name);
  return symbol.function != nullptr && symbol.function->is_kernel;
}

const Kernel& Module::kernel(std::string_view name) {
  const auto lock = linker_->lock();
  return linker_->kernel(name);
}

BufferPtr Module::variable(std::string_view name) {
  const auto lock = linker_->lock();
  const Symbol symbol = linker_->find(nullptr, name);
  return symbol.variable != nullptr ? linker_->storage(*symbol.unit, *symbol.variable) : nullptr;
}

}  // namespace warpsmith::sim::ptx
