// The constants that the Hopper convolutions add to those of matmul/wgmma/cost.hpp.
#pragma once

#include "matmul/wgmma/cost.hpp"

namespace warpsmith::conv::hopper::cost {

using namespace mm::wgmma::cost;

// The implicit GEMM.
// The extra tiles that the unluckiest SM gets, in effect.
inline const Fitted kPhaseImbalance{0.441};
// For 4 KB of planes that come by cp.async.
inline const Fitted kCopiedUnitClocks{130};

// A prologue, for each element that it makes.
inline const Fitted kPrologueClocksPerElement{0.11};
inline const Fitted kPrologueInFlightBytes{45000};  // That an SM needs to reach the full bandwidth.
// With both gradients, all consumers meet in each step.
inline const Fitted kWeightStepClocks{280};

// Patches.
inline const Fitted kPatchLaunchUs{3.76};
// Products from registers, against shared memory.
inline const Fitted kPatchStretch{0.925};
inline const Fitted kTapClocks{47.3};
// A warp's 32 loads: most of it is waiting.
inline const Fitted kGatherUnitClocks{2030};
inline const Fitted kStridedGatherPenalty{1.34};
inline const Fitted kGatherDrag{84.2};  // What a unit takes from the consumers.

// The weight gradient.
inline const Fitted kWgradFillClocks{565};
inline const Fitted kWgradClocksPerSum{0.143};
inline const Fitted kPartialClocksPerSum{0.153};
// Into a filter that does not have its channels last.
inline const Fitted kScatterClocksPerSum{0.785};
// L2 evicts sectors before they are whole.
inline const Fitted kUncachedScatterPenalty{3};
inline const Fitted kWgradUnitClocks{3680};
inline const Fitted kWgradPairUnitClocks{1700};
inline const Fitted kPatchWgradStretch{1.08};
inline const Fitted kPatchWgradStageClocks{321};
inline const Fitted kShiftedSetUpUs{1.05};
inline const Fitted kShiftedClocksPerPixel{3.37};
inline const Fitted kShiftedL2BytesPerClock{27.3};

}  // namespace warpsmith::conv::hopper::cost
