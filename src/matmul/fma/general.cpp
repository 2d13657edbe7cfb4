#include <algorithm>

#include "matmul/fma/engines.hpp"
#include "matmul/fma/params.h"
#include "tune/cost.hpp"

namespace warpsmith::mm {
namespace {

struct Tiling {
  std::int64_t m, n;
  std::int64_t each;  // A thread has each x each accumulators.
  Fitted efficiency;  // Of a full device, as a share of its fp32 rate.
};

const Tiling kTilings[]{{128, 128, 8, Fitted{0.369}},
                        {64, 64, 4, Fitted{0.246}},
                        {128, 16, 4, Fitted{0.2}},
                        {16, 128, 4, Fitted{0.112}},
                        {32, 32, 4, Fitted{0.22}}};
const Fitted kFixedSteps{0.963};  // What finding places and writing the result cost.
const Fitted kStepLatencyUs{1.2};
const Fitted kMemoryPrice{1.3};

}  // namespace

GeneralFmaEngine::GeneralFmaEngine(Contraction product, const DeviceInfo& device)
    : Engine(std::move(product), device, false) {
  shortlist_ = {.most = 2};
  // A narrow grid has up to 2^30 blocks, and a block has at least one result.
  is_wide_ =
      product_.span() > kMaxNarrowIndex || product_.tensors[product_.result].elements > 1 << 30;
  for (const auto& [m, n, each, efficiency] : kTilings) {
    // With the wider kind of Place.
    const std::int64_t bytes = 8 * kGeneralStep * (m + n + 8) + 32 * (m + n + 2 * kGeneralRing);
    const bool fits = bytes <= device.shared_bytes_per_block &&
                      std::max(product_.m.size() / m, product_.n.size() / n) < kMaxNarrowIndex;
    const std::int64_t threads = m * n / (each * each), blocks = fits ? 512 / threads : 0;
    tiles_.push_back(
        {{{"tile_m", m}, {"tile_n", n}}, m, n, kGeneralStep, threads, blocks, tiles_.size()});
  }
}

double GeneralFmaEngine::kernel_us(const Grid& grid) const {
  const Tile& tile = grid.tile;
  const double step_us = 2.0 * tile.m * tile.n * tile.k * device_.sm_count /
                         (device_.fp32_flops_per_us * kTilings[tile.variant].efficiency);
  const double busy_us =
      step_us * (grid.mean_steps + kFixedSteps) * cost::blocks_per_sm(device_, grid.blocks);
  return cost::kLaunchUs + std::max({busy_us, kStepLatencyUs * (grid.steps + kFixedSteps),
                                     kMemoryPrice * memory_us(grid)});
}

Launch GeneralFmaEngine::launch_of(const Grid& grid) const {
  const auto copy = [&](int factor) {
    return Value(static_cast<u32>(copy_of(product_, factor, true)));
  };
  return {{"matmul/fma/general.cu", "general_gemm", {{"EACH", kTilings[grid.tile.variant].each}}},
          {},
          {{"a_copy", copy(product_.a)}, {"b_copy", copy(product_.b)}}};
}

}  // namespace warpsmith::mm
