#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "sim/amdgpu/counts/tally.hpp"
#include "sim/amdgpu/exec/counters.hpp"
#include "sim/core/warp.hpp"

namespace warpsmith::sim::amdgpu {

class Program;
class UndefinedValues;

// The fields of the MODE register.
constexpr u32 kRoundingBits = 0xF;          // Two for fp32, then two for the other types.
constexpr u32 kKeepsFp32Subnormals = 0x30;  // In sources, and in results.
constexpr u32 kIndexesRegisters = 1 << 27;

struct alignas(64) VectorRegister {
  u32 lanes[kLanes];
};

class Wave final : public Warp {
 public:
  Wave(Program& program, Block& block, int index, Lanes lanes, std::byte* local);

  void restart() override;
  void run() override;
  u64 hash_state() const override;
  std::vector<Stuck> diagnose() const override;
  std::vector<StatementId> callers() const override;
  bool defer_unwritten(const sim::Instruction& load, Lanes lanes,
                       const std::function<void()>& report) override;

  // Registers. The words of a wide vector operand follow each other, 64 lanes at a time.
  u32* vector(u32 code) const { return vectors_[code - kFirstVector].lanes; }
  u32* vector(const Operand& operand) const { return vector(operand.code); }
  u64 pair(u32 code) const { return read_as<u64>(&scalars[code]); }
  void set_pair(u32 code, u64 value) { std::memcpy(&scalars[code], &value, sizeof value); }
  Lanes exec() const { return pair(kExec); }
  // Of any operand but a vector one; 0 for one that is absent.
  u64 scalar(const Operand& operand) const {
    if (operand.is_scalar()) return operand.words == 1 ? scalars[operand.code] : pair(operand.code);
    return operand.code - u32{kVccIsZero} > kScc - kVccIsZero ? operand.bits : status(operand.code);
  }
  void set_scalar(const Operand& operand, u64 value) {
    if (operand.words == 1) scalars[operand.code] = static_cast<u32>(value);
    if (operand.words == 2) set_pair(operand.code, value);
  }
  bool has_plain_mode() const {
    return (mode & (kRoundingBits | kKeepsFp32Subnormals | kIndexesRegisters)) ==
           kKeepsFp32Subnormals;
  }

  // Control. Otherwise the next instruction follows.
  void branch(const Instruction& in) {
    next_ = &in + in.jump;
    if (in.jump <= 0 && --fuel_ < 0) end_slice();
  }
  // To an address in the code object. `call` also notes where it will return to.
  void jump_to(const Instruction& from, s64 address);
  void call(const Instruction& from, s64 address);
  void arrive_at_barrier(const Instruction& in);
  void exit();
  // It found nothing new at `host`, or slept, and may be waiting for others.
  void note_poll(const Instruction& in, const void* host, bool is_global);
  // Keeps the time slice from ending soon.
  void refuel();

  // What the observer hears. The lanes of a wave act as one for ordering.
  void fence(const Instruction& in, FenceKind kind);
  // Before a write that may be a flag: all that has been waited for is released.
  void release_completed();
  // Keeps an LDS write that has just started, in case a barrier overtakes it.
  void note_lds_write(const Access& access);

  std::array<u32, kFirstConstant + 1> scalars{};
  bool scc = false;
  bool has_unreleased = false;  // It has touched global memory, or learnt of others who have.
  u32 mode = 0;
  u64 idle_states = 0;  // What s_nop has added to `clock`.
  const Target target;
  Program& program;
  std::string last_error;  // What it printed to standard error, as a failed assert does.
  Counters counters;
  const std::unique_ptr<WaveTally> tally;      // Null unless the launch is counted.
  std::shared_ptr<UndefinedValues> undefined;  // The block's; null until it has any.

 private:
  struct LdsWrite {
    const Instruction* instruction;
    u32 number;  // In its queue.
    Lanes lanes;
    u32 bytes;
    std::array<u16, kLanes> offsets;
  };

  u64 status(u32 code) const;
  void end_slice();
  void check_waits(const Instruction& in);
  void check_wait_states(const Instruction& in);
  void announce_unawaited_writes();

  std::unique_ptr<VectorRegister[]> vectors_;
  const Instruction* next_ = nullptr;
  bool running_ = false;
  int fuel_ = 0;
  std::vector<u32> calls_;  // The addresses of the instructions that made them.
  // The latest runs of instructions that start a hazard, in wait states since the wave began.
  std::vector<std::pair<const Instruction*, u64>> hazard_starts_;
  std::vector<LdsWrite> lds_writes_;
  const Instruction* poll_ = nullptr;
  const void* polled_host_ = nullptr;
};

}  // namespace warpsmith::sim::amdgpu
