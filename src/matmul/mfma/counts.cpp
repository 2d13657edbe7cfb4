#include "matmul/mfma/counts.hpp"

#include <algorithm>
#include <cmath>

namespace warpsmith::mm::mfma {
namespace {

constexpr double kIssueCycles = 4;
constexpr double kLdsBytesPerCycle = 128;
// Of locate_k(), whose multiplications take four turns each.
constexpr double kLocateCycles = 460, kLocateMaskCycles = 300;
constexpr double kLoopInstructions = 4;  // The barrier and the counter.
constexpr double kSliceWaits = 2;        // For LDS.

// For 16 bytes of each lane.
int slice_cycles(const Variant& variant) {
  if (variant.dtype == DataType::kFp32) return 256;
  if (variant.target == "gfx942") return 64;
  return variant.dtype == DataType::kBf16 && variant.target == "gfx908" ? 256 : 128;
}

}  // namespace

StepCounts count_step(const Variant& variant) {
  const BlockShape& block = variant.block;
  const int slices = block.a.planes() / 2, down = block.wave_m / kSide;
  const int across = block.wave_n / kSide, reads = slices * (down + across);
  const bool lifts = variant.dtype == DataType::kFp16 && variant.target == "gfx90a";

  double instructions = kLoopInstructions + kSliceWaits * slices + reads;
  double all_loads = 0, loaded_bytes = 0, table_bytes = 0;
  for (const int side : {1, 2}) {
    const OperandShape& operand = side == 1 ? block.a : block.b;
    const bool is_padded = variant.padded == side;
    const int loads = operand.pieces() * operand.piece_loads();
    const int words = operand.each() * operand.element_bytes / 4;
    const bool rearranges = operand.along_k ? operand.vector() * operand.element_bytes < 4
                                            : operand.element_bytes < 4 || operand.vector() > 1;
    const int runs = operand.piece_k() / operand.run(), table_words = runs * (is_padded ? 2 : 1);
    // A mask takes four instructions and a wait state, and beside 2-byte loads more waits.
    const int masking = operand.vector() * operand.element_bytes < 4 ? 7 : 5;
    const int addressing = operand.pieces() * runs * (is_padded ? masking : 1);
    // Loads that are transposed together share their waits.
    const double waits = loads * (operand.along_k ? 0.5 : 0.25);
    instructions += loads + waits + addressing + words * (rearranges + lifts) +
                    operand.pieces() * operand.piece_rows() + std::ceil(table_words / 4.0);
    all_loads += loads;
    loaded_bytes += 4 * words * kLanes;
    table_bytes += 4 * table_words * kLanes;
  }
  const double fills = 1.0 * block.a.k / block.half_k() * block.half_slots() / block.threads();
  return {
      .mfma_cycles = 1.0 * slices * down * across * slice_cycles(variant),
      .issue_cycles = kIssueCycles * instructions +
                      fills * (kLocateCycles + (variant.padded != 0) * kLocateMaskCycles),
      .lds_cycles = (reads * kChunkBytes * kLanes + loaded_bytes + table_bytes) / kLdsBytesPerCycle,
      .loads = all_loads,
      .loaded_bytes = loaded_bytes};
}

Registers count_registers(const BlockShape& block) {
  constexpr int kOthers = 32;
  int vector = kOthers + 2 * 4 * (block.wave_m + block.wave_n) / kSide;
  for (const OperandShape& operand : {block.a, block.b}) {
    const int load_words = std::max(operand.vector() * operand.element_bytes / 4, 1);
    vector += operand.pieces() * (operand.piece_loads() * load_words + operand.piece_rows() + 2);
  }
  return {vector, block.wave_m * block.wave_n / kLanes};
}

}  // namespace warpsmith::mm::mfma
