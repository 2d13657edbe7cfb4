// From the addresses of a warp's lanes to what they cost: bank conflicts and coalescing.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "sim/core/memory.hpp"
#include "sim/timing/trace/trace.hpp"

namespace warpsmith::sim::timing {

// Gives allocations addresses that are the same on every run, in the order of their first use.
class AddressMap {
 public:
  // What to add to a host address in the buffer.
  u64 shift_of(const Buffer& allocation);
  // Forgets memory that was only lent.
  void end_launch() { lent_.clear(); }

 private:
  std::unordered_map<u64, u64> allocated_;  // By serial number.
  std::unordered_map<u64, u64> lent_;       // By address.
  u64 next_ = 0;
};

struct LaneAddresses {
  const u64* host;
  u32 lanes;
  u32 bytes;
};

struct BankPasses {
  u32 passes = 0;
  u32 least = 0;  // With no conflicts.
};

class Banks {
 public:
  explicit Banks(int count) : count_(count) {}

  // With `takes_turns`, lanes at one address conflict too. `hint` names the instruction.
  BankPasses count(const LaneAddresses& access, bool takes_turns, u32 hint);

  // For one access that comes in pieces: the passes that all since start_pieces() need.
  void start_pieces() { words_.clear(); }
  BankPasses add_piece(const LaneAddresses& access);

 private:
  // An instruction mostly keeps its pattern, and only moves it.
  struct Memory {
    std::array<u32, kLanes> offsets{};
    u32 lanes = 0;
    u32 shape = 0;
    BankPasses passes;
  };

  BankPasses count_anew(const LaneAddresses& access, bool takes_turns) const;

  u32 count_;
  std::array<Memory, 256> memories_{};
  std::vector<u64> words_;
};

// These add to the touches that begin at `first`.
void add_touch(std::vector<u32>& touches, std::size_t first, u64 address);
void add_lanes(std::vector<u32>& touches, std::size_t first, const LaneAddresses& access,
               u64 shift);
void add_atomic_lanes(std::vector<u32>& touches, const LaneAddresses& access, u64 shift,
                      bool aggregates);
void add_range(std::vector<u32>& touches, std::size_t first, u64 address, u64 bytes);

u32 count_distinct(const LaneAddresses& access);

}  // namespace warpsmith::sim::timing
