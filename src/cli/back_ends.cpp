#include "cli/back_ends.hpp"

#include "core/error.hpp"
#include "device/cuda/cuda_device.hpp"
#include "device/hip/compiler.hpp"
#include "device/hip/hip_device.hpp"
#include "device/hip/runtime.hpp"
#include "device/nvrtc.hpp"
#include "device/opencl/api.hpp"
#include "device/opencl/opencl_device.hpp"

namespace warpsmith::cli {
namespace {

// One back end's trouble must not hide the others.
BackEnd survey(BackEnd back_end, const std::string& absence, void (*fill)(BackEnd&)) {
  try {
    if (absence.empty()) {
      fill(back_end);
    } else {
      back_end.status = "no device, since " + absence;
    }
  } catch (const Error& error) {
    back_end.status = error.what();
  }
  return back_end;
}

std::string nvrtc_name(const Target& target) {
  const int version = nvrtc_version(target);
  return fmt::format("NVRTC {}.{}", version / 100, version % 100);
}

void fill_cuda(BackEnd& back_end) {
  for (int i = 0; i < cuda::driver().device_count; ++i) {
    back_end.devices.push_back({fmt::format("cuda:{}", i), cuda::query_device(i)});
  }
  back_end.status = nvrtc_name(cuda::target_for(back_end.devices[0].info));
}

void fill_hip(BackEnd& back_end) {
  for (int i = 0; i < hip::driver().device_count; ++i) {
    back_end.devices.push_back({fmt::format("hip:{}", i), hip::query_device(i)});
  }
  back_end.status = hip::compiler_name();
}

void fill_opencl(BackEnd& back_end) {
  for (int i = 0; i < std::ssize(opencl::api().devices); ++i) {
    const auto [info, driver, refusal] = opencl::query_device(i);
    back_end.devices.push_back({fmt::format("opencl:{}", i), info, driver, refusal});
  }
  back_end.status = "each driver's own compiler";
}

void fill_simulator(BackEnd& back_end) {
  for (const char* name : {"sim:h100", "sim:h200", "sim:a100", "sim:rtx5090"}) {
    back_end.devices.push_back({name, open_device(name).info()});
  }
  back_end.status = nvrtc_name({});
}

std::string describe(const ListedDevice& device) {
  const DeviceInfo& info = device.info;
  const std::string size =
      info.compute_capability != 0
          ? fmt::format("sm_{}, {} SMs", info.compute_capability, info.sm_count)
          : fmt::format("{} compute units", info.sm_count);
  std::string text = fmt::format("  {:<9} {}{}: {}, {:.1f} GiB\n", device.name,
                                 info.simulated() ? "simulated " : "", info.model, size,
                                 static_cast<double>(info.memory_bytes) / (1 << 30));
  if (!device.driver.empty()) text += fmt::format("{:12}{}\n", "", device.driver);
  if (!device.refusal.empty()) text += fmt::format("{:12}cannot be used: {}\n", "", device.refusal);
  return text;
}

}  // namespace

std::vector<BackEnd> list_back_ends() {
  return {survey({.title = "CUDA"}, cuda::driver().absence, fill_cuda),
          survey({.title = "HIP",
                  .caveat = "This back end is compiled, but has not been run on hardware."},
                 hip::driver().absence, fill_hip),
          survey({.title = "OpenCL",
                  .caveat = "This back end has run on PoCL and on one NVIDIA GPU; run `warpsmith "
                            "selftest` first."},
                 opencl::api().absence, fill_opencl),
          survey({.title = "Simulator"}, "", fill_simulator)};
}

std::string describe(const std::vector<BackEnd>& back_ends) {
  std::string text;
  for (const BackEnd& back_end : back_ends) {
    text += fmt::format("{}: {}\n", back_end.title, back_end.status);
    for (const ListedDevice& device : back_end.devices) text += describe(device);
    if (!back_end.caveat.empty()) text += fmt::format("  {}\n", back_end.caveat);
  }
  return text;
}

}  // namespace warpsmith::cli
