// The constants that the Hopper convolutions add to those of matmul/wgmma/cost.hpp.
#pragma once

#include "matmul/wgmma/cost.hpp"

namespace warpsmith::conv::hopper::cost {

using namespace mm::wgmma::cost;

// The implicit GEMM.
// The extra tiles that the unluckiest SM gets, in effect.
inline const Fitted kPhaseImbalance{0.261};
// For 4 KB of planes that come by cp.async.
inline const Fitted kCopiedUnitClocks{394};
inline const Fitted kCopiedPairUnitClocks{293};
inline const Fitted kCopiedStridePower{0.6};
inline const Fitted kCopiedStepClocks{92};

// A prologue, for each element that it makes.
inline const Fitted kPrologueClocksPerElement{0.11};
inline const Fitted kPrologueInFlightBytes{45000};  // That an SM needs to reach the full bandwidth.
// With both gradients, all consumers meet in each step.
inline const Fitted kWeightStepClocks{280};

// Patches.
inline const Fitted kPatchLaunchUs{3.67};
// Products from registers, against shared memory.
inline const Fitted kPatchStretch{0.933};
inline const Fitted kFirstPatchShare{0.825};
inline const Fitted kPatchExposedShare{0.322};
inline const Fitted kPatchStorePrice{0.795};
inline const Fitted kPatchFilterBytesPerClock{307};
inline const Fitted kChannelGatherPenalty{1.69};  // Where the channels are innermost.
inline const Fitted kSingleGatherPenalty{0.821};  // Of 16-bit elements one by one.
inline const Fitted kTapClocks{110};
// A warp's 32 loads: most of it is waiting.
inline const Fitted kGatherUnitClocks{2010};
inline const Fitted kStridedGatherPenalty{1.18};
inline const Fitted kGatherDrag{63.7};  // What a unit takes from the consumers.

// The weight gradient.
inline const Fitted kWgradFillClocks{525};
inline const Fitted kWgradClocksPerSum{0.246};
inline const Fitted kPartialClocksPerSum{0.128};
// Into a filter that does not have its channels last.
inline const Fitted kScatterClocksPerSum{0.772};
// L2 evicts sectors before they are whole.
inline const Fitted kUncachedScatterPenalty{3};
inline const Fitted kWgradUnitClocks{1620};
inline const Fitted kWgradPairUnitClocks{2370};
inline const Fitted kPatchWgradStretch{1.14};
inline const Fitted kPatchWgradStageClocks{526};
inline const Fitted kShiftedSetUpUs{0.814};
inline const Fitted kShiftedClocksPerPixel{7.37};
inline const Fitted kShiftedL2BytesPerClock{25.7};

}  // namespace warpsmith::conv::hopper::cost
