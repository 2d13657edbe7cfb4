#include "tune/executable.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/parallel.hpp"
#include "core/tensor.hpp"
#include "device/compiler.hpp"
#include "device/trace.hpp"
#include "tune/at_hand.hpp"
#include "tune/declared_tensors.hpp"

namespace warpsmith {
namespace {

constexpr std::int64_t kWorkspaceAlignment = 256;

void* aligned_workspace(const Call& call) {
  const auto address = reinterpret_cast<std::intptr_t>(call.workspace);
  return reinterpret_cast<void*>(round_up(address, kWorkspaceAlignment));
}

void* resolve(const BufferRef& place, const Call& call) {
  void* base = place.operand == BufferRef::kWorkspace      ? aligned_workspace(call)
               : place.operand < std::ssize(call.operands) ? call.operands[place.operand]
                                                           : nullptr;
  return base == nullptr ? nullptr : static_cast<char*>(base) + place.byte_offset;
}

// Holds the values of one launch's arguments at a time.
class ArgumentBinder {
 public:
  ArgumentBinder(Device& device, const Call& call) : device_(device), call_(call) {}

  std::span<const KernelArgument> bind(const Launch& step) {
    for (std::size_t i = 0; i < step.arguments.size(); ++i) {
      const auto& content = step.arguments[i].content;
      if (const auto* place = std::get_if<BufferRef>(&content)) {
        pointers_.at(i) = resolve(*place, call_);
        arguments_[i] = {&pointers_[i], sizeof(void*), true};
      } else if (const auto* map = std::get_if<TensorMapRef>(&content)) {
        maps_.at(i) = device_.encode(map->desc, resolve(map->base, call_));
        arguments_[i] = {&maps_[i], sizeof(TensorMap), false};
      } else {
        const auto& bytes = std::get<Value>(content).bytes;
        arguments_.at(i) = {bytes.data(), static_cast<std::uint32_t>(bytes.size()), false};
      }
    }
    return {arguments_.data(), step.arguments.size()};
  }

 private:
  std::array<TensorMap, kMaxKernelArguments> maps_;
  std::array<KernelArgument, kMaxKernelArguments> arguments_;
  std::array<void*, kMaxKernelArguments> pointers_;
  Device& device_;
  const Call& call_;
};

void check_inside_allocation(Device& device, const Extent& tensor) {
  const std::optional<Extent> allocation = device.allocation_at(tensor.start);
  if (!allocation) {
    throw check_failed("guard: {} ({} bytes at {}) is in no live allocation of the device",
                       tensor.label, tensor.bytes, tensor.start);
  }
  const std::int64_t offset =
      static_cast<const char*>(tensor.start) - static_cast<const char*>(allocation->start);
  if (const std::int64_t excess = offset + tensor.bytes - allocation->bytes; excess > 0) {
    throw check_failed(
        "guard: {} ({} bytes at {}) ends {} bytes past its allocation ({} bytes at {})",
        tensor.label, tensor.bytes, tensor.start, excess, allocation->bytes, allocation->start);
  }
}

// A struct is shown as 32-bit words.
std::string describe(const Value& value) {
  const auto as = [&](auto number) {
    std::memcpy(&number, value.bytes.data(), sizeof number);
    return fmt::format("{}", number);
  };
  if (*value.type == typeid(std::int64_t)) return as(std::int64_t{});
  if (*value.type == typeid(std::uint64_t)) return as(std::uint64_t{});
  if (*value.type == typeid(std::uint32_t)) return as(std::uint32_t{});
  if (*value.type == typeid(std::int32_t)) return as(std::int32_t{});
  if (*value.type == typeid(float)) return as(float{});
  if (*value.type == typeid(double)) return as(double{});
  return decode_bytes(value.bytes.data(), value.bytes.size());
}

// All that the kernel is told by an argument, but for the caller's addresses.
std::string identity_of(const Argument& argument) {
  const auto place = [](const BufferRef& ref) {
    return fmt::format("{}+{}", ref.operand, ref.byte_offset);
  };
  if (const auto* ref = std::get_if<BufferRef>(&argument.content)) return place(*ref);
  if (const auto* value = std::get_if<Value>(&argument.content)) {
    return {reinterpret_cast<const char*>(value->bytes.data()), value->bytes.size()};
  }
  const auto& [base, map] = std::get<TensorMapRef>(argument.content);
  return fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {} {}", place(base),
                     static_cast<int>(map.mode), static_cast<int>(map.element), map.rank,
                     map.extents, map.byte_strides, map.traversal_strides, map.swizzle_bytes,
                     map.l2_promotion_bytes, map.box, map.lower_corner, map.upper_corner,
                     map.channels_per_pixel, map.pixels_per_column);
}

}  // namespace

std::int64_t padded_workspace_bytes(const Recipe& recipe) {
  return recipe.workspace_bytes == 0 ? 0 : recipe.workspace_bytes + kWorkspaceAlignment;
}

std::string recipe_fingerprint(Device& device, const Recipe& recipe) {
  std::string all = std::to_string(recipe.workspace_bytes);
  for (const auto& [kernel, shape, arguments] : recipe.launches) {
    const auto& [grid, block, shared_bytes, cluster, starts_early, is_cooperative] = shape;
    all += fmt::format("\n{} {} {} {} {} {} {} {} {} {} {}", device.fingerprint(kernel),
                       kernel.entry, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                       shared_bytes, cluster, starts_early);
    if (is_cooperative) all += " cooperative";
    for (const Argument& argument : arguments) all += '\n' + identity_of(argument);
  }
  return hash_hex(all).substr(0, 16);
}

Executable::Executable(Device& device, const Problem& problem, Recipe recipe)
    : device_(&device), recipe_(std::move(recipe)), kernels_(recipe_.launches.size()) {
  for (const Operand& operand : problem.operands()) {
    const bool is_used = operand.access != Access::kUnused;
    extents_.push_back({nullptr, is_used ? span_bytes(operand.desc) : 0, operand.name});
  }
  // On a busy host, starting a thread takes longer than all the rest of planning a new shape.
  const auto unseen = std::ranges::count_if(
      recipe_.launches, [&](const Launch& step) { return !is_at_hand(device, step.kernel); });
  parallel_for(
      std::ssize(kernels_),
      [&](std::int64_t i) {
        kernels_[i] = &load_kernel(device, recipe_.launches[i].kernel);
        device.check_launch(*kernels_[i], recipe_.launches[i].shape);
      },
      unseen > 1 ? settings().compile_threads : 1);
}

void Executable::check_workspace(const Call& call) const {
  if (call.workspace_bytes < workspace_bytes() ||
      (workspace_bytes() > 0 && call.workspace == nullptr)) {
    throw bad_input("the workspace has {} bytes; this solution needs {}",
                    call.workspace == nullptr ? 0 : call.workspace_bytes, workspace_bytes());
  }
}

void Executable::join_launches() {
  std::vector<LaunchSeries::Step> steps(kernels_.size());
  for (std::size_t i = 0; i < steps.size(); ++i)
    steps[i] = {kernels_[i], recipe_.launches[i].shape};
  series_ = device_->join(steps);
}

void Executable::run(const Call& call) const {
  check_workspace(call);
  if (device_->info().simulated() || settings().guard || is_tracing()) return run_watched(call);
  if (series_) {
    ArgumentBinder binder(*device_, call);
    const auto arguments_of = [&](std::size_t i) { return binder.bind(recipe_.launches[i]); };
    if (series_->try_launch(arguments_of, call.stream)) return;
  }
  for (std::size_t i = 0; i < kernels_.size(); ++i) launch(i, call);
}

void Executable::launch(std::size_t index, const Call& call) const {
  const Launch& step = recipe_.launches[index];
  ArgumentBinder binder(*device_, call);
  device_->launch(*kernels_[index], step.shape, binder.bind(step), call.stream);
}

void Executable::run_watched(const Call& call) const {
  std::vector<Extent> tensors;
  for (std::size_t i = 0; i < std::min(extents_.size(), call.operands.size()); ++i) {
    if (extents_[i].bytes == 0) continue;
    tensors.push_back({call.operands[i], extents_[i].bytes, extents_[i].label});
  }
  if (recipe_.workspace_bytes > 0) {
    tensors.push_back({aligned_workspace(call), recipe_.workspace_bytes, "workspace"});
  }
  const bool waits = settings().guard && !device_->is_capturing(call.stream);
  const auto blaming = [&](const std::string& culprit, const auto& action) {
    try {
      action();
      if (waits) device_->synchronize(call.stream);
    } catch (const Error& error) {
      if (!waits) throw;
      throw Error(error.kind(), fmt::format("guard: in {}: {}", culprit, error.what()));
    }
  };
  if (waits) {
    blaming("work queued before this call", [] {});
    for (const Extent& tensor : tensors) check_inside_allocation(*device_, tensor);
  }

  const DeclaredTensors declared(*device_, tensors);
  for (std::size_t i = 0; i < kernels_.size(); ++i) {
    const Launch& step = recipe_.launches[i];
    std::optional<TraceSpan> span;
    if (is_tracing()) {
      TracedArguments arguments;
      for (const Argument& argument : step.arguments) {
        arguments.emplace_back(argument.name, describe_argument(argument, call));
      }
      span.emplace(step.kernel.entry, step.shape, arguments, call.stream);
    }
    blaming(fmt::format("launch {} of {}, {} ({}; {})", i + 1, kernels_.size(), step.kernel.entry,
                        step.kernel.file, describe(step.shape)),
            [&] { launch(i, call); });
  }
}

std::string Executable::describe_argument(const Argument& argument, const Call& call) const {
  const auto describe_place = [&](const BufferRef& place) {
    if (resolve(place, call) == nullptr) return std::string("null");
    const bool is_workspace = place.operand == BufferRef::kWorkspace;
    return fmt::format("{} ({}+{}, of {} bytes)", resolve(place, call),
                       is_workspace ? "workspace" : extents_.at(place.operand).label,
                       place.byte_offset,
                       is_workspace ? recipe_.workspace_bytes : extents_[place.operand].bytes);
  };
  if (const auto* place = std::get_if<BufferRef>(&argument.content)) return describe_place(*place);
  if (const auto* value = std::get_if<Value>(&argument.content)) return describe(*value);
  const auto& [base, desc] = std::get<TensorMapRef>(argument.content);
  return fmt::format("{} over {}", describe(desc), describe_place(base));
}

}  // namespace warpsmith
