// A warp's matrix instructions: ldmatrix, stmatrix, movmatrix and mma.sync.
#include "core/error.hpp"
#include "sim/ptx/exec/access.hpp"
#include "sim/ptx/exec/instructions/fragment.hpp"
#include "sim/ptx/exec/instructions/lanewise.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/instructions/reals.hpp"
#include "sim/ptx/exec/tensor_core.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;

// An 8x8 matrix of halves, row by row, is exactly one register.
constexpr u32 kRowBytes = 16;
constexpr u32 kTransposes = 8;  // Beside the number of matrices, in a mode.

inline void transpose_halves(u16* __restrict to, const u16* __restrict from) {
  // Each riffle rotates the bits of an element's index by one.
  const auto riffle = [](u16* __restrict into, const u16* __restrict halves) {
    for (int i = 0; i < 32; ++i) {
      into[2 * i] = halves[i];
      into[2 * i + 1] = halves[32 + i];
    }
  };
  alignas(64) u16 between[2][64];
  riffle(between[0], from);
  riffle(between[1], between[0]);
  riffle(to, between[1]);
}

void locate_rows(Warp& warp, const Instruction& in, AccessKind kind, Located& rows,
                 const void* data = nullptr) {
  require_whole_warp(warp, in);
  const u32 lanes = kAllLanes >> (kLanes - 8 * (in.mode % kTransposes));
  locate(warp, in,
         {in.space, in.op[0], in.offset, kRowBytes, kind, lanes, 0,
          static_cast<const std::byte*>(data)},
         rows);
}

void load_matrices(Warp& warp, const Instruction& in) {
  Located rows;
  locate_rows(warp, in, AccessKind::kRead, rows);
  for (u32 m = 0; m < in.mode % kTransposes; ++m) {
    alignas(64) u16 matrix[64];
    u16* result = warp.values<u16>(in.op[1 + m]);
    u16* to = in.mode >= kTransposes ? matrix : result;
    for (int row = 0; row < 8; ++row)
      std::memcpy(to + 8 * row, reinterpret_cast<const void*>(rows.host[8 * m + row]), kRowBytes);
    if (in.mode >= kTransposes) transpose_halves(result, matrix);
  }
}

void store_matrices(Warp& warp, const Instruction& in) {
  alignas(64) u16 matrices[4][64] = {};
  const u32 count = std::min(in.mode % kTransposes, 4U);
  for (u32 m = 0; m < count; ++m) {
    const u16* from = warp.values<u16>(in.op[1 + m]);
    if (in.mode >= kTransposes) {
      transpose_halves(matrices[m], from);
    } else {
      std::memcpy(matrices[m], from, sizeof matrices[m]);
    }
  }
  Located rows;
  locate_rows(warp, in, AccessKind::kWrite, rows, matrices);
  for (u32 row = 0; row < 8 * count; ++row)
    std::memcpy(reinterpret_cast<void*>(rows.host[row]), &matrices[row / 8][row % 8 * 8],
                kRowBytes);
}

void take_matrix_form(Decoder& d) {
  d.take("sync");
  d.take("aligned");
  if (!d.take("m8n8") || !d.take("b16"))
    d.refuse("only 8x8 matrices of 16-bit elements are supported");
}

void decode_matrix_access(Decoder& d) {
  take_matrix_form(d);
  const bool loads = d.opcode() == "ldmatrix";
  const int count = 1 << std::max(0, d.take_one_of({"x1", "x2", "x4"}));
  const Space space = d.take_space();
  std::array<Operand, 4> data;
  for (int i = 0; i < count; ++i) {
    data[i] = loads ? d.destination(d.elements(0, count)[i], kB32)
                    : d.source(d.elements(1, count)[i], kB32);
  }
  const Address address = d.address(loads ? 1 : 0, space);
  Instruction& in = d.emit(loads ? vectorized<load_matrices>() : vectorized<store_matrices>(),
                           {address.base, data[0], data[1], data[2], data[3]}, Flow::kAligned);
  in.offset = address.offset;
  in.space = space;
  in.mode = count | (d.take("trans") ? kTransposes : 0);
}

void decode_movmatrix(Decoder& d) {
  take_matrix_form(d);
  d.take("trans");
  const Handler run = [](Warp& warp, const Instruction& in) {
    require_whole_warp(warp, in);
    alignas(64) u16 matrix[64];
    transpose_halves(matrix, warp.values<u16>(in.op[1]));
    std::memcpy(warp.values<u16>(in.op[0]), matrix, sizeof(matrix));
  };
  d.emit(run, {d.destination(0, kB32), d.source(1, kB32)}, Flow::kAligned);
}

// The mode is the number of chunks, with the input type above it. The list is D, C, A and B.
void multiply(Warp& warp, const Instruction& in) {
  require_whole_warp(warp, in);
  const auto input = static_cast<Type>(in.mode >> 8);
  const auto chunks = static_cast<int>(in.mode & 0xFF);
  const Operand* list = warp.operand_list(in);
  multiply_fragments(warp, {input, chunks, list + 8, list + 8 + 2 * chunks, list + 4, list});
}

bool is_plain_product(std::string_view opcode) {
  const auto has = [&](std::string_view part) { return opcode.find(part) != opcode.npos; };
  return has(".m16n8") && (has("f16.") || has(".tf32")) && !has(".e4m3") && !has(".e5m2");
}

void decode_mma(Decoder& d) {
  d.take("sync");
  d.take("aligned");
  if (!is_plain_product(d.full_opcode())) return decode_matrix_product(d, false);
  const int shape = d.take_one_of({"m16n8k4", "m16n8k8", "m16n8k16"});
  if (shape < 0 || !d.take("row") || !d.take("col"))
    d.refuse("its shape or layout is not supported");
  const Type d_type = d.take_type_of({kF32, kF16});
  const Type input = d.take_type_of({kF16, kBf16, kTf32});
  d.take_type_of({input});
  const Type c_type = d.take_type_of({kF32, kF16});
  const u32 depth = 4 << shape;
  const u32 chunks = depth * size_of(input) / 16;
  if (chunks != 1 && chunks != 2) d.refuse("its shape does not suit its type");
  std::vector<Operand> list;
  list.reserve(8 + 3 * chunks);
  for (int i = 0; i < 4; ++i) {
    list.push_back(d_type == kF32 ? d.destination(d.elements(0, 4)[i], kF32)
                                  : d.temporary(Width::kWord));
  }
  for (int i = 0; i < 4; ++i) {
    list.push_back(c_type == kF32 ? d.source(d.elements(3, 4)[i], kF32)
                                  : widened_half(d, d.source(d.elements(3, 2)[i / 2], kB32), kF16,
                                                 i % 2 != 0));
  }
  for (const ast::Operand& item : d.elements(1, 2 * chunks)) list.push_back(d.source(item, kB32));
  for (const ast::Operand& item : d.elements(2, chunks)) list.push_back(d.source(item, kB32));
  d.emit(multiply, {}, Flow::kAligned).mode = static_cast<u32>(input) << 8 | chunks;
  d.attach(list);
  for (int i = 0; i < 2 && d_type == kF16; ++i) {
    d.emit_pure(
        fast([](float low, float high) { return Fp16::narrow(low) | Fp16::narrow(high) << 16; }),
        {d.destination(d.elements(0, 2)[i], kB32), read(list[2 * i]), read(list[2 * i + 1])});
  }
}

}  // namespace

void require_whole_warp(Warp& warp, const Instruction& instruction) {
  if (warp.active != kAllLanes) {
    warp.illegal(instruction,
                 fmt::format("it needs all 32 lanes, but has only {:#010x}", warp.active));
  }
}

Opcodes mma_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"ldmatrix", decode_matrix_access},
                                        {"stmatrix", decode_matrix_access},
                                        {"movmatrix", decode_movmatrix},
                                        {"mma", decode_mma}};
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
