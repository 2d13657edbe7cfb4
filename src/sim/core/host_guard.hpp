// Keeps a program's host code out of the memory that it must not touch, by the protection of
// pages: device memory always, and pinned or managed memory while work on it has not been waited
// for. Every fault is a true one, since only pages that are wholly forbidden are closed.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "sim/core/integers.hpp"
#include "sim/core/launch.hpp"

namespace warpsmith::sim {

// Bytes of pinned or managed memory that a piece of work has used.
struct Loan {
  BufferPtr buffer;
  u64 begin = 0;
  u64 end = 0;
  bool is_written = false;
  StreamId stream = 0;
  u64 piece = 0;  // As a Mark counts them.
  Site site;      // The work.
};

// Every method may be called from any thread.
class HostGuard {
 public:
  // Until then loans are ignored, since nothing would handle the faults.
  void enable();
  // From the next close() on.
  void guard(const BufferPtr& device_buffer);
  void lend(Loan loan);
  // The host has waited for the work up to `mark`.
  void end_loans(const Mark& mark);
  void forget(const Buffer& buffer);

  // For the simulator's own accesses. Throws std::bad_alloc.
  void open(const Buffer& buffer);
  // Closes what was opened, before the program's code runs again.
  void close();

  // The report of a host's access that faulted, which can then be made again; nothing if the
  // address is not guarded.
  std::optional<Report> admit(u64 address);

 private:
  struct Guarded {
    BufferPtr buffer;
    std::vector<Loan> loans;
    u64 closings = 0;
  };

  void open_locked(u64 address);

  std::mutex mutex_;
  bool is_enabled_ = false;
  std::map<u64, Guarded> guarded_;  // By address, as are the next two.
  std::set<u64> lent_;
  std::set<u64> open_;
};

// The process's one, which is never destroyed.
HostGuard& host_guard();

}  // namespace warpsmith::sim
