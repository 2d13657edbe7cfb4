#include "device/cuda/cuda_device.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <vector>

#include "core/error.hpp"
#include "core/once_map.hpp"
#include "device/block_pool.hpp"
#include "device/cuda/context.hpp"
#include "device/cuda/kernel_chain.hpp"
#include "device/cuda/launch_graph.hpp"
#include "device/cuda/primary_context.hpp"

namespace warpsmith::cuda {
namespace {

int device_handle(int index) {
  if (!driver().absence.empty()) {
    throw unavailable("there is no device cuda:{}: {}", index, driver().absence);
  }
  if (index >= driver().device_count) {
    throw unavailable("there is no device cuda:{}: the last is cuda:{}", index,
                      driver().device_count - 1);
  }
  int handle = 0;
  check(driver().cuDeviceGet(&handle, index), "open the GPU");
  return handle;
}

MapElement map_element(TensorMapDesc::Element element) {
  constexpr std::array kByElement{kMapUint8, kMapFp16, kMapBf16, kMapFp32, kMapTf32, kMapInt64};
  return kByElement.at(static_cast<std::size_t>(element));
}

// The driver numbers 0, smallest, 2 * smallest, ... as 0, 1, 2, ...
int doubling_code(int bytes, int smallest) {
  return static_cast<int>(std::bit_width(static_cast<unsigned>(bytes / smallest)));
}

struct CudaKernel final : Kernel {
  explicit CudaKernel(KernelSpec spec) : spec(std::move(spec)) {}

  struct Loaded {
    Handle function;
    std::uint64_t generation;  // The context's.
    int max_threads;
    std::int64_t max_dynamic_shared_bytes;
  };

  KernelSpec spec;
  mutable std::atomic<const Loaded*> loaded = nullptr;
};

// The driver's form of a shape. It points into itself.
class DriverLaunch {
 public:
  DriverLaunch(const LaunchShape& shape, Stream stream)
      : config_{{shape.grid.x, shape.grid.y, shape.grid.z},
                {shape.block.x, shape.block.y, shape.block.z},
                shape.shared_bytes,
                stream,
                attributes_.data(),
                0} {
    unsigned& count = config_.attribute_count;
    if (shape.cluster > 1) attributes_[count++] = {kClusterShape, {shape.cluster, 1, 1}};
    if (shape.starts_early) attributes_[count++] = {kStartsEarly, {1}};
    if (shape.is_cooperative) attributes_[count++] = {kCooperative, {1}};
  }
  DriverLaunch(const DriverLaunch&) = delete;
  DriverLaunch& operator=(const DriverLaunch&) = delete;

  const LaunchConfig* config() const { return &config_; }

 private:
  std::array<LaunchAttribute, 3> attributes_;
  LaunchConfig config_;
};

class DriverDevice final : public Device {
 public:
  DriverDevice(const Driver& api, DeviceInfo info, ModuleCompiler compiler)
      : api_(api), info_(std::move(info)), compiler_(std::move(compiler)) {}

  const DeviceInfo& info() const override { return info_; }

  void* allocate(std::int64_t bytes, std::string_view label) override {
    const BesideCapture scope(context(), api_);
    return pool_.allocate(bytes, label);
  }
  void release(void* pointer) noexcept override {
    const BesideCapture scope(context(), api_);
    pool_.release(pointer);
  }
  void reuse_memory(bool on) noexcept override {
    const BesideCapture scope(context(), api_);
    pool_.reuse(on);
  }
  std::int64_t free_bytes() override {
    const BesideCapture scope(context(), api_);
    std::size_t free = 0;
    std::size_t total = 0;
    api_.check(api_.cuMemGetInfo_v2(&free, &total), "ask for the free memory");
    return static_cast<std::int64_t>(free) + pool_.spare_bytes();
  }
  std::optional<Extent> allocation_at(const void* pointer) override {
    const CurrentContext scope(context(), api_);
    Extent extent;
    if (api_.cuPointerGetAttribute(&extent.start, kRangeStart, pointer) != 0 ||
        api_.cuPointerGetAttribute(&extent.bytes, kRangeBytes, pointer) != 0) {
      return std::nullopt;
    }
    return extent;
  }

  void copy_to_device(void* to, const void* from, std::int64_t bytes) override {
    if (bytes == 0) return;
    const BesideCapture scope(context(), api_);
    api_.check(api_.cuMemcpyHtoD_v2(to, from, bytes), "copy to the GPU");
    // From pageable memory, the copy returns once the bytes are staged.
    api_.check(api_.cuStreamSynchronize(nullptr), "copy to the GPU");
  }
  void copy_to_host(void* to, const void* from, std::int64_t bytes) override {
    if (bytes == 0) return;
    const BesideCapture scope(context(), api_);
    api_.check(api_.cuMemcpyDtoH_v2(to, from, bytes), "copy from the GPU");
  }
  void copy_on_device(void* to, const void* from, std::int64_t bytes, Stream stream) override {
    if (bytes == 0) return;
    const CurrentContext scope(context(), api_);
    api_.check(api_.cuMemcpyDtoDAsync_v2(to, from, bytes, stream), "copy within the GPU");
  }
  void fill(void* to, std::uint8_t byte, std::int64_t bytes, Stream stream) override {
    if (bytes == 0) return;
    const CurrentContext scope(context(), api_);
    api_.check(api_.cuMemsetD8Async(to, byte, bytes, stream), "fill the GPU's memory");
  }

  void precompile(const KernelSpec& spec) override { code_for(spec); }
  const Kernel& kernel(const KernelSpec& spec) override {
    const CudaKernel& kernel = *kernels_.get(module_key(spec) + ' ' + spec.entry,
                                             [&] { return std::make_unique<CudaKernel>(spec); });
    load(kernel, context_.current());
    return kernel;
  }
  std::string fingerprint(const KernelSpec& spec) override { return compiler_.fingerprint(spec); }

  TensorMap encode(const TensorMapDesc& desc, const void* base) override {
    if (api_.cuTensorMapEncodeTiled == nullptr)
      throw unavailable("{} has no tensor maps", api_.family);
    const CurrentContext scope(context(), api_);
    TensorMap map;
    const MapElement element = map_element(desc.element);
    const int swizzle = doubling_code(desc.swizzle_bytes, 32);
    const int promotion = doubling_code(desc.l2_promotion_bytes, 64);
    constexpr int kNoInterleave = 0;
    constexpr int kFillWithZeros = 0;
    const Result result =
        desc.mode == TensorMapDesc::Mode::kTiled
            ? api_.cuTensorMapEncodeTiled(&map, element, desc.rank, base, desc.extents.data(),
                                          &desc.byte_strides[1], desc.box.data(),
                                          desc.traversal_strides.data(), kNoInterleave, swizzle,
                                          promotion, kFillWithZeros)
            : api_.cuTensorMapEncodeIm2col(&map, element, desc.rank, base, desc.extents.data(),
                                           &desc.byte_strides[1], desc.lower_corner.data(),
                                           desc.upper_corner.data(), desc.channels_per_pixel,
                                           desc.pixels_per_column, desc.traversal_strides.data(),
                                           kNoInterleave, swizzle, promotion, kFillWithZeros);
    if (result != 0) api_.fail(result, fmt::format("encode a {} at {}", describe(desc), base));
    return map;
  }

  void check_launch(const Kernel& kernel, const LaunchShape& shape) override {
    const PrimaryContext::State state = context_.current();
    const CudaKernel::Loaded& loaded = load(kernel, state);
    const auto refuse = [&](const std::string& reason) {
      throw unavailable("cannot launch {} with {}: {}", name_of(kernel), describe(shape), reason);
    };
    if (shape.block.count() > static_cast<std::uint64_t>(loaded.max_threads)) {
      refuse(fmt::format("a block of it may have {} threads", loaded.max_threads));
    }
    if (shape.shared_bytes > loaded.max_dynamic_shared_bytes) {
      refuse(
          fmt::format("a block of it may have {} shared bytes", loaded.max_dynamic_shared_bytes));
    }
    const CurrentContext scope(state.handle, api_);
    if (shape.is_cooperative) {
      int blocks = 0;
      if (api_.cuOccupancyMaxActiveBlocksPerMultiprocessor == nullptr ||
          api_.cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, loaded.function,
                                                           static_cast<int>(shape.block.count()),
                                                           shape.shared_bytes) != 0 ||
          shape.grid.count() > static_cast<std::uint64_t>(blocks) * info_.sm_count) {
        refuse("this GPU cannot hold all its blocks at once");
      }
    }
    if (shape.cluster == 1) return;
    // A MIG slice, or a chip with SMs fused off, may have no room for a large cluster.
    int clusters = 0;
    if (api_.cuOccupancyMaxActiveClusters == nullptr ||
        api_.cuOccupancyMaxActiveClusters(&clusters, loaded.function,
                                          DriverLaunch(as_run(shape), nullptr).config()) != 0 ||
        clusters == 0) {
      refuse("this GPU has no room for such a cluster");
    }
  }

  void launch(const Kernel& kernel, const LaunchShape& shape,
              std::span<const KernelArgument> arguments, Stream stream) override {
    const PrimaryContext::State state = context_.current();
    Handle function = load(kernel, state).function;
    const CurrentContext scope(state.handle, api_);
    if (stream == &timed_chain_) return timed_chain_->append(function, as_run(shape), arguments);
    if (const Result result =
            api_.cuLaunchKernelEx(DriverLaunch(as_run(shape), stream).config(), function,
                                  values_of(arguments).data(), nullptr)) {
      api_.fail(result, fmt::format("launch {} with {}", name_of(kernel), describe(shape)));
    }
  }

  std::unique_ptr<LaunchSeries> join(std::span<const LaunchSeries::Step> steps) override {
    std::vector<GraphStep> nodes;
    for (const auto& [kernel, shape] : steps) {
      nodes.push_back({load(*kernel, context_.current()).function, as_run(shape)});
    }
    return make_launch_graph(*this, api_, context_, nodes);
  }

  void synchronize(Stream stream) override {
    const BesideCapture scope(context(), api_);
    api_.check(api_.cuStreamSynchronize(stream), "wait for the GPU");
  }
  bool is_capturing(Stream stream) override {
    if (stream == &timed_chain_) return true;
    const CurrentContext scope(context(), api_);
    int status = 0;
    api_.check(api_.cuStreamIsCapturing(stream, &status), "ask about the stream");
    return status != 0;
  }
  bool is_lost() override {
    const BesideCapture scope(context(), api_);
    return is_fault(api_.cuStreamSynchronize(nullptr));
  }

  double time_us(const std::function<void(Stream)>& enqueue, int replays) override {
    const std::lock_guard lock(timing_mutex_);
    const BesideCapture scope(context(), api_);
    constexpr std::string_view kAction = "time kernels";
    const OwnedHandle stream = make_stream(api_);
    std::vector<OwnedHandle> events;
    while (std::ssize(events) <= replays) {
      Handle event = nullptr;
      api_.check(api_.cuEventCreate(&event, 0), kAction);
      events.emplace_back(event, api_.cuEventDestroy_v2);
    }
    std::optional<KernelChain> chain;
    if (api_.cuGraphCreate != nullptr) {
      timed_chain_ = &chain.emplace(api_);
      enqueue(static_cast<Stream>(&timed_chain_));
      chain->instantiate(stream.get());
    }
    // The caller may have prepared its data on the default stream.
    api_.check(api_.cuStreamSynchronize(nullptr), kAction);
    api_.check(api_.cuEventRecord(events[0].get(), stream.get()), kAction);
    for (int i = 1; i <= replays; ++i) {
      chain ? chain->launch(stream.get()) : enqueue(stream.get());
      api_.check(api_.cuEventRecord(events[i].get(), stream.get()), kAction);
    }
    api_.check(api_.cuStreamSynchronize(stream.get()), kAction);
    std::vector<float> milliseconds(replays);
    for (int i = 0; i < replays; ++i) {
      api_.check(api_.cuEventElapsedTime(&milliseconds[i], events[i].get(), events[i + 1].get()),
                 kAction);
    }
    std::ranges::sort(milliseconds);
    return 1000.0 * milliseconds.at((replays - 1) / 2);
  }

 private:
  const std::string& code_for(const KernelSpec& spec) {
    return code_.get(module_key(spec), [&] { return compiler_.compile(spec); });
  }

  Handle context() noexcept { return context_.current().handle; }

  static const std::string& name_of(const Kernel& kernel) {
    return static_cast<const CudaKernel&>(kernel).spec.entry;
  }

  LaunchShape as_run(LaunchShape shape) const {
    shape.starts_early = shape.starts_early && info_.compute_capability >= 90;
    return shape;
  }

  // Loads it on first use, and again after a reset of the device.
  const CudaKernel::Loaded& load(const Kernel& any, const PrimaryContext::State& state) {
    const auto& kernel = static_cast<const CudaKernel&>(any);
    const CudaKernel::Loaded* loaded = kernel.loaded;
    if (loaded != nullptr && loaded->generation == state.generation) return *loaded;
    const std::string module = fmt::format("{} {}", state.generation, module_key(kernel.spec));
    kernel.loaded = loaded = &functions_.get(module + ' ' + kernel.spec.entry, [&] {
      return load_function(kernel.spec, module, state);
    });
    return *loaded;
  }

  CudaKernel::Loaded load_function(const KernelSpec& spec, const std::string& module_name,
                                   const PrimaryContext::State& state) {
    const std::string& code = code_for(spec);
    const BesideCapture scope(state.handle, api_);
    const std::string action = fmt::format("load {} from {}", spec.entry, spec.file);
    Handle module = modules_.get(module_name, [&] {
      Handle loaded = nullptr;
      api_.check(api_.cuModuleLoadData(&loaded, code.data()), action);
      return loaded;
    });
    CudaKernel::Loaded loaded{nullptr, state.generation, info_.max_threads_per_block,
                              info_.shared_bytes_per_block};
    Handle& function = loaded.function;
    api_.check(api_.cuModuleGetFunction(&function, module, spec.entry.c_str()), action);
    if (api_.cuFuncSetAttribute == nullptr) return loaded;
    int static_bytes = 0;
    api_.check(api_.cuFuncGetAttribute(&static_bytes, kStaticSharedBytes, function), action);
    api_.check(api_.cuFuncGetAttribute(&loaded.max_threads, kFunctionMaxThreads, function), action);
    loaded.max_dynamic_shared_bytes -= static_bytes;
    // Lifting the limits once keeps launches free of state that threads would share.
    api_.check(api_.cuFuncSetAttribute(function, kMaxDynamicSharedBytes,
                                       static_cast<int>(loaded.max_dynamic_shared_bytes)),
               action);
    if (info_.is_hopper()) {
      api_.check(api_.cuFuncSetAttribute(function, kLargeClustersAllowed, 1), action);
    }
    return loaded;
  }

  const Driver& api_;
  DeviceInfo info_;
  ModuleCompiler compiler_;
  PrimaryContext context_{api_, info_.index, [this] { pool_.abandon(); }};
  // Its callers make the device's context current.
  BlockPool pool_{[this](std::int64_t bytes, std::string_view label) {
                    void* pointer = nullptr;
                    if (const Result result = api_.cuMemAlloc_v2(&pointer, bytes)) {
                      api_.fail(result, fmt::format("allocate {} bytes for {}", bytes, label));
                    }
                    return pointer;
                  },
                  [this](void* pointer) { api_.cuMemFree_v2(pointer); }};
  OnceMap<std::string> code_;
  OnceMap<Handle> modules_;
  OnceMap<CudaKernel::Loaded> functions_;
  OnceMap<std::unique_ptr<CudaKernel>> kernels_;

  std::mutex timing_mutex_;
  // Its own address is the stream that time_us() hands out, whose launches join the chain.
  KernelChain* timed_chain_ = nullptr;
};

}  // namespace

DeviceInfo query_device(int index) {
  const int handle = device_handle(index);
  constexpr std::string_view kAction = "ask about the GPU";
  const auto attribute = [&](DeviceAttribute which) {
    int value = 0;
    check(driver().cuDeviceGetAttribute(&value, which, handle), kAction);
    return value;
  };
  std::array<char, 256> name{};
  check(driver().cuDeviceGetName(name.data(), name.size(), handle), kAction);
  std::size_t memory_bytes = 0;
  check(driver().cuDeviceTotalMem_v2(&memory_bytes, handle), kAction);

  DeviceInfo info{
      .backend = Backend::kCuda,
      .index = index,
      .model = name.data(),
      .compute_capability = 10 * attribute(kCapabilityMajor) + attribute(kCapabilityMinor),
      .sm_count = attribute(kSmCount),
      .max_threads_per_block = attribute(kMaxThreadsPerBlock),
      .max_threads_per_sm = attribute(kMaxThreadsPerSm),
      .shared_bytes_per_block = attribute(kSharedBytesPerBlock),
      .shared_bytes_per_sm = attribute(kSharedBytesPerSm),
      .l2_bytes = attribute(kL2Bytes),
      .memory_bytes = static_cast<std::int64_t>(memory_bytes)};
  // Peak rates, scaled by the shares of them that an H100 sustains.
  const int capability = info.compute_capability;
  const double sm_clocks_per_us = info.sm_count * (attribute(kClockKilohertz) / 1000.0);
  const double transfers_per_us = 2 * (attribute(kMemoryClockKilohertz) / 1000.0);
  const int fp32_flops_per_clock = capability <= 80 ? 128 : 256;
  const int tensor_flops_per_clock = info.is_hopper() ? 4096 : capability % 20 == 0 ? 2048 : 1024;
  info.memory_bytes_per_us = 0.895 * transfers_per_us * attribute(kMemoryBusBits) / 8;
  info.fp32_flops_per_us = 0.897 * sm_clocks_per_us * fp32_flops_per_clock;
  info.tensor_flops_per_us = 0.745 * sm_clocks_per_us * tensor_flops_per_clock;
  return info;
}

Target target_for(const DeviceInfo& device) {
  // CUDA 13 compiles for nothing older than sm_75.
  return {device.compute_capability, CodeKind::kCubin,
          device.compute_capability < 75 ? 12 : driver().version / 1000};
}

std::unique_ptr<Device> open_cuda_device(int index) {
  const DeviceInfo info = query_device(index);
  const Target target = target_for(info);
  return open_driver_device(
      driver(), info,
      {[target](const KernelSpec& spec) { return kernel_fingerprint(spec, target); },
       [target](const KernelSpec& spec) { return compile_kernel(spec, target); }});
}

std::unique_ptr<Device> open_driver_device(const Driver& api, DeviceInfo info,
                                           ModuleCompiler compiler) {
  return std::make_unique<DriverDevice>(api, std::move(info), std::move(compiler));
}

}  // namespace warpsmith::cuda
