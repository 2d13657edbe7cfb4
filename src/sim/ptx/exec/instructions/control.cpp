// Branches, calls and exits.
#include <algorithm>

#include "core/error.hpp"
#include "sim/core/simd.hpp"
#include "sim/ptx/decode/program.hpp"
#include "sim/ptx/exec/builtins.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/warp.hpp"

namespace warpsmith::sim::ptx {
namespace {

using Kind = ast::Operand::Kind;

// The active lanes whose value equals the first one's.
template <class T>
u32 lanes_like_first(const Warp& warp, const T* values) {
  u32 same = 0;
  for (const int lane : each_lane(warp.active))
    same |= u32{values[lane] == values[first_lane(warp.active)]} << lane;
  return same;
}

void decode_bra(Decoder& d) {
  d.take("uni");
  d.emit_branch(d.operand(0));
}

void jump_through_table(Warp& warp, const Instruction& in) {
  const Code& code = *warp.frame->code;
  const std::vector<u32>& table = code.jump_tables[in.offset];
  const u32* indices = warp.values<u32>(in.op[0]);
  while (warp.active != 0) {
    const u32 index = indices[first_lane(warp.active)];
    if (index >= table.size())
      warp.illegal(in, fmt::format("branch target {} of {}", index, table.size()));
    warp.jump(lanes_like_first(warp, indices), &code.instructions[table[index]]);
  }
}

void decode_brx(Decoder& d) {
  d.take("idx");
  d.take("uni");
  const u32 table = d.jump_table(d.operand(1));
  d.emit(jump_through_table, {d.source(0, Type::kU32)}, Flow::kControl).offset = table;
}

void call_builtin(Warp& warp, const Instruction& in) {
  constexpr std::size_t kMostArguments = 8;
  const CallSite& site = warp.frame->code->calls[in.offset];
  for (const int lane : each_lane(warp.active)) {
    std::byte* frame = warp.local + std::size_t{warp.local_stride} * lane + warp.frame->local_base;
    BuiltinCall call{warp, in, lane,
                     std::vector<u64>(std::max(site.arguments.size(), kMostArguments))};
    for (std::size_t i = 0; i < site.arguments.size(); ++i) {
      const Slot slot = site.arguments[i];
      std::memcpy(&call.arguments[i], frame + slot.offset, std::min<u32>(slot.bytes, sizeof(u64)));
    }
    const u64 result = site.builtin(call);
    for (const Slot slot : site.results)
      std::memcpy(frame + slot.offset, &result, std::min<u32>(slot.bytes, sizeof(u64)));
  }
  ++warp.worker->effects;
}

void call_function(Warp& warp, const Instruction& in) {
  const Code* callee = warp.frame->code->calls[in.offset].callee;
  if (callee != nullptr) return warp.call(warp.active, in, *callee);
  const u64* pointers = warp.values<u64>(in.op[0]);
  while (warp.active != 0) {
    const u64 pointer = pointers[first_lane(warp.active)];
    callee = warp.program.code_at(pointer);
    if (callee == nullptr)
      warp.illegal(in, fmt::format("a call of {:#x}, which is no function", pointer));
    warp.call(lanes_like_first(warp, pointers), in, *callee);
  }
}

void decode_call(Decoder& d) {
  d.take("uni");
  CallSite site;
  const bool has_results = d.operand(0).kind == Kind::kList;
  const ast::Operand& target = d.operand(has_results ? 1 : 0);
  Operand pointer;
  if (target.kind == Kind::kSymbol) {
    const Symbol symbol = d.program().linker().find(d.code().unit, target.name);
    // libcudadevrt may bring PTX for these, which calls into the real driver.
    const bool is_replaced = target.name.starts_with("__cudaCDP2");
    if (symbol.function != nullptr && !symbol.function->is_kernel && !is_replaced) {
      site.callee = &d.program().callee(symbol);
    } else {
      site.builtin = find_builtin(target.name);
      if (site.builtin == nullptr)
        d.refuse(fmt::format("{} is not defined", demangle(target.name)));
    }
  } else {
    pointer = d.source(target, Type::kU64);
  }
  const int place = has_results ? 2 : 1;
  if (place < d.operand_count() && d.operand(place).kind == Kind::kList) {
    for (const ast::Operand& argument : d.operand(place).items)
      site.arguments.push_back(d.argument_slot(argument));
  }
  if (has_results) {
    for (const ast::Operand& result : d.operand(0).items)
      site.results.push_back(d.result_slot(result));
  }
  d.emit(site.builtin != nullptr ? call_builtin : call_function, {pointer}, Flow::kControl).offset =
      static_cast<s64>(d.code().calls.size());
  d.code().calls.push_back(std::move(site));
}

void decode_ret(Decoder& d) {
  d.take("uni");
  d.emit_results();
  d.emit([](Warp& warp, const Instruction&) { warp.return_from_call(); }, {}, Flow::kControl);
}

// Lanes share a frame, so each gets as much as the one that asks for most.
void grow_stack(Warp& warp, const Instruction& in) {
  u64 bytes = 0;
  for (const int lane : each_lane(warp.active))
    bytes = std::max(bytes, warp.values<u64>(in.op[1])[lane]);
  const u64 start = align_up(warp.frame->local_top, in.mode);
  if (bytes > warp.local_stride || start + bytes > warp.local_stride) {
    warp.stop(in, first_lane(warp.active), Defect::kOutOfBounds,
              fmt::format("alloca of {} bytes overflows the stack; a thread has {}", bytes,
                          warp.local_stride));
  }
  warp.frame->local_top = align_up(start + bytes, 16);
  std::fill_n(warp.values<u64>(in.op[0]), kLanes, start);
}

void restore_stack(Warp& warp, const Instruction& in) {
  Frame& frame = *warp.frame;
  const u64 top = warp.values<u64>(in.op[0])[first_lane(warp.active)];
  if (top < frame.local_base + frame.code->local_bytes || top > warp.local_stride)
    warp.illegal(in, "its operand did not come from stacksave");
  // Lanes that are elsewhere may still use what lies above.
  if (warp.active == frame.lanes) frame.local_top = top;
}

// stacksave is an alloca of nothing.
void decode_stack(Decoder& d) {
  d.take("local");
  d.take_type_of({Type::kU64});
  if (d.opcode() == "stackrestore") {
    d.emit(restore_stack, {d.source(0, Type::kU64)});
    return;
  }
  const s64 alignment =
      d.operand_count() > 2 ? std::clamp<s64>(d.immediate(2), 16, kMaxLocalBytes) : 16;
  d.emit_pure(grow_stack, {d.destination(0, Type::kU64),
                           d.opcode() == "alloca" ? d.source(1, Type::kU64) : Operand{}})
      .mode = alignment;
}

void decode_exit(Decoder& d) {
  d.emit([](Warp& warp, const Instruction&) { warp.exit(); }, {}, Flow::kControl);
}

void decode_trap(Decoder& d) {
  const Handler run = [](Warp& warp, const Instruction& in) {
    warp.stop(in, first_lane(warp.active), Defect::kTrap, "the kernel stopped itself");
  };
  d.emit(run, {}, Flow::kControl);
}

void decode_nanosleep(Decoder& d) {
  d.take_type_of({Type::kU32});
  const Handler run = [](Warp& warp, const Instruction& in) {
    constexpr u32 kLongestSleep = 1'000'000;
    const u32 length = std::min(warp.values<u32>(in.op[0])[first_lane(warp.active)], kLongestSleep);
    warp.slept += length;
    if (warp.tracer != nullptr) warp.tracer->on_sleep(in, length);
    warp.yield_soon();
  };
  d.emit(run, {d.source(0, Type::kU32)});
}

void decode_setmaxnreg(Decoder& d) {
  d.take_one_of({"inc", "dec"});
  d.take("sync");
  d.take("aligned");
  d.take_type_of({Type::kU32});
  const s64 count = d.immediate(0);
  if (count < 24 || count > 256 || count % 8 != 0)
    d.refuse("the count must be a multiple of 8 from 24 to 256");
  d.emit([](Warp&, const Instruction&) {}, {}, Flow::kAligned);
}

}  // namespace

Opcodes control_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"bra", decode_bra},
                                        {"alloca", decode_stack},
                                        {"stacksave", decode_stack},
                                        {"stackrestore", decode_stack},
                                        {"brx", decode_brx},
                                        {"call", decode_call},
                                        {"ret", decode_ret},
                                        {"exit", decode_exit},
                                        {"trap", decode_trap},
                                        {"brkpt", decode_trap},
                                        {"nanosleep", decode_nanosleep},
                                        {"setmaxnreg", decode_setmaxnreg}};
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
