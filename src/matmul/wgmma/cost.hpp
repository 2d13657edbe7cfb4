// The constants of the wgmma kernels' cost models, in clocks of one SM unless named otherwise.
#pragma once

#include "tune/cost.hpp"

namespace warpsmith::mm::wgmma::cost {

using warpsmith::cost::blocks_per_sm;
using warpsmith::cost::pipelined;
using warpsmith::cost::usable_sms;

// Every kernel.
// Of the clocks, in the GEMM that a device's rate stands for.
inline const Fitted kBusyShare{0.929};
inline const Fitted kLaunchUs{1.95};
// For one SM, with all the others loading too.
inline const Fitted kL2BytesPerClock{78.8};
inline const Fitted kNarrowRowPenalty{1.68};  // For rows of 64 bytes.
// For rows of 32 bytes or less, which TMA fills out with zeros.
inline const Fitted kSparseBoxPenalty{4.28};
// Beside the products, in each step of a block.
inline const Fitted kStepClocks{15.5};
// The same where no other consumer fills the gaps.
inline const Fitted kLoneStepClocks{85.3};
inline const Fitted kSharedBytesPerClock{113};
inline const Fitted kReadShare{0.992};  // Of the copy rate, as DRAM reads and writes.
inline const Fitted kWriteShare{1.02};

// Strict fp32 in pieces: the price of its products, and the clocks for each column of a slab.
inline const Fitted kPiecesPrice{1.08};
inline const Fitted kScalingClocks{0.286};
inline const Fitted kLoneScalingClocks{1.5};

inline const Fitted kMulticastUs{0.903};

// Writing a tile.
inline const Fitted kTmaStoreClocks{60.9};
inline const Fitted kTmaStoreClocksPerByte{0.0408};
inline const Fitted kDirectStoreClocks{488};
inline const Fitted kDirectStoreClocksPerByte{0.0436};
inline const Fitted kClocksPerStoreInstruction{6.88};
inline const Fitted kInterleavedStorePenalty{1.06};  // For phases that share sectors.
inline const Fitted kClusterClocks{1850};
inline const Fitted kClusterClocksPerSum{0.241};
inline const Fitted kExposedStoreShare{1.05};  // With two blocks on an SM.

// An epilogue in registers, for each element.
inline const Fitted kStepClocksPerElement{0.0138};  // A term, a mask, or a two-slope activation.
inline const Fitted kStatisticsClocksPerElement{0.0461};
inline const Fitted kCurveClocksPerElement{0.0704};  // SiLU; GELU takes twice as long.
inline const Fitted kRowStorePenalty{1.15};
inline const Fitted kInputLatencyClocks{790};  // For each time that a tile empties its ring.
inline const Fitted kLoadLatencyClocks{1490};

// Copies.
inline const Fitted kRepackUs{1.24};
inline const Fitted kCuttingUs{1.2};     // For each fp32 tensor that is cut into pieces.
inline const Fitted kRepackShare{1.01};  // Of the copy rate.
inline const Fitted kSkippingReadPenalty{1.84};

// At the rate that the tensor cores sustain.
inline double clocks_to_us(const DeviceInfo& device, double clocks) {
  constexpr double kFlopsPerClock = 4096;
  return clocks * kBusyShare * kFlopsPerClock * device.sm_count / device.tensor_flops_per_us;
}

}  // namespace warpsmith::mm::wgmma::cost
