#include "sim/timing/gpu/occupancy.hpp"

#include <algorithm>
#include <utility>

#include "sim/timing/listing.hpp"

namespace warpsmith::sim::timing {
namespace {

constexpr u64 kRegisterGranule = 8;
constexpr u64 kSharedGranule = 128;
constexpr s64 kKiB = 1024;

// Shared memory is taken from L1 in steps.
s64 carve_out(s64 bytes) {
  for (const s64 step : {0, 8, 16, 32, 64, 100, 132, 164, 196, 228}) {
    if (bytes <= step * kKiB) return step * kKiB;
  }
  return bytes;
}

}  // namespace

Occupancy find_occupancy(const Hardware& hardware, const BlockNeeds& needs) {
  const auto warp_registers =
      static_cast<s64>(align_up(std::max(needs.registers, 1), kRegisterGranule) * kLanes);
  const auto shared = static_cast<s64>(
      align_up(needs.shared_bytes + hardware.shared_bytes_reserved, kSharedGranule));
  // Each scheduler has its share of the registers.
  const s64 warps_by_registers =
      hardware.registers_per_sm / hardware.schedulers / warp_registers * hardware.schedulers;
  const std::pair<s64, std::string_view> limits[] = {
      {hardware.threads_per_sm / kLanes / needs.warps, "threads"},
      {hardware.blocks_per_sm, "blocks"},
      {hardware.shared_bytes_per_sm / std::max<s64>(shared, 1), "shared memory"},
      {warps_by_registers / needs.warps, "registers"}};
  const auto [fitting, limit] = std::ranges::min(limits, {}, [](const auto& l) { return l.first; });
  Occupancy occupancy{static_cast<int>(std::max<s64>(fitting, 1)), limit, hardware.l1_bytes};
  if (hardware.l1_includes_shared) {
    const s64 taken = std::min(carve_out(shared * occupancy.blocks), hardware.shared_bytes_per_sm);
    occupancy.l1_bytes = std::max<s64>(0, hardware.l1_bytes - taken);
  }
  return occupancy;
}

}  // namespace warpsmith::sim::timing
