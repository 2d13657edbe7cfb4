#pragma once

#include "core/error.hpp"
#include "device/compiler.hpp"
#include "device/device.hpp"
#include "device/hip/compiler.hpp"

namespace warpsmith {

// A GPU that is not here: enough of one to choose for, and to compile for.
class AbsentGpu final : public Device {
 public:
  explicit AbsentGpu(DeviceInfo model) : info_(std::move(model)) {
    info_.backend = is_amd() ? Backend::kHip : Backend::kCuda;
  }

  const DeviceInfo& info() const override { return info_; }
  void precompile(const KernelSpec& spec) override {
    is_amd() ? hip::compile_kernel(spec, amd_target()) : compile_kernel(spec, target());
  }
  std::string fingerprint(const KernelSpec& spec) override {
    return is_amd() ? hip::kernel_fingerprint(spec, amd_target())
                    : kernel_fingerprint(spec, target());
  }

  void* allocate(std::int64_t, std::string_view) override { refuse(); }
  void release(void*) noexcept override {}
  std::int64_t free_bytes() override { refuse(); }
  void copy_to_device(void*, const void*, std::int64_t) override { refuse(); }
  void copy_to_host(void*, const void*, std::int64_t) override { refuse(); }
  void copy_on_device(void*, const void*, std::int64_t, Stream) override { refuse(); }
  void fill(void*, std::uint8_t, std::int64_t, Stream) override { refuse(); }
  const Kernel& kernel(const KernelSpec&) override { refuse(); }
  TensorMap encode(const TensorMapDesc&, const void*) override { refuse(); }
  void launch(const Kernel&, const LaunchShape&, std::span<const KernelArgument>, Stream) override {
    refuse();
  }
  void synchronize(Stream) override { refuse(); }
  double time_us(const std::function<void(Stream)>&, int) override { refuse(); }

 private:
  bool is_amd() const { return !info_.amd_target.empty(); }
  std::string amd_target() const { return hip::usual_target(info_.amd_target); }
  Target target() const { return {info_.compute_capability, CodeKind::kCubin}; }
  [[noreturn]] void refuse() const { throw unavailable("there is no {} here", info_.model); }

  DeviceInfo info_;
};

}  // namespace warpsmith
