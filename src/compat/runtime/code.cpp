#include "compat/runtime/code.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <unordered_map>

#include "compat/runtime/call.hpp"
#include "compat/runtime/findings.hpp"
#include "core/error.hpp"
#include "sim/machine.hpp"

namespace warpsmith::runtime {
namespace {

constexpr int kDefaultSharedBytes = 48 * 1024;

// A template's host function is registered by every file that uses it.
// The first stands for all, so that a kernel keeps its settings when a library is loaded.
using FunctionIndex = std::unordered_map<const void*, std::vector<Function*>>;

}  // namespace

const sim::Kernel& Function::kernel() const {
  sim::Module& module = image->module();
  // Of separately compiled code, some parts may have code for this GPU and others not.
  if (!module.has_kernel(name)) image->refuse_for_lack_of_code();
  try {
    return module.kernel(name);
  } catch (const Error& error) {
    refuse(fmt::format("cannot simulate {}: {}", sim::demangle(name), error.what()));
    throw Failure{.status = Status::kInvalidPtx, .is_explained = true};
  }
}

int Function::max_dynamic_shared_bytes() const {
  const sim::GpuModel gpu = sim::machine().gpu();
  const int most =
      gpu.is_amd() ? static_cast<int>(gpu.shared_bytes_per_block) : kDefaultSharedBytes;
  return settings.max_dynamic_shared_bytes.value_or(
      std::max(0, most - static_cast<int>(kernel().static_shared_bytes)));
}

int Function::registers() const { return image->registers_of(name); }

// Each quarter of an SM has its own registers, and gives them to a warp in eights for each lane.
int Function::threads_by_registers() const {
  constexpr int kRegistersOfQuarter = 16384;
  constexpr int kWarp = 32;
  const int granted = (std::max(registers(), 1) + 7) / 8 * 8;
  return 4 * kWarp * (kRegistersOfQuarter / (granted * kWarp));
}

int Function::max_threads() const {
  const int most = std::min(sim::machine().gpu().max_threads_per_block, threads_by_registers());
  const auto bound = static_cast<int>(kernel().max_threads);
  return bound > 0 ? std::min(bound, most) : most;
}

std::string object_holding(const void* address) {
  Dl_info info{};
  const std::string_view path = dladdr(address, &info) != 0 ? info.dli_fname : "the program";
  return std::string(path.substr(path.rfind('/') + 1));
}

Image::~Image() {
  auto& index = lasting<FunctionIndex>();
  for (Function& function : functions_) {
    index.erase(&function);
    std::vector<Function*>& namesakes = index[function.stub];
    std::erase(namesakes, &function);
    if (namesakes.empty()) index.erase(function.stub);
  }
}

Function& Image::add_function(const void* stub, std::string name) {
  Function& function = functions_.emplace_back(Function{this, stub, std::move(name)});
  auto& index = lasting<FunctionIndex>();
  index[&function] = {&function};
  if (stub != nullptr) index[stub].push_back(&function);
  return function;
}

Function& Image::function_named(std::string_view name) {
  const auto found = std::ranges::find(functions_, name, &Function::name);
  if (found != functions_.end()) return *found;
  require(module().has_kernel(name), Status::kSymbolNotFound);
  return add_function(nullptr, std::string(name));
}

void Image::add_variable(const void* host_twin, std::string name) {
  variables_.push_back({host_twin, nullptr, std::move(name)});
}

void Image::add_managed_variable(void** host_pointer, std::string name) {
  variables_.push_back({nullptr, host_pointer, std::move(name)});
}

void Image::refuse_for_lack_of_code() const {
  refuse(explain_lack_of_code());
  throw Failure{.status = Status::kNoKernelImageForDevice, .is_explained = true};
}

sim::Module& Image::module() {
  if (failure_) throw Failure{.status = *failure_, .is_explained = true};
  if (module_) return *module_;
  try {
    module_ = load();
    return *module_;
  } catch (const Failure& failure) {
    failure_ = failure.status;
  } catch (const Error& error) {
    refuse(fmt::format("cannot load the GPU code of {}: {}", name(), error.what()));
    failure_ = Status::kInvalidKernelImage;
  }
  throw Failure{.status = *failure_, .is_explained = true};
}

void Image::bind_managed_variables() {
  for (const Variable& variable : variables_) {
    if (variable.host_pointer == nullptr) continue;
    const sim::BufferPtr buffer = module().variable(variable.name);
    require(buffer != nullptr, Status::kInvalidSymbol);
    *variable.host_pointer = reinterpret_cast<void*>(buffer->address);
  }
  is_bound_ = true;
}

void Image::reset() {
  module_.reset();
  for (Function& function : functions_) function.settings = {};
  if (is_bound_) bind_managed_variables();
}

sim::BufferPtr Image::find_variable(const void* symbol) {
  const auto found = std::ranges::find_if(variables_, [&](const Variable& variable) {
    return variable.host_pointer != nullptr ? is_bound_ && *variable.host_pointer == symbol
                                            : variable.host_twin == symbol;
  });
  return found == variables_.end() ? nullptr : module().variable(found->name);
}

Function& find_function(const void* address) {
  const auto& index = lasting<FunctionIndex>();
  const auto found = index.find(address);
  if (found == index.end()) {
    throw Failure{Status::kInvalidDeviceFunction, fmt::format("{} is not a kernel", address)};
  }
  return *found->second.front();
}

sim::BufferPtr find_symbol(const void* symbol) {
  for (const auto& [handle, library] : all<Library>()) {
    if (sim::BufferPtr buffer = library->image->find_variable(symbol)) return buffer;
  }
  throw Failure{
      Status::kInvalidSymbol,
      fmt::format("{} is not a __device__, __constant__ or __managed__ variable", symbol)};
}

}  // namespace warpsmith::runtime
