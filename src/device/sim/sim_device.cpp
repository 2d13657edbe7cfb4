#include "device/sim/sim_device.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "core/error.hpp"
#include "core/once_map.hpp"
#include "core/settings.hpp"
#include "core/text.hpp"
#include "device/compiler.hpp"
#include "device/hip/compiler.hpp"
#include "sim/amdgpu/module.hpp"
#include "sim/machine.hpp"
#include "sim/machines/description.hpp"
#include "sim/ptx/module.hpp"
#include "sim/ptx/tensor_map.hpp"
#include "sim/statistics/session.hpp"
#include "sim/submission.hpp"

namespace warpsmith {
namespace {

thread_local std::vector<sim::Extent> declared_tensors;

struct SimKernel final : Kernel {
  explicit SimKernel(const sim::Kernel& decoded) : decoded(&decoded) {}
  const sim::Kernel* decoded;
};

void throw_if_any(const std::vector<sim::Report>& reports) {
  if (reports.empty()) return;
  std::string text = sim::to_text(reports);
  text.pop_back();
  throw check_failed("the simulator found:\n{}", text);
}

// NVRTC puts its working folder before the names of embedded files, where they never were.
std::string without_folder(std::string ptx, const std::string& file) {
  const std::size_t end = ptx.rfind('/' + file + '"');
  if (end == std::string::npos) return ptx;
  const std::size_t quote = ptx.rfind('"', end);
  const std::string folder = ptx.substr(quote, end + 1 - quote);
  for (std::size_t at = ptx.find(folder); at != std::string::npos; at = ptx.find(folder, at + 1)) {
    ptx.replace(at, folder.size(), 1, '"');
  }
  return ptx;
}

sim::StreamId id_of(Stream stream) { return reinterpret_cast<sim::StreamId>(stream); }

void submit(Stream stream, const sim::Task& task) {
  throw_if_any(sim::submit(id_of(stream), task));
}

// A generation's solvers count on SMs no smaller than its real ones, so a smaller SM gets older
// ones.
int suited_capability(const sim::Description& description) {
  const sim::timing::Hardware& hardware = description.hardware;
  const std::int64_t kib = (hardware.shared_bytes_per_sm - hardware.shared_bytes_reserved) / 1024;
  if (kib < 99 || hardware.threads_per_sm < 1536) return 75;
  const bool is_small_hopper =
      description.compute_capability == 90 && (kib < 227 || hardware.threads_per_sm < 2048);
  return is_small_hopper ? 80 : description.compute_capability;
}

// Solvers see the machine described, though the simulator may run more.
DeviceInfo info_of(const sim::GpuModel& gpu) {
  const sim::timing::Hardware& hardware = gpu.description->hardware;
  const double sm_clocks_per_us = hardware.sm_count * hardware.clock_mhz;
  const double fp32_lanes = gpu.warp_lanes() * hardware.schedulers / hardware.fp32.interval;
  const int capability = gpu.is_amd() ? 0 : suited_capability(*gpu.description);
  const std::int64_t block_bytes = std::clamp<std::int64_t>(
      hardware.shared_bytes_per_sm - hardware.shared_bytes_reserved, 0, gpu.shared_bytes_per_block);
  return {.backend = Backend::kSim,
          .model = gpu.name,
          .compute_capability = capability,
          .amd_target = gpu.amd_target,
          .sm_count = gpu.sm_count,
          .max_threads_per_block = std::min(gpu.max_threads_per_block, hardware.threads_per_sm),
          .max_threads_per_sm = hardware.threads_per_sm,
          .shared_bytes_per_block = block_bytes,
          // Solvers take it that one block can have it all, less what the system keeps.
          .shared_bytes_per_sm = std::min(hardware.shared_bytes_per_sm, block_bytes + 1024),
          .l2_bytes = gpu.l2_bytes,
          .memory_bytes = gpu.memory_bytes,
          // The shares of the peaks that the CUDA device states, so that cost models choose alike.
          .memory_bytes_per_us = 895 * hardware.dram_gigabytes_per_second,
          .fp32_flops_per_us = 0.897 * sm_clocks_per_us * 2 * fp32_lanes,
          .tensor_flops_per_us = 0.745 * sm_clocks_per_us * 2 *
                                 (capability == 90 ? hardware.wgmma_rate : hardware.mma_rate)};
}

class SimDevice final : public Device {
 public:
  explicit SimDevice(std::string_view model)
      : gpu_(sim::open_gpu_model(model)),
        info_(info_of(gpu_)),
        target_{info_.compute_capability, CodeKind::kPtx} {}

  const DeviceInfo& info() const override { return info_; }

  double clock_mhz() const { return gpu_.description->hardware.clock_mhz; }

  void* allocate(std::int64_t bytes, std::string_view label) override {
    return machine_.memory().allocate(bytes, sim::MemoryKind::kDevice, std::string(label));
  }
  void release(void* pointer) noexcept override { machine_.memory().release(pointer); }
  std::int64_t free_bytes() override {
    return std::min(gpu_.memory_bytes, machine_.memory().available_bytes());
  }

  void copy_to_device(void* to, const void* from, std::int64_t bytes) override {
    copy_now(to, from, bytes);
  }
  void copy_to_host(void* to, const void* from, std::int64_t bytes) override {
    copy_now(to, from, bytes);
  }
  void copy_on_device(void* to, const void* from, std::int64_t bytes, Stream stream) override {
    submit(stream, [=](sim::StreamId id) { return sim::machine().copy(to, from, bytes, id); });
  }
  void fill(void* to, std::uint8_t byte, std::int64_t bytes, Stream stream) override {
    submit(stream, [=](sim::StreamId id) { return sim::machine().fill(to, byte, bytes, id); });
  }

  const Kernel& kernel(const KernelSpec& spec) override {
    const std::string key = module_key(spec);
    return kernels_.get(key + '\n' + spec.entry, [&] {
      const auto& module = modules_.get(key, [&]() -> std::unique_ptr<sim::Module> {
        if (gpu_.is_amd()) {
          return sim::amdgpu::load_module(
              machine_.memory(), spec.file,
              hip::compile_kernel(spec, hip::usual_target(gpu_.amd_target)));
        }
        return std::make_unique<sim::ptx::Module>(
            machine_.memory(), spec.file, without_folder(compile_kernel(spec, target_), spec.file));
      });
      return SimKernel(module->kernel(spec.entry));
    });
  }
  std::string fingerprint(const KernelSpec& spec) override {
    return gpu_.is_amd() ? hip::kernel_fingerprint(spec, hip::usual_target(gpu_.amd_target))
                         : kernel_fingerprint(spec, target_);
  }
  TensorMap encode(const TensorMapDesc& desc, const void* base) override {
    return sim::ptx::encode_tensor_map(desc, base);
  }

  void launch(const Kernel& kernel, const LaunchShape& shape,
              std::span<const KernelArgument> arguments, Stream stream) override {
    const sim::Kernel& decoded = *static_cast<const SimKernel&>(kernel).decoded;
    const sim::Launch launch{.grid = shape.grid,
                             .block = shape.block,
                             .cluster = {shape.cluster},
                             .dynamic_shared_bytes = shape.shared_bytes,
                             .cooperative = shape.is_cooperative,
                             .starts_early = shape.starts_early && info_.is_hopper(),
                             .gpu = &gpu_};
    submit(stream, [&decoded, launch, parameters = pack(decoded, arguments),
                    extents = declared_tensors](sim::StreamId id) {
      sim::Launch now = launch;
      now.parameters = parameters;
      now.extents = extents;
      now.stream = id;
      return sim::launch_and_report(decoded, now).reports;
    });
  }
  void synchronize(Stream stream) override { machine_.synchronize(machine_.record(id_of(stream))); }

  // One run is enough: simulated time repeats, and the host's says nothing about a GPU's.
  double time_us(const std::function<void(Stream)>& enqueue, int /*replays*/) override {
    if (models_time(info_)) return sim::time_work([&] { enqueue(nullptr); }).microseconds;
    const auto start = std::chrono::steady_clock::now();
    enqueue(nullptr);
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
        .count();
  }

  std::optional<Extent> allocation_at(const void* pointer) override {
    const sim::BufferPtr buffer = machine_.memory().find(pointer);
    if (!buffer) return std::nullopt;
    return Extent{reinterpret_cast<const void*>(buffer->address), buffer->bytes, buffer->label};
  }
  void declare_tensors(std::span<const Extent> tensors) override {
    declared_tensors.clear();
    for (const Extent& tensor : tensors)
      declared_tensors.push_back({tensor.start, tensor.bytes, tensor.label});
  }

 private:
  void copy_now(void* to, const void* from, std::int64_t bytes) {
    copy_on_device(to, from, bytes, nullptr);
    synchronize(nullptr);
  }

  static std::vector<std::byte> pack(const sim::Kernel& kernel,
                                     std::span<const KernelArgument> arguments) {
    if (arguments.size() != kernel.parameters.size()) {
      throw bad_input("{} takes {} arguments, but got {}", kernel.name, kernel.parameters.size(),
                      arguments.size());
    }
    std::vector<std::byte> packed(kernel.parameter_bytes);
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const sim::Parameter& parameter = kernel.parameters[i];
      if (arguments[i].size != parameter.bytes) {
        throw bad_input("argument {} of {} takes {} bytes, but got {}", i, kernel.name,
                        parameter.bytes, arguments[i].size);
      }
      std::memcpy(&packed[parameter.offset], arguments[i].data, parameter.bytes);
    }
    return packed;
  }

  sim::Machine& machine_ = sim::machine();
  sim::GpuModel gpu_;
  DeviceInfo info_;
  Target target_;
  OnceMap<std::unique_ptr<sim::Module>> modules_;
  OnceMap<SimKernel> kernels_;
};

}  // namespace

std::unique_ptr<Device> open_sim_device(std::string_view model) {
  return std::make_unique<SimDevice>(model);
}

std::string canonical_sim_model(std::string_view model) {
  constexpr std::string_view kPrefix = "sim:";
  // `warpsmith sim --gpu` reaches a program that names only "sim" through this setting.
  if (const std::string_view named = settings().device;
      model.empty() && to_lower(named).starts_with(kPrefix)) {
    model = named.substr(kPrefix.size());
  }
  if (model.empty()) return sim::default_gpu_name(models_time({.backend = Backend::kSim}));
  return sim::is_shipped_gpu(model) ? to_lower(model) : std::string(model);
}

bool models_time(const DeviceInfo& device) {
  return device.simulated() && sim::timing_options().scope != sim::TimingScope::kOff;
}

double simulated_clock_mhz(const Device& device) {
  return dynamic_cast<const SimDevice&>(device).clock_mhz();
}

}  // namespace warpsmith
