#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "sim/core/memory.hpp"
#include "sim/core/observer.hpp"

namespace warpsmith::sim {

// Which bytes of a buffer have been written.
class WrittenBytes {
 public:
  explicit WrittenBytes(u64 bytes, bool are_written = false);

  bool is_full() const { return missing_ == 0; }
  bool all(u64 offset, u64 bytes) const;
  bool any(u64 offset, u64 bytes) const;
  // A bit for each of at most 32 bytes.
  u32 unwritten(u64 offset, u32 bytes) const;
  // The first byte from `offset` on that is in this state, or else `end`.
  u64 find(bool is_written, u64 offset, u64 end) const;
  void set(u64 offset, u64 bytes) { count(mark(offset, bytes, false)); }
  // The two halves of set(). Threads that mark in company may count a byte twice.
  u64 mark(u64 offset, u64 bytes, bool has_company);
  void count(u64 newly_marked);
  void copy(u64 offset, const WrittenBytes& from, u64 from_offset, u64 bytes);

 private:
  // Calls visit(word, mask) for each word of the range's bits, until it returns false.
  template <class Visit>
  static bool all_words(u64 offset, u64 bytes, const Visit& visit);

  u64 bytes_;
  std::vector<u64> bits_;  // Dropped once all are set.
  u64 missing_;            // At least.
};

// Finds reads of device and shared memory that nothing has written. Structs have padding, so a read
// of which some bytes are written is left to the warp, which sees whether the others are used.
class InitializationCheck {
 public:
  // What is allocated already counts as written.
  explicit InitializationCheck(const Memory& memory);

  void forget_freed();
  std::unique_ptr<Observer> observe_launch();
  // `from` is null for a fill.
  void note_copy(const void* to, const void* from, u64 bytes);
  // A report if more than padding is unwritten.
  std::vector<Report> check_result(const void* from, u64 bytes);
  // Null for memory that is not tracked, such as what the host can write. Thread-safe.
  WrittenBytes* find(const BufferPtr& allocation, bool starts_written = false);

 private:
  struct Tracked {
    BufferPtr buffer;
    WrittenBytes written;
  };

  const Memory& memory_;
  std::mutex mutex_;
  u64 last_untracked_ = 0;
  std::map<u64, Tracked> buffers_;  // By serial number.
};

}  // namespace warpsmith::sim
