#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <span>

#include "compat/runtime/annotations.hpp"
#include "compat/runtime/call.hpp"
#include "compat/runtime/code.hpp"
#include "compat/runtime/device.hpp"
#include "compat/runtime/findings.hpp"
#include "compat/runtime/work.hpp"
#include "core/error.hpp"
#include "device/trace.hpp"
#include "sim/core/device_printf.hpp"
#include "sim/journal.hpp"
#include "sim/statistics/session.hpp"

namespace warpsmith::runtime {
namespace {

constexpr int kPortableClusterBlocks = 8;

// A stack, since an argument of one <<<...>>> launch may make another.
struct PendingLaunches {
  static constexpr std::size_t kDeepest = 64;
  LaunchConfig configs[kDeepest];
  std::size_t count = 0;
};
thread_local PendingLaunches pending_launches;

std::string text_of(Dim3 size) { return fmt::format("({},{},{})", size.x, size.y, size.z); }

bool fits(Dim3 size, Dim3 most) {
  return size.x - 1 < most.x && size.y - 1 < most.y && size.z - 1 < most.z;
}

[[noreturn]] void refuse_launch(const Function& function, Status status, const std::string& why) {
  throw Failure{status, fmt::format("{} is not launched: {}", sim::demangle(function.name), why)};
}

void check_cluster(const Function& function, const sim::Launch& launch) {
  const Dim3 cluster = launch.cluster;
  const Dim3 grid = launch.grid;
  const std::uint64_t most = max_cluster_blocks(function);
  const auto refuse_cluster = [&](const std::string& rule) {
    refuse_launch(function, Status::kInvalidClusterSize,
                  fmt::format("the cluster is {}; it must {}", text_of(cluster), rule));
  };
  if (!fits(cluster, largest_block()) || cluster.count() > most) {
    refuse_cluster(fmt::format("have from 1 to {} blocks", most));
  }
  if (grid.x % cluster.x != 0 || grid.y % cluster.y != 0 || grid.z % cluster.z != 0) {
    refuse_cluster("divide the grid, " + text_of(grid));
  }
  if (const auto required = function.kernel().required_cluster; required && *required != cluster) {
    refuse_cluster("be the kernel's own, " + text_of(*required));
  }
}

void check_launch(const Function& function, const sim::Launch& launch, std::size_t shared_bytes) {
  const sim::GpuModel gpu = sim::machine().gpu();
  if (!fits(launch.grid, largest_grid())) {
    refuse_launch(function, Status::kInvalidConfiguration,
                  fmt::format("the grid is {}; it must be from (1,1,1) to {}", text_of(launch.grid),
                              text_of(largest_grid())));
  }
  const bool is_possible = fits(launch.block, largest_block()) &&
                           launch.block.count() <= static_cast<unsigned>(gpu.max_threads_per_block);
  const auto threads = static_cast<int>(launch.block.count());
  if (is_possible && threads > function.threads_by_registers()) {
    refuse_launch(function, Status::kLaunchOutOfResources,
                  fmt::format("a thread needs {} registers, so an SM holds {} and not the block's "
                              "{}; use a smaller block, or __launch_bounds__",
                              function.registers(), function.threads_by_registers(), threads));
  }
  if (!is_possible || threads > function.max_threads()) {
    refuse_launch(
        function, is_possible ? Status::kInvalidValue : Status::kInvalidConfiguration,
        fmt::format("the block is {}; it must have from 1 to {} threads, within {}",
                    text_of(launch.block), function.max_threads(), text_of(largest_block())));
  }
  if (shared_bytes > static_cast<std::size_t>(function.max_dynamic_shared_bytes())) {
    refuse_launch(function, Status::kInvalidValue,
                  fmt::format("it asks for {} bytes of dynamic shared memory; its {} is {}",
                              shared_bytes, api_name("FuncAttributeMaxDynamicSharedMemorySize"),
                              function.max_dynamic_shared_bytes()));
  }
  if (const auto required = function.kernel().required_block;
      required && *required != launch.block) {
    refuse_launch(function, Status::kInvalidValue,
                  fmt::format("the block is {}; it must be the kernel's own, {}",
                              text_of(launch.block), text_of(*required)));
  }
  check_cluster(function, launch);
  const std::uint64_t resident =
      resident_blocks_per_sm(function, threads, shared_bytes) * std::uint64_t{1} * gpu.sm_count;
  if (launch.cooperative && launch.grid.count() > resident) {
    refuse_launch(function, Status::kCooperativeLaunchTooLarge,
                  fmt::format("a cooperative grid of {} blocks cannot be resident; at most {} can",
                              launch.grid.count(), resident));
  }
}

std::string decode_argument(const sim::Parameter& parameter, const std::byte* data) {
  if (parameter.bytes > 8 || parameter.type == "b8") return decode_bytes(data, parameter.bytes);
  std::uint64_t bits = 0;
  std::memcpy(&bits, data, parameter.bytes);
  const auto low = static_cast<std::uint32_t>(bits);
  if (parameter.type == "f32") return fmt::format("{}f", std::bit_cast<float>(low));
  if (parameter.type == "f64") return fmt::format("{}", std::bit_cast<double>(bits));
  if (parameter.bytes < 8) return std::to_string(static_cast<std::int32_t>(low));
  const sim::BufferPtr buffer = sim::machine().memory().find(reinterpret_cast<void*>(bits));
  if (!buffer) return std::to_string(static_cast<std::int64_t>(bits));
  return fmt::format("{:#x} (byte {} of {}, {} bytes)", bits, bits - buffer->address, buffer->label,
                     buffer->bytes);
}

void trace(std::optional<TraceSpan>& span, const sim::Kernel& kernel, const sim::Launch& launch) {
  TracedArguments arguments;
  for (const sim::Parameter& parameter : kernel.parameters) {
    arguments.emplace_back(fmt::format("argument {}", arguments.size()),
                           decode_argument(parameter, &launch.parameters[parameter.offset]));
  }
  const LaunchShape shape{launch.grid, launch.block, launch.dynamic_shared_bytes,
                          static_cast<std::uint32_t>(launch.cluster.count()), launch.starts_early};
  span.emplace(sim::demangle(kernel.name), shape, arguments,
               reinterpret_cast<Stream>(launch.stream));
}

// The program's exit handlers are not run: they would wait for the lock, and find false leaks.
void end_after_last_launch() {
  static std::int64_t left = [] {
    const char* most = std::getenv(sim::kMaxLaunchesVariable);
    return most != nullptr ? std::strtoll(most, nullptr, 10) : -1;
  }();
  if (left-- != 0) return;
  sim::flush_device_output();
  report_repeats();
  sim::journal(sim::Record::kCutShort);
  std::fflush(nullptr);
  _exit(0);
}

void show_progress(const Function& function) {
  constexpr auto kInterval = std::chrono::seconds(10);
  static const bool kIsWatched = isatty(STDERR_FILENO) != 0;
  static std::int64_t launches = 0;
  static auto last_shown = std::chrono::steady_clock::now();
  ++launches;
  if (!kIsWatched || std::chrono::steady_clock::now() < last_shown + kInterval) return;
  last_shown = std::chrono::steady_clock::now();
  fmt::print(stderr, "warpsmith: at launch {}, of {:.80}\n", launches,
             sim::demangle(function.name));
}

}  // namespace

void push_configuration(const LaunchConfig& config) {
  // An argument that throws leaves its launch behind, so the oldest ones give way.
  pending_launches.configs[pending_launches.count++ % PendingLaunches::kDeepest] = config;
}

Status pop_configuration(Dim3* grid, Dim3* block, std::size_t* shared_bytes, Handle* stream) {
  PendingLaunches& pending = pending_launches;
  if (pending.count == 0) return last_error() = Status::kMissingConfiguration;
  const LaunchConfig& config = pending.configs[--pending.count % PendingLaunches::kDeepest];
  *grid = config.grid;
  *block = config.block;
  *shared_bytes = config.shared_bytes;
  *stream = config.stream;
  return Status::kSuccess;
}

Dim3 cluster_of(const Function& function, const LaunchConfig& config) {
  for (const LaunchAttribute& attribute : std::span(config.attributes, config.attribute_count)) {
    const auto& [x, y, z] = attribute.value.cluster;
    if (attribute.id == LaunchAttributeId::kClusterDimension && (x | y | z) != 0) return {x, y, z};
  }
  if (function.settings.cluster.count() > 0) return function.settings.cluster;
  return function.kernel().required_cluster.value_or(Dim3{});
}

int max_cluster_blocks(const Function& function) {
  const int most = sim::machine().gpu().max_cluster_blocks;
  return function.settings.large_clusters_allowed ? most : std::min(most, kPortableClusterBlocks);
}

int resident_blocks_per_sm(const Function& function, std::int64_t threads,
                           std::size_t dynamic_shared_bytes) {
  if (threads > function.max_threads() ||
      dynamic_shared_bytes > static_cast<std::size_t>(function.max_dynamic_shared_bytes())) {
    return 0;
  }
  const int blocks = sim::machine().gpu().resident_blocks_per_sm(
      threads,
      static_cast<std::int64_t>(function.kernel().static_shared_bytes + dynamic_shared_bytes));
  const auto whole_warps = static_cast<int>(std::max<std::int64_t>(threads + 31, 32) / 32 * 32);
  return std::min(blocks, function.threads_by_registers() / whole_warps);
}

void set_attribute(KernelWork& work, const LaunchAttribute& attribute) {
  const LaunchAttributeValue& value = attribute.value;
  switch (attribute.id) {
    case LaunchAttributeId::kCooperative: work.launch.cooperative = value.number != 0; break;
    case LaunchAttributeId::kProgrammaticStreamSerialization:
      work.launch.starts_early = value.number != 0;
      break;
    case LaunchAttributeId::kClusterDimension:
      work.launch.cluster = cluster_of(find_function(work.function),
                                       {.attributes = &attribute, .attribute_count = 1});
      break;
    default: break;
  }
}

KernelWork kernel_work(const void* address, const LaunchConfig& config, void** arguments) {
  const Function& function = find_function(address);
  const sim::Kernel& kernel = function.kernel();
  require(config.attributes != nullptr || config.attribute_count == 0);
  KernelWork work{
      .function = function.stub != nullptr ? function.stub : &function,
      .launch = {.grid = config.grid,
                 .block = config.block,
                 .cluster = cluster_of(function, {}),
                 .dynamic_shared_bytes = static_cast<std::uint32_t>(config.shared_bytes)},
      .parameters = std::vector<std::byte>(kernel.parameter_bytes)};
  for (const LaunchAttribute& attribute : std::span(config.attributes, config.attribute_count)) {
    set_attribute(work, attribute);
  }
  check_launch(function, work.launch, config.shared_bytes);
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    require(arguments != nullptr && arguments[i] != nullptr);
    std::memcpy(&work.parameters[kernel.parameters[i].offset], arguments[i],
                kernel.parameters[i].bytes);
  }
  return work;
}

void run(const KernelWork& work, sim::StreamId stream) {
  end_after_last_launch();
  const Function& function = find_function(work.function);
  show_progress(function);
  const sim::Kernel& kernel = function.kernel();
  sim::Launch launch = work.launch;
  launch.parameters = work.parameters;
  launch.stream = stream;
  launch.registers = function.registers();
  std::optional<TraceSpan> span;
  if (is_tracing()) trace(span, kernel, launch);
  sim::set_restrictions(annotations().restrictions(
      bound_permissions().empty() ? Handle::kNull : bound_permissions().back()));
  sim::LaunchResult result;
  try {
    result = sim::launch_and_report(kernel, launch);
  } catch (const Error& error) {
    refuse(fmt::format("cannot simulate {}: {}", sim::demangle(function.name), error.what()));
    throw Failure{.status = Status::kLaunchOutOfResources, .is_explained = true};
  }
  sim::set_restrictions({});
  report(sim::take_violations());
  record_faults(result.reports);
  report(std::move(result.reports));
}

}  // namespace warpsmith::runtime
