#include "ops/conv/solvers/mma/common.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/tensor.hpp"
#include "ops/conv/launch.hpp"
#include "ops/conv/layout.hpp"

namespace warpsmith::conv::mma {

Refusal require_mma(const Spec& spec, const DeviceInfo& device) {
  if (device.compute_capability < 80) {
    return fmt::format("the device is {}; it must be an NVIDIA GPU of sm_80 or later",
                       device.model);
  }
  if (!offsets_fit_32_bits(spec)) return "a tensor spans 2^31 elements or more; offsets are 32-bit";
  return {};
}

KernelSpec product_kernel(const Spec& spec, const std::string& folder, const std::string& name,
                          std::vector<Define> defines) {
  defines.insert(defines.begin(), {element_define(spec.dtype), {"STRICT", is_strict(spec)}});
  return {fmt::format("ops/conv/solvers/{}/{}.cu", folder, name), name, std::move(defines)};
}

matmul::L2Prefetch plan_prefetch(const Spec& spec, OperandIndex tensor, const DeviceInfo& device,
                                 std::int64_t blocks) {
  const std::int64_t bytes = span_bytes(describe(spec, tensor)) / 16 * 16;
  if (!device.is_hopper() || spec.alignment < 16 || bytes > device.l2_bytes / 4) return {};
  const std::int64_t first_wave = std::min<std::int64_t>(blocks, device.sm_count);
  return {static_cast<u32>(bytes), static_cast<u32>(round_up(ceil_div(bytes, first_wave), 1024))};
}

std::int64_t resident_blocks(const DeviceInfo& device, std::int64_t shared_bytes,
                             std::int64_t most) {
  constexpr std::int64_t kReservedPerBlock = 1024;
  if (shared_bytes > device.shared_bytes_per_block) return 0;
  return std::clamp<std::int64_t>(device.shared_bytes_per_sm / (shared_bytes + kReservedPerBlock),
                                  1, most);
}

double clocks_per_us(const DeviceInfo& device) {
  const int lanes = device.compute_capability == 80 ? 64 : 128;
  return device.fp32_flops_per_us / (2.0 * lanes * device.sm_count);
}

double multiply_adds_per_clock(const Spec& spec, const DeviceInfo& device) {
  // On Hopper only wgmma reaches the stated rate; FFMA shares its issue slots with the loads.
  const double tensor = device.tensor_flops_per_us * (device.is_hopper() ? 0.78 : 1);
  const double flops = is_strict(spec) ? 0.8 * device.fp32_flops_per_us
                       : spec.tf32     ? tensor / 2
                                       : tensor;
  return flops / (2.0 * device.sm_count * clocks_per_us(device));
}

std::vector<RankedConfig> fastest(std::vector<RankedConfig> configs, std::size_t count) {
  std::ranges::stable_sort(configs, {}, &RankedConfig::us);
  configs.resize(std::min(count, configs.size()));
  return configs;
}

std::vector<Config> near_the_best(std::vector<RankedConfig> configs, std::size_t count,
                                  double factor) {
  configs = fastest(std::move(configs), count);
  std::vector<Config> near;
  for (const auto& [config, us] : configs) {
    if (us <= factor * configs[0].us) near.push_back(config);
  }
  return near;
}

}  // namespace warpsmith::conv::mma
