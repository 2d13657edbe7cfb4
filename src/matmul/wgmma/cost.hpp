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
inline const Fitted kLaunchUs{1.91};
// For one SM, with all the others loading too.
inline const Fitted kL2BytesPerClock{76};
inline const Fitted kNarrowRowPenalty{1.62};  // For rows of 64 bytes.
// For rows of 32 bytes or less, which TMA fills out with zeros.
inline const Fitted kSparseBoxPenalty{4.28};
// Beside the products, in each step of a block.
inline const Fitted kStepClocks{17.4};
// The same where no other consumer fills the gaps.
inline const Fitted kLoneStepClocks{76.7};
inline const Fitted kSharedBytesPerClock{116};
inline const Fitted kReadShare{0.992};  // Of the copy rate, as DRAM reads and writes.
inline const Fitted kWriteShare{0.996};

// Strict fp32 in pieces: the price of its products, and the clocks for each column of a slab.
inline const Fitted kPiecesPrice{1.08};
inline const Fitted kScalingClocks{0.263};
inline const Fitted kLoneScalingClocks{2.28};

inline const Fitted kMulticastUs{1.06};

// Writing a tile.
inline const Fitted kTmaStoreClocks{53.8};
inline const Fitted kTmaStoreClocksPerByte{0.0397};
inline const Fitted kDirectStoreClocks{412};
inline const Fitted kDirectStoreClocksPerByte{0.0354};
inline const Fitted kClocksPerStoreInstruction{8.12};
inline const Fitted kInterleavedStorePenalty{0.756};  // For phases that share sectors.
inline const Fitted kClusterClocks{1850};
inline const Fitted kClusterClocksPerSum{0.247};
inline const Fitted kExposedStoreShare{1.05};  // With two blocks on an SM.

// An epilogue in registers, for each element.
inline const Fitted kStepClocksPerElement{0.0166};  // A term, a mask, or a two-slope activation.
inline const Fitted kStatisticsClocksPerElement{0.0447};
inline const Fitted kCurveClocksPerElement{0.0694};  // SiLU; GELU takes twice as long.
inline const Fitted kRowStorePenalty{1.15};
inline const Fitted kInputLatencyClocks{896};  // For each time that a tile empties its ring.
inline const Fitted kLoadLatencyClocks{1490};

// Copies.
inline const Fitted kRepackUs{1.12};
inline const Fitted kCuttingUs{1.01};     // For each fp32 tensor that is cut into pieces.
inline const Fitted kRepackShare{0.975};  // Of the copy rate.
inline const Fitted kSkippingReadPenalty{1.84};

// At the rate that the tensor cores sustain.
inline double clocks_to_us(const DeviceInfo& device, double clocks) {
  constexpr double kFlopsPerClock = 4096;
  return clocks * kBusyShare * kFlopsPerClock * device.sm_count / device.tensor_flops_per_us;
}

}  // namespace warpsmith::mm::wgmma::cost
