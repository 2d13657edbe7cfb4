// The constants that the Hopper convolutions add to those of matmul/wgmma/cost.hpp.
#pragma once

#include "matmul/wgmma/cost.hpp"

namespace warpsmith::conv::hopper::cost {

using namespace mm::wgmma::cost;

// The implicit GEMM.
// The extra tiles that the unluckiest SM gets, in effect.
inline const Fitted kPhaseImbalance{0.255};
// For 4 KB of planes that come by cp.async.
inline const Fitted kCopiedUnitClocks{394};
inline const Fitted kCopiedPairUnitClocks{264};
inline const Fitted kCopiedStridePower{0.6};
inline const Fitted kCopiedStepClocks{52.7};

// A prologue, for each element that it makes.
inline const Fitted kPrologueClocksPerElement{0.11};
inline const Fitted kPrologueInFlightBytes{45000};  // That an SM needs to reach the full bandwidth.
// With both gradients, all consumers meet in each step.
inline const Fitted kWeightStepClocks{280};

// Patches.
inline const Fitted kPatchLaunchUs{3.32};
// Products from registers, against shared memory.
inline const Fitted kPatchStretch{0.919};
inline const Fitted kFirstPatchShare{0.42};
inline const Fitted kPatchExposedShare{0.237};
inline const Fitted kPatchStorePrice{0.874};
inline const Fitted kPatchFilterBytesPerClock{216};
inline const Fitted kChannelGatherPenalty{1.6};   // Where the channels are innermost.
inline const Fitted kSingleGatherPenalty{0.872};  // Of 16-bit elements one by one.
inline const Fitted kTapClocks{92.9};
// A warp's 32 loads: most of it is waiting.
inline const Fitted kGatherUnitClocks{2240};
inline const Fitted kStridedGatherPenalty{1.18};
inline const Fitted kGatherDrag{52.2};  // What a unit takes from the consumers.

// The weight gradient.
inline const Fitted kWgradFillClocks{556};
inline const Fitted kWgradClocksPerSum{0.274};
inline const Fitted kPartialClocksPerSum{0.146};
// Into a filter that does not have its channels last.
inline const Fitted kScatterClocksPerSum{1.17};
// L2 evicts sectors before they are whole.
inline const Fitted kUncachedScatterPenalty{3};
inline const Fitted kWgradUnitClocks{1780};
inline const Fitted kWgradPairUnitClocks{2650};
inline const Fitted kPatchWgradStretch{1.23};
inline const Fitted kPatchWgradStageClocks{466};
inline const Fitted kShiftedSetUpUs{0.947};
inline const Fitted kShiftedClocksPerPixel{6.66};
inline const Fitted kShiftedL2BytesPerClock{21.5};

}  // namespace warpsmith::conv::hopper::cost
