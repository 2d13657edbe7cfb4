// How a kernel's printf and assert reach the host: ROCm's device library pushes a packet on a stack
// in a shared buffer, and interrupts with s_sendmsg. Here that instruction serves the packets at
// once.
#pragma once

#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "sim/core/integers.hpp"
#include "sim/core/memory.hpp"

namespace warpsmith::sim::amdgpu {

class Wave;

class HostCalls {
 public:
  explicit HostCalls(Memory& memory) : memory_(memory) {}
  ~HostCalls();
  HostCalls(const HostCalls&) = delete;
  HostCalls& operator=(const HostCalls&) = delete;

  // Makes the buffer, if there is none yet.
  void open();
  u64 address() const { return reinterpret_cast<u64>(buffer_); }
  // Throws kBadInput for a service other than printing.
  void serve(Wave& wave);

 private:
  struct Shared;

  void continue_message(Wave& wave, std::span<u64, 8> slot);

  Memory& memory_;
  Shared* buffer_ = nullptr;
  std::mutex mutex_;
  std::map<u64, std::vector<u64>> messages_;  // Those that have not ended, by number.
  u64 last_message_ = 0;
};

}  // namespace warpsmith::sim::amdgpu
