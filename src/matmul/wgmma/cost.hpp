// The constants of the wgmma kernels' cost models, in clocks of one SM unless named otherwise.
#pragma once

#include <numeric>

#include "tune/cost.hpp"

namespace warpsmith::mm::wgmma::cost {

using warpsmith::cost::blocks_per_sm;
using warpsmith::cost::pipelined;
using warpsmith::cost::usable_sms;

// Every kernel.
// Of the clocks, in the GEMM that a device's rate stands for.
inline const Fitted kBusyShare{0.837};
inline const Fitted kLaunchUs{1.44};
// For one SM, with all the others loading too.
inline const Fitted kL2BytesPerClock{84.6};
inline const Fitted kNarrowRowPenalty{1.54};  // For rows of 64 bytes.
// For rows of 32 bytes or less, which TMA fills out with zeros.
inline const Fitted kSparseBoxPenalty{4.28};
// Beside the products, in each step of a block.
inline const Fitted kStepClocks{15};
// The same where no other consumer fills the gaps.
inline const Fitted kLoneStepClocks{74.6};
inline const Fitted kSharedBytesPerClock{118};
inline const Fitted kReadShare{1};  // Of the copy rate, as DRAM reads and writes.
inline const Fitted kWriteShare{0.957};

// Strict fp32 in pieces: the price of its products, and the clocks for each column of a slab.
inline const Fitted kPiecesPrice{1.18};
inline const Fitted kScalingClocks{0.213};
inline const Fitted kLoneScalingClocks{3.54};

inline const Fitted kMulticastUs{1.42};

// Writing a tile.
inline const Fitted kTmaStoreClocks{59.1};
inline const Fitted kTmaStoreClocksPerByte{0.0557};
inline const Fitted kDirectStoreClocks{500};
inline const Fitted kDirectStoreClocksPerByte{0.032};
inline const Fitted kClocksPerStoreInstruction{7.65};
inline const Fitted kInterleavedStorePenalty{1.19};  // For phases that share sectors.
inline const Fitted kClusterClocks{1780};
inline const Fitted kClusterClocksPerSum{0.195};
inline const Fitted kExposedStoreShare{1.16};  // With two blocks on an SM.

// An epilogue in registers, for each element.
inline const Fitted kStepClocksPerElement{0.0255};  // A term, a mask, or a two-slope activation.
inline const Fitted kStatisticsClocksPerElement{0.0379};
inline const Fitted kCurveClocksPerElement{0.0787};  // SiLU; GELU takes twice as long.
inline const Fitted kRowStorePenalty{1.15};
inline const Fitted kInputLatencyClocks{1100};  // For each time that a tile empties its ring.
inline const Fitted kLoadLatencyClocks{1550};

// Copies.
inline const Fitted kRepackUs{1.18};
inline const Fitted kCuttingUs{0.947};    // For each fp32 tensor that is cut into pieces.
inline const Fitted kRepackShare{0.985};  // Of the copy rate.
inline const Fitted kSkippingReadPenalty{1.92};

// L2 as a whole, against DRAM: for the bytes of a tile's rows, and of its columns, which the blocks
// of a wave have in common.
inline const Fitted kRowL2Price{0.215};
inline const Fitted kColumnL2Price{0.0788};
// More for those that no other block asks for at the same time.
inline const Fitted kUnsharedL2Price{0.155};
// For each row of a box that TMA fills out with zeros.
inline const Fitted kFilledRowClocks{0.351};
// For a row of a box that lies across two lines, and that ends within a sector.
inline const Fitted kSplitLinePrice{0.376};
inline const Fitted kSplitSectorPrice{0.384};

// What the rows of a box cost, over aligned ones, if they are this many bytes apart.
inline double misalignment(std::int64_t pitch_bytes) {
  const auto share = [&](std::int64_t unit) {
    return 1 - static_cast<double>(std::gcd(pitch_bytes, unit)) / static_cast<double>(unit);
  };
  return 1 + kSplitLinePrice * share(128) + kSplitSectorPrice * share(32);
}

// At the rate that the tensor cores sustain.
inline double clocks_to_us(const DeviceInfo& device, double clocks) {
  constexpr double kFlopsPerClock = 4096;
  return clocks * kBusyShare * kFlopsPerClock * device.sm_count / device.tensor_flops_per_us;
}

}  // namespace warpsmith::mm::wgmma::cost
