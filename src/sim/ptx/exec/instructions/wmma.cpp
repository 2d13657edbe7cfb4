// wmma's loads and stores of fragments.
#include <algorithm>
#include <bit>
#include <cstring>

#include "sim/core/simd.hpp"
#include "sim/ptx/exec/access.hpp"
#include "sim/ptx/exec/instructions/fragment.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/tensor_core.hpp"

namespace warpsmith::sim::ptx {
namespace {

constexpr u32 kMostRegisters = 8;

// An instruction's mode.
struct Transfer {
  u32 log_m : 4, log_n : 4, log_k : 4;
  MatrixRole role : 4;
  MatrixElement element : 4;
  u32 is_row_major : 4;
  u32 registers : 8;

  Fragment fragment() const { return {{log_m, log_n, log_k}, role, element}; }
};

constexpr u32 kWidestPiece = 16;
using Registers = std::byte[kMostRegisters][kLanes * sizeof(u64)];

template <class Visit>
void with_constant(u32 bytes, const Visit& visit) {
  switch (bytes) {
    case 1: return visit.template operator()<1>();
    case 2: return visit.template operator()<2>();
    case 4: return visit.template operator()<4>();
    case 8: return visit.template operator()<8>();
    default: return visit.template operator()<kWidestPiece>();
  }
}

// A matrix as memory has it, without the gaps between its rows.
struct Tile {
  Tile(const Fragment& fragment, bool is_row_major)
      : lines_are_dense(fragment.lines_are_rows == is_row_major),
        rows(lines_are_dense ? fragment.lines : fragment.length),
        row_bytes((lines_are_dense ? fragment.length : fragment.lines) * fragment.bits / 8) {}

  bool lines_are_dense;
  u32 rows;
  u32 row_bytes;
  alignas(64) std::byte data[sizeof(Registers)];
};

template <bool kStores>
void exchange_with_registers(Tile& tile, const Fragment& fragment, Registers& registers) {
  const u32 step = tile.lines_are_dense ? fragment.per_register() : 1;
  const u32 line_bits = tile.lines_are_dense ? 8 * tile.row_bytes : fragment.bits;
  const u32 along_bits = tile.lines_are_dense ? fragment.bits : 8 * tile.row_bytes;
  with_constant(step * fragment.bits / 8, [&]<u32 kBytes>() {
    constexpr u32 kRegisterBytes = std::clamp(kBytes, 4U, 8U);
    const std::size_t down = line_bits / 8;
    const std::size_t across = fragment.run * along_bits / 8;
    for (u32 index = 0; index < fragment.count(); index += step) {
      const auto [line, along] = fragment.place_of(0, index);
      std::byte* corner = tile.data + (line * line_bits + along * along_bits) / 8;
      const u32 byte = index * fragment.bits / 8;
      std::byte* held = &registers[byte / kRegisterBytes][byte % kRegisterBytes];
      for (int lane = 0; lane < kLanes; ++lane, held += kRegisterBytes) {
        std::byte* place = corner + lane / 4 * down + lane % 4 * across;
        std::memcpy(kStores ? place : held, kStores ? held : place, kBytes);
      }
    }
  });
}

// In pieces as wide as the alignment allows. As for ldmatrix, neighbouring lanes take neighbouring
// rows. op[2] has room for each access's addresses.
template <bool kStores, class Word>
void exchange_with_memory(Warp& warp, const Instruction& in, Tile& tile, u32 element_bits) {
  const Word base = warp.values<Word>(in.op[0])[0];
  const auto stride = static_cast<Word>(u64{warp.values<u32>(in.op[1])[0]} * element_bits / 8);
  const u32 aligned = 1U << std::countr_zero(base | stride | tile.row_bytes | kWidestPiece);
  const u32 bytes = std::max(aligned, element_bits < 8 ? 4 : element_bits / 8);
  const u32 pieces = tile.rows * tile.row_bytes / bytes;
  const int log_rows = std::countr_zero(tile.rows);
  const u32 last_row = tile.rows - 1;
  for (u32 first = 0; first < pieces; first += kLanes) {
    Word* __restrict addresses = warp.values<Word>(in.op[2]);
    alignas(64) u32 offsets[kLanes];
    for (u32 lane = 0; lane < kLanes; ++lane) {
      const u32 row = (first + lane) & last_row;
      const u32 within = ((first + lane) >> log_rows) * bytes;
      addresses[lane] = base + row * stride + within;
      offsets[lane] = row * tile.row_bytes + within;
    }
    const u32 count = std::min<u32>(pieces - first, kLanes);
    Located located;
    locate(warp, in,
           {in.space, in.op[2], 0, bytes, kStores ? AccessKind::kWrite : AccessKind::kRead,
            static_cast<u32>(first_lanes(count))},
           located);
    with_constant(bytes, [&]<u32 kBytes>() {
      for (u32 lane = 0; lane < count; ++lane) {
        void* memory = reinterpret_cast<void*>(located.host[lane]);
        void* held = tile.data + offsets[lane];
        std::memcpy(kStores ? memory : held, kStores ? held : memory, kBytes);
      }
    });
  }
}

// op[0] is the address, and op[1] the stride. Which lane moves an element is the hardware's affair,
// and the warp acts as one thread.
template <bool kStores, class Word>
void transfer(Warp& warp, const Instruction& in) {
  require_whole_warp(warp, in);
  const auto how = std::bit_cast<Transfer>(in.mode);
  const Fragment fragment = how.fragment();
  const Operand* operands = warp.operand_list(in);
  alignas(64) Registers registers;
  const auto copy = [&](std::byte* to, const std::byte* from) {
    constexpr u32 kWords = bytes_of(Width::kWord);
    std::memcpy(to, from, kWords);
    if (fragment.bits == 64) std::memcpy(to + kWords, from + kWords, kWords);
  };
  Tile tile(fragment, how.is_row_major != 0);
  if constexpr (kStores) {
    for (u32 r = 0; r < how.registers; ++r) copy(registers[r], warp.values<std::byte>(operands[r]));
    exchange_with_registers<true>(tile, fragment, registers);
    exchange_with_memory<true, Word>(warp, in, tile, fragment.bits);
  } else {
    exchange_with_memory<false, Word>(warp, in, tile, fragment.bits);
    exchange_with_registers<false>(tile, fragment, registers);
    for (u32 r = 0; r < how.registers; ++r)
      copy(warp.values<std::byte>(operands[r]), registers[r & (fragment.registers() - 1)]);
  }
}

template <bool kStores>
Handler transfer_handler(Space space) {
  return is_shared(space) ? vectorized<transfer<kStores, u32>>()
                          : vectorized<transfer<kStores, u64>>();
}

void decode_transfer(Decoder& d, bool stores) {
  const int matrix = d.take_one_of({"a", "b", stores ? "d" : "c"});
  const int layout = d.take_one_of({"col", "row"});
  const MatrixShape shape = take_matrix_shape(d);
  const std::vector<MatrixElement> elements = take_matrix_elements(d);
  if (matrix < (stores ? 2 : 0) || layout < 0 || elements.size() != 1) {
    d.refuse("it needs a matrix, a layout and a type");
  }
  Transfer how{shape.log_m, shape.log_n,
               shape.log_k, static_cast<MatrixRole>(matrix),
               elements[0], static_cast<u32>(layout)};
  const Fragment fragment = how.fragment();
  const bool lines_are_dense = fragment.lines_are_rows == (layout != 0);
  if (fragment.length < 4 * fragment.run || fragment.registers() - 1 >= kMostRegisters ||
      (fragment.bits < 8 && !lines_are_dense)) {
    d.refuse("its shape or layout does not suit its type");
  }
  const bool repeats = matrix < 2 && elements[0] == MatrixElement::kF16;
  how.registers = repeats ? kMostRegisters : fragment.registers();

  const Space space = d.take_space();
  const Operand base = d.address_value(stores ? 0 : 1, space);
  const Operand stride =
      d.operand_count() > 2
          ? d.source(2, Type::kU32)
          : d.constant(lines_are_dense ? fragment.length : fragment.lines, Width::kWord);
  std::vector<Operand> list;
  for (const ast::Operand& item : d.elements(stores ? 1 : 0, how.registers)) {
    const Type type = fragment.register_type();
    list.push_back(stores ? d.source(item, type) : d.destination(item, type));
  }
  const bool is_narrow = is_shared(space);
  const Handler run = stores ? transfer_handler<true>(space) : transfer_handler<false>(space);
  Instruction& in = d.emit(
      run, {base, stride, d.temporary(is_narrow ? Width::kWord : Width::kDouble)}, Flow::kAligned);
  in.space = space;
  in.mode = std::bit_cast<u32>(how);
  d.attach(list);
}

void decode_wmma(Decoder& d) {
  d.take("sync");
  d.take("aligned");
  if (d.take("mma")) return decode_matrix_product(d, true);
  const int direction = d.take_one_of({"load", "store"});
  if (direction < 0) d.refuse("it must be wmma.load, wmma.store or wmma.mma");
  decode_transfer(d, direction == 1);
}

}  // namespace

Opcodes wmma_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"wmma", decode_wmma}};
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
