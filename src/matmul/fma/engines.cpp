// The two engines whose threads have 8 x 8 accumulators: their tiles, model and launches.
#include "matmul/fma/engines.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/tensor.hpp"
#include "matmul/fma/async_shape.h"
#include "matmul/fma/params.h"
#include "tune/cost.hpp"

namespace warpsmith::mm {
namespace {

constexpr int kMaskBits = 31;

constexpr auto kAsyncTilings = std::to_array<AsyncShape>({
    {128, 128, 256, 16, 3, 2},
    {64, 128, 128, 16, 3, 4},
    {128, 64, 128, 16, 3, 4},
    {32, 256, 128, 16, 3, 3},
    {64, 64, 128, 32, 3, 3},
    {64, 64, 256, 32, 4, 2},
    {32, 64, 128, 32, 4, 3},
});

struct TiledTiling {
  std::int64_t m, n;
  std::int64_t registers;  // For a thread. Smaller blocks stage more elements in each.
};

constexpr auto kTiledTilings = std::to_array<TiledTiling>(
    {{128, 128, 128}, {64, 128, 168}, {128, 64, 168}, {64, 64, 168}, {32, 128, 168}});

// Counts a warp's issue slots.
struct Model {
  Fitted launch_us, memory_price;
  Fitted block_slots, step_slots, k_slots;
  Fitted vector_store_slots, single_store_slots, sector_slots;
  Fitted copy_slots[4];       // For each element, by kCopy...
  Fitted strided_copy_slots;  // Such a copy wastes part of every sector.
  Fitted slot_clocks;
  Fitted idle_warps;  // A scheduler issues as if it had this many more, which never can.
};

const Model kAsyncModel{.launch_us = Fitted{2.68},
                        .memory_price = Fitted{0.711},
                        .block_slots = Fitted{1220},
                        .step_slots = Fitted{25.4},
                        .k_slots = Fitted{40.3},
                        .vector_store_slots = Fitted{107},
                        .single_store_slots = Fitted{1590},
                        .sector_slots = Fitted{979},
                        .copy_slots = {Fitted{10.8},  // Along k.
                                       Fitted{14.5},  // Along rows.
                                       Fitted{5.77},  // Vectors of rows.
                                       Fitted{1.6}},
                        .strided_copy_slots = Fitted{7.27},
                        .slot_clocks = Fitted{1.31},
                        .idle_warps = Fitted{0.319}};
const Fitted kAsyncClusterUs{1.22};
const Fitted kFlatTileShare{0.145};
const Fitted kPhasePrice{0.572};  // Phases along a row write parts of the same sectors.

const Model kTiledModel{.launch_us = Fitted{1.35},
                        .memory_price = Fitted{0.583},
                        .block_slots = Fitted{1570},
                        .step_slots = Fitted{39.2},
                        .k_slots = Fitted{48.4},
                        .vector_store_slots = Fitted{190},
                        .single_store_slots = Fitted{2640},
                        .sector_slots = Fitted{645},
                        .copy_slots = {Fitted{9.46},  // Along k.
                                       Fitted{9.98},  // Along rows.
                                       Fitted{3.28},  // Vectors of rows.
                                       Fitted{7.71}},
                        .strided_copy_slots = Fitted{9},
                        .slot_clocks = Fitted{0.992},
                        .idle_warps = Fitted{1.42}};

double model_us(const Model& model, const Contraction& c, const DeviceInfo& device,
                const Engine::Grid& grid, std::array<int, 2> copies, double memory_us) {
  const Engine::Tile& tile = grid.tile;
  const auto copy_slots = [&](int tensor, int copy) {
    const Index& along = copy == kCopyAlongK ? c.k : c.rows_of(tensor);
    const bool is_strided = copy < kCopyRowVectors && along.least_stride(tensor) > 1;
    return model.copy_slots[copy] + is_strided * model.strided_copy_slots;
  };
  const double slices = 64.0 * tile.threads / (tile.m * tile.n);
  const double copying = tile.m * copy_slots(c.a, copies[0]) + tile.n * copy_slots(c.b, copies[1]);
  const double step = model.step_slots + tile.k * (model.k_slots / slices + copying / tile.threads);
  const double stores =
      (grid.store == kStoreVectors ? model.vector_store_slots : model.single_store_slots) *
          (grid.store == kStorePairs ? 1 : 1 + c.zero_offsets.size()) +
      model.sector_slots * grid.sectors_stored;
  const double slots =
      model.block_slots + stores / (slices * grid.cluster) + step * grid.mean_steps;

  // The busiest SM runs its blocks a few at a time, on four schedulers.
  const std::int64_t blocks = cost::blocks_per_sm(device, grid.blocks, grid.cluster);
  const auto wave_slots = [&](std::int64_t together) {
    return together == 0
               ? 0
               : slots * (std::max(together * tile.threads / 128.0, 1.0) + model.idle_warps);
  };
  const std::int64_t full_waves = blocks / tile.resident;
  const double all_slots = full_waves * wave_slots(tile.resident) +
                           wave_slots(blocks % tile.resident) +
                           step * (grid.steps - grid.mean_steps) * tile.threads / 128;
  const double clocks_per_us = device.fp32_flops_per_us / (256.0 * device.sm_count);
  return model.launch_us + cost::overlapped(model.slot_clocks * all_slots / clocks_per_us,
                                            model.memory_price * memory_us *
                                                (1 + kPhasePrice * (c.windows[0].phases() - 1)));
}

// PADDED says which operand is the padded image: 1 a, 2 b, 0 neither.
std::vector<Define> copy_defines(const Contraction& c, int a_copy, int b_copy) {
  const int padded = c.mask_bits() == 0 ? 0 : c.image() == c.a ? 1 : 2;
  return {{"COPY_A", a_copy}, {"COPY_B", b_copy}, {"PADDED", padded}};
}

}  // namespace

int copy_of(const Contraction& c, int tensor, bool has_k_vectors) {
  const Index& rows = c.rows_of(tensor);
  if (has_k_vectors && c.vector_length(tensor, c.k, rows, 4) == 4) return kCopyKVectors;
  if (c.is_k_major(tensor)) return kCopyAlongK;
  return c.vector_length(tensor, rows, c.k, 4) == 4 ? kCopyRowVectors : kCopyAlongRows;
}

AsyncFmaEngine::AsyncFmaEngine(Contraction product, const DeviceInfo& device)
    : Engine(std::move(product), device, true),
      a_copy_(copy_of(product_, product_.a, false)),
      b_copy_(copy_of(product_, product_.b, false)) {
  if (!product_.is_strict()) {
    refusal_ = fmt::format("the type is {}; it must be strict fp32",
                           product_.tf32 ? "TF32" : name_of(product_.dtype()));
  } else if (device.compute_capability < 80) {
    refusal_ =
        fmt::format("the compute capability is {}; cp.async needs 80", device.compute_capability);
  } else {
    refusal_ = product_.refuse_padding(kMaskBits);
  }
  if (refusal_) return;
  is_wide_ = product_.reach() > 0.5 * kMaxNarrowIndex;  // Its offsets count bytes.
  shortlist_ = {.most = 8, .most_of_a_kind = 2};
  for (const AsyncShape& tiling : kAsyncTilings) {
    const std::int64_t bytes = tiling.shared_bytes() + tiling.table_bytes(is_wide_);
    tiles_.push_back({{{"tile_m", tiling.m}, {"tile_n", tiling.n}, {"threads", tiling.threads}},
                      tiling.m,
                      tiling.n,
                      tiling.k,
                      tiling.threads,
                      cost::resident_blocks(
                          device, {.shared_bytes = bytes, .most = tiling.most_blocks(is_wide_)}),
                      tiles_.size()});
  }
}

double AsyncFmaEngine::kernel_us(const Grid& grid) const {
  // The flattest tile has few products for each element that it waits for.
  const double exposed_us = (grid.tile.n >= 8 * grid.tile.m) * kFlatTileShare * memory_us(grid);
  return model_us(kAsyncModel, product_, device_, grid, {a_copy_, b_copy_}, memory_us(grid)) +
         exposed_us + (grid.cluster > 1) * kAsyncClusterUs;
}

Launch AsyncFmaEngine::launch_of(const Grid& grid) const {
  const AsyncShape& tiling = kAsyncTilings[grid.tile.variant];
  Launch launch{{"matmul/fma/async.cu", "ffma_gemm", copy_defines(product_, a_copy_, b_copy_)}};
  launch.kernel.defines.insert(launch.kernel.defines.end(), {{"TILE_K", tiling.k},
                                                             {"THREADS", tiling.threads},
                                                             {"STAGES", tiling.stages},
                                                             {"BLOCKS", tiling.blocks}});
  // Blocks that start early pile up on the SMs that the earlier kernel left idle. Asking for more
  // shared memory than they need keeps each SM to its share.
  const std::int64_t share = cost::blocks_per_sm(device_, grid.blocks, grid.cluster);
  const bool spreads = device_.is_hopper() && share <= grid.tile.resident;
  const std::int64_t spreading_bytes =
      device_.shared_bytes_per_sm / (share + 1) - tiling.table_bytes(is_wide_) + 2048;
  launch.shape.shared_bytes =
      std::max<std::int64_t>(tiling.shared_bytes(), spreads ? spreading_bytes : 0);
  for (const int factor : {product_.a, product_.b}) {
    std::int64_t bias = 0;
    for (const Digit& digit : product_.k.digits) {
      bias -= (digit.extent - 1) * std::min<std::int64_t>(digit.stride[factor], 0);
    }
    launch.arguments.push_back({"k_bias", Value(bias)});
  }
  return launch;
}

TiledFmaEngine::TiledFmaEngine(Contraction product, const DeviceInfo& device)
    : Engine(std::move(product), device, false),
      a_copy_(copy_of(product_, product_.a, true)),
      b_copy_(copy_of(product_, product_.b, true)) {
  refusal_ = product_.refuse_padding(kMaskBits);
  if (product_.span() > kMaxNarrowIndex) refusal_ = "a tensor spans 2^31 elements or more";
  if (refusal_) return;
  // Where the cp.async engine applies, this one seldom wins, and should cost a search little.
  const bool has_twin = product_.is_strict() && device.compute_capability >= 80;
  shortlist_ = {.most = has_twin ? 1U : 5U, .most_of_a_kind = 2};
  for (const auto& [m, n, registers] : kTiledTilings) {
    // Shared memory, 27 KiB at most, is not the limit.
    const std::int64_t threads = m * n / 64, blocks = 65536 / (threads * registers);
    tiles_.push_back(
        {{{"tile_m", m}, {"tile_n", n}}, m, n, kTiledStep, threads, blocks, tiles_.size()});
  }
}

double TiledFmaEngine::kernel_us(const Grid& grid) const {
  return model_us(kTiledModel, product_, device_, grid, {a_copy_, b_copy_}, memory_us(grid));
}

Launch TiledFmaEngine::launch_of(const Grid& grid) const {
  Launch launch{{"matmul/fma/tiled.cu", "tiled_gemm", copy_defines(product_, a_copy_, b_copy_)}};
  launch.kernel.defines.emplace_back("MAX_REGISTERS", kTiledTilings[grid.tile.variant].registers);
  return launch;
}

}  // namespace warpsmith::mm
