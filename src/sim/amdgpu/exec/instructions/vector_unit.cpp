#include "sim/amdgpu/exec/instructions/vector_unit.hpp"

#include <algorithm>
#include <cfenv>
#include <cmath>

#include "core/error.hpp"
#include "sim/amdgpu/exec/instructions/lanewise.hpp"
#include "sim/amdgpu/exec/wave.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

constexpr int kHalfWave = kLanes / 2;

// Room for one operand.
struct alignas(64) Values {
  u32 lanes[2 * kLanes];
};

void blend_words(u32* to, const u32* from, int words, Lanes lanes) {
  for (int at = 0; at < words * kLanes; at += kLanes) {
    blend(to + at, from + at, static_cast<u32>(lanes));
    blend(to + at + kHalfWave, from + at + kHalfWave, static_cast<u32>(lanes >> kHalfWave));
  }
}

Lanes mask_of(const u32* flags) {
  u32 low = 0;
  u32 high = 0;
  for (int lane = 0; lane < kHalfWave; ++lane) {
    low |= -flags[lane] & kLaneBit<u32>[lane];
    high |= -flags[kHalfWave + lane] & kLaneBit<u32>[lane];
  }
  return Lanes{high} << kHalfWave | low;
}

const u32* flags_of(Lanes mask, Values& room) {
  for (int lane = 0; lane < kHalfWave; ++lane) {
    room.lanes[lane] = static_cast<u32>(mask) & kLaneBit<u32>[lane];
    room.lanes[kHalfWave + lane] = static_cast<u32>(mask >> kHalfWave) & kLaneBit<u32>[lane];
  }
  return room.lanes;
}

const u32* fetch(const Wave& wave, const Operand& source, Values& room) {
  if (source.is_vector()) return wave.vector(source);
  if (source.words == 0) return nullptr;
  const u64 value = wave.scalar(source);
  std::fill_n(room.lanes, kLanes, static_cast<u32>(value));
  if (source.words == 2) std::fill_n(room.lanes + kLanes, kLanes, static_cast<u32>(value >> 32));
  return room.lanes;
}

void write_results(Wave& wave, const Instruction& in, const LaneOperands& io, Lanes lanes) {
  const Operand& result = in.results[0];
  if (result.type == Type::kMask) {
    const Lanes mask = mask_of(io.result) & lanes;
    wave.set_pair(result.code, mask);
    if (in.opcode->has(kWritesExec)) wave.set_pair(kExec, mask);
  } else if (io.result != wave.vector(result)) {
    blend_words(wave.vector(result), io.result, result.words, lanes);
  }
  if (in.results[1].words != 0) wave.set_pair(in.results[1].code, mask_of(io.carry) & lanes);
}

template <class Change>
void change_each(u32* to, const u32* from, const Change& change) {
  WARPSMITH_LANES_ARE_INDEPENDENT
  for (int lane = 0; lane < kLanes; ++lane) to[lane] = change(from[lane]);
}

u32 flushed(u32 bits) { return (bits & 0x7F800000) == 0 ? bits & 0x80000000 : bits; }

struct Bits {
  explicit Bits(Part part)
      : shift(part >= Part::kLow ? 16 * (part == Part::kHigh) : 8 * static_cast<u32>(part)),
        spare(part == Part::kWhole ? 0
              : part >= Part::kLow ? 16
                                   : 24) {}
  u32 shift;
  u32 spare;  // 32, less its width.
};

// Both halves are chosen and negated by themselves.
const u32* modify_pair(const Operand& source, const u32* values, Values& room) {
  const bool low_from_high = source.part == Part::kHigh;
  if (source.type == Type::kF32Pair) {
    const u32 signs[] = {u32{source.negated} << 31, u32{source.high_negated} << 31};
    const u32* low = values + (low_from_high ? kLanes : 0);
    const u32* high = values + (source.high_from_high ? kLanes : 0);
    WARPSMITH_LANES_ARE_INDEPENDENT
    for (int lane = 0; lane < kLanes; ++lane) {
      const u32 second = high[lane] ^ signs[1];
      room.lanes[lane] = low[lane] ^ signs[0];
      room.lanes[kLanes + lane] = second;
    }
    return room.lanes;
  }
  const u32 signs = u32{source.negated} << 15 | u32{source.high_negated} << 31;
  const u32 low_shift = low_from_high ? 16 : 0;
  const u32 high_shift = source.high_from_high ? 16 : 0;
  change_each(room.lanes, values,
              [&](u32 x) { return ((x >> low_shift & 0xFFFF) | x >> high_shift << 16) ^ signs; });
  return room.lanes;
}

const u32* modify(const Instruction& in, const Operand& source, const u32* values, Values& room) {
  const bool selects = source.part != Part::kWhole;
  const bool changes_sign = source.negated || source.absolute;
  if (source.type >= Type::kI16Pair && in.encoding == Encoding::kVop3p) {
    const bool is_plain =
        !selects && !changes_sign && source.high_from_high && !source.high_negated;
    return is_plain ? values : modify_pair(source, values, room);
  }
  if (selects) {
    const auto [shift, spare] = Bits(source.part);
    const u32 kept = source.sign_extended ? ~0U : ~0U >> spare;
    change_each(room.lanes, values,
                [=](u32 x) { return static_cast<s32>(x >> shift << spare) >> spare & kept; });
    values = room.lanes;
  }
  if (changes_sign) {
    const u32 sign = is_16_bit(source.type) ? 0x8000 : 0x80000000;
    const u32 kept = source.absolute ? ~sign : ~0U;
    const u32 flipped = source.negated ? sign : 0;
    const int top = (source.words - 1) * kLanes;
    if (top != 0) change_each(room.lanes, values, [](u32 x) { return x; });
    change_each(room.lanes + top, values + top, [=](u32 x) { return (x & kept) ^ flipped; });
    values = room.lanes;
  }
  if (!in.opcode->has(kMixed) || source.type != Type::kF16) return values;
  change_each(room.lanes, values, [](u32 x) { return std::bit_cast<u32>(fp16_to_float(x)); });
  return room.lanes;
}

// The lane that one reads from; -1 if it has none.
int dpp_source(u32 control, int lane) {
  const int row = lane & ~15;
  const int place = lane & 15;
  const int count = static_cast<int>(control & 15);
  if (control < 0x100) return (lane & ~3) | static_cast<int>(control >> 2 * (lane & 3) & 3);
  switch (control >> 4) {
    case 0x10: return place + count < 16 ? lane + count : -1;
    case 0x11: return place >= count ? lane - count : -1;
    case 0x12: return row + ((place - count) & 15);
    case 0x15: return row + count;
    default: break;
  }
  switch (control) {
    case 0x130: return lane + 1 < kLanes ? lane + 1 : -1;
    case 0x134: return (lane + 1) % kLanes;
    case 0x138: return lane - 1;
    case 0x13C: return (lane + kLanes - 1) % kLanes;
    case 0x140: return lane ^ 15;
    case 0x141: return lane ^ 7;
    case 0x142: return row - 1;
    default: return lane >= kHalfWave ? kHalfWave - 1 : -1;
  }
}

// Returns the lanes that write their results.
[[gnu::noinline]] Lanes permute(const Instruction& in, const u32* values, Lanes exec,
                                Values& room) {
  const u32 control = in.field(40, 9);
  const bool reads_zeros = in.field(51, 1) != 0;
  Lanes writers = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    const int from = dpp_source(control, lane);
    const bool exists = from >= 0 && (exec >> from & 1) != 0;
    for (int at = 0; at < in.sources[0].words * kLanes; at += kLanes) {
      room.lanes[at + lane] = exists ? values[at + from] : 0;
    }
    const bool is_enabled = (in.field(60 + lane / 16, 1) & in.field(56 + lane / 4 % 4, 1)) != 0;
    writers |= Lanes{is_enabled && (exists || reads_zeros)} << lane;
  }
  return writers & exec;
}

[[gnu::noinline]] void scale_and_clamp(const Instruction& in, u32* values) {
  constexpr double kScales[] = {1, 2, 4, 0.5};
  const auto changed = [&](double x) {
    x *= kScales[in.output_scale];
    return in.clamps ? (x > 0 ? std::min(x, 1.0) : 0) : x;
  };
  const auto change_half = [&](u32 bits) -> u32 {
    return Half(static_cast<float>(changed(fp16_to_float(bits)))).bits;
  };
  const Type type = in.results[0].type;
  for (int lane = 0; lane < (type == Type::kF32Pair ? 2 : 1) * kLanes; ++lane) {
    if (type == Type::kF64) {
      Lane<double>::write(values, lane, changed(Lane<double>::read(values, lane)));
    } else if (type == Type::kF16 || type == Type::kF16Pair) {
      values[lane] = change_half(values[lane]) | change_half(values[lane] >> 16) << 16;
    } else {
      Lane<float>::write(values, lane,
                         static_cast<float>(changed(Lane<float>::read(values, lane))));
    }
  }
}

void place_part(const Instruction& in, const u32* old, u32* values) {
  const auto [shift, spare] = Bits(in.results[0].part);
  const u32 own = ~0U >> spare << shift;
  const u32 written = in.rest == Rest::kSign ? ~0U : own;
  const u32 kept = in.rest == Rest::kKept ? ~own : 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto extended = static_cast<u32>(static_cast<s32>(values[lane] << spare) >> spare);
    values[lane] = (extended << shift & written) | (old[lane] & kept);
  }
}

[[gnu::noinline]] void run_with_rounding(const Wave& wave, const Instruction& in, LaneKernel kernel,
                                         const LaneOperands& io) {
  constexpr int kModes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
  const Type type = in.results[0].type;
  const u32 rounding = wave.mode >> (type == Type::kF32 || type == Type::kF32Pair ? 0 : 2) & 3;
  if (rounding != kToNearest && (type == Type::kF16 || type == Type::kF16Pair)) {
    if (in.opcode->directed != nullptr)
      return in.opcode->directed({io.sources, io.result, io.carry, rounding});
    throw bad_input("{} at {:#x} is supported only when it rounds to nearest", in.opcode->name,
                    in.statement);
  }
  std::fesetround(kModes[is_real(type) ? rounding : 0]);
  kernel(io);
  std::fesetround(FE_TONEAREST);
}

bool is_fp32(const Operand& operand) {
  return operand.type == Type::kF32 || operand.type == Type::kF32Pair;
}

void flush(u32* to, const u32* from, const Operand& operand) {
  for (int at = 0; at < operand.words * kLanes; at += kLanes)
    change_each(to + at, from + at, flushed);
}

void compute_modified(Wave& wave, const Instruction& in) {
  const Opcode& opcode = *in.opcode;
  const Operand& result = in.results[0];
  const u32 keeps = opcode.has(kFlushes) ? 0 : wave.mode >> 4;
  Lanes lanes = wave.exec();
  Values room[6];
  LaneOperands io{.result = room[4].lanes, .carry = room[5].lanes, .mode = opcode.mode};
  for (int i = 0; i < 3 && in.sources[i].words != 0; ++i) {
    const Operand& source = in.sources[i];
    const u32* values = fetch(wave, source, room[i]);
    if (i == 0 && in.extension == Extension::kDpp) {
      lanes = permute(in, values, lanes, room[0]);
      values = room[0].lanes;
    }
    io.sources[i] = modify(in, source, values, room[i]);
    if ((keeps & 1) != 0 || !is_fp32(source) || opcode.has(kSeesSubnormals)) continue;
    flush(room[i].lanes, io.sources[i], source);
    io.sources[i] = room[i].lanes;
  }
  if (in.sources[3].words != 0) io.sources[3] = flags_of(wave.scalar(in.sources[3]), room[3]);
  if (lanes == kEveryLane && result.is_vector() && result.part == Part::kWhole)
    io.result = wave.vector(result);
  const LaneKernel kernel =
      in.clamps && opcode.saturating != nullptr ? opcode.saturating : opcode.lanes;
  (wave.mode & kRoundingBits) == 0 ? kernel(io) : run_with_rounding(wave, in, kernel, io);
  if ((in.clamps || in.output_scale != 0) && is_real(result.type)) scale_and_clamp(in, io.result);
  if ((keeps & 2) == 0 && is_fp32(result)) flush(io.result, io.result, result);
  if (result.part != Part::kWhole) place_part(in, wave.vector(result), io.result);
  write_results(wave, in, io, lanes);
}

const Handler kComputeModified = vectorized<compute_modified>();

// After s_set_gpr_idx_on, m0 is added to the numbers of some vector operands.
[[gnu::noinline]] void run_in_any_mode(Wave& wave, const Instruction& in) {
  if ((wave.mode & kIndexesRegisters) == 0) return kComputeModified(wave, in);
  Instruction moved = in;
  const u32 m0 = wave.scalars[kM0];
  for (int i = 0; i < 4; ++i) {
    Operand& operand = i < 3 ? moved.sources[i] : moved.results[0];
    if ((m0 >> (12 + i) & 1) == 0 || !operand.is_vector()) continue;
    // Past the last register, the hardware takes the first.
    const u32 number = operand.code % 256 + (m0 & 0xFF);
    operand.code = operand.code / 256 * 256 + (number + operand.words <= 256 ? number : 0);
  }
  kComputeModified(wave, moved);
}

void compute_plain(Wave& wave, const Instruction& in) {
  if (!wave.has_plain_mode()) return run_in_any_mode(wave, in);
  const Lanes lanes = wave.exec();
  Values room[6];
  LaneOperands io{
      {fetch(wave, in.sources[0], room[0]), fetch(wave, in.sources[1], room[1]),
       fetch(wave, in.sources[2], room[2])},
      lanes == kEveryLane && in.results[0].is_vector() ? wave.vector(in.results[0]) : room[4].lanes,
      room[5].lanes,
      in.opcode->mode};
  if (in.sources[3].words != 0) io.sources[3] = flags_of(wave.scalar(in.sources[3]), room[3]);
  in.opcode->lanes(io);
  write_results(wave, in, io, lanes);
}

const Handler kComputePlain = vectorized<compute_plain>();

// The commonest kind, whose operands are all vector registers.
void compute_in_place(Wave& wave, const Instruction& in) {
  if (wave.exec() != kEveryLane || !wave.has_plain_mode()) return kComputePlain(wave, in);
  const auto place = [&](const Operand& operand) {
    return wave.vector(std::max<u32>(operand.code, kFirstVector));
  };
  in.opcode->lanes({{place(in.sources[0]), place(in.sources[1]), place(in.sources[2])},
                    wave.vector(in.results[0]),
                    nullptr,
                    in.opcode->mode});
}

// v_pk_fma_f32 whose only modifiers choose halves, of which SGEMMs are made from gfx90a on.
void fuse_pairs(Wave& wave, const Instruction& in) {
  if (wave.exec() != kEveryLane || !wave.has_plain_mode()) return run_in_any_mode(wave, in);
  const u32 *low[3], *high[3];
  for (int i = 0; i < 3; ++i) {
    low[i] = wave.vector(in.sources[i].code + (in.sources[i].part == Part::kHigh ? 1 : 0));
    high[i] = wave.vector(in.sources[i].code + (in.sources[i].high_from_high ? 1 : 0));
  }
  u32* result = wave.vector(in.results[0]);
  WARPSMITH_LANES_ARE_INDEPENDENT
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto fused = [lane](const u32* const* words) {
      const auto value = [&](int i) { return std::bit_cast<float>(words[i][lane]); };
      return std::bit_cast<u32>(std::fma(value(0), value(1), value(2)));
    };
    const u32 first = fused(low), second = fused(high);
    result[lane] = first;
    result[kLanes + lane] = second;
  }
}

}  // namespace

void (*const write_lanes)(u32*, const u32*, int, Lanes) = vectorized<blend_words>();

Handler vector_handler(const Instruction& in) {
  const auto only_chooses = [](const Operand& operand) {
    return operand.words == 0 || (operand.is_vector() && !operand.negated && !operand.high_negated);
  };
  if (in.opcode->name == "v_pk_fma_f32" && !in.clamps &&
      std::ranges::all_of(in.sources, only_chooses))
    return vectorized<fuse_pairs>();
  if (in.has_modifiers) return run_in_any_mode;
  const auto is_vector_or_absent = [](const Operand& operand) {
    return operand.is_vector() || operand.words == 0;
  };
  const bool is_in_place = std::ranges::all_of(in.sources, is_vector_or_absent) &&
                           std::ranges::all_of(in.results, is_vector_or_absent);
  return is_in_place ? compute_in_place : kComputePlain;
}

Lanes permute_flags(const Instruction& in, Lanes exec, Lanes& flags) {
  Values given{}, moved;
  for (const int lane : each_lane(std::exchange(flags, 0))) given.lanes[lane] = 1;
  const Lanes writers = permute(in, given.lanes, exec, moved);
  for (int lane = 0; lane < kLanes; ++lane) flags |= Lanes{moved.lanes[lane]} << lane;
  return writers;
}

bool is_dpp_control(u32 control, Target target) {
  if (control >> 4 == 0x15) return target != kGfx908;
  return control < 0x130 || (control < 0x140 && control % 4 == 0) ||
         (control >= 0x140 && control <= 0x143);
}

}  // namespace warpsmith::sim::amdgpu
