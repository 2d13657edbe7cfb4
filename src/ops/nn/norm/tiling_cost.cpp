// The time of a launch of kernels/tiles.cu. bench/results/norm-sweeps-h100.txt has the sweeps.
#include <cmath>

#include "core/tensor.hpp"
#include "kernel/activation.hpp"
#include "ops/nn/norm/tiling.hpp"
#include "tune/cost.hpp"

namespace warpsmith::nn {
namespace {

// By stage.
const Fitted kSummarizeLaunchUs{0.926};
const Fitted kApplyLaunchUs{0.904};
const Fitted kBothLaunchUs{1.15};
const Fitted kMergeLaunchUs{1.58};
const Fitted kMergeUsPerMegabyte{0.392};

// Memory.
const Fitted kReadShare{1.07};            // Of a copy's rate, in a pass that only reads.
const Fitted kBytesLostPerRun{10.1};      // Where a block's part of a row is short.
const Fitted kBytesLostOffLine{1.33};     // And where that is not whole cache lines.
const Fitted kStreamedCacheShare{0.488};  // Of L2, that a second launch finds there.
const Fitted kClusterCacheShare{0.169};
const Fitted kCacheHitCost{0.215};  // In bytes of memory.
// Of a block's time, for which the device is half idle at the end.
const Fitted kTailShare{0.117};
const Fitted kClusterTailShare{0.0454};
const Fitted kLoneBlockCost{0.0104};  // Nothing hides the pause between its passes.

// An SM's throughput.
const Fitted kSummarizeUsPerStep{0.00136};  // A step is a vector for each thread of a block.
const Fitted kApplyUsPerStep{0.023};
const Fitted kUsPerStepByte{0.00093};
const Fitted kSmoothUsPerStep{0.0073};  // For an activation with an exponential.
const Fitted kRaggedUsPerStep{0.0561};
const Fitted kBlockUs{0.0403};
const Fitted kBlockUsPerChannel{0.000495};
const Fitted kReductionUs{0.959};

// A block's latency.
const Fitted kBatchUs{0.785};
const Fitted kRingBatchUs{0.443};
const Fitted kRereadUs{0.0223};
const Fitted kHeldRowUs{0.012};
const Fitted kStartUs{0.771};
const Fitted kStepLatency{2.39};  // In units of its time above.
const Fitted kRingUs{0.638};
const Fitted kUsPerChannel{0.00126};  // Every block asks for the same parameters at once.
// Early blocks take the first free places, and so share SMs.
const Fitted kCrowdingShare{0.256};
const Fitted kReductionLatencyUs{0.664};
const Fitted kClusterUsPerDoubling{0.695};
const Fitted kGroupUs{0.19};
const Fitted kUsPerTotal{0.139};  // That a thread loads.

double real(std::int64_t value) { return static_cast<double>(value); }

}  // namespace

double run_bytes(const Tiling& tiling, const TileCut& cut) {
  const NormMatrix& matrix = tiling.matrix();
  if (cut.strips == matrix.image.size) return INFINITY;
  const std::int64_t vectors = matrix.is_along_plane() && !matrix.row_dims.empty()
                                   ? std::min(cut.height * cut.held, matrix.row_dims[0].size)
                                   : cut.width;
  return real(vectors * matrix.vector * size_of(tiling.problem().dtype()));
}

double pass_us(const Tiling& tiling, const TilePass& pass, bool follows_first_pass) {
  const auto& [stage, cut, splits, run, slots, parts] = pass;
  const DeviceInfo& device = tiling.device();
  const NormProblem& problem = tiling.problem();
  const bool is_both = stage == kBothStages, summarizes = stage != kApplyStage,
             applies = stage != kSummarizeStage;

  const std::int64_t cluster = is_both ? splits : 1, resident = tiling.blocks_per_sm(pass);
  const std::int64_t blocks = cut.strips * splits;
  const std::int64_t at_once = cost::usable_sms(device, cluster) * resident;
  const double waves = std::max(real(blocks) / real(at_once), 1.0),
               batches = real(ceil_div(cut.batches, splits));
  const double reread = is_both && !problem.squeezes()
                            ? std::max(1 - real(std::max<std::int64_t>(slots, 1)) / batches, 0.0)
                            : 0;

  const Work work = problem.work();
  const double read = real(work.bytes_read), cache = real(device.l2_bytes);
  const auto read_again = [&](double bytes, double footprint, double share) {
    const double misses = 1 / (1 + std::pow(share * cache / (footprint + 1), is_both ? 3 : 1));
    return bytes * (kCacheHitCost + (1 - kCacheHitCost) * misses);
  };
  double bytes = follows_first_pass ? read_again(read, read, kStreamedCacheShare) : read;
  bytes += read_again(read * reread, read * reread / waves, kClusterCacheShare);
  bytes = applies ? bytes + real(work.bytes_written) : bytes / kReadShare;
  const double piece = run_bytes(tiling, cut);
  const double lost =
      (kBytesLostPerRun + (std::fmod(piece, 128) > 0 ? kBytesLostOffLine : 0.0)) / piece;
  const double tail =
      (is_both ? kClusterTailShare + kLoneBlockCost / real(resident) : double{kTailShare}) /
      (is_both ? std::sqrt(waves) : waves);
  const double memory_us = cost::memory_us(device, bytes) * (1 + lost) * (1 + tail);

  const std::int64_t group = problem.group_box()[kC];
  const double totals = applies && parts * group > 1
                            ? real(ceil_div(parts * std::max(cut.channels, group), kLayerThreads))
                            : 0;
  const ActivationFunction function = problem.norm().activation.function;
  const bool is_smooth = function != ActivationFunction::kIdentity && !has_two_slopes(function);
  const double step_us =
      (summarizes ? kSummarizeUsPerStep : 0.0) + (applies ? kApplyUsPerStep : 0.0) +
      kUsPerStepByte * real(tiling.vector_bytes()) * (1 + reread) +
      (is_smooth && (applies || problem.is_backward()) ? kSmoothUsPerStep : 0.0) +
      (tiling.matrix().ragged_plane > 0 ? kRaggedUsPerStep : 0.0);
  const double block_us = kBlockUs + kBlockUsPerChannel * real(cut.channels) * (1 + totals) +
                          (summarizes ? kReductionUs : 0.0) + batches * real(cut.held) * step_us;
  const double sm_us = real(ceil_div(blocks, at_once / resident)) * block_us;

  const double latency_us =
      kStartUs + batches * ((slots > 0 ? kRingBatchUs : kBatchUs) + reread * kRereadUs +
                            real(cut.held) * (kHeldRowUs + kStepLatency * step_us));
  const double serial_us = (summarizes ? kReductionLatencyUs : 0.0) +
                           kClusterUsPerDoubling * std::log2(real(cluster)) +
                           (totals > 0 ? kGroupUs + kUsPerTotal * totals : 0);
  const double launch_us =
      is_both ? kBothLaunchUs : (applies ? kApplyLaunchUs : kSummarizeLaunchUs);
  const double crowding = real(std::min(resident, ceil_div(blocks, device.sm_count) + 1)) /
                          real(ceil_div(blocks, device.sm_count));
  const double crowded_us = kCrowdingShare * std::max(crowding - 1, 0.0) * sm_us;
  return launch_us + serial_us + crowded_us + (slots > 0 ? kRingUs : 0.0) +
         kUsPerChannel * real(cut.channels) +
         cost::overlapped(memory_us, sm_us,
                          std::ceil(waves) * (latency_us + serial_us) - serial_us);
}

double merge_us(const Tiling& tiling, std::int64_t parts) {
  return kMergeLaunchUs + kMergeUsPerMegabyte * real(tiling.totals_bytes(parts)) / 1e6;
}

}  // namespace warpsmith::nn
