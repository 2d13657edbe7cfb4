// Branches, calls, waits, barriers, caches and the hardware's own registers.
#include <atomic>

#include "core/error.hpp"
#include "sim/amdgpu/decode/function.hpp"
#include "sim/amdgpu/exec/wave.hpp"
#include "sim/amdgpu/load/program.hpp"
#include "sim/core/grid.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

using enum Table;

void do_nothing(Wave& /*wave*/, const Instruction& /*in*/) {}

template <bool kWhen>
void branch_on_scc(Wave& wave, const Instruction& in) {
  if (wave.scc == kWhen) wave.branch(in);
}

template <Register kMask, bool kWhen>
void branch_on_mask(Wave& wave, const Instruction& in) {
  if ((wave.pair(kMask) != 0) == kWhen) wave.branch(in);
}

void write_return_address(Wave& wave, const Instruction& in) {
  wave.set_scalar(in.results[0], wave.program.image().base() + in.statement + 4);
}

s64 goal_of(const Wave& wave, const Instruction& in) {
  return static_cast<s64>(wave.scalar(in.sources[0]) - wave.program.image().base());
}

void call_through_registers(Wave& wave, const Instruction& in) {
  const s64 goal = goal_of(wave, in);
  write_return_address(wave, in);
  wave.call(in, goal);
}

void call_nearby(Wave& wave, const Instruction& in) {
  write_return_address(wave, in);
  wave.call(in, s64{in.statement} + 4 + 4 * s64{in.immediate});
}

void trap(Wave& wave, const Instruction& in) {
  constexpr int kDebugTrap = 3;  // It does nothing without a debugger.
  if (in.immediate == kDebugTrap) return;
  const int lane = wave.exec() != 0 ? first_lane(wave.exec()) : 0;
  std::string message = wave.last_error;
  if (message.find("ssertion") == std::string::npos) {
    wave.stop(in, lane, Defect::kTrap, "the kernel executed a trap");
  }
  while (message.ends_with('\n') || message.ends_with('.')) message.pop_back();
  wave.stop(in, lane, Defect::kAssertion, message);
}

enum HardwareRegister { kMode = 1, kHardwareId = 4, kMemoryBases = 15, kDieId = 20 };

struct Field {
  explicit Field(const Instruction& in)
      : id(in.field(0, 6)),
        offset(in.field(6, 5)),
        mask(static_cast<u32>((u64{2} << in.field(11, 5)) - 1) << offset) {}
  u32 id;
  u32 offset;
  u32 mask;
};

[[noreturn]] void refuse_register(const Instruction& in) {
  throw bad_input("{} of hardware register {}, at {:#x}, is not supported", in.opcode->name,
                  Field(in).id, in.statement);
}

void read_hardware_register(Wave& wave, const Instruction& in) {
  const Field field(in);
  const u64 block = wave.block.cluster.number;
  u64 value = 0;
  switch (field.id) {
    case kMode: value = wave.mode; break;
    // The wave's slot, its SIMD, and then the compute unit.
    case kHardwareId: value = wave.index / 4 | wave.index % 4 << 4 | block % 8 << 8; break;
    case kMemoryBases: value = kPrivateAperture >> 48 | kSharedAperture >> 48 << 16; break;
    case kDieId: value = block % 8; break;
    default: refuse_register(in);
  }
  wave.set_scalar(in.results[0], (value & field.mask) >> field.offset);
}

void write_hardware_register(Wave& wave, const Instruction& in) {
  const Field field(in);
  if (field.id != kMode) refuse_register(in);
  wave.mode = (wave.mode & ~field.mask) | (wave.scalar(in.sources[0]) << field.offset & field.mask);
}

// m0 holds the index in its low byte, and from bit 12 the operands that it is added to.
void set_index(Wave& wave, const Instruction& in) {
  wave.scalars[kM0] = (wave.scalars[kM0] & ~0xFFU) | (wave.scalar(in.sources[0]) & 0xFF);
}
void set_indexed_operands(Wave& wave, u32 operands) {
  wave.scalars[kM0] = (wave.scalars[kM0] & ~0xF000U) | (operands & 15) << 12;
}
void start_indexing(Wave& wave, const Instruction& in) {
  set_index(wave, in);
  set_indexed_operands(wave, in.field(8, 4));
  wave.mode |= kIndexesRegisters;
}

void invalidate(Wave& wave, const Instruction& in) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  wave.fence(in, FenceKind::kMemory);
  wave.counters.start(wave, kVectorQueue, {&in});
}

// On gfx942 these reach past the block only with sc1.
bool has_device_scope(const Instruction& in) { return in.field(15, 1) != 0; }

void invalidate_in_scope(Wave& wave, const Instruction& in) {
  if (has_device_scope(in)) return invalidate(wave, in);
  wave.counters.start(wave, kVectorQueue, {&in});
}

void write_back(Wave& wave, const Instruction& in) {
  const bool counts = wave.target == kGfx942 && has_device_scope(in);
  if (counts) wave.fence(in, FenceKind::kWriteBack);
  wave.counters.start(wave, kVectorQueue, {.instruction = &in, .stores = counts});
}

void add_flow(Opcodes& opcodes) {
  opcodes.add(kSopp, 1, "s_endpgm", [](Wave& wave, const Instruction&) { wave.exit(); })
      .with(kEndsFlow);
  opcodes.add(kSopp, 2, "s_branch", [](Wave& wave, const Instruction& in) { wave.branch(in); })
      .with(kBranches | kEndsFlow);
  opcodes.add(kSopp, 4, "s_cbranch_scc0", branch_on_scc<false>).with(kBranches);
  opcodes.add(kSopp, 5, "s_cbranch_scc1", branch_on_scc<true>).with(kBranches);
  opcodes.add(kSopp, 6, "s_cbranch_vccz", branch_on_mask<kVcc, false>).with(kBranches | kReadsVcc);
  opcodes.add(kSopp, 7, "s_cbranch_vccnz", branch_on_mask<kVcc, true>).with(kBranches | kReadsVcc);
  opcodes.add(kSopp, 8, "s_cbranch_execz", branch_on_mask<kExec, false>).with(kBranches);
  opcodes.add(kSopp, 9, "s_cbranch_execnz", branch_on_mask<kExec, true>).with(kBranches);
  opcodes.add({kSop1, 28, "s_getpc_b64", write_return_address, Type::kI64});
  opcodes.add({kSop1,
               29,
               "s_setpc_b64",
               [](Wave& wave, const Instruction& in) { wave.jump_to(in, goal_of(wave, in)); },
               Type::kNone,
               {Type::kI64},
               kCalls | kEndsFlow});
  opcodes.add({kSop1,
               30,
               "s_swappc_b64",
               call_through_registers,
               Type::kI64,
               {Type::kI64},
               kCalls | kEndsFlow});
  opcodes.add({kSopk, 21, "s_call_b64", call_nearby, Type::kI64, {}, kCalls | kEndsFlow});
}

void add_waits(Opcodes& opcodes) {
  // A source says that the immediate is an operand.
  const auto add = [&](int number, const char* name, Handler run) {
    opcodes.add(kSopp, number, name, run).sources[0] = Type::kI16;
  };
  add(0, "s_nop",
      [](Wave& wave, const Instruction& in) { wave.idle_states += wait_states_of(in) - 1; });
  add(12, "s_waitcnt", [](Wave& wave, const Instruction& in) {
    wave.counters.wait(wave, counts_of_wait(in.field(0, 16)));
  });
  add(14, "s_sleep", [](Wave& wave, const Instruction& in) { wave.note_poll(in, nullptr, false); });
  add(15, "s_setprio", do_nothing);
  add(16, "s_sendmsg", [](Wave& wave, const Instruction&) { wave.program.serve_host_calls(wave); });
  add(18, "s_trap", trap);
  add(20, "s_incperflevel", do_nothing);
  add(21, "s_decperflevel", do_nothing);
  add(29, "s_set_gpr_idx_mode",
      [](Wave& wave, const Instruction& in) { set_indexed_operands(wave, in.immediate); });
  opcodes.add(kSopp, 3, "s_wakeup", do_nothing);
  opcodes.add(kSopp, 10, "s_barrier",
              [](Wave& wave, const Instruction& in) { wave.arrive_at_barrier(in); });
  opcodes.add(kSopp, 19, "s_icache_inv", do_nothing);
  opcodes.add(kSopp, 22, "s_ttracedata", do_nothing);
}

}  // namespace

void add_control_opcodes(Opcodes& opcodes) {
  add_flow(opcodes);
  add_waits(opcodes);
  opcodes.add({kSopk, 17, "s_getreg_b32", read_hardware_register, Type::kI32});
  opcodes.add({kSopk, 18, "s_setreg_b32", write_hardware_register, Type::kNone, {Type::kI32}});
  opcodes.add({kSopk,
               20,
               "s_setreg_imm32_b32",
               write_hardware_register,
               Type::kNone,
               {Type::kI32},
               kLiteralSecond});
  opcodes.add({kSopc, 17, "s_set_gpr_idx_on", start_indexing, Type::kNone, {Type::kI32}});
  opcodes.add({kSop1, 50, "s_set_gpr_idx_idx", set_index, Type::kNone, {Type::kI32}});
  opcodes.add(kSopp, 28, "s_set_gpr_idx_off",
              [](Wave& wave, const Instruction&) { wave.mode &= ~kIndexesRegisters; });

  opcodes.add(kCache, 40, "buffer_wbl2", write_back).on(kFromGfx90a);
  opcodes.add(kCache, 41, "buffer_invl2", do_nothing).on(kGfx90a);
  opcodes.add(kCache, 41, "buffer_inv", invalidate_in_scope).on(kGfx942);
  opcodes.add(kCache, 62, "buffer_wbinvl1", invalidate);
  opcodes.add(kCache, 63, "buffer_wbinvl1_vol", invalidate);

  opcodes.add(kSop2, 41, "s_cbranch_g_fork");
  opcodes.add(kSopk, 16, "s_cbranch_i_fork");
  opcodes.add(kSop1, 31, "s_rfe_b64");
  opcodes.add(kSop1, 46, "s_cbranch_join");
  opcodes.add(kSopc, 16, "s_setvskip");
  opcodes.add(kSopp, 11, "s_setkill");
  opcodes.add(kSopp, 13, "s_sethalt");
  opcodes.add(kSopp, 17, "s_sendmsghalt");
}

}  // namespace warpsmith::sim::amdgpu
