// Memory, compilation, launches and timing on one GPU, real or simulated.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/tensor_map.hpp"
#include "device/device_info.hpp"
#include "device/kernel_spec.hpp"
#include "warpsmith/tensor.hpp"

namespace warpsmith {

// A loaded kernel. Each back end derives its own, and keeps it for as long as the device lives.
class Kernel {
 public:
  virtual ~Kernel() = default;
};

// One kernel parameter: `size` bytes at `data`.
struct KernelArgument {
  const void* data;
  std::uint32_t size;
  bool is_pointer;  // OpenCL passes pointers by a call of their own.
};

inline constexpr std::size_t kMaxKernelArguments = 32;

// Launches that are made again and again with new arguments, and cost the host less as one.
class LaunchSeries {
 public:
  struct Step {
    const Kernel* kernel;
    LaunchShape shape;
  };
  // A step's arguments, which need last only until it is next called.
  using Binder = std::function<std::span<const KernelArgument>(std::size_t step)>;

  virtual ~LaunchSeries() = default;
  // As Device::launch() for each step. False if it queued nothing, and the caller must do that.
  virtual bool try_launch(const Binder& arguments_of, Stream stream) = 0;
};

// A stretch of device memory.
struct Extent {
  const void* start = nullptr;
  std::int64_t bytes = 0;
  std::string label;
};

// Every method may be called from any thread. Failures are thrown as Error: kUnavailable for
// memory and compilers, kCheckFailed for a kernel's fault.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;

  // Aligned to 256 bytes. `label` names the buffer in fault reports.
  virtual void* allocate(std::int64_t bytes, std::string_view label) = 0;
  virtual void release(void* pointer) noexcept = 0;
  virtual std::int64_t free_bytes() = 0;

  // In order with the default stream, and complete on return.
  virtual void copy_to_device(void* to, const void* from, std::int64_t bytes) = 0;
  virtual void copy_to_host(void* to, const void* from, std::int64_t bytes) = 0;
  // Queued on `stream`.
  virtual void copy_on_device(void* to, const void* from, std::int64_t bytes, Stream stream) = 0;
  virtual void fill(void* to, std::uint8_t byte, std::int64_t bytes, Stream stream) = 0;

  // From memory, else the disk cache, else the compiler. Different kernels compile concurrently.
  virtual const Kernel& kernel(const KernelSpec& spec) = 0;
  // Makes a later kernel() quick, without disturbing the device.
  virtual void precompile(const KernelSpec& spec) { kernel(spec); }
  // A hash of the code (see KernelSource), the options, the target and the compiler's version.
  virtual std::string fingerprint(const KernelSpec& spec) = 0;
  virtual TensorMap encode(const TensorMapDesc& desc, const void* base) = 0;

  // Throws kUnavailable if this device cannot give the kernel such blocks or clusters.
  virtual void check_launch(const Kernel& /*kernel*/, const LaunchShape& /*shape*/) {}
  // Allocates nothing and never waits for the device.
  virtual void launch(const Kernel& kernel, const LaunchShape& shape,
                      std::span<const KernelArgument> arguments, Stream stream) = 0;
  // Null where the device has no quicker way than one launch at a time.
  virtual std::unique_ptr<LaunchSeries> join(std::span<const LaunchSeries::Step> /*steps*/) {
    return nullptr;
  }
  virtual void synchronize(Stream stream) = 0;

  // The device time, in microseconds, of the launches that `enqueue` makes on the stream it is
  // given: the median of `replays`, free of launch gaps. The simulator returns the host's time.
  virtual double time_us(const std::function<void(Stream)>& enqueue, int replays) = 0;

  // The live allocation that holds `pointer`, if there is one.
  virtual std::optional<Extent> allocation_at(const void* /*pointer*/) { return std::nullopt; }
  // Tells the simulator's checker that, until the next call from this thread, an access outside
  // these tensors is a fault even within the allocations that hold them. An empty list ends that.
  virtual void declare_tensors(std::span<const Extent> /*tensors*/) {}
  // While more calls have said true than false, released memory is kept for later allocations.
  virtual void reuse_memory(bool /*on*/) noexcept {}
  // Whether work on `stream` is being recorded in a graph, and so cannot be waited for.
  virtual bool is_capturing(Stream /*stream*/) { return false; }
  // True once a kernel's fault has made the device useless to this process.
  virtual bool is_lost() { return false; }
};

// "cuda[:N]", "sim[:MODEL]", "opencl[:N]" or "hip[:N]". An empty name is WARPSMITH_DEVICE, else the
// first GPU, else the simulated H100. A device is opened once and lives until the process ends.
Device& open_device(std::string_view name = {});
// The names of this machine's GPUs, such as "cuda:0".
std::vector<std::string> gpu_names();
// "cuda:0 (NVIDIA H100 80GB HBM3)" or "sim (simulated NVIDIA H100 80GB HBM3)".
std::string describe(const DeviceInfo& device);
std::string describe(const LaunchShape& shape);
std::string describe(const TensorMapDesc& map);

// Has the device keep released memory for the length of a scope.
class MemoryReuse {
 public:
  explicit MemoryReuse(Device& device) : device_(device) { device_.reuse_memory(true); }
  ~MemoryReuse() { device_.reuse_memory(false); }
  MemoryReuse(const MemoryReuse&) = delete;
  MemoryReuse& operator=(const MemoryReuse&) = delete;

 private:
  Device& device_;
};

// Device memory that is released at the end of its scope.
class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  DeviceBuffer(Device& device, std::int64_t bytes, std::string_view label)
      : device_(&device), data_(device.allocate(bytes, label)), bytes_(bytes) {}
  DeviceBuffer(DeviceBuffer&& other) noexcept { *this = std::move(other); }
  DeviceBuffer& operator=(DeviceBuffer&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~DeviceBuffer() {
    if (data_ != nullptr) device_->release(data_);
  }

  void* data() const { return data_; }
  std::int64_t bytes() const { return bytes_; }

 private:
  Device* device_ = nullptr;
  void* data_ = nullptr;
  std::int64_t bytes_ = 0;
};

// Compiles if need be, then launches on the default stream: for references, checks and tests.
template <class... Args>
void launch_now(Device& device, const KernelSpec& spec, const LaunchShape& shape,
                const Args&... args) {
  const std::array<KernelArgument, sizeof...(Args)> arguments{
      // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer's own size is what is passed.
      KernelArgument{&args, sizeof(Args), std::is_pointer_v<Args>}...};
  device.launch(device.kernel(spec), shape, arguments, nullptr);
}

}  // namespace warpsmith
