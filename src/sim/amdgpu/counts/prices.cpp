#include "sim/amdgpu/counts/prices.hpp"

#include <algorithm>
#include <bit>

#include "sim/amdgpu/decode/function.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

// A SIMD has 16 lanes, and its turn to issue comes every fourth cycle.
constexpr u64 kTurnCycles = 4;
constexpr u32 kBanks = 32;

Unit unit_of(const Instruction& in) {
  if (in.opcode->has(kMatrix)) return Unit::kMatrix;
  if (in.is_vector_alu()) return Unit::kVector;
  if (in.is_vector_memory()) return Unit::kVectorMemory;
  if (in.encoding == Encoding::kDs) return Unit::kLds;
  if (in.encoding == Encoding::kSmem) return Unit::kScalarMemory;
  return in.encoding == Encoding::kSopp || in.opcode->has(kCalls) ? Unit::kControl : Unit::kScalar;
}

int vector_turns(const Opcode& opcode, Target target) {
  constexpr std::string_view kQuarterRate[] = {
      "v_mul_lo_u32", "v_mul_hi_u32", "v_mul_hi_i32", "v_mad_u64_u32", "v_mad_i64_i32", "v_rcp_",
      "v_rsq_",       "v_sqrt_",      "v_exp_",       "v_log_",        "v_sin_",        "v_cos_"};
  const bool is_slow = std::ranges::any_of(
      kQuarterRate, [&](std::string_view name) { return opcode.name.starts_with(name); });
  return (is_slow ? 4 : 1) * (target == kGfx908 && opcode.result == Type::kF64 ? 2 : 1);
}

// LDS serves 128 bytes at a time: 32 lanes with a word each, 16 with two, or 8 with four. They are
// neighbours, except that wide reads take lanes 0-3 with 20-23, 4-7 with 16-19, and so on.
int lane_in_phase(int place, u32 words, bool is_read) {
  if (words <= 2 || !is_read) return place;
  const int first = place / 32 * 32 + place % 32 / 8 * 4 + place % 4;
  return place % 8 < 4 ? first : first ^ 20;
}

}  // namespace

WorkCounts price_of(const Instruction& in, Target target) {
  WorkCounts counts;
  const Unit unit = unit_of(in);
  counts.instructions[static_cast<int>(unit)] = 1;
  if (unit == Unit::kMatrix) {
    counts.mfma_cycles = kTurnCycles * std::bit_cast<MatrixShape>(in.opcode->mode).passes;
  } else {
    counts.issue_cycles = kTurnCycles * (unit == Unit::kVector ? vector_turns(*in.opcode, target)
                                                               : wait_states_of(in));
  }
  return counts;
}

// A phase takes as many cycles as the most different words that it wants of one bank.
WorkCounts price_of_lds_access(const u64* addresses, Lanes lanes, u32 bytes, bool is_read) {
  WorkCounts counts{.lds_bytes = u64{bytes} * std::popcount(lanes)};
  const u32 words = (bytes + 3) / 4;
  const int phase_lanes = static_cast<int>(kBanks / std::bit_ceil(words));
  for (int first = 0; first < kLanes; first += phase_lanes) {
    std::array<u64, kBanks> wanted;
    auto* end = wanted.data();
    for (int place = first; place < first + phase_lanes; ++place) {
      const int lane = lane_in_phase(place, words, is_read);
      for (u32 word = 0; word < words && (lanes >> lane & 1) != 0; ++word)
        *end++ = addresses[lane] / 4 + word;
    }
    if (end == wanted.data()) continue;
    std::sort(wanted.data(), end);
    std::array<u8, kBanks> depths{};
    std::for_each(wanted.data(), std::unique(wanted.data(), end),
                  [&](u64 word) { ++depths[word % kBanks]; });
    const u64 cycles = std::ranges::max(depths);
    counts.lds_cycles += cycles;
    counts.lds_conflict_cycles += cycles - 1;
  }
  return counts;
}

}  // namespace warpsmith::sim::amdgpu
