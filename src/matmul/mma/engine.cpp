#include "matmul/mma/engine.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/tensor.hpp"
#include "tune/cost.hpp"

namespace warpsmith::mm {
namespace {

constexpr int kSpareRegisters = 96;

// The model counts the clocks of the busiest SM.
const Fitted kLaunchUs{2.43};
const Fitted kProductPrice{1.04};
const Fitted kStrictProductPrice{1.08};
const Fitted kTf32ProductPrice{1.21};  // Rounding slows the products.
const Fitted kMovePrice{0.812};
// A block's warps move in step, so its loads and its products overlap little.
const Fitted kExposedShare{0.635};
const Fitted kCopyClocks{2.59};  // For an instruction of a warp, and for each line that it touches.
const Fitted kNarrowCopyClocks{4.6};
const Fitted kGatherClocks{3.24};
const Fitted kGatherAlongKClocks{2.07};
const Fitted kCopySectorClocks{0.0416};
const Fitted kSpillClocks{86.9};
const Fitted kL2Price{0.157};
const Fitted kRaggedPrice{0.2};
const Fitted kLineClocks{0.109};
const Fitted kStartLatency{752};
const Fitted kLaterStartLatency{1450};  // The first wave starts while the earlier kernel runs.
const Fitted kStepLatency{345};
const Fitted kGatherLatency{327};  // For a step that comes through registers.
const Fitted kClusterLatency{538};
const Fitted kMemoryPrice{0.946};
// For each result of a tile.
const Fitted kSliceClocks{0.0725};
const Fitted kClusterClocks{0.155};
const Fitted kVectorStoreClocks{0.0141};
const Fitted kSingleStoreClocks{0.103};
const Fitted kSectorClocks{0.259};
const Fitted kScatteredSectorClocks{0.554};  // Beyond one for every four results.

}  // namespace

Refusal require_mma(const DeviceInfo& device) {
  if (device.compute_capability >= 80) return {};
  return fmt::format("the device is {}; it must be an NVIDIA GPU of sm_80 or later", device.model);
}

L2Prefetch plan_prefetch(std::int64_t bytes, int alignment, const DeviceInfo& device,
                         std::int64_t blocks) {
  bytes = bytes / 16 * 16;
  if (!device.is_hopper() || alignment < 16 || bytes > device.l2_bytes / 4) return {};
  const std::int64_t first_wave = std::min<std::int64_t>(blocks, device.sm_count);
  return {static_cast<u32>(bytes), static_cast<u32>(round_up(ceil_div(bytes, first_wave), 1024))};
}

double multiply_adds_per_clock(DataType dtype, bool tf32, const DeviceInfo& device) {
  // On Hopper only wgmma reaches the stated rate; FFMA shares its issue slots with the loads.
  const double tensor = device.tensor_flops_per_us * (device.is_hopper() ? 0.78 : 1);
  const double flops = tf32                       ? tensor / 2
                       : dtype == DataType::kFp32 ? 0.8 * device.fp32_flops_per_us
                                                  : tensor;
  return flops / (2.0 * device.sm_count * cost::clocks_per_us(device));
}

WarpEngine::WarpEngine(Contraction product, const DeviceInfo& device)
    : Engine(std::move(product), device, true) {
  refusal_ = require_mma(device);
  if (!refusal_) refusal_ = product_.refuse_padding(kMmaMaskBits);
  if (!refusal_ && product_.k.size() > kMaxNarrowIndex) refusal_ = "a sum has 2^31 terms or more";
  is_wide_ = product_.reach() > kMaxNarrowIndex;
  shortlist_ = {.most = 6, .within = 1.4, .most_of_a_kind = 3, .most_kinds = 3};
  arithmetic_.truncates = !product_.is_strict();
}

void WarpEngine::add_tile(const Tiling& tiling, const Step& step) {
  const auto [m, n, warp_rows] = tiling.block;
  const cost::BlockUse use{.shared_bytes = step.shared_bytes, .most = step.most_resident};
  tiles_.push_back({{{"tile_m", m}, {"tile_n", n}, {"depth_bytes", tiling.k_bytes}},
                    m,
                    n,
                    tiling.k_bytes / size_of(product_.dtype()),
                    kMmaThreads,
                    use.most == 0 ? 0 : cost::resident_blocks(device_, use),
                    variants_.size()});
  variants_.emplace_back(tiling, step);
}

double WarpEngine::kernel_us(const Grid& grid) const {
  const auto& [tiling, step] = variants_[grid.tile.variant];
  const double area = grid.tile.m * grid.tile.n;
  const double price = product_.tf32          ? kTf32ProductPrice
                       : product_.is_strict() ? kStrictProductPrice
                                              : kProductPrice;
  const double math = price * area * grid.tile.k * arithmetic_.longest_sum /
                      multiply_adds_per_clock(product_.dtype(), product_.tf32, device_);
  const double moves = kMovePrice * step.move_clocks;
  const double step_clocks = std::max(math, moves) + kExposedShare * std::min(math, moves);
  const double scattered = std::max(grid.sectors_stored - 0.25, 0.0);
  const double stores = ((grid.store == kStoreVectors ? kVectorStoreClocks : kSingleStoreClocks) *
                             (1 + product_.zero_offsets.size()) +
                         kSectorClocks * grid.sectors_stored + kScatteredSectorClocks * scattered) /
                        grid.cluster;
  const double step_latency = kStepLatency + step.gathers * kGatherLatency;
  const bool in_cluster = grid.cluster > 1;
  const double ending =
      area * (kSliceClocks * tiling.block.slices() + in_cluster * kClusterClocks + stores);
  const double latency =
      kStartLatency + grid.mean_steps * step_latency + in_cluster * kClusterLatency;

  const std::int64_t per_sm = cost::blocks_per_sm(device_, grid.blocks, grid.cluster);
  const std::int64_t waves = ceil_div(per_sm, grid.tile.resident);
  const double longest_phase = (grid.steps - grid.mean_steps) * (step_clocks + step_latency);
  const double clocks = per_sm * (grid.mean_steps * step_clocks + ending) + waves * latency +
                        (waves - 1) * kLaterStartLatency + longest_phase;
  const double l2_us =
      cost::memory_us(device_, kL2Price * grid.blocks * grid.mean_steps * step.l2_bytes);
  // A sector that is written in parts is first read.
  const Tensor& result = product_.tensors[product_.result];
  const double ragged_us =
      grid.store == kStoreVectors || grid.splits > 1
          ? 0
          : kRaggedPrice * cost::memory_us(device_, result.elements * size_of(result.dtype));
  return kLaunchUs + cost::overlapped(clocks / cost::clocks_per_us(device_),
                                      kMemoryPrice * memory_us(grid) + ragged_us, l2_us);
}

Launch WarpEngine::launch_for(const Grid& grid, KernelSpec kernel) const {
  const auto& [tiling, step] = variants_[grid.tile.variant];
  kernel.defines.emplace_back("STRICT", product_.is_strict());
  kernel.defines.emplace_back("WARP_ROWS", tiling.block.warp_rows);
  const auto prefetch = [&](int factor) {
    const Tensor& tensor = product_.tensors[factor];
    return Value(
        plan_prefetch(tensor.span * size_of(tensor.dtype), tensor.alignment, device_, grid.blocks));
  };
  return {std::move(kernel),
          {.shared_bytes = static_cast<u32>(step.shared_bytes)},
          {{"a_prefetch", prefetch(product_.a)}, {"b_prefetch", prefetch(product_.b)}}};
}

MmaEngine::MmaEngine(Contraction product, const DeviceInfo& device)
    : WarpEngine(std::move(product), device) {
  if (refusal_) return;
  a_ = reading_of(product_.a);
  b_ = reading_of(product_.b);
  const int size = size_of(product_.dtype());
  for (const Tiling& tiling : kTilings) {
    const BlockShape& block = tiling.block;
    double clocks = (block.warp_rows + 32) * block.slice_warps() * tiling.k_bytes / 128.0;
    double l2_bytes = 0;
    const auto tile_of = [&](int rows, const Reading& reading) {
      const double copies = rows * tiling.k_bytes / (32.0 * reading.copy_bytes);
      const double copy_clocks = reading.copy_bytes == 16 ? kCopyClocks
                                 : reading.copy_bytes > 2 ? kNarrowCopyClocks
                                 : reading.along_k        ? kGatherAlongKClocks
                                                          : kGatherClocks;
      clocks += copies * (copy_clocks + kLineClocks * reading.lines_per_copy +
                          kCopySectorClocks * reading.sectors_per_copy);
      l2_bytes += copies * 32 * reading.sectors_per_copy;
      return TileShape{rows, tiling.k_bytes / size, size, reading.along_k, reading.copy_bytes};
    };
    const MmaShape shape{block, tile_of(block.m, a_), tile_of(block.n, b_), tiling.stages,
                         is_wide_};
    // What a thread gathers waits in its registers, and past these it spills.
    const auto held = [](const TileShape& tile) {
      return tile.through_registers() * tile.rows * tile.k / kMmaThreads;
    };
    clocks += kSpillClocks *
              std::max(held(shape.a) + held(shape.b) + block.warp_rows - kSpareRegisters, 0);
    // The long tiles are for results that a wider one would leave half empty.
    const bool is_long = std::max(block.m, block.n) > 2 * std::min(block.m, block.n);
    const bool is_narrow = (block.m < block.n ? product_.m : product_.n).size() <= 32;
    const int most_resident = is_long && !is_narrow ? 0 : is_wide_ ? 1 : 2;
    add_tile(tiling, {shape.shared_bytes(), most_resident, clocks,
                      shape.a.through_registers() || shape.b.through_registers(), l2_bytes});
  }
}

MmaEngine::Reading MmaEngine::reading_of(int tensor) const {
  const int size = size_of(product_.dtype());
  const auto reading = [&](const Index& along, const Index& across) {
    const std::int64_t vector = product_.vector_length(tensor, along, across, 16 / size);
    return Reading{&along == &product_.k, static_cast<int>(vector * size),
                   along.pieces_touched(tensor, vector, size, 128),
                   along.pieces_touched(tensor, vector, size, 32)};
  };
  const Index& rows = product_.rows_of(tensor);
  return std::ranges::min(
      reading(product_.k, rows), reading(rows, product_.k), {},
      [](const Reading& way) { return (2 + way.lines_per_copy) / way.copy_bytes; });
}

Launch MmaEngine::launch_of(const Grid& grid) const {
  return launch_for(grid, {"matmul/mma/gemm.cu",
                           "mma_gemm",
                           {{"TILE_K", grid.tile.k},
                            {"STAGES", kTilings[grid.tile.variant].stages},
                            {"A_ALONG_K", a_.along_k},
                            {"A_COPY_BYTES", a_.copy_bytes},
                            {"B_ALONG_K", b_.along_k},
                            {"B_COPY_BYTES", b_.copy_bytes}}});
}

}  // namespace warpsmith::mm
