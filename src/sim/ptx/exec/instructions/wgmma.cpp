// wgmma. Each warp queues its 16 rows, and they are computed when the warpgroup waits for them.
#include <algorithm>

#include "core/error.hpp"
#include "sim/core/simd.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/instructions/plumbing.hpp"
#include "sim/ptx/exec/instructions/reals.hpp"
#include "sim/ptx/exec/instructions/shared_matrix.hpp"
#include "sim/ptx/exec/tensor_core.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;

constexpr int kDepthBytes = 32;
constexpr int kMaxColumns = 256;

struct WgmmaMode {
  u8 panels;  // Of 8 columns.
  Type result;
  Type input : 5;
  bool a_in_registers : 1;
  bool a_is_mn_major : 1;
  bool b_is_mn_major : 1;
  Type b_input : 5;
  bool negates : 1;
  bool saturates : 1;
  bool unused : 1;

  int columns() const { return 8 * panels; }
  int accumulators() const { return panels * static_cast<int>(size_of(result)); }
  int depth() const { return kDepthBytes / static_cast<int>(size_of(input)); }
};

// A warp's operands, as SharedMatrix::gather() lays them out.
struct Operands {
  alignas(64) std::byte a[kTileRows * kDepthBytes];
  alignas(64) std::byte b[kMaxColumns * kDepthBytes];
  const Operand* c;  // Null for zeros.
  const Operand* d;
};

void multiply_into_floats(const Warp& warp, WgmmaMode mode, const Operands& operands) {
  const int depth = mode.depth();
  alignas(64) float a[kTileRows * kMaxTileDepth];
  alignas(64) float b[kMaxColumns * kMaxTileDepth];
  widen_elements(mode.input, operands.a, a, kTileRows * depth);
  widen_elements(mode.input, operands.b, b, mode.columns() * depth);
  if (!mode.a_is_mn_major) transpose_tile(a, depth);
  for (int i = 0; mode.negates && i < kTileRows * depth; ++i) a[i] = -a[i];
  multiply_tile(warp, {mode.input, depth, mode.columns(), a, b, mode.b_is_mn_major ? 1 : depth,
                       mode.b_is_mn_major ? mode.columns() : 1, operands.c, operands.d});
}

// The halves are widened into the registers of a frame of their own, and summed there.
void multiply_into_halves(Warp& warp, WgmmaMode mode, Operands& operands) {
  constexpr int kMostSums = kMaxColumns / 2;
  thread_local Frame wide{.registers = std::vector<CacheLine>(kMostSums * 2)};
  auto* sums = reinterpret_cast<float(*)[kLanes]>(wide.registers.data());
  Operand places[kMostSums];
  const Operand* halves = operands.d;
  for (int i = 0; i < mode.accumulators(); ++i) {
    alignas(64) float pairs[2 * kLanes];
    widen_elements(kF16, warp.values<u32>(halves[i]), pairs, 2 * kLanes);
    for (int half = 0; half < 2; ++half) {
      places[2 * i + half] = {static_cast<u32>((2 * i + half) * sizeof(sums[0]))};
      for (int lane = 0; lane < kLanes; ++lane) sums[2 * i + half][lane] = pairs[2 * lane + half];
    }
  }
  Frame& own = *warp.frame;
  wide.code = own.code;
  operands.c = operands.c != nullptr ? places : nullptr;
  operands.d = places;
  warp.enter(wide);
  multiply_into_floats(warp, mode, operands);
  warp.enter(own);
  for (int i = 0; i < mode.accumulators(); ++i) {
    u32* __restrict pairs = warp.values<u32>(halves[i]);
    for (int lane = 0; lane < kLanes; ++lane) {
      pairs[lane] = Fp16::narrow(sums[2 * i][lane]) | Fp16::narrow(sums[2 * i + 1][lane]) << 16;
    }
  }
}
const auto kMultiplyIntoHalves = vectorized<multiply_into_halves>();

float element_at(const std::byte* elements, Type type, int index) {
  if (type == kF16) return Fp16::widen(read_as<u16>(elements + 2 * index));
  const u32 bits = read_as<u8>(elements + index);
  if (type == kE5m2) return Fp16::widen(bits << 8);
  if (type == kE4m3)
    return (bits & 0x7F) == 0x7F ? NAN : 256 * Fp16::widen((bits & 0x80) << 8 | (bits & 0x7F) << 7);
  return static_cast<float>(type == kS8 ? static_cast<s8>(bits) : static_cast<int>(bits));
}

// Bytes as inputs, one element at a time.
void multiply_rare_types(const Warp& warp, WgmmaMode mode, const Operands& operands) {
  const int depth = mode.depth();
  const int per_register = mode.result == kF16 ? 2 : 1;
  for (int i = 0; i < 4 * mode.panels; ++i) {
    const int shift = i % per_register * 16;
    for (int lane = 0; lane < kLanes; ++lane) {
      const int row = lane / 4 + i / 2 % 2 * 8;
      const int column = i / 4 * 8 + lane % 4 * 2 + i % 2;
      double sum = 0;
      for (int k = 0; k < depth; ++k) {
        sum += double{element_at(operands.a, mode.input,
                                 mode.a_is_mn_major ? k * kTileRows + row : row * depth + k)} *
               element_at(operands.b, mode.b_input,
                          mode.b_is_mn_major ? k * mode.columns() + column : column * depth + k);
      }
      if (mode.negates) sum = -sum;
      u32& d = warp.values<u32>(operands.d[i / per_register])[lane];
      const u32 c = operands.c != nullptr ? d >> shift : 0;
      if (mode.result == kS32) {
        const s64 total = static_cast<s64>(sum) + static_cast<s32>(c);
        d = mode.saturates ? std::clamp<s64>(total, INT32_MIN, INT32_MAX) : total;
      } else if (mode.result == kF32) {
        d = std::bit_cast<u32>(canonical(static_cast<float>(sum + std::bit_cast<float>(c))));
      } else {
        d = (d & ~(0xFFFFU << shift)) | Fp16::narrow(static_cast<float>(sum + Fp16::widen(c)))
                                            << shift;
      }
    }
  }
}

// The places of the operands. The list holds the accumulators, then A if it is in registers.
enum { kDescriptorA, kDescriptorB, kAccumulates };

std::span<std::unique_ptr<sim::Warp>> warpgroup_of(Warp& warp, const Instruction& in) {
  const std::size_t first = warp.index / kWarpgroupWarps * kWarpgroupWarps;
  if (first + kWarpgroupWarps > warp.block.warps.size())
    warp.illegal(in, "its warpgroup has fewer than four warps");
  return std::span(warp.block.warps).subspan(first, kWarpgroupWarps);
}

void start_product(Warp& warp, const Instruction& in) {
  require_whole_warp(warp, in);
  warpgroup_of(warp, in);
  const auto mode = std::bit_cast<WgmmaMode>(in.mode);
  const auto descriptor = [&](int place) {
    const u64* values = warp.values<u64>(in.op[place]);
    if (!std::equal(values + 1, values + kLanes, values))
      warp.illegal(in, "its descriptor differs between lanes");
    return values[0];
  };
  const Ticket ticket = ++warp.worker->tickets;
  SharedMatrix a;
  if (!mode.a_in_registers) {
    a = {descriptor(kDescriptorA), mode.a_is_mn_major,
         static_cast<u32>(warp.index % kWarpgroupWarps * kTileRows), kTileRows};
    a.open(warp, in, ticket);
  }
  SharedMatrix b(descriptor(kDescriptorB), mode.b_is_mn_major, 0, mode.columns());
  b.open(warp, in, ticket);
  const bool accumulates = (warp.predicate(in.op[kAccumulates]) & 1) != 0;
  const auto complete = [=, &warp, frame = warp.frame, list = warp.operand_list(in)](u32) {
    Frame* const current = warp.frame;
    warp.enter(*frame);
    Operands operands;
    operands.c = accumulates ? list : nullptr;
    operands.d = list;
    if (mode.a_in_registers) {
      gather_a_fragment(warp, 2, list + mode.accumulators(), operands.a);
    } else {
      a.gather(operands.a);
    }
    b.gather(operands.b);
    if (size_of(mode.input) == 1) {
      multiply_rare_types(warp, mode, operands);
    } else if (mode.result == kF16) {
      kMultiplyIntoHalves(warp, mode, operands);
    } else {
      multiply_into_floats(warp, mode, operands);
    }
    warp.enter(*current);
  };
  warp.wgmmas.push({kAllLanes, &in, complete, ticket});
  ++warp.worker->effects;
}

void commit_products(Warp& warp, const Instruction& /*in*/) {
  warp.wgmmas.commit(kAllLanes);
  ++warp.wgmma_groups;
}

// The four warps' products finish together, so any one warp's wait frees the operands of all.
void wait_for_products(Warp& warp, const Instruction& in) {
  if (warp.wgmma_groups <= in.mode) return;
  const u32 needed = warp.wgmma_groups - in.mode;
  const auto group = warpgroup_of(warp, in);
  if (std::ranges::any_of(
          group, [&](const auto& w) { return w->live != 0 && as_ptx(*w).wgmma_groups < needed; })) {
    return warp.retry_later(in, Wait::kWarpgroup);
  }
  const void* barrier = &as_ptx(*group[0]).wgmmas;
  for (const auto& each : group) {
    Warp& member = as_ptx(*each);
    member.wgmmas.wait(member, kAllLanes, member.wgmma_groups - needed, barrier);
  }
  if (warp.observer == nullptr) return;
  warp.observer->on_phase_end(warp.block.cluster, barrier);
  warp.observer->on_pass(warp, warp.active, barrier);
}

WgmmaMode take_shape(Decoder& d) {
  WgmmaMode mode{};
  mode.result = d.take_type_of({kF32, kF16, kS32});
  if (mode.result == kS32) {
    mode.input = d.take_type_of({kS8, kU8});
    mode.b_input = d.take_type_of({kS8, kU8});
    mode.saturates = d.take("satfinite");
  } else {
    const Type input = mode.result == kF16 ? d.take_type_of({kF16, kE4m3, kE5m2})
                                           : d.take_type_of({kF16, kBf16, kTf32, kE4m3, kE5m2});
    mode.input = input;
    mode.b_input = size_of(input) == 1 ? d.take_type_of({kE4m3, kE5m2}) : d.take_type_of({input});
  }
  for (mode.panels = 1; mode.columns() <= kMaxColumns; ++mode.panels) {
    if (d.take(fmt::format("m64n{}k{}", mode.columns(), mode.depth()))) return mode;
  }
  d.refuse("its shape is not supported");
}

void decode_product(Decoder& d) {
  WgmmaMode mode = take_shape(d);
  mode.a_in_registers = d.operand(1).kind == ast::Operand::Kind::kVector;
  mode.negates = mode.result != kS32 && (d.immediate(4) < 0) != (d.immediate(5) < 0);
  if (size_of(mode.input) == 2) {
    mode.a_is_mn_major = !mode.a_in_registers && d.immediate(6) != 0;
    mode.b_is_mn_major = d.immediate(mode.a_in_registers ? 6 : 7) != 0;
  }
  std::vector<Operand> list;
  for (const ast::Operand& item : d.elements(0, mode.accumulators()))
    list.push_back(d.background_register(item));
  if (mode.a_in_registers) {
    for (const ast::Operand& item : d.elements(1, 4)) {
      list.push_back(item.kind == ast::Operand::Kind::kRegister ? d.background_register(item)
                                                                : d.source(item, kB32));
    }
  }
  d.emit(
       start_product,
       {mode.a_in_registers ? Operand{} : d.source(1, kB64), d.source(2, kB64), d.source(3, kPred)},
       Flow::kAligned)
      .mode = std::bit_cast<u32>(mode);
  d.attach(std::move(list));
}

void decode_wgmma(Decoder& d) {
  d.take("sync");
  d.take("aligned");
  if (d.take("mma_async")) return decode_product(d);
  const int kind = d.take_one_of({"fence", "commit_group", "wait_group"});
  if (kind < 0) d.refuse("it names no operation");
  const Handler handlers[] = {do_nothing, commit_products, wait_for_products};
  d.emit(handlers[kind], {}, Flow::kAligned).mode = kind == 2 ? d.immediate(0) : 0;
}

}  // namespace

void touch_wgmma_register(Warp& warp, const Instruction& instruction) {
  const auto& entries = warp.wgmmas.entries();
  for (std::size_t i = entries.size(); i-- > 0;) {
    if (!entries[i].complete) continue;
    const Code& code = *warp.frame->code;
    const Instruction* product = entries[i].instruction;
    if (product < &code.instructions.front() || product > &code.instructions.back()) continue;
    const auto mode = std::bit_cast<WgmmaMode>(product->mode);
    const bool writes = (instruction.mode & kTouchWrites) != 0;
    const std::span<const Operand> used(
        warp.operand_list(*product), mode.accumulators() + (writes && mode.a_in_registers ? 4 : 0));
    if (std::ranges::find(used, instruction.op[0]) == used.end()) continue;
    // ptxas renames a move away, so it must act on the finished value.
    if ((instruction.mode & kTouchIsMove) != 0) return warp.wgmmas.complete_first(i + 1);
    if (!warp.grid().options.checks.async) return;
    warp.grid().report(Defect::kAsyncHazard, {&code, instruction.statement}, [&] {
      Report report{
          .defect = Defect::kAsyncHazard,
          .message = "a register is used while a wgmma has it; wgmma.wait_group must come first",
          .sites = {site_of(warp, {&code, instruction.statement}, first_lane(warp.active)),
                    site_of(warp, {&code, product->statement}, 0)}};
      report.sites[0].action = writes ? "write of the register" : "read of the register";
      report.sites[1].action = "wgmma in flight";
      return report;
    });
    return;
  }
}

Opcodes wgmma_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"wgmma", decode_wgmma}};
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
