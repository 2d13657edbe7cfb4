#pragma once

#include <bit>
#include <memory>
#include <string>
#include <vector>

#include "sim/core/grid.hpp"
#include "sim/ptx/exec/async_queue.hpp"
#include "sim/ptx/exec/code.hpp"

namespace warpsmith::sim::ptx {

class Program;
class UndefinedValues;

constexpr int kWarpgroupWarps = 4;

// Follows one warp more closely than an observer does.
class Tracer {
 public:
  virtual ~Tracer() = default;

  // Before an instruction, or a straight run of them. Its guard has chosen the active of `lanes`.
  virtual void on_step(const Instruction& instruction, u32 lanes) = 0;
  // Before on_step(): whether other warps are to have their turn first.
  virtual bool gives_way(const Instruction& instruction) = 0;
  // Before an instruction that has a Division, by the active lanes.
  virtual void on_division(const Instruction& instruction) = 0;
  // It has started what the current phase of an mbarrier will wait for.
  virtual void on_signal(const Instruction& instruction, const void* barrier) = 0;
  // It has found the phase of an mbarrier that it tests for to be over.
  virtual void on_phase_seen(const Instruction& instruction, const void* barrier) = 0;
  // As Warp::note_poll().
  virtual void on_poll(const Instruction& instruction, const void* host) = 0;
  virtual void on_sleep(const Instruction& instruction, u32 nanoseconds) = 0;

  bool may_give_way = false;  // Otherwise it need not be asked.
};

// One call of a function, by the lanes that made it together.
struct Frame {
  const Code* code = nullptr;
  std::vector<CacheLine> registers;
  Frame* caller = nullptr;
  const Instruction* call = nullptr;
  u32 local_base = 0;
  u32 local_top = 0;  // Past its variables and what alloca has added.
  u32 lanes = 0;      // Those still inside; a frame with none is free.
  int depth = 0;
};

enum class Wait : u8 {
  kNone,
  kLanes,  // For other lanes of the warp.
  // These are tried again in every time slice.
  kClusterBarrier,
  kWarpgroup,
};

// Lanes that are at the same place.
struct Path {
  const Instruction* next = nullptr;
  Frame* frame = nullptr;
  u32 lanes = 0;
  Wait wait = Wait::kNone;
  bool deferred = false;  // It has been spinning, so other paths go first.
};

// The last thing that a warp polled in vain, for deadlock reports.
struct Poll {
  const Code* code = nullptr;
  const Instruction* instruction = nullptr;
  int lane = 0;
  const void* host = nullptr;
  bool is_mbarrier = false;
};

class Warp final : public sim::Warp {
 public:
  Warp(Program& program, Block& block, int index, Lanes lanes, std::byte* local);
  ~Warp() override;

  void restart() override;
  void run() override;
  void finish_transfers() override;
  u64 hash_state() const override;
  std::vector<Stuck> diagnose() const override;
  std::vector<StatementId> callers() const override;
  void note_unwritten(const sim::Instruction& load, int lane, u32 bytes) override;

  // What handlers use.
  template <class T>
  T* values(Operand operand) const {
    return reinterpret_cast<T*>(banks_[operand.bits & 3] + operand.bits);
  }
  u32& predicate(Operand operand) const { return *values<u32>(operand); }
  // Writes the active lanes only.
  void set_predicate(Operand operand, u32 bits) const {
    predicate(operand) = (predicate(operand) & ~active) | (bits & active);
  }
  const Operand* operand_list(const Instruction& instruction) const {
    return &frame->code->operand_lists[instruction.offset];
  }
  Actor actor(const Instruction& instruction) { return {*this, instruction, active}; }
  // Makes operands refer to this frame.
  void enter(Frame& entered);

  // Ends the time slice at the next backward branch.
  void yield_soon() { fuel_ = 0; }
  // The lanes found nothing new, and may be waiting for others.
  void note_poll(const Instruction& instruction, const void* host, bool is_mbarrier);

  // Each active lane has taken the value of lane `sources[lane]`. Only if `follows_values`.
  void note_shuffle(const Instruction& instruction, const s32* sources);

  // For Flow::kControl. Lanes that a handler does not move go on to the next instruction.
  void retry_later(const Instruction& instruction, Wait wait);
  void jump(u32 lanes, const Instruction* target);
  void call(u32 lanes, const Instruction& instruction, const Code& callee);
  void return_from_call();
  void exit();

  // Ends the kernel.
  [[noreturn]] void illegal(const Instruction& instruction, std::string message) const;

  const WarpValues& fixed_values() const { return fixed_; }

  u32 active = 0;  // The lanes that run the current instruction.
  Frame* frame = nullptr;
  Tracer* tracer = nullptr;
  Program& program;
  const bool follows_values;  // To see whether an undefined one is used.

  u64 slept = 0;         // Nanoseconds.
  u32 carry = 0;         // One bit for each lane.
  u32 wgmma_groups = 0;  // Committed so far.
  AsyncQueue copies;     // cp.async
  AsyncQueue bulk_reads;
  AsyncQueue bulk_writes;
  AsyncQueue wgmmas;

 private:
  Path* select();
  template <bool kWatched>
  void follow(Path& chosen);
  void run_watched(const Instruction& instruction);
  void run_masked(const Instruction& instruction);
  void park(const Path& path);
  void end_slice(Path path);
  Frame& new_frame(const Code& code, u32 lanes, Frame* caller);
  void copy_slots(u32 lanes, u32 to_base, const std::vector<Slot>& to, u32 from_base,
                  const std::vector<Slot>& from) const;
  bool has_all_members(const Instruction& instruction) const;
  void await_members(Path path);
  void rendezvous(const Instruction& instruction);
  std::string poll_reason() const;
  void report_copies_left_in_flight() const;

  std::uintptr_t banks_[3] = {};  // Less their own number, which an operand's low bits add back.
  int fuel_ = 0;
  int impatience_ = 0;
  std::vector<Path> paths_;  // All but the running one.
  std::vector<std::unique_ptr<Frame>> frames_;
  Poll poll_;
  std::unique_ptr<UndefinedValues> undefined_;  // Null until it has one.
  WarpValues fixed_;
};

// For the warps of a PTX kernel, as blocks and events hand them out.
inline Warp& as_ptx(sim::Warp& warp) { return static_cast<Warp&>(warp); }

}  // namespace warpsmith::sim::ptx
