// Counts what a block asks of the SM's schedulers, shared memory and tensor cores, and of DRAM.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/math.hpp"
#include "matmul/prologue.hpp"
#include "matmul/statistics.hpp"
#include "ops/conv/solvers/grouped/search.hpp"
#include "tune/cost.hpp"

namespace warpsmith::conv::grouped {
namespace {

// The price of each kind of work, against the hardware's peak rate.
const Fitted kMultiplyAddPrice{0.555};
const Fitted kOtherInstructionPrice{1.19};
const Fitted kCopyInstructionPrice{0.443};
const Fitted kWavefrontPrice{0.284};
const Fitted kWavefrontStall{0.0581};  // Even when shared memory is not the limit.
const Fitted kConflictPrice{0.116};
const Fitted kCopyWavefrontPrice{0.633};
const Fitted kTensorPrice{0.761};
const Fitted kReadPrice{0.851};
const Fitted kWritePrice{0.869};
const Fitted kHaloPrice{0.186};         // Halos come from L2.
const Fitted kNarrowChunkPrice{0.116};  // For each halving from 16 bytes.
const Fitted kPartialSumPrice{0.201};

// The bytes that a run of adjacent ones costs beyond its length.
const Fitted kRunBytes{1.26};
const Fitted kSplitSectorBytes{8.08};
const Fitted kSplitLineBytes{14.3};

// A warp's instructions, beyond its tiles and copies.
const Fitted kStepInstructions{7.55};
const Fitted kSetupInstructions{157};
const Fitted kStatisticsInstructions{182};
const Fitted kPrologueInstructions{5.75};  // For 32 elements.
const Fitted kStagedWeightInstructions{0.619};
const Fitted kSummedWeightInstructions{1.69};

// With this many warps an SM issues at half its rate; more for tensor cores, which are slower to
// answer. A block alone loses this share of its time at barriers.
const Fitted kHalfRateWarps{3.18};
const Fitted kHalfRateTensorWarps{3.01};
const Fitted kBarrierShare{0.0574};
const Fitted kPartialWaveShare{0.759};
const Fitted kExposedGradientShare{0.822};
const Fitted kExposedShare{0.76};

const Fitted kLaunchUs{0.857};
const Fitted kLaunchAndSumUs{1.18};
const Fitted kLoadUs{1.02};
const Fitted kChunkClocks{75.1};  // Each waits for its own reads of shared memory.
const Fitted kSplitSumUs{0.601};
const Fitted kWeightRoundUs{0.215};

double copied_elements(const Patch& patch, const Images& images) {
  double elements = 1;
  for (int axis = 0; axis < kBoxAxes; ++axis) {
    elements *= std::min(patch.extent[axis], images.size[axis]);
  }
  return elements;
}

// The bytes that lie next to each other in the tensor.
Int run_bytes(const Geometry& geometry, const Patch& patch, const Images& images) {
  Int run = 1;
  for (const int axis : std::span(geometry.innermost_first).first(kBoxAxes - 1)) {
    if (images.size[axis] > 1 && images.stride[axis] != run) break;
    run *= std::min(patch.extent[axis], images.size[axis]);
  }
  return run * geometry.element_bytes;
}

double memory_bytes(const Geometry& geometry, const BlockPlan& plan, const Patch& patch,
                    const Images& images) {
  const double once = 1.0 * geometry.batch() * images.size[kChannel] * images.pixels();
  const double copied = copied_elements(patch, images) * plan.grid() / plan.blocks[kImage] *
                        geometry.batch() / plan.shape.images;
  const Int run = run_bytes(geometry, patch, images);
  const int halvings = 4 - std::countr_zero<u64>(patch.chunk * geometry.element_bytes);
  // A run of some of a pixel's channels starts wherever the pixel does.
  const Int pixel_bytes = images.size[kChannel] * geometry.element_bytes;
  const Int alignment =
      geometry.channels_last && run < pixel_bytes ? std::gcd(run, pixel_bytes) : run;
  const double waste = kRunBytes + (alignment % 32 != 0 ? kSplitSectorBytes : 0.0) +
                       (run % 128 != 0 ? kSplitLineBytes : 0.0);
  return geometry.element_bytes * (once + kHaloPrice * (copied - once)) * (1 + waste / run) *
         (1 + kNarrowChunkPrice * halvings);
}

double copy_wavefronts(const Patch& patch, const Images& images, Int element_bytes) {
  const double chunks = copied_elements(patch, images) / patch.chunk;
  return chunks / 32 * std::max(4.0, 0.5 * patch.chunk * element_bytes);
}

// What one step takes when the SM is kept busy.
double step_clocks(const Geometry& geometry, const Tiles& tiles, const BlockPlan& plan) {
  const TileCost& tile = tiles.cost;
  const double warps = plan.threads / 32.0, warp_tiles = warps * plan.tiles_of_worker();
  const int results = geometry.results_read() + geometry.results_written();
  const double instructions =
      warp_tiles * (kMultiplyAddPrice * tile.multiply_adds +
                    kOtherInstructionPrice * (tile.instructions - tile.multiply_adds)) +
      kCopyInstructionPrice * (geometry.sources_read() * plan.source.copy_instructions +
                               results * plan.result.copy_instructions) +
      kStepInstructions * warps +
      (geometry.prologue
           ? kPrologueInstructions * copied_elements(plan.source, geometry.source) / 32
           : 0);
  const double tile_wavefronts =
      warp_tiles * (tile.source_accesses * plan.source.wavefronts +
                    tile.result_accesses * plan.result.wavefronts + tile.weight_wavefronts);
  const double wavefronts =
      kWavefrontPrice * tile_wavefronts +
      kConflictPrice * warp_tiles *
          (tile.source_accesses * plan.source.conflicts +
           tile.result_accesses * plan.result.conflicts) +
      kCopyWavefrontPrice *
          ((geometry.prologue ? 2 + 2 * geometry.sources_read() : 1) *
               copy_wavefronts(plan.source, geometry.source, geometry.element_bytes) +
           results * copy_wavefronts(plan.result, geometry.result, geometry.element_bytes));
  return cost::overlapped(instructions / 4, wavefronts,
                          kTensorPrice * warp_tiles * tile.tensor_clocks) +
         kWavefrontStall * tile_wavefronts;
}

// Tables, zeros and weights before the first step, or the sums after the last.
double setup_clocks(const Geometry& geometry, const BlockPlan& plan, double weights) {
  const double for_weights = geometry.weight_gradient || geometry.with_dw != kNoDw
                                 ? kSummedWeightInstructions * (1 + plan.params.copies) / 2
                                 : kStagedWeightInstructions;
  const double instructions =
      kSetupInstructions * (plan.threads + plan.source.box.items + plan.result.box.items) / 96 +
      (geometry.epilogue.has_statistics() ? kStatisticsInstructions * plan.threads / 32 : 0) +
      for_weights * weights * plan.params.filter.block_groups;
  return instructions / 4 + plan.params.walk.clear_bytes / 128.0;
}

// The share of its clocks on which an SM works. Warps are dealt to its four schedulers in turn.
double busy_share(const Tiles& tiles, const BlockPlan& plan, Int resident) {
  const Int warps = resident * plan.threads / 32;
  const double half_rate =
      tiles.shape.engine == Engine::kFfma ? kHalfRateWarps : kHalfRateTensorWarps;
  return warps / (warps + half_rate) * (1 - kBarrierShare / resident) * warps / round_up(warps, 4);
}

// cp.async cannot move 2 bytes, so a thread waits for each batch of those.
double load_us(const Geometry& geometry, const BlockPlan& plan) {
  if (plan.source.chunk * geometry.element_bytes >= 4) return kLoadUs;
  return kLoadUs * (1 + copied_elements(plan.source, geometry.source) / (8.0 * plan.threads));
}

}  // namespace

Int resident_blocks(const Tiles& tiles, const BlockPlan& plan, const DeviceInfo& device) {
  const Int most = std::min<Int>(16, tiles.resident_threads() / plan.threads);
  if (most == 0 || plan.grid() >= Int{1} << 31) return 0;
  return cost::resident_blocks(
      device,
      {.shared_bytes = round_up(plan.shared_bytes, 128), .threads = plan.threads, .most = most});
}

double estimate_us(const Geometry& geometry, const Tiles& tiles, const BlockPlan& plan,
                   const DeviceInfo& device) {
  const Int busiest = cost::blocks_per_sm(device, plan.grid());
  const Int resident = std::min(busiest, resident_blocks(tiles, plan, device));
  const double waves = ceil_div(busiest, resident), steps = plan.steps_of_block();
  const double weights = 1.0 * geometry.source.width * geometry.result.width * geometry.taps();

  const double clocks_per_us = cost::clocks_per_us(device) * busy_share(tiles, plan, resident);
  const double step_us = step_clocks(geometry, tiles, plan) / clocks_per_us;
  const double setup_us = setup_clocks(geometry, plan, weights) / clocks_per_us;
  const double blocks = busiest + kPartialWaveShare * (waves * resident - busiest);
  const double compute_us = blocks * (steps * step_us + setup_us * (1 - 1 / waves));
  const double memory_us =
      (kReadPrice * geometry.sources_read() *
           memory_bytes(geometry, plan, plan.source, geometry.source) +
       (kReadPrice * geometry.results_read() + kWritePrice * geometry.results_written()) *
           memory_bytes(geometry, plan, plan.result, geometry.result)) /
      device.memory_bytes_per_us;
  const double chain_us = kChunkClocks * tiles.chunks * plan.tiles_of_worker() *
                          !geometry.weight_gradient / cost::clocks_per_us(device);
  const double latency_us =
      waves * ((steps + 0.5) * load_us(geometry, plan) + std::max(step_us, chain_us));

  // Nothing overlaps the first wave's setup and loads, or the last step's arithmetic.
  double time_us = (geometry.weight_gradient ? kLaunchAndSumUs : kLaunchUs) + resident * setup_us +
                   cost::overlapped(compute_us, memory_us, latency_us) +
                   (geometry.weight_gradient ? kExposedGradientShare : kExposedShare) *
                       std::min(compute_us, memory_us) / (steps * waves);
  if (geometry.prologue) {
    const double bytes = 1.0 * geometry.element_bytes * geometry.batch() *
                         geometry.source.size[kChannel] * geometry.source.pixels();
    time_us += mm::made_writing_us(device, *geometry.prologue, bytes, plan.grid() * plan.threads);
  }
  if (!geometry.weight_gradient) {  // A thread waits for each few of the weights that it stages.
    const double at_once = std::clamp<double>(
        geometry.taps(), geometry.source.width * geometry.result.width < 64 ? 1 : 32, 64);
    time_us += kWeightRoundUs * waves *
               std::floor(weights * plan.params.filter.block_groups / (at_once * plan.threads));
  }
  if (plan.params.writes_partials) {
    const double bytes = 4.0 * plan.sum_splits() * geometry.groups * weights;
    time_us += kSplitSumUs + kPartialSumPrice * bytes / device.memory_bytes_per_us;
  }
  if (const Epilogue& epilogue = geometry.epilogue; epilogue.has_statistics()) {
    time_us += mm::statistics_merge_us(device, epilogue, plan.sum_splits() / epilogue.images());
  }
  return time_us;
}

}  // namespace warpsmith::conv::grouped
