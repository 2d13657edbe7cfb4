// The vector unit's moves, logic, shifts and bit fields.
#include "sim/amdgpu/exec/instructions/bit_fields.hpp"
#include "sim/amdgpu/exec/instructions/lanewise.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

// Selectors from 8 give the sign of a 16-bit field, zeros, and ones.
u32 permuted(u32 high, u32 low, u32 selectors) {
  u32 result = 0;
  for (int shift = 0; shift < 32; shift += 8) {
    const u32 selector = selectors >> shift & 0xFF;
    const u32 byte = (selector < 4 ? low : high) >> 8 * (selector % 4) & 0xFF;
    const u32 sign = (selector < 10 ? low : high) >> (15 + 16 * (selector % 2)) & 1;
    result |= (selector < 8     ? byte
               : selector < 12  ? sign * 0xFF
               : selector == 12 ? 0
                                : 0xFF)
              << shift;
  }
  return result;
}

u32 aligned(u32 high, u32 low, u32 shift) { return low >> shift | high << 1 << (31 - shift); }

// The ones of one half of a mask that belong to lanes before this one. The mode is the half.
void count_lanes_before(const LaneOperands& io) {
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto before = static_cast<u32>(((u64{1} << lane) - 1) >> 32 * io.mode);
    io.result[lane] = std::popcount(io.sources[0][lane] & before) + io.sources[1][lane];
  }
}

void add_moves(Opcodes& o) {
  const auto copy = [](u32 a) { return a; };
  add(o, kVop1Base + 1, "v_mov_b32", copy);
  add(o, kVop1Base + 56, "v_mov_b64", [](u64 a) { return a; }).on(kGfx942);
  add(o, kVop1Base + 82, "v_accvgpr_mov_b32", copy)
      .with(kFromAccumulator | kToAccumulator)
      .on(kFromGfx90a);
  add(o, 88, "v_accvgpr_read_b32", copy, Table::kPacked).with(kFromAccumulator);
  add(o, 89, "v_accvgpr_write_b32", copy, Table::kPacked).with(kToAccumulator);
  add(o, kVop2Base + 0, "v_cndmask_b32",
      [](u32 a, u32 b, Flag second) { return second.is_set ? b : a; });
  add(o, 493, "v_perm_b32", [](u32 a, u32 b, u32 c) { return permuted(a, b, c); });
  add(o, 462, "v_alignbit_b32", [](u32 a, u32 b, u32 c) { return aligned(a, b, c % 32); });
  add_plain(o, 463, "v_alignbyte_b32",
            [](u32 a, u32 b, u32 c) { return aligned(a, b, c % 4 * 8); });
  add(o, 672, "v_pack_b32_f16", [](Half a, Half b) { return u32{b.bits} << 16 | a.bits; });
}

void add_logic(Opcodes& o) {
  add(o, kVop1Base + 43, "v_not_b32", [](u32 a) { return ~a; });
  add(o, kVop2Base + 19, "v_and_b32", [](u32 a, u32 b) { return a & b; });
  add(o, kVop2Base + 20, "v_or_b32", [](u32 a, u32 b) { return a | b; });
  add(o, kVop2Base + 21, "v_xor_b32", [](u32 a, u32 b) { return a ^ b; });
  add_plain(o, kVop2Base + 61, "v_xnor_b32", [](u32 a, u32 b) { return ~(a ^ b); });
  add(o, 458, "v_bfi_b32", [](u32 mask, u32 a, u32 b) { return (mask & a) | (~mask & b); });
  add(o, 512, "v_lshl_or_b32", [](u32 a, u32 b, u32 c) { return a << b % 32 | c; });
  add(o, 513, "v_and_or_b32", [](u32 a, u32 b, u32 c) { return (a & b) | c; });
  add(o, 514, "v_or3_b32", [](u32 a, u32 b, u32 c) { return a | b | c; });
}

void add_shifts(Opcodes& o) {
  add(o, kVop2Base + 16, "v_lshrrev_b32", [](u32 by, u32 a) { return a >> by % 32; });
  add(o, kVop2Base + 17, "v_ashrrev_i32", [](u32 by, s32 a) { return a >> by % 32; });
  add(o, kVop2Base + 18, "v_lshlrev_b32", [](u32 by, u32 a) { return a << by % 32; });
  add(o, kVop2Base + 42, "v_lshlrev_b16", [](u16 by, u16 a) -> u16 { return a << by % 16; });
  add(o, kVop2Base + 43, "v_lshrrev_b16", [](u16 by, u16 a) -> u16 { return a >> by % 16; });
  add_plain(o, kVop2Base + 44, "v_ashrrev_i16", [](u16 by, s16 a) -> s16 { return a >> by % 16; });
  add(o, 655, "v_lshlrev_b64", [](u32 by, u64 a) { return a << u64{by % 64}; });
  add(o, 656, "v_lshrrev_b64", [](u32 by, u64 a) { return a >> u64{by % 64}; });
  add(o, 657, "v_ashrrev_i64", [](u32 by, s64 a) { return a >> u64{by % 64}; });
}

void add_fields(Opcodes& o) {
  add(o, 456, "v_bfe_u32",
      [](u32 a, u32 offset, u32 width) { return bit_field(a, offset % 32, width % 32); });
  add(o, 457, "v_bfe_i32",
      [](s32 a, u32 offset, u32 width) { return bit_field(a, offset % 32, width % 32); });
  add_plain(o, 659, "v_bfm_b32",
            [](u32 width, u32 offset) { return ((1U << width % 32) - 1) << offset % 32; });
  add_plain(o, kVop1Base + 44, "v_bfrev_b32", [](u32 a) { return reversed(a); });
  add_plain(o, kVop1Base + 45, "v_ffbh_u32", [](u32 a) { return highest_one(a); });
  add_plain(o, kVop1Base + 46, "v_ffbl_b32", [](u32 a) { return lowest_one(a); });
  add_plain(o, kVop1Base + 47, "v_ffbh_i32",
            [](s32 a) { return highest_one<u32>(a < 0 ? ~a : a); });
  add(o, 651, "v_bcnt_u32_b32", [](u32 a, u32 b) -> u32 { return std::popcount(a) + b; });
  for (const u32 half : {0, 1}) {
    Opcode& opcode =
        o.add(Table::kVector, 652 + half, half == 0 ? "v_mbcnt_lo_u32_b32" : "v_mbcnt_hi_u32_b32");
    opcode.result = opcode.sources[0] = opcode.sources[1] = Type::kI32;
    opcode.mode = half;
    opcode.lanes = vectorized<count_lanes_before>();
  }
}

}  // namespace

void add_bit_opcodes(Opcodes& opcodes) {
  add_moves(opcodes);
  add_logic(opcodes);
  add_shifts(opcodes);
  add_fields(opcodes);
}

}  // namespace warpsmith::sim::amdgpu
