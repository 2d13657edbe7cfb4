// What a wave has started and not yet waited for with s_waitcnt. Every instruction takes effect at
// once here, so using a register too early must be looked for.
#pragma once

#include <array>
#include <vector>

#include "sim/amdgpu/decode/instruction.hpp"
#include "sim/core/observer.hpp"
#include "sim/core/simd.hpp"

namespace warpsmith::sim::amdgpu {

// How many operations may stay outstanding.
struct Counts {
  u32 vector;  // vmcnt
  u32 lds;     // lgkmcnt, which also counts scalar loads.
};
constexpr Counts kNoCounts{63, 15};
constexpr Counts counts_of_wait(u32 immediate) {
  return {(immediate & 15) | (immediate >> 14 & 3) << 4, immediate >> 8 & 15};
}

// A word begins at every 32nd register and holds 64, so that any operand lies within one.
class RegisterSet {
 public:
  u64 common(const Operand& operand) const { return words_[operand.set_word] & operand.bits; }
  void add(const Operand& operand) {
    words_[operand.set_word - 1] |= operand.bits << 32;
    words_[operand.set_word] |= operand.bits;
    words_[operand.set_word + 1] |= operand.bits >> 32;
  }
  void remove(const Operand& operand) {
    words_[operand.set_word - 1] &= ~(operand.bits << 32);
    words_[operand.set_word] &= ~operand.bits;
    words_[operand.set_word + 1] &= ~(operand.bits >> 32);
  }

 private:
  std::array<u64, kRegisterCount / 32 + 2> words_{};
};

// The first two complete in order, and scalar loads in any.
enum Queue : u8 { kVectorQueue, kLdsQueue, kScalarQueue };

class Counters {
 public:
  struct Operation {
    const Instruction* instruction = nullptr;
    bool has_result = false;  // It has none if no lane ran it.
    bool stores = false;      // To global memory.
    Ticket ticket = 0;
  };
  // An operand that is used too early.
  struct Conflict {
    const Instruction* load = nullptr;
    Queue queue{};
    u32 later = 0;  // How many were started after it.
    Operand operand;
    bool is_overwritten = false;
  };

  void clear();
  // The wave stalls while a counter is full, so this may complete the oldest.
  void start(Warp& wave, Queue queue, const Operation& operation);
  void wait(Warp& wave, Counts counts);

  bool may_conflict(const Instruction& in) const {
    if (results_ == 0) return false;
    u64 common = pending_.common(in.results[0]) | pending_.common(in.results[1]);
    for (const Operand& source : in.sources) common |= pending_.common(source);
    return common != 0;
  }
  // Its load is null if there is none after all.
  Conflict find_conflict(const Instruction& in) const;

  bool has_stores() const { return stores_ != 0; }
  // The operations of a queue are numbered from 0 as they start.
  u32 started(Queue queue) const { return queues_[queue].end; }
  bool is_outstanding(Queue queue, u32 number) const { return number >= queues_[queue].begin; }
  Operation& operation(Queue queue, u32 number) { return queues_[queue][number]; }

 private:
  struct Ring {
    Operation& operator[](u32 number) { return slots[number % slots.size()]; }
    const Operation& operator[](u32 number) const { return slots[number % slots.size()]; }

    u32 begin = 0;
    u32 end = 0;
    std::array<Operation, 64> slots;
  };

  void complete(Warp& wave, Queue queue, u32 left);

  int results_ = 0;
  int stores_ = 0;
  bool has_shared_results_ = false;  // Two outstanding loads may write one register.
  RegisterSet pending_;
  std::array<Ring, 3> queues_;
};

}  // namespace warpsmith::sim::amdgpu
