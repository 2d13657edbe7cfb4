// The constants are a least-squares fit to the logarithms of times that `warpsmith sweep` measured
// on an H200, whose SMs are an H100's. Its error is about 8%.
#include <cmath>

#include "ops/nn/groups/slab_plan.hpp"

namespace warpsmith::nn {
namespace {

constexpr double kEarlyLaunchUs = 0.33;
constexpr double kBlockMergeUs = 2.4;
constexpr double kClusterUs = 0.525, kClusterUsPerBlock = 0.0435;
constexpr double kMergeLaunchUs = 2.67, kUsPerPartial = 3.3e-6;
// Between waves, where other blocks on the SM hide part of a block's merging.
constexpr double kWaveGap = 1.25, kHiddenByEachBlock = 0.825;

// Bytes, as shares of a copy's.
constexpr double kReadCost = 0.981, kWriteCost = 1.44, kCachedReadCost = 0.73;
constexpr double kNarrowRowPenalty = 2.5;  // Over the square of the width.
constexpr double kKeptShareOfL2 = 0.309, kKeptShareUnspared = 0.204;

constexpr double kWarpInstructionsPerUs = 6240, kLoneInstructionsPerUs = 959;
constexpr double kSmUsPerByte = 1.75e-6, kLoadUs = 0.76, kUsPerCoefficient = 1e-4;
// Blocks that start early take whatever places are free, so a grid with room to spare bunches up.
constexpr double kBunching = 0.495;
constexpr double kFewThreads = 384;  // On an SM.

// The time of two activities that overlap, but never perfectly.
double overlapped(double a, double b) { return std::sqrt(std::hypot(a * a, b * b)); }

// One launch, which makes either pass or both.
class LaunchCost {
 public:
  LaunchCost(const SlabPlan& plan, const DeviceInfo& device, bool summarizes, bool maps)
      : plan_(plan),
        device_(device),
        summarizes_(summarizes),
        maps_(maps),
        cluster_(summarizes && maps ? plan.team : 1),
        // A cluster must lie within one group of SMs, so large ones leave some over.
        sms_(device.sm_count * (cluster_ <= 2 ? 1 : 1 - cluster_ / 105)),
        room_(plan.room(device)),
        wave_(std::max(std::floor(sms_ * room_ / cluster_), 1.0) * cluster_) {
    if (maps) {
      read_again_ = summarizes ? 1 - static_cast<double>(plan.cut.slots) / plan.steps : 1;
    }
    reads_ = summarizes ? 1 + read_again_ : 1;
  }

  double total_us() const {
    const double full_waves = std::ceil(plan_.blocks / wave_) - 1;
    const double merge_us = (summarizes_ ? kBlockMergeUs : 0) +
                            (cluster_ > 1 ? kClusterUs + kClusterUsPerBlock * cluster_ : 0);
    const double gap_us = merge_us * kWaveGap / (1 + kHiddenByEachBlock * (room_ - 1));
    // Not fitted: few such cuts were timed, and none won.
    const double stretch = room_ * plan_.threads < kFewThreads ? 1.15 : 1;
    return kEarlyLaunchUs + merge_us + full_waves * (stretch * wave_us(wave_) + gap_us) +
           wave_us(plan_.blocks - full_waves * wave_);
  }

 private:
  double memory_us() const {
    const Matrices& m = plan_.matrices;
    const double input_bytes = m.inputs * m.tensor_bytes();
    // A second reading finds in L2 what was read last.
    const double waiting =
        read_again_ * input_bytes * (summarizes_ ? std::min(wave_ / plan_.blocks, 1.0) : 1);
    const double kept =
        device_.l2_bytes * (plan_.cut.spares_cache ? kKeptShareOfL2 : kKeptShareUnspared);
    const double hits = read_again_ * std::min(1.0, kept / (waiting + 1));
    const double bytes = kReadCost * (reads_ - (1 - kCachedReadCost) * hits) * input_bytes +
                         (maps_ ? kWriteCost * m.tensor_bytes() : 0);
    const double narrow =
        plan_.width >= m.columns ? 1 : 1 + kNarrowRowPenalty / (plan_.width * plan_.width);
    return narrow * bytes / device_.memory_bytes_per_us;
  }

  double thread_instructions() const {
    const Matrices& m = plan_.matrices;
    const double merge_rounds =
        std::max(static_cast<double>(plan_.cut.channels * plan_.sharers) / plan_.threads, 0.25);
    const double each_pass =
        plan_.steps * (20.0 + 4 * m.vector + 8 * m.inputs) + 165 * merge_rounds;
    return (summarizes_ && maps_ ? 2 : 1) * each_pass + (summarizes_ ? 315 : 150);
  }

  // With planes of one element, a warp reads the coefficients of many channels before the second
  // pass.
  double coefficients_us() const {
    const Matrices& m = plan_.matrices;
    if (m.plane > 1) return 0;
    const double passes = maps_ ? 1 : 0;
    const double channels = std::min<std::int64_t>(plan_.width, 32) * m.vector;
    return kUsPerCoefficient * passes * channels * m.vector * plan_.threads / 32;
  }

  double wave_us(double blocks) const {
    double per_sm = std::min(std::ceil(blocks / sms_), room_);
    if (!summarizes_ || !maps_) per_sm += kBunching * (std::min(room_, 2 * per_sm) - per_sm);
    const double instructions = thread_instructions();
    const double loads = plan_.steps * reads_ * plan_.matrices.inputs;
    const double thread_bytes = (loads + (maps_ ? plan_.steps : 0)) * int{kSlabVectorBytes};
    const double sm_us = per_sm * plan_.threads *
                         (instructions / 32 / kWarpInstructionsPerUs + thread_bytes * kSmUsPerByte);
    const double thread_us = overlapped(loads / int{kSlabVectorsInFlight} * kLoadUs,
                                        instructions / kLoneInstructionsPerUs);
    return overlapped(memory_us() * blocks / plan_.blocks, overlapped(sm_us, thread_us)) +
           per_sm * coefficients_us();
  }

  const SlabPlan& plan_;
  const DeviceInfo& device_;
  bool summarizes_, maps_;
  double cluster_, sms_, room_;
  double wave_;                    // In blocks.
  double read_again_ = 0, reads_;  // As shares of the inputs.
};

}  // namespace

double slab_time_us(const SlabPlan& plan, const DeviceInfo& device) {
  if (plan.method == Method::kCluster) return LaunchCost(plan, device, true, true).total_us();
  const double map_us = LaunchCost(plan, device, false, true).total_us();

  return LaunchCost(plan, device, true, false).total_us() + map_us +
         (plan.merges_apart ? kMergeLaunchUs : 0) + kUsPerPartial * plan.blocks * plan.cut.channels;
}

}  // namespace warpsmith::nn
