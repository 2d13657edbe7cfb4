// The constants of the wgmma kernels' cost models, in clocks of one SM unless named otherwise.
#pragma once

#include <algorithm>
#include <numeric>

#include "tune/cost.hpp"

namespace warpsmith::mm::wgmma::cost {

using warpsmith::cost::blocks_per_sm;
using warpsmith::cost::pipelined;
using warpsmith::cost::usable_sms;

// Every kernel.
// Of the clocks, in the GEMM that a device's rate stands for.
inline const Fitted kBusyShare{0.765};
inline const Fitted kLaunchUs{1.3};
// For one SM, with all the others loading too.
inline const Fitted kL2BytesPerClock{88.8};
inline const Fitted kNarrowRowPenalty{1.47};  // For rows of 64 bytes.
// For rows of 32 bytes or less, which TMA fills out with zeros.
inline const Fitted kSparseBoxPenalty{4.28};
// Beside the products, in each step of a block.
inline const Fitted kStepClocks{5.83};
// The same where no other consumer fills the gaps.
inline const Fitted kLoneStepClocks{56.6};
inline const Fitted kSharedBytesPerClock{120};
inline const Fitted kReadShare{0.98};  // Of the copy rate, as DRAM reads and writes.
inline const Fitted kWriteShare{1.01};

// Strict fp32 in pieces: the price of its products, and the clocks for each column of a slab.
inline const Fitted kPiecesPrice{1.22};
inline const Fitted kScalingClocks{0.154};
inline const Fitted kLoneScalingClocks{5.02};
inline const Fitted kPiecesSlabClocks{36.3};

inline const Fitted kMulticastUs{0.538};

// Writing a tile.
inline const Fitted kTmaStoreClocks{47};
inline const Fitted kTmaStoreClocksPerByte{0.0535};
inline const Fitted kDirectStoreClocks{340};
inline const Fitted kDirectStoreClocksPerByte{0.0326};
inline const Fitted kClocksPerStoreInstruction{7.22};
inline const Fitted kInterleavedStorePenalty{1.36};  // For phases that share sectors.
inline const Fitted kClusterClocks{1700};
inline const Fitted kClusterClocksPerSum{0.142};
inline const Fitted kExposedStoreShare{1.04};  // With two blocks on an SM.

// An epilogue in registers, for each element.
inline const Fitted kStepClocksPerElement{0.0254};  // A term, a mask, or a two-slope activation.
inline const Fitted kStatisticsClocksPerElement{0.0312};
inline const Fitted kCurveClocksPerElement{0.0658};  // SiLU; GELU takes twice as long.
inline const Fitted kRowStorePenalty{1.3};
inline const Fitted kInputLatencyClocks{1650};  // For each time that a tile empties its ring.
inline const Fitted kLoadLatencyClocks{1760};

// Copies.
inline const Fitted kRepackUs{1.23};
inline const Fitted kCuttingUs{0.964};    // For each fp32 tensor that is cut into pieces.
inline const Fitted kRepackShare{0.968};  // Of the copy rate.
inline const Fitted kSkippingReadPenalty{2.33};
inline const Fitted kShortRunPenalty{0.949};

// L2 as a whole, against DRAM: for the bytes of a tile's rows, and of its columns, which the blocks
// of a wave have in common.
inline const Fitted kRowL2Price{0.204};
inline const Fitted kColumnL2Price{0.0482};
// More for those that no other block asks for at the same time.
inline const Fitted kUnsharedL2Price{0.0976};
// Every block reads a small operand's few lines, and a large one's come from L2's far half.
inline const Fitted kHotLineBytes{19700};
inline const Fitted kFarL2Price{0.607};
// For an operand with its rows innermost, in boxes of 128 bytes and of 64.
inline const Fitted kTransposedBoxPrice{0.95};
inline const Fitted kNarrowTransposedBoxPrice{1.42};
// Of the time to write a result that L2 can hold, and the first bytes' wait for DRAM.
inline const Fitted kCachedWriteShare{0.628};
inline const Fitted kColdReadUs{0.497};
// For each row of a box that TMA fills out with zeros.
inline const Fitted kFilledRowClocks{0.0837};
// For a row of a box that lies across two lines, and that ends within a sector.
inline const Fitted kSplitLinePrice{0.363};
inline const Fitted kSplitSectorPrice{0.907};

// What the rows of a box cost, over aligned ones, if they are this many bytes apart.
inline double misalignment(std::int64_t pitch_bytes) {
  const auto share = [&](std::int64_t unit) {
    return 1 - static_cast<double>(std::gcd(pitch_bytes, unit)) / static_cast<double>(unit);
  };
  return 1 + kSplitLinePrice * share(128) + kSplitSectorPrice * share(32);
}

// The same for an operand of `bytes` that all the tiles of a column share.
inline double sharing(const DeviceInfo& device, std::int64_t pitch_bytes, double bytes) {
  const double misaligned = misalignment(pitch_bytes);
  return misaligned + (misaligned - 1) * kHotLineBytes / (bytes + 0.25 * kHotLineBytes) +
         kFarL2Price * std::min(1.0, 2 * bytes / device.l2_bytes);
}

// Blocks share L2's answers while they keep in step, and over a long run they drift apart.
inline const Fitted kDriftPrice{0.119};
inline double drift(double steps) { return 1 + kDriftPrice * steps / (steps + 100); }

inline double box_price(bool is_transposed, int atom_bytes) {
  return !is_transposed ? 1.0 : atom_bytes < 128 ? kNarrowTransposedBoxPrice : kTransposedBoxPrice;
}

// The bytes that a result costs DRAM while its kernel runs.
inline double written_bytes(const DeviceInfo& device, double bytes) {
  const double cached = std::min(bytes, 0.5 * device.l2_bytes);
  return (bytes - cached) / kWriteShare + cached * kCachedWriteShare;
}

// At the rate that the tensor cores sustain.
inline double clocks_to_us(const DeviceInfo& device, double clocks) {
  constexpr double kFlopsPerClock = 4096;
  return clocks * kBusyShare * kFlopsPerClock * device.sm_count / device.tensor_flops_per_us;
}

}  // namespace warpsmith::mm::wgmma::cost
