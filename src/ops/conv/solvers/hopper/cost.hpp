// The constants that the Hopper convolutions add to those of matmul/wgmma/cost.hpp.
#pragma once

#include "matmul/wgmma/cost.hpp"

namespace warpsmith::conv::hopper::cost {

using namespace mm::wgmma::cost;

// The implicit GEMM.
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

}  // namespace warpsmith::conv::hopper::cost
