// wmma's loads and stores of fragments.
#include <algorithm>
#include <bit>
#include <cstring>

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

// op[0] is the address, op[1] the stride, and op[2] has room for each access's addresses.
template <bool kStores, class Word>
void transfer(Warp& warp, const Instruction& in) {
  require_whole_warp(warp, in);
  const auto how = std::bit_cast<Transfer>(in.mode);
  const Fragment fragment = how.fragment();
  const Operand* registers = warp.operand_list(in);
  const u32 register_bytes = std::max(4U, fragment.bits / 8);
  // Copied, since results and op[2] may share their storage with any source.
  const Word base = warp.values<Word>(in.op[0])[0];
  const u64 stride = warp.values<u32>(in.op[1])[0];
  std::byte data[kMostRegisters][kLanes * sizeof(u64)];
  for (u32 r = 0; kStores && r < fragment.registers(); ++r) {
    std::memcpy(data[r], warp.values<std::byte>(registers[r]), kLanes * register_bytes);
  }

  // Which lane moves an element is the hardware's affair, so the warp acts as one thread.
  if (warp.observer != nullptr) warp.observer->on_warp_barrier(warp, kAllLanes);
  const bool lines_are_dense = fragment.lines_are_rows == (how.is_row_major != 0);
  const u32 step = lines_are_dense ? fragment.per_register() : 1;
  const u32 bytes = step * fragment.bits / 8;
  for (u32 index = 0; index < fragment.count(); index += step) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto [line, along] = fragment.place_of(lane, index);
      const u64 element = lines_are_dense ? line * stride + along : along * stride + line;
      warp.values<Word>(in.op[2])[lane] = base + element * fragment.bits / 8;
    }
    Located located;
    locate(
        warp, in,
        {in.space, in.op[2], 0, bytes, kStores ? AccessKind::kWrite : AccessKind::kRead, kAllLanes},
        located);
    const u32 byte = index * fragment.bits / 8;
    for (int lane = 0; lane < kLanes; ++lane) {
      void* memory = reinterpret_cast<void*>(located.host[lane]);
      void* held = &data[byte / register_bytes][lane * register_bytes + byte % register_bytes];
      std::memcpy(kStores ? memory : held, kStores ? held : memory, bytes);
    }
  }
  if (warp.observer != nullptr) warp.observer->on_warp_barrier(warp, kAllLanes);

  for (u32 r = 0; !kStores && r < how.registers; ++r) {
    std::memcpy(warp.values<std::byte>(registers[r]), data[r % fragment.registers()],
                kLanes * register_bytes);
  }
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
  const Handler run = stores ? (is_narrow ? transfer<true, u32> : transfer<true, u64>)
                             : (is_narrow ? transfer<false, u32> : transfer<false, u64>);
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
