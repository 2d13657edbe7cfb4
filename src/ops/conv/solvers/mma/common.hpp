// What the host sides of the kernels over warp_product.cuh have in common.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "device/device_info.hpp"
#include "matmul/l2_prefetch.h"
#include "ops/conv/spec.hpp"
#include "tune/solver.hpp"

namespace warpsmith::conv::mma {

// sm_80 or later, and offsets that fit 32 bits.
Refusal require_mma(const Spec& spec, const DeviceInfo& device);

// IEEE fp32, which the tensor cores cannot give.
inline bool is_strict(const Spec& spec) { return spec.dtype == DataType::kFp32 && !spec.tf32; }

// Whether the windows cover the input exactly once.
inline bool windows_tile(const Axis& axis) {
  return axis.pad == 0 && axis.window() == axis.taps && axis.in == axis.out * axis.taps &&
         (axis.out == 1 || axis.stride == axis.taps);
}

// A kernel under ops/conv/solvers, with -DELEMENT and -DSTRICT added to its options.
KernelSpec product_kernel(const Spec& spec, const std::string& folder, const std::string& name,
                          std::vector<Define> defines);

// For a grid of `blocks`. Empty for a tensor that would crowd the cache.
matmul::L2Prefetch plan_prefetch(const Spec& spec, OperandIndex tensor, const DeviceInfo& device,
                                 std::int64_t blocks);

// How many blocks fit an SM, by their shared memory and up to `most`; 0 if not even one does.
std::int64_t resident_blocks(const DeviceInfo& device, std::int64_t shared_bytes,
                             std::int64_t most);

// Cost models count an SM's clocks.
double clocks_per_us(const DeviceInfo& device);
double multiply_adds_per_clock(const Spec& spec, const DeviceInfo& device);

// The `count` configs of the least time, best first.
struct RankedConfig {
  Config config;
  double us;
};
std::vector<RankedConfig> fastest(std::vector<RankedConfig> configs, std::size_t count);
// Of those, the ones that take less than `factor` times the best.
std::vector<Config> near_the_best(std::vector<RankedConfig> configs, std::size_t count,
                                  double factor);

}  // namespace warpsmith::conv::mma
