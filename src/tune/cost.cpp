#include "tune/cost.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/math.hpp"

namespace warpsmith {
namespace {

std::vector<const Fitted*>& fitted_constants() {
  static std::vector<const Fitted*> constants;
  return constants;
}

}  // namespace

Fitted::Fitted(double value, std::source_location place) : value_(value), place_(place) {
  fitted_constants().push_back(this);
}

std::span<const Fitted* const> Fitted::all() { return fitted_constants(); }

namespace cost {

double overlapped(double a, double b, double c) {
  return std::cbrt(a * a * a + b * b * b + c * c * c);
}

double pipelined(double a, double b) { return std::sqrt(std::hypot(a * a, b * b)); }

double clocks_per_us(const DeviceInfo& device) {
  const int fp32_lanes = device.compute_capability == 80 ? 64 : 128;
  return device.fp32_flops_per_us / (2.0 * fp32_lanes * device.sm_count);
}

std::int64_t resident_blocks(const DeviceInfo& device, const BlockUse& block) {
  constexpr std::int64_t kReservedSharedBytes = 1024, kSchedulers = 4, kSchedulerRegisters = 16384;
  if (block.shared_bytes > device.shared_bytes_per_block ||
      block.threads > device.max_threads_per_block) {
    return 0;
  }
  std::int64_t blocks = std::min(
      block.most, device.shared_bytes_per_sm / (block.shared_bytes + kReservedSharedBytes));
  if (const std::int64_t threads = round_up(block.threads, 32); threads > 0) {
    blocks = std::min(blocks, device.max_threads_per_sm / threads);
    if (block.registers > 0) {
      // Each scheduler holds whole warps in registers of its own.
      const std::int64_t warps = kSchedulerRegisters / (32 * round_up(block.registers, 8));
      blocks = std::min(blocks, kSchedulers * warps * 32 / threads);
    }
  }
  return std::max<std::int64_t>(blocks, 1);
}

std::int64_t usable_sms(const DeviceInfo& device, std::int64_t cluster) {
  // A cluster stays within a GPC. Those have up to 18 SMs, and on most chips some have under 16.
  const std::int64_t sms = cluster <= 2 ? device.sm_count : device.sm_count * 10 / 11;
  return std::max(cluster, sms / cluster * cluster);
}

std::int64_t blocks_per_sm(const DeviceInfo& device, std::int64_t blocks, std::int64_t cluster) {
  std::int64_t each = ceil_div(blocks, usable_sms(device, cluster));
  // A GPC holds only whole clusters. Most have 16 SMs or more, and the last as few as 8.
  const std::int64_t whole_gpcs = device.sm_count / 16 - 1;
  if (cluster <= 2 || whole_gpcs < 1) return each;
  while ((whole_gpcs * (16 * each / cluster) + 8 * each / cluster) * cluster < blocks &&
         each < cluster) {
    ++each;
  }
  return each;
}

}  // namespace cost
}  // namespace warpsmith
