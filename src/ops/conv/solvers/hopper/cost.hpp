// The constants of the Hopper solvers' cost models, in clocks of one SM unless named otherwise.
// They are a least-squares fit to the logarithms of times that `warpsmith sweep` measured.
#pragma once

#include <cmath>

#include "device/device_info.hpp"

namespace warpsmith::conv::hopper::cost {

// Every kernel.
inline constexpr double kBusyShare =
    0.907;  // Of the clocks, in the GEMM that a device's rate stands for.
inline constexpr double kLaunchUs = 1.55;
inline constexpr double kL2BytesPerClock = 58.7;   // For one SM, with all the others loading too.
inline constexpr double kNarrowRowPenalty = 1.33;  // For rows of 64 bytes.
inline constexpr double kSparseBoxPenalty =
    4.28;  // For rows of 32 bytes or less, which TMA fills out with zeros.
inline constexpr double kStepClocks = 14.1;      // Beside the products, in each step of a block.
inline constexpr double kLoneStepClocks = 97.4;  // The same where no other consumer fills the gaps.
inline constexpr double kSharedBytesPerClock = 98;
inline constexpr double kReadShare = 0.945;  // Of the copy rate, as DRAM reads and writes.
inline constexpr double kWriteShare = 0.903;

// Writing a tile.
inline constexpr double kTmaStoreClocks = 85.9;
inline constexpr double kTmaStoreClocksPerByte = 0.0369;
inline constexpr double kDirectStoreClocks = 491;
inline constexpr double kDirectStoreClocksPerByte = 0.0513;
inline constexpr double kClocksPerStoreInstruction = 5.89;
inline constexpr double kInterleavedStorePenalty = 1.59;  // For phases that share sectors.
inline constexpr double kClusterClocks = 1220;
inline constexpr double kClusterClocksPerSum = 0.154;
inline constexpr double kExposedStoreShare = 0.87;  // With two blocks on an SM.

// The implicit GEMM.
inline constexpr double kMulticastUs = 0.385;
inline constexpr double kPhaseImbalance =
    0.523;  // The extra tiles that the unluckiest SM gets, in effect.

// Patches.
inline constexpr double kPatchLaunchUs = 3.1;
inline constexpr double kPatchStretch = 0.923;  // Products from registers, against shared memory.
inline constexpr double kTapClocks = 60;
inline constexpr double kGatherUnitClocks = 1560;  // A warp's 32 loads: most of it is waiting.
inline constexpr double kStridedGatherPenalty = 1.34;
inline constexpr double kGatherDrag = 106;  // What a unit takes from the consumers.

// The weight gradient.
inline constexpr double kWgradFillClocks = 495;
inline constexpr double kWgradClocksPerSum = 0.0768;
inline constexpr double kPartialClocksPerSum = 0.177;
inline constexpr double kScatterClocksPerSum =
    0.785;  // Into a filter that does not have its channels last.
inline constexpr double kUncachedScatterPenalty = 3;  // L2 evicts sectors before they are whole.
inline constexpr double kWgradUnitClocks = 1950;
inline constexpr double kWgradPairUnitClocks = 1700;
inline constexpr double kPatchWgradStretch = 0.913;
inline constexpr double kPatchWgradStageClocks = 315;
inline constexpr double kShiftedSetUpUs = 0.96;
inline constexpr double kShiftedClocksPerPixel = 2.49;
inline constexpr double kShiftedL2BytesPerClock = 51.5;

// Copies.
inline constexpr double kRepackUs = 1.82;
inline constexpr double kRepackShare = 0.859;  // Of the copy rate.
inline constexpr double kSkippingReadPenalty = 1.84;

// At the rate that the tensor cores sustain.
inline double clocks_to_us(const DeviceInfo& device, double clocks) {
  constexpr double kFlopsPerClock = 4096;
  return clocks * kBusyShare * kFlopsPerClock * device.sm_count / device.tensor_flops_per_us;
}

// The time of two activities that overlap, but never perfectly.
inline double overlapped(double a, double b) { return std::sqrt(std::hypot(a * a, b * b)); }

}  // namespace warpsmith::conv::hopper::cost
