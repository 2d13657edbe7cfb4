// The constants of the wgmma kernels' cost models, in clocks of one SM unless named otherwise.
// They are a least-squares fit to the logarithms of times that `warpsmith sweep` measured.
#pragma once

#include <cmath>

#include "device/device_info.hpp"

namespace warpsmith::mm::wgmma::cost {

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

inline constexpr double kMulticastUs = 0.385;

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

}  // namespace warpsmith::mm::wgmma::cost
