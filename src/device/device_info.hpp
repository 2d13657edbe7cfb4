#pragma once

#include <cstdint>
#include <string>

namespace warpsmith {

enum class Backend { kCuda, kSim, kOpenCl, kHip };

// All that a solver may know of the device that will run it.
struct DeviceInfo {
  Backend backend = Backend::kSim;
  int index = 0;
  std::string model;           // "NVIDIA H100 80GB HBM3"
  int compute_capability = 0;  // 90 for sm_90; 0 where the device does not run PTX.
  std::string amd_target;      // "gfx942"; empty where the device does not run AMD's code objects.
  int sm_count = 0;
  int max_threads_per_block = 0;
  int max_threads_per_sm = 0;
  std::int64_t shared_bytes_per_block = 0;  // The most that a block can ask for.
  std::int64_t shared_bytes_per_sm = 0;
  std::int64_t l2_bytes = 0;
  std::int64_t memory_bytes = 0;

  // Sustained rates, for cost models.
  double memory_bytes_per_us = 0;  // Read plus written.
  double fp32_flops_per_us = 0;
  double tensor_flops_per_us = 0;  // 16-bit operands; TF32 runs at half of it.

  bool simulated() const { return backend == Backend::kSim; }
  // TMA, wgmma, clusters and dependent launch: kernels are compiled for sm_90a.
  bool is_hopper() const { return compute_capability == 90; }
  // The lanes of kernel/warp.cuh; 0 where only portable kernels run, as on OpenCL and RDNA.
  int warp_size() const {
    return compute_capability > 0 ? 32 : amd_target.starts_with("gfx9") ? 64 : 0;
  }
};

}  // namespace warpsmith
