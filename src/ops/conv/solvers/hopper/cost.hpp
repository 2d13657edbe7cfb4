// The constants that the Hopper convolutions add to those of matmul/wgmma/cost.hpp.
#pragma once

#include "matmul/wgmma/cost.hpp"

namespace warpsmith::conv::hopper::cost {

using namespace mm::wgmma::cost;

// The implicit GEMM.
// The extra tiles that the unluckiest SM gets, in effect.
inline const Fitted kPhaseImbalance{0.27};
// For 4 KB of planes that come by cp.async.
inline const Fitted kCopiedUnitClocks{570};
inline const Fitted kCopiedPairUnitClocks{348};
inline const Fitted kCopiedStridePower{0.6};
inline const Fitted kCopiedStepClocks{104};
inline const Fitted kRecopiedPrice{1.6};  // Where several tiles copy the same pixels.

// A prologue, for each element that it makes.
inline const Fitted kPrologueClocksPerElement{0.11};
inline const Fitted kPrologueInFlightBytes{45000};  // That an SM needs to reach the full bandwidth.
// With both gradients, all consumers meet in each step.
inline const Fitted kWeightStepClocks{280};

// Patches.
inline const Fitted kPatchLaunchUs{3.29};
// Products from registers, against shared memory.
inline const Fitted kPatchStretch{0.933};
inline const Fitted kFirstPatchShare{1.02};
inline const Fitted kPatchExposedShare{0.352};
inline const Fitted kPatchStorePrice{0.795};
inline const Fitted kPatchFilterBytesPerClock{359};
inline const Fitted kChannelGatherPenalty{1.69};  // Where the channels are innermost.
inline const Fitted kSingleGatherPenalty{0.81};   // Of 16-bit elements one by one.
inline const Fitted kTapClocks{107};
// A warp's 32 loads: most of it is waiting.
inline const Fitted kGatherUnitClocks{2010};
inline const Fitted kStridedGatherPenalty{1.2};
inline const Fitted kGatherDrag{65.5};  // What a unit takes from the consumers.

// The weight gradient.
inline const Fitted kWgradFillClocks{446};
inline const Fitted kWgradClocksPerSum{0.256};
inline const Fitted kPartialClocksPerSum{0.143};
// Into a filter that does not have its channels last.
inline const Fitted kScatterClocksPerSum{1.07};
// L2 evicts sectors before they are whole.
inline const Fitted kUncachedScatterPenalty{2.66};
inline const Fitted kScatterTapsPower{0.469};
inline const Fitted kWgradUnitClocks{1620};
inline const Fitted kWgradPairUnitClocks{2240};
inline const Fitted kPatchWgradStretch{1.16};
inline const Fitted kPatchWgradStageClocks{519};
inline const Fitted kShiftedSetUpUs{0.764};
inline const Fitted kShiftedClocksPerPixel{7.37};
inline const Fitted kShiftedL2BytesPerClock{24.9};

}  // namespace warpsmith::conv::hopper::cost
